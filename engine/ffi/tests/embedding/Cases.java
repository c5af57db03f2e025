import clforge.Engine;
import clforge.Engine.Evaluation;
import clforge.Engine.Failure.Kind;
import clforge.Engine.Model;
import clforge.Engine.Position;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** Cases for the Java class. It prints only when one fails. */
final class Cases {
  private static final Map<String, String> CPU = Collections.singletonMap("backend", "cpu");

  private Cases() {}

  public static void main(String[] args) throws IOException {
    Model model = new Model(Files.readAllBytes(new File(args[0]).toPath()));
    byte[] record = Files.readAllBytes(new File(args[1]).toPath());
    if (args.length > 2) {
      tuning(model, Collections.singletonMap("cache-dir", args[2]));
      return;
    }
    answers(model, record);
    records();
    failures(model);
    closingDuringUse(model);
  }

  private static void answers(Model model, byte[] record) {
    check(model.game().equals("go") && !model.name().isEmpty());
    Engine engine = new Engine(model, CPU);
    check(engine.precision().equals("fp32") && engine.fallback() == null);
    check(engine.takeNotes().length == 0);
    Position played = Position.go(9, 9, "chinese", 7);
    played.play("E5");
    check(played.whiteToMove() && played.movesPlayed() == 1);

    // More results than a native method may hold references to.
    Position[] batch = new Position[600];
    Arrays.fill(batch, Position.go(3, 2, "japanese", 0.5f));
    batch[0] = played;
    batch[1] = Position.fromSgf(record, 1);
    Evaluation[] results = engine.evaluate(batch);
    check(Math.abs(lead(results[0]) - lead(results[1])) < 1e-3);
    check(results[0].policy()[40] == -1 && results[0].policy()[39] == results[0].moves().get("D5"));
    check(results[599].ownership().length == 6 && results[599].moves().size() == 7);
    check(engine.evaluate().length == 0);

    check(IntStream.range(0, 100).parallel()
        .allMatch(i -> Math.abs(lead(engine.evaluate(played)[0]) - lead(results[0])) < 1e-3));
  }

  private static void records() {
    Position assumed = Position.fromSgf("(;RU[Korean])".getBytes(), -1).copy();
    check(assumed.komi() == 6.5f && assumed.rules().equals("japanese"));
    check(assumed.warnings().length == 1 && assumed.warnings()[0].contains("no komi"));
    byte[] games = "(;RU[Korean])(;KM[65])".getBytes();
    fails(() -> Position.fromSgf(games, -1, 1, null, null), Kind.POSITION, "KM[65]");
    Position given = Position.fromSgf(games, -1, 1, "aga", 5.5f);
    check(given.komi() == 5.5f && given.rules().equals("aga") && given.warnings().length == 0);
    Position chess = Position.fromFen("startpos");
    check(Float.isNaN(chess.komi()) && chess.rules() == null);
  }

  private static void failures(Model model) {
    fails(() -> new Model(new File("absent.bin.gz")), Kind.MODEL, "absent.bin.gz");
    fails(() -> new Model((byte[]) null), Kind.ARGUMENT, "null");
    fails(() -> new Engine(model, Collections.singletonMap("gpu", "1")), Kind.ARGUMENT, "gpu");
    fails(() -> Position.go(9, 9, null, 7), Kind.ARGUMENT, "null");
    fails(() -> Position.go(9, 9, "aga", 7).setSymmetry(8), Kind.POSITION, "0 to 7");
    String knight = new String(Character.toChars(0x1fa22));
    fails(() -> Position.fromFen("startpos").play(knight), Kind.ILLEGAL_MOVE, knight);

    Position closed = Position.fromFen("startpos");
    closed.close();
    closed.close();
    fails(closed::copy, Kind.ARGUMENT, "closed");
  }

  private static void closingDuringUse(Model model) {
    Engine engine = new Engine(model, CPU);
    Position position = Position.go(9, 9, "aga", 7);
    Runnable untilClosed = () -> {
      while (engine.evaluate(position).length == 1) {
        CompletableFuture.runAsync(engine::close);
      }
    };
    fails(untilClosed, Kind.ARGUMENT, "closed");
  }

  private static void tuning(Model model, Map<String, String> options) {
    fails(() -> Engine.importTuning(new byte[] {'{'}, options), Kind.TUNING, "");
    List<String> steps = new ArrayList<>();
    Engine.Progress twice = (done, step) -> done >= 0 && steps.add(step) && steps.size() < 2;
    fails(() -> Engine.tune(model, options, 600, twice), Kind.CANCELLED, "cancelled");
    check(steps.size() == 2 && !steps.get(0).isEmpty());

    Engine.Progress throwing = (done, step) -> Position.fromFen("").whiteToMove();
    fails(() -> Engine.tune(model, options, 600, throwing), Kind.POSITION, "bad FEN");
    Engine.tune(model, options, 0.5, null);
  }

  private static float lead(Evaluation evaluation) {
    return evaluation.values().get("whiteLead");
  }

  static void fails(Runnable call, Kind kind, String words) {
    try {
      call.run();
    } catch (Engine.Failure failure) {
      if (failure.kind() == kind && failure.getMessage().contains(words)) {
        return;
      }
      throw failure;
    }
    throw new AssertionError("no failure");
  }

  static void check(boolean holds) {
    if (!holds) {
      throw new AssertionError();
    }
  }
}
