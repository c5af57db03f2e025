package clforge;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;

/**
 * Evaluates Go or chess positions with one KataGo or lc0 network, on OpenCL or on the CPU.
 *
 * <p>Every object may be shared between threads. A call that fails throws {@link Failure}. What is
 * not closed is freed once the garbage collector has found it, which may be much later.
 */
public final class Engine implements AutoCloseable {
  final Handle handle;

  static {
    System.loadLibrary("clfengine");
  }

  /**
   * Puts a network on a device. It never tunes.
   *
   * @param model the network, which may be closed afterwards
   * @param options any of "backend" (auto, cpu, opencl), "device", "precision" (auto, fp32, fp16),
   *     "threads", "memory" (MiB for the network and one search), and "cache-dir" for tuning
   *     results and compiled kernels
   */
  public Engine(Model model, Map<String, String> options) {
    handle = new Handle(open(model.handle, pairs(options)));
  }

  /**
   * Finds the fastest kernels for a network, and stores them where later engines find them.
   *
   * <p>It blocks, so call it on a background thread. After a cancellation, or after a driver has
   * killed the process, the next call goes on where this one stopped.
   *
   * @param model the network
   * @param options as for an engine, with a "cache-dir"
   * @param seconds the time after which no candidate starts, or 0 to leave that to the engine
   * @param progress called on this thread before each candidate, or null
   */
  public static void tune(
      Model model, Map<String, String> options, double seconds, Progress progress) {
    search(model.handle, pairs(options), seconds, progress);
  }

  /** Adds the results in a tuning file, such as an APK's asset, to the options' "cache-dir". */
  public static void importTuning(byte[] file, Map<String, String> options) {
    addTuning(file, pairs(options));
  }

  /** Returns the backend that really computes: "cpu" or "opencl". */
  public String backend() {
    return describe(handle)[0];
  }

  /** Returns the name of the device that really computes. */
  public String device() {
    return describe(handle)[1];
  }

  /** Returns the precision that it really computes in: "fp32" or "fp16". */
  public String precision() {
    return describe(handle)[2];
  }

  /** Returns why it settled for less than the options prefer, or null. */
  public String fallback() {
    String[] facts = describe(handle);
    return facts.length > 3 ? facts[3] : null;
  }

  /** Returns lines for a log that have not been taken yet, such as on a damaged tuning file. */
  public String[] takeNotes() {
    return notes(handle);
  }

  /** Evaluates the positions as one batch, which may mix board sizes. */
  public Evaluation[] evaluate(Position... positions) {
    Handle[] handles = new Handle[positions.length];
    for (int i = 0; i < positions.length; i++) {
      handles[i] = positions[i].handle;
    }
    Evaluation[] results = new Evaluation[positions.length];
    run(handle, handles, results);
    return results;
  }

  @Override
  public void close() {
    handle.close();
  }

  /** Hears how tuning goes. */
  public interface Progress {
    /** Takes the part that is done, from 0 to 1, and the step in hand. Returns false to cancel. */
    boolean report(float done, String step);
  }

  /** A wish that a load or a search should stop. It holds too little to need closing. */
  public static final class Cancel {
    private final Handle handle;

    /** Makes one that is not set. */
    public Cancel() {
      handle = new Handle(cancelNew());
    }

    /** Sets it for good, from any thread. */
    public void set() {
      cancelSet(handle);
    }

    static Handle handleOf(Cancel cancel) {
      return cancel == null ? null : cancel.handle;
    }
  }

  /** The number of a native object, which is released when this is closed or forgotten. */
  static final class Handle {
    private static final ReferenceQueue<Handle> FORGOTTEN = new ReferenceQueue<>();
    private static final Set<Watch> WATCHED = Collections.synchronizedSet(new HashSet<Watch>());

    private final long number;
    private final Watch watch;

    static {
      Thread thread = new Thread(new Sweeper(), "clforge-release");
      thread.setDaemon(true);
      thread.start();
    }

    Handle(long number) {
      this.number = number;
      watch = new Watch(this);
      WATCHED.add(watch);
    }

    void close() {
      watch.end();
    }

    private static final class Watch extends PhantomReference<Handle> {
      private final long number;

      Watch(Handle handle) {
        super(handle, FORGOTTEN);
        number = handle.number;
      }

