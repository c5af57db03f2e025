package clforge.sample;

import android.app.Activity;
import android.os.Bundle;
import android.view.Gravity;
import android.widget.TextView;
import clforge.Engine;
import java.io.IOException;

/** Shows one evaluation, and the device that computed it. */
public final class MainActivity extends Activity {
  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    TextView view = new TextView(this);
    view.setGravity(Gravity.CENTER);
    setContentView(view);
    new Thread(() -> {
      String text = analyse();
      runOnUiThread(() -> view.setText(text));
    }).start();
  }

  private String analyse() {
    try {
      return new Analysis(getAssets()::open, getCacheDir(), "auto").toString();
    } catch (IOException | Engine.Failure failure) {
      return failure.getMessage();
    }
  }
}
