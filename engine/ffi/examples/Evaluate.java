import clforge.Engine;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * Evaluates the end of a Go record, and then the likeliest moves from there in one batch.
 *
 * <pre>
 * cargo build --release -p clforge-engine-ffi
 * javac -d classes ../java/clforge/Engine.java Evaluate.java
 * java -cp classes -Djava.library.path=../../../target/release Evaluate b10c128.bin.gz game.sgf
 * </pre>
 */
public final class Evaluate {
  private static final int CANDIDATES = 3;

  private Evaluate() {}

  /** Takes a network, a record, and then each option's name and value. */
  public static void main(String[] args) throws IOException {
    if (args.length < 2 || args.length % 2 != 0) {
      System.err.println("usage: Evaluate NETWORK RECORD [OPTION VALUE]...");
      System.exit(2);
    }
    Map<String, String> options = new HashMap<>();
    for (int i = 2; i < args.length; i += 2) {
      options.put(args[i], args[i + 1]);
    }
    byte[] sgf = Files.readAllBytes(new File(args[1]).toPath());

    try (Engine.Position position = Engine.Position.fromSgf(sgf, -1);
        Engine.Model model = new Engine.Model(new File(args[0]));
        Engine engine = new Engine(model, options)) {
      for (String warning : position.warnings()) {
        print("note: %s", warning);
      }
      print("rules %s, komi %.1f", position.rules(), position.komi());
      Engine.Evaluation evaluation = engine.evaluate(position)[0];
      print("backend %s on %s", engine.backend(), engine.device());
      if (engine.fallback() != null) {
        print("(%s)", engine.fallback());
      }
      print("whiteWin %.4f", evaluation.values().get("whiteWin"));
      print("whiteLead %.2f", evaluation.values().get("whiteLead"));
      compareMoves(engine, position, evaluation.moves());
    } catch (Engine.Failure failure) {
      System.err.println("error: " + failure.getMessage());
      System.exit(1);
    }
  }

  private static void compareMoves(Engine engine, Engine.Position from, Map<String, Float> policy) {
    List<String> moves = new ArrayList<>(policy.keySet());
    Engine.Position[] positions = new Engine.Position[Math.min(CANDIDATES, moves.size())];
    for (int rank = 0; rank < positions.length; rank++) {
      positions[rank] = from.copy();
      positions[rank].play(moves.get(rank));
    }
    Engine.Evaluation[] results = engine.evaluate(positions);
    for (int rank = 0; rank < positions.length; rank++) {
      String move = moves.get(rank);
      float lead = results[rank].values().get("whiteLead");
      print("%-4s policy %.4f, then whiteLead %.2f", move, policy.get(move), lead);
      positions[rank].close();
    }
  }

  private static void print(String format, Object... values) {
    System.out.println(String.format(Locale.ROOT, format, values));
  }
}