      void end() {
        WATCHED.remove(this);
        release(number);
      }
    }

    private static final class Sweeper implements Runnable {
      @Override
      public void run() {
        while (true) {
          try {
            ((Watch) FORGOTTEN.remove()).end();
          } catch (InterruptedException | Failure ignored) {
            // Nobody is left to tell, and other handles still need this thread.
          }
        }
      }
    }
  }

  /** A network whose every weight has been checked. */
  public static final class Model implements AutoCloseable {
    private final Handle handle;

    /** Loads the network in a file. Its format and compression are recognised by content. */
    public Model(File file) {
      handle = new Handle(modelLoad(file.getPath()));
    }

    /** Loads a network from the bytes of its file, such as an APK's asset. */
    public Model(byte[] bytes) {
      handle = new Handle(modelFromBytes(bytes));
    }

    /**
     * Loads a network as it streams in, and never holds its whole file.
     *
     * @param stream such as an asset's or a descriptor's; it stays open
     * @param cancel ends the load from another thread, or null
     * @throws IOException if the stream does
     */
    public Model(InputStream stream, Cancel cancel) throws IOException {
      handle = new Handle(modelRead(stream, Cancel.handleOf(cancel)));
    }

    /** Returns the name that the network gives itself, or else that of its file. */
    public String name() {
      return modelName(handle);
    }

    /** Returns "go" or "chess". */
    public String game() {
      return modelGame(handle);
    }

    @Override
    public void close() {
      handle.close();
    }
  }

  /** A position of Go or chess, with the history that networks and rules need. */
  public static final class Position implements AutoCloseable {
    final Handle handle;

    private Position(long handle) {
      this.handle = new Handle(handle);
    }

    /** Makes an empty Go board, under rules such as "japanese" or "tromp-taylor". */
    public static Position go(int width, int height, String rules, float komi) {
      return new Position(positionGo(width, height, rules, komi));
    }

    /**
     * Reads an SGF file's position after so many moves, or with -1 at the end of its main line.
     * {@link #warnings} tells what was assumed.
     */
    public static Position fromSgf(byte[] sgf, int moves) {
      return fromSgf(sgf, moves, 0, null, null);
    }

    /**
     * Reads a position of a collection's game, counted from 0. Unless they are null, the rules and
     * the komi replace the record's. A record whose komi is ambiguous needs one.
     */
    public static Position fromSgf(byte[] sgf, int moves, int game, String rules, Float komi) {
      return new Position(
          positionFromSgf(sgf, moves, game, rules, komi != null, komi != null ? komi : 0));
    }

    /** Reads a chess position from its FEN, or from "startpos". */
    public static Position fromFen(String fen) {
      return new Position(positionFromFen(fen));
    }

    /** Makes a copy that can be played on separately. */
    public Position copy() {
      return new Position(positionCopy(handle));
    }

    /** Plays a move such as "Q16", "pass", "e2e4" or "Nf3", or throws and stays as it was. */
    public void play(String move) {
      positionPlay(handle, move);
    }

    /** Takes the last move back. Returns false if there is none since the board was set up. */
    public boolean undo() {
      return positionUndo(handle);
    }

    /** Returns the rows from the top: X (Black) and O in Go, a FEN's letters in chess, and dots. */
    public String[] board() {
      return positionBoard(handle);
    }

    /** Returns the moves that play takes from the player to move. */
    public String[] legalMoves() {
      return positionLegalMoves(handle);
    }

    /**
     * Returns null until the game is over. Then it is "1-0", "0-1" or "1/2-1/2" in chess, and in Go
     * such as "B+3.5", "Draw" or "Void". Go is counted as the board stands: a player's count takes
     * the dead stones off.
     */
    public String result() {
      return positionResult(handle);
    }

    /** Returns how many moves both sides have played since the board was set up. */
    public int movesPlayed() {
      return positionMovesPlayed(handle);
    }

    /** Returns the komi that a Go position is evaluated with, or NaN for chess. */
    public float komi() {
      return positionKomi(handle);
    }

    /** Returns the rules that a Go position is evaluated under, or null for chess. */
    public String rules() {
      return positionRules(handle);
    }

    /** Returns what was assumed or tolerated in its record, such as a missing komi. */
    public String[] warnings() {
      return positionWarnings(handle);
    }

