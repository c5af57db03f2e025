package clforge.sample;

import static org.junit.Assert.assertEquals;
import static org.junit.Assume.assumeTrue;

import android.content.Context;
import android.util.Log;
import androidx.test.platform.app.InstrumentationRegistry;
import java.io.IOException;
import org.json.JSONException;
import org.json.JSONObject;
import org.junit.Test;

/** Runs in an app's process, whose linker namespace hides libraries that adb's shell can open. */
public final class EngineTest {
  private final Context app = InstrumentationRegistry.getInstrumentation().getTargetContext();

  @Test
  public void theCpuAnswersAsKataGoDoes() throws IOException, JSONException {
    Analysis analysis = analyse("cpu");
    double tolerance = analysis.precision.equals("fp16") ? 1e-2 : 1e-4;
    assertEquals(expectedWhiteWin(), analysis.whiteWin, tolerance);
  }

  /** Skipped, with the engine's reason, where the app gets no GPU. */
  @Test
  public void theGpuAnswersAsKataGoDoes() throws IOException, JSONException {
    Analysis analysis = analyse("auto");
    assumeTrue(analysis.toString(), analysis.backend.equals("opencl"));
    // A GPU may compute in 16 bits.
    assertEquals(expectedWhiteWin(), analysis.whiteWin, 1e-2);
  }

  @Test
  public void theEngineAnswersAndTheMoveIsTakenBack() throws IOException {
    try (Game game = new Game(app.getAssets()::open, app.getNoBackupFilesDir(), null)) {
      game.play("E5");
      game.answer(0.5, null);
      assertEquals("Black to move", game.state());
      game.undo();
      assertEquals(".........", game.board()[4]);
    }
  }

  private Analysis analyse(String backend) throws IOException {
    Analysis analysis = new Analysis(app.getAssets()::open, app.getNoBackupFilesDir(), backend);
    Log.i("clforge", "context: app\n" + analysis);
    return analysis;
  }

  private double expectedWhiteWin() throws IOException, JSONException {
    String answer = new String(Analysis.read(app.getAssets()::open, "katago.json"), "UTF-8");
    return new JSONObject(answer).getDouble("whiteWin");
  }
}
