package clforge;

import clforge.Engine.Cancel;
import clforge.Engine.Handle;
import clforge.Engine.Position;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * Searches positions of its network's game, and keeps what it finds for the next ones.
 *
 * <p>It does one thing at a time: a call during another throws {@link Engine.Failure}.
 */
public final class Player implements AutoCloseable {
  private final Handle handle;

  /** Makes a player with the network of an engine, which may be closed afterwards. */
  public Player(Engine engine) {
    this(engine, null);
  }

  /** Makes a player of Go with a human-SL network too, whose rank "humanSLProfile" sets. */
  public Player(Engine engine, Engine human) {
    handle = new Handle(open(engine.handle, human == null ? null : human.handle));
  }

  /** Changes how it plays Go, by the names in KataGo's configurations. */
  public void set(String name, String value) {
    change(handle, name, value);
  }

  /**
   * Searches, and returns what it has found. It blocks, so call it on a background thread.
   *
   * @param position the position
   * @param visits when to end, with those that are kept from earlier searches; 0 is no limit
   * @param seconds when to end; 0 is no limit
   * @param cancel ends the search from another thread, or null
   * @param watcher called on this thread, ten times a second at most, or null
   */
  public Analysis search(
      Position position, long visits, double seconds, Cancel cancel, Watcher watcher) {
    return think(handle, position.handle, visits, seconds, Cancel.handleOf(cancel), watcher);
  }

  /** Counts a game of Go without the stones that a short search finds dead. Cancel may be null. */
  public Count count(Position position, Cancel cancel) {
    return new Count(judge(handle, position.handle, Cancel.handleOf(cancel)));
  }

  @Override
  public void close() {
    handle.close();
  }

  /** Sees how a search goes. */
  public interface Watcher {
    /** Takes what has been found so far. Returns false to end the search. */
    boolean see(Analysis analysis);
  }

  /** What a search has found, for the side to move. */
  public static final class Analysis {
    /** The move to play. */
    public final String chosen;
    /** Whether the engine would sooner resign, which it does only in Go. */
    public final boolean resigns;
    public final long visits;
    /** From 0 to 1. A draw counts half. */
    public final float winRate;
    /** In points; NaN in chess. */
    public final float lead;
    /** The moves that were visited, the best first. */
    public final List<Candidate> candidates;
    /** Who will own each point of a Go board, row by row, from -1 (Black) to 1 (White). */
    public final float[] ownership;

    private Analysis(
        String text, long[] visits, float[] numbers, float[] ownership, boolean resigns) {
      String[] lines = text.split("\n");
      List<Candidate> all = new ArrayList<>();
      for (int i = 1; i < lines.length; i++) {
        all.add(new Candidate(lines[i], visits[i], Arrays.copyOfRange(numbers, 3 * i, 3 * i + 3)));
      }
      this.chosen = lines[0];
      this.resigns = resigns;
      this.visits = visits[0];
      this.winRate = numbers[1];
      this.lead = numbers[2];
      this.candidates = Collections.unmodifiableList(all);
      this.ownership = ownership;
    }
  }

  /** A move that a search has visited, for the side that would make it. */
  public static final class Candidate {
    /** The move, and the best play after it. */
    public final List<String> variation;
    public final long visits;
    /** Its probability by the network alone. */
    public final float prior;
    public final float winRate;
    public final float lead;

    private Candidate(String moves, long visits, float[] numbers) {
      this.variation = Collections.unmodifiableList(Arrays.asList(moves.split(" ")));
      this.visits = visits;
      this.prior = numbers[0];
      this.winRate = numbers[1];
      this.lead = numbers[2];
    }
  }

  /** A counted game of Go. */
  public static final class Count {
    /** As a position writes its result. */
    public final String result;
    public final List<String> deadStones;

    private Count(String[] words) {
      result = words[0];
      deadStones = Collections.unmodifiableList(Arrays.asList(words).subList(1, words.length));
    }
  }

  private static native long open(Handle engine, Handle human);

  private static native void change(Handle player, String name, String value);

  private static native Analysis think(
      Handle player, Handle position, long visits, double seconds, Handle cancel, Watcher watcher);

  private static native String[] judge(Handle player, Handle position, Handle cancel);
}