    /** Returns whether it is White's turn. */
    public boolean whiteToMove() {
      return positionWhiteToMove(handle);
    }

    /** Shows the network a Go board turned or mirrored, by KataGo's numbers from 0 to 7. */
    public void setSymmetry(int symmetry) {
      positionSetSymmetry(handle, symmetry);
    }

    @Override
    public void close() {
      handle.close();
    }
  }

  /** What a network makes of a position. It holds nothing that needs closing. */
  public static final class Evaluation {
    private final String names;
    private final float[] values;
    private final String moves;
    private final float[] probabilities;
    private final float[] policy;
    private final float[] ownership;

    private Evaluation(String names, float[] values, String moves, float[] probabilities,
        float[] policy, float[] ownership) {
      this.names = names;
      this.values = values;
      this.moves = moves;
      this.probabilities = probabilities;
      this.policy = policy;
      this.ownership = ownership;
    }

    /** Returns its numbers: "whiteWin", "whiteLead" and others for Go, "q" and "d" for chess. */
    public Map<String, Float> values() {
      return zip(names, values);
    }

    /** Returns each legal move with its probability, the likeliest first. */
    public Map<String, Float> moves() {
      return zip(moves, probabilities);
    }

    /** Returns a Go move's probability on each point, row by row from the top, -1 if illegal. */
    public float[] policy() {
      return policy.clone();
    }

    /** Returns who will own each point of a Go board, from -1 (Black) to 1 (White). */
    public float[] ownership() {
      return ownership.clone();
    }

    private static Map<String, Float> zip(String words, float[] numbers) {
      String[] keys = words.split(" ");
      Map<String, Float> map = new LinkedHashMap<>();
      for (int i = 0; i < numbers.length; i++) {
        map.put(keys[i], numbers[i]);
      }
      return Collections.unmodifiableMap(map);
    }
  }

  /** Why a call failed. Its message names the cause. */
  public static final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1L;
    private final Kind kind;

    /** The kinds of the C API's ClfErrorKind, in its order. Later versions may add more. */
    public enum Kind {
      INTERNAL, ARGUMENT, MODEL, POSITION, ILLEGAL_MOVE, DEVICE, TUNING, CANCELLED
    }

    private Failure(int kind, String message) {
      super(message);
      this.kind = Kind.values()[kind];
    }

    /** Returns what kind of failure it is. */
    public Kind kind() {
      return kind;
    }
  }

  private static String[] pairs(Map<String, String> options) {
    String[] pairs = new String[2 * options.size()];
    int next = 0;
    for (Map.Entry<String, String> option : options.entrySet()) {
      pairs[next++] = option.getKey();
      pairs[next++] = option.getValue();
    }
    return pairs;
  }

  private static native void release(long handle);

  private static native long modelLoad(String path);

  private static native long modelFromBytes(byte[] bytes);

  private static native long modelRead(InputStream stream, Handle cancel) throws IOException;

  private static native long cancelNew();

  private static native void cancelSet(Handle cancel);

  private static native String modelName(Handle model);

  private static native String modelGame(Handle model);

  private static native long positionGo(int width, int height, String rules, float komi);

  private static native long positionFromSgf(
      byte[] sgf, int moves, int game, String rules, boolean hasKomi, float komi);

  private static native float positionKomi(Handle position);

  private static native String positionRules(Handle position);

  private static native String[] positionWarnings(Handle position);

  private static native long positionFromFen(String fen);

  private static native long positionCopy(Handle position);

  private static native void positionPlay(Handle position, String move);

  private static native boolean positionUndo(Handle position);

  private static native String[] positionBoard(Handle position);

  private static native String[] positionLegalMoves(Handle position);

  private static native String positionResult(Handle position);

  private static native int positionMovesPlayed(Handle position);

  private static native boolean positionWhiteToMove(Handle position);

  private static native void positionSetSymmetry(Handle position, int symmetry);

  private static native long open(Handle model, String[] options);

  private static native String[] describe(Handle evaluator);

  private static native String[] notes(Handle evaluator);

  private static native void search(
      Handle model, String[] options, double seconds, Progress progress);

  private static native void addTuning(byte[] file, String[] options);

  private static native void run(Handle evaluator, Handle[] positions, Evaluation[] results);
}
