//! An evaluation for a person: the board and the best moves, or a line for each move of a game.

use std::fmt::{self, Display, Formatter};

use clforge_engine::{Colour, Evaluation, GoEvaluation};

use super::{Answer, Answers, Evaluated};

const MOVES_SHOWN: usize = 5;
const MOVES_SHOWN_IN_A_ROW: usize = 3;
/// A point is drawn as a side's when its ownership is at least this.
const OWNED: f32 = 0.5;

impl Display for Evaluated {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.answers {
            Answers::One(answer) => self.position(f, answer)?,
            Answers::All { positions } => table(f, positions)?,
        }
        if let Some((rules, komi)) = self.last.rules_and_komi() {
            writeln!(f, "Rules       {rules}, komi {komi}")?;
        }
        writeln!(f, "Network     {} on {}", self.setup.name, self.setup.device())
    }
}

impl Evaluated {
    fn position(&self, f: &mut Formatter<'_>, answer: &Answer) -> fmt::Result {
        let Answer { moves, to_move, evaluation } = answer;
        let mut best = evaluation.best_moves();
        best.truncate(MOVES_SHOWN);
        writeln!(
            f,
            "{to_move} to move after {moves} move{}\n",
            if *moves == 1 { "" } else { "s" }
        )?;
        match evaluation {
            Evaluation::Go(go) => {
                writeln!(f, "{}", annotated(&self.last.to_string(), go, &best))?;
                writeln!(f, "Key         X Black, O White, ( ) last move, 1-5 best moves,")?;
                writeln!(f, "            x o points likely to be Black's, White's")?;
            }
            _ => writeln!(f, "{}\n", self.last)?,
        }
        let (white, black, neither) = chances(answer);
        write!(f, "Wins        Black {}, White {}", percent(black), percent(white))?;
        match evaluation {
            Evaluation::Go(go) => {
                if neither >= 0.0005 {
                    write!(f, ", no result {}", percent(neither))?;
                }
                writeln!(f, "\nLead        {}", lead(go))?;
            }
            _ => writeln!(f, ", draw {}", percent(neither))?,
        }
        if best.is_empty() {
            writeln!(f, "Best moves  none: the game is over")?;
        }
        for (rank, (name, probability)) in (1..).zip(&best) {
            let title = if rank == 1 { "Best moves" } else { "" };
            writeln!(f, "{title:12}{rank} {name:5} {:>6}", percent(*probability))?;
        }
        Ok(())
    }
}

/// Marks the best moves and likely territory on the empty points of a board's drawing.
fn annotated(drawing: &str, go: &GoEvaluation, best: &[(String, f32)]) -> String {
    let mut lines = drawing.lines();
    let header = lines.next().unwrap_or_default();
    let mut marked = format!("{header}\n");
    for (line, owners) in lines.zip(go.white_ownership.chunks(go.width)) {
        let row: String = line.trim_start().chars().take_while(char::is_ascii_digit).collect();
        let mut symbols: Vec<char> = line.chars().collect();
        let columns = header.char_indices().filter(|(_, letter)| *letter != ' ');
        for ((offset, letter), &owner) in columns.zip(owners) {
            let rank = best.iter().position(|(name, _)| name.strip_prefix(letter) == Some(&row));
            symbols[offset] = match (symbols[offset], rank) {
                ('.', Some(rank)) => char::from(b'1' + rank as u8),
                ('.', None) if owner >= OWNED => 'o',
                ('.', None) if owner <= -OWNED => 'x',
                (symbol, _) => symbol,
            };
        }
        marked.extend(symbols.into_iter().chain(['\n']));
    }
    marked
}

fn table(f: &mut Formatter<'_>, answers: &[Answer]) -> fmt::Result {
    let is_go = answers.iter().any(|answer| matches!(answer.evaluation, Evaluation::Go(_)));
    let third = if is_go { "lead" } else { "draw" };
    writeln!(f, "moves  to move  Black wins  White wins  {third:>7}  best moves")?;
    for answer @ Answer { moves, to_move, evaluation } in answers {
        let (white, black, neither) = chances(answer);
        let third = if let Evaluation::Go(go) = evaluation { lead(go) } else { percent(neither) };
        let best: Vec<String> = (evaluation.best_moves().iter().take(MOVES_SHOWN_IN_A_ROW))
            .map(|(name, probability)| format!("{name} {}", percent(*probability)))
            .collect();
        let (black, white, best) = (percent(black), percent(white), best.join(", "));
        writeln!(f, "{moves:5}  {to_move:7}  {black:>10}  {white:>10}  {third:>7}  {best}")?;
    }
    writeln!(f)
}

/// The probabilities that White wins, that Black does, and that neither does.
fn chances(answer: &Answer) -> (f32, f32, f32) {
    match &answer.evaluation {
        Evaluation::Go(go) => (go.white_win, go.white_loss, go.no_result),
        Evaluation::Chess(chess) => {
            let for_white = if answer.to_move == Colour::White { chess.q } else { -chess.q };
            ((1.0 - chess.d + for_white) / 2.0, (1.0 - chess.d - for_white) / 2.0, chess.d)
        }
        _ => (f32::NAN, f32::NAN, f32::NAN),
    }
}

fn lead(go: &GoEvaluation) -> String {
    format!("{}+{:.1}", if go.white_lead < 0.0 { 'B' } else { 'W' }, go.white_lead.abs())
}

fn percent(probability: f32) -> String {
    format!("{:.1}%", probability.max(0.0) * 100.0)
}
