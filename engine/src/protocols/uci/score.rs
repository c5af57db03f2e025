//! An outlook as the one number that UCI has for it, on lc0's scales.

use crate::players::chess::Outlook;

/// The first is the default.
pub const SCORE_TYPES: &[&str] = &["WDL_mu", "centipawn", "win_percentage", "Q", "W-L"];

/// What follows `score`.
pub fn score(outlook: &Outlook, kind: &str) -> String {
    if let Some(moves) = outlook.mate() {
        return format!("mate {moves}");
    }
    let win_loss = f64::from(outlook.win_loss).clamp(-1.0, 1.0);
    let hundredths = match kind {
        "WDL_mu" => advantage(outlook, win_loss),
        "centipawn" => 90.0 * (1.563_754_189_7 * win_loss).tan(),
        "win_percentage" => 5000.0 * (1.0 + win_loss),
        _ => 10_000.0 * win_loss,
    };
    format!("cp {}", hundredths.round() as i32)
}

/// The centre of a logistic distribution that ends above 100 as often as the game is won, and below
/// -100 as often as it is lost. So 100 is an even chance of winning. Where the chances are too
/// lopsided to fit one, or the fit understates a won game, a tangent takes over.
fn advantage(outlook: &Outlook, win_loss: f64) -> f64 {
    let chances @ [win, draw, loss] = outlook.chances().map(f64::from);
    let tangent = 45.0 * (1.567_280_716_28 * win_loss).tan();
    if chances.iter().any(|&chance| chance < 1e-4) || win_loss.abs() + draw >= 0.996 {
        return tangent;
    }
    let [against_win, against_loss] = [win, loss].map(|chance| ((1.0 - chance) / chance).ln());
    let centre = 100.0 * (against_loss - against_win) / (against_loss + against_win);
    if centre.abs() < 100.0 || centre.abs() > tangent.abs() { centre } else { tangent }
}

/// Thousandths of a win, a draw and a loss, which add up to 1000.
pub fn chances(outlook: &Outlook) -> String {
    let [win, _, loss] = outlook.chances().map(|chance| (1000.0 * chance).round() as u32);
    let loss = loss.min(1000 - win);
    format!("{win} {} {loss}", 1000 - win - loss)
}
