package clforge.sample;

import android.app.Activity;
import android.os.Bundle;
import android.widget.Button;
import android.widget.LinearLayout;
import android.widget.LinearLayout.LayoutParams;
import android.widget.TextView;
import clforge.Engine;
import clforge.Player;
import java.io.IOException;
import java.util.Locale;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Plays White against the user. Only the worker's thread touches the game. */
public final class MainActivity extends Activity {
  private static final double SECONDS = 2;

  private final ExecutorService worker = Executors.newSingleThreadExecutor();
  private final Engine.Cancel cancel = new Engine.Cancel();
  private Game game;
  private BoardView board;
  private TextView status;
  private boolean isBusy;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    LinearLayout layout = new LinearLayout(this);
    layout.setOrientation(LinearLayout.VERTICAL);
    layout.setFitsSystemWindows(true);
    status = new TextView(this);
    board = new BoardView(this, this::play);
    layout.addView(status);
    layout.addView(board, new LayoutParams(LayoutParams.MATCH_PARENT, 0, 1));
    layout.addView(button("Pass", () -> play("pass")));
    layout.addView(button("Undo", () -> inBackground(() -> game.undo())));
    setContentView(layout);
    inBackground(() -> {});
  }

  @Override
  protected void onDestroy() {
    cancel.set();
    worker.execute(() -> {
      if (game != null) {
        game.close();
      }
    });
    worker.shutdown();
    super.onDestroy();
  }

  private Button button(String label, Runnable action) {
    Button button = new Button(this);
    button.setText(label);
    button.setOnClickListener(view -> action.run());
    return button;
  }

  private void play(String move) {
    inBackground(() -> {
      if (!game.isOver()) {
        game.play(move);
        show("Thinking");
        game.answer(SECONDS, this::see);
      }
    });
  }

  private boolean see(Player.Analysis analysis) {
    String format = "%s: White wins %.0f%%, after %d visits";
    float percent = 100 * analysis.winRate;
    show(String.format(Locale.ROOT, format, analysis.chosen, percent, analysis.visits));
    return true;
  }

  private void inBackground(Runnable step) {
    if (isBusy) {
      return;
    }
    isBusy = true;
    worker.execute(() -> {
      try {
        if (game == null) {
          // Android empties the cache folder at will, and a backup would bring another phone's.
          game = new Game(getAssets()::open, getNoBackupFilesDir(), cancel);
        }
        step.run();
        show(game.state());
      } catch (IOException | Engine.Failure failure) {
        runOnUiThread(() -> status.setText(failure.getMessage()));
      }
      runOnUiThread(() -> isBusy = false);
    });
  }

  private void show(String text) {
    String[] rows = game.board();
    runOnUiThread(() -> {
      board.show(rows);
      status.setText(text);
    });
  }
}
