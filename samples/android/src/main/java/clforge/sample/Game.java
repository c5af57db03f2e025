package clforge.sample;

import clforge.Engine;
import clforge.Player;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Map;

/** A game of Go on 9x9. Its methods take too long for an app's main thread. */
final class Game implements AutoCloseable {
  static final int SIZE = 9;

  private final Engine.Cancel cancel;
  private final Engine.Position position = Engine.Position.go(SIZE, SIZE, "chinese", 7);
  private final Player player;
  private boolean hasResigned;

  /** Loads the network. Tuning results and compiled kernels are kept in the folder. */
  Game(Analysis.Assets assets, File folder, Engine.Cancel cancel) throws IOException {
    this.cancel = cancel;
    Map<String, String> options = new HashMap<>();
    options.put("cache-dir", folder.getPath());
    options.put("memory", "512");
    try (InputStream stream = assets.open("network.bin");
        Engine.Model model = new Engine.Model(stream, cancel);
        Engine engine = new Engine(model, options)) {
      player = new Player(engine);
    }
  }

  /** Plays a person's move, or throws an Engine.Failure that says why not. */
  void play(String move) {
    position.play(move);
  }

  /** Plays the engine's move, unless the game is over. */
  void answer(double seconds, Player.Watcher watcher) {
    if (!isOver()) {
      Player.Analysis analysis = player.search(position, 0, seconds, cancel, watcher);
      hasResigned = analysis.resigns;
      if (!hasResigned) {
        position.play(analysis.chosen);
      }
    }
  }

  /** Goes back to Black's last turn. */
  void undo() {
    hasResigned = false;
    if (position.undo() && position.whiteToMove()) {
      position.undo();
    }
  }

  boolean isOver() {
    return hasResigned || position.result() != null;
  }

  String[] board() {
    return position.board();
  }

  /** Returns the result, or whose move it is. */
  String state() {
    String mover = position.whiteToMove() ? "White" : "Black";
    if (hasResigned) {
      return mover + " resigns";
    }
    return isOver() ? player.count(position, cancel).result : mover + " to move";
  }

  @Override
  public void close() {
    player.close();
    position.close();
  }
}
