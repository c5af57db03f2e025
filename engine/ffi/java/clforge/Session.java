package clforge;

import clforge.Engine.Handle;

/** An engine that is talked to in lines of text, on threads of its own. */
public final class Session implements AutoCloseable {
  private final Handle handle;

  /**
   * Starts it.
   *
   * @param protocol "gtp", "analysis" or "uci"
   * @param engine the network, which may be closed afterwards
   * @param human a human-SL network, or null
   * @param config the text of one of KataGo's configurations, which may be empty
   */
  public Session(String protocol, Engine engine, Engine human, String config) {
    handle = new Handle(open(protocol, engine.handle, human == null ? null : human.handle, config));
  }

  /** Gives it one line or several, and returns at once. */
  public void send(String lines) {
    write(handle, lines);
  }

  /** Returns its next line, or null if it has ended or after seconds that are not negative. */
  public String receive(double seconds) {
    return read(handle, seconds);
  }

  /** Returns whether it has quit, and its last line has been received. */
  public boolean hasEnded() {
    return ended(handle);
  }

  /** Returns what a program would have written to standard error since the last call. */
  public String[] takeLog() {
    return log(handle);
  }

  /** Stops its searches, and wakes any thread that waits for a line. */
  @Override
  public void close() {
    halt(handle);
    handle.close();
  }

  private static native long open(String protocol, Handle engine, Handle human, String config);

  private static native void write(Handle session, String lines);

  private static native String read(Handle session, double seconds);

  private static native boolean ended(Handle session);

  private static native String[] log(Handle session);

  private static native void halt(Handle session);
}
