package clforge.sample;

import android.content.Context;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.Paint;
import android.view.MotionEvent;
import android.view.View;

/** Draws the board, and tells which point was touched. */
final class BoardView extends View {
  /** Takes a point as GTP names it. */
  interface Listener {
    void touched(String point);
  }

  private final Paint paint = new Paint(Paint.ANTI_ALIAS_FLAG);
  private final Listener listener;
  private String[] rows = {};

  BoardView(Context context, Listener listener) {
    super(context);
    this.listener = listener;
    setBackgroundColor(0xffdcb35c);
  }

  void show(String[] rows) {
    this.rows = rows;
    invalidate();
  }

  private float step() {
    return Math.min(getWidth(), getHeight()) / (float) Game.SIZE;
  }

  @Override
  protected void onDraw(Canvas canvas) {
    float step = step();
    paint.setColor(Color.BLACK);
    for (int i = 0; i < Game.SIZE; i++) {
      float at = (i + 0.5f) * step;
      canvas.drawLine(at, step / 2, at, (Game.SIZE - 0.5f) * step, paint);
      canvas.drawLine(step / 2, at, (Game.SIZE - 0.5f) * step, at, paint);
    }
    for (int y = 0; y < rows.length; y++) {
      for (int x = 0; x < Game.SIZE; x++) {
        if (rows[y].charAt(x) != '.') {
          paint.setColor(rows[y].charAt(x) == 'X' ? Color.BLACK : Color.WHITE);
          canvas.drawCircle((x + 0.5f) * step, (y + 0.5f) * step, 0.47f * step, paint);
        }
      }
    }
  }

  @Override
  public boolean onTouchEvent(MotionEvent event) {
    int x = (int) Math.floor(event.getX() / step());
    int y = (int) Math.floor(event.getY() / step());
    boolean isOnBoard = Math.min(x, y) >= 0 && Math.max(x, y) < Game.SIZE;
    if (event.getAction() == MotionEvent.ACTION_UP && isOnBoard) {
      listener.touched("ABCDEFGHJ".charAt(x) + Integer.toString(Game.SIZE - y));
    }
    return true;
  }
}
