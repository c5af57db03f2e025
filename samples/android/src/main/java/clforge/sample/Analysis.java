package clforge.sample;

import clforge.Engine;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;

/** What the network makes of the end of the game. */
final class Analysis {
  /** Opens a file of the app's assets. */
  interface Assets {
    InputStream open(String name) throws IOException;
  }

  final String backend;
  final String device;
  final String precision;
  final String fallback;
  final String bestMove;
  final float whiteWin;

  /** Loads the network and evaluates. That takes too long for an app's main thread. */
  Analysis(Assets assets, File cacheDir, String wantedBackend) throws IOException {
    Map<String, String> options = new HashMap<>();
    options.put("backend", wantedBackend);
    options.put("cache-dir", cacheDir.getPath());
    try (Engine.Model model = new Engine.Model(read(assets, "network.bin"));
        Engine.Position position = Engine.Position.fromSgf(read(assets, "game.sgf"), -1);
        Engine engine = new Engine(model, options)) {
      Engine.Evaluation evaluation = engine.evaluate(position)[0];
      bestMove = evaluation.moves().keySet().iterator().next();
      whiteWin = evaluation.values().get("whiteWin");
      backend = engine.backend();
      device = engine.device();
      precision = engine.precision();
      fallback = engine.fallback();
    }
  }

  static byte[] read(Assets assets, String name) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (InputStream input = assets.open(name)) {
      byte[] chunk = new byte[8192];
      for (int length = input.read(chunk); length >= 0; length = input.read(chunk)) {
        bytes.write(chunk, 0, length);
      }
    }
    return bytes.toByteArray();
  }

  @Override
  public String toString() {
    String format = "Best move %s, White wins %.1f%%\nComputed by %s on %s";
    String text = String.format(Locale.ROOT, format, bestMove, 100 * whiteWin, backend, device);
    return fallback == null ? text : text + "\n" + fallback;
  }
}
