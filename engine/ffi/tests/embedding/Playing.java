import clforge.Engine;
import clforge.Engine.Cancel;
import clforge.Engine.Failure.Kind;
import clforge.Engine.Model;
import clforge.Engine.Position;
import clforge.Player;
import clforge.Player.Analysis;
import clforge.Session;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Collections;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** Cases for searches, sessions and streams. It prints only when one fails. */
final class Playing {
  private Playing() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    Engine engine = new Engine(load(args[0]), Collections.singletonMap("backend", "cpu"));
    positions();
    searches(new Player(engine));
    sessions(engine);
    forgetting(engine);
  }

  private static Model load(String file) throws IOException {
    Cancel cancel = new Cancel();
    cancel.set();
    InputStream stream = new FileInputStream(file);
    try {
      new Model(stream, cancel);
      throw new AssertionError("not cancelled");
    } catch (Engine.Failure failure) {
      Cases.check(failure.kind() == Kind.CANCELLED);
    }
    stream.close();
    try {
      new Model(stream, null);
      throw new AssertionError("no exception");
    } catch (IOException expected) {
      return new Model(new FileInputStream(file), new Cancel());
    }
  }

  private static void positions() {
    Position chess = Position.fromFen("7k/8/6K1/8/8/8/8/R7 w");
    chess.play("Ra8");
    Cases.check(chess.result().equals("1-0") && chess.legalMoves().length == 0);
    Cases.check(chess.undo() && !chess.undo() && chess.result() == null);
    Cases.check(chess.board()[7].equals("R......."));
    // More names than a native method may hold references to.
    Cases.check(Position.go(19, 19, "aga", 7).legalMoves().length == 362);
  }

  private static void searches(Player player) {
    Position position = Position.go(9, 9, "tromp-taylor", 7);
    Analysis few = player.search(position, 12, 0, null, null);
    Cases.check(few.visits == 12 && few.ownership.length == 81 && !few.resigns);
    Cases.check(few.candidates.stream().mapToLong(it -> it.visits).sum() == 11);
    Cases.check(Arrays.asList(position.legalMoves()).contains(few.chosen));

    Cancel cancel = new Cancel();
    Player.Watcher cancelling = analysis -> {
      Cases.fails(() -> player.set("lagBuffer", "1"), Kind.ARGUMENT, "busy");
      return CompletableFuture.runAsync(cancel::set) != null;
    };
    Cases.check(player.search(position, 0, 0, cancel, cancelling).visits > 12);
    Player.Watcher throwing = analysis -> Position.fromFen("").whiteToMove();
    Cases.fails(() -> player.search(position, 0, 0, null, throwing), Kind.POSITION, "bad FEN");
    Cases.fails(() -> player.search(position, -1, 0, null, null), Kind.ARGUMENT, "-1 visits");

    Stream.of("E5", "pass", "pass").forEach(position::play);
    Player.Count count = player.count(position, null);
    Cases.check(count.result.equals("B+74") && count.deadStones.isEmpty());
  }

  private static void sessions(Engine engine) {
    Cases.fails(() -> new Session("uci", engine, null, ""), Kind.MODEL, "plays Go");
    Session session = new Session("gtp", engine, null, "komi = 3");
    session.send("get_komi");
    Cases.check(session.receive(-1).equals("= 3.0") && session.receive(-1).isEmpty());
    Cases.check(session.receive(0.01) == null && !session.hasEnded());
    Cases.check(session.takeLog()[0].contains("ready"));
    session.close();
    session.close();
    Cases.fails(() -> session.send("name"), Kind.ARGUMENT, "closed");
  }

  /** A session has a thread until it is freed. */
  private static void forgetting(Engine engine) throws IOException, InterruptedException {
    for (int i = 0; i < 20; i++) {
      Session session = new Session("gtp", engine, null, "");
      session.send("name");
      Cases.check(session.receive(-1) != null && hasSession());
    }
    for (int round = 0; hasSession(); round++) {
      Cases.check(round < 600);
      System.gc();
      Thread.sleep(100);
    }
    Cases.check(engine.backend().equals("cpu"));
  }

  private static boolean hasSession() throws IOException {
    try (Stream<Path> threads = Files.list(Paths.get("/proc/self/task"))) {
      return threads.anyMatch(thread -> {
        try {
          return Files.readAllLines(thread.resolve("comm")).contains("clforge-session");
        } catch (IOException ended) {
          return false;
        }
      });
    }
  }
}
