//! The moves of a game's main line, out of PGN or of a plain list.
//!
//! Text around the moves is passed over. Move numbers and tags are held against the position, so
//! that a game with a piece missing is never played as another game.

use cozy_chess::Board;

use super::Game;
use super::notation::plain;

const RESULTS: [&str; 8] = ["1-0", "0-1", "1/2-1/2", "½-½", "0.5-0.5", "1/2", "½", "*"];
const VARIANTS: [&str; 7] =
    ["standard", "chess", "normal", "fromposition", "chess960", "fischerandom", "fischerrandom"];

/// The moves that `text` plays from `game`'s position. Whether they are legal shows in playing them.
pub fn main_line(text: &str, game: &Game) -> Result<Vec<String>, String> {
    let text = text.replace('\u{feff}', "").replace('…', "...").replace('\r', "\n");
    let start = start_of_game(&text).unwrap_or(0);
    let is_whole = game.now().board == Board::default() || !text[..start].trim().is_empty();
    let mut line = Line { game, moves: Vec::new(), is_whole, first_number: None, number: None };
    let (mut rest, mut depth, mut result_is_due) = (&text[start..], 0_usize, false);
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        let Some(first) = rest.chars().next() else { break };
        let (this_line, later_lines) = rest.split_once('\n').unwrap_or((rest, ""));
        rest = match first {
            '{' => {
                let (comment, after) = rest[1..].split_once('}').ok_or_else(|| cut_short("{"))?;
                if comment.contains('{') {
                    return Err("a comment runs into the next one: a \"}\" is missing".to_owned());
                }
                after
            }
            ';' if is_list_of_moves(this_line) => {
                return Err("\";\" starts a comment: put only spaces between moves".to_owned());
            }
            ';' => later_lines,
            '%' if text[..text.len() - rest.len()].rsplit('\n').next() == Some("") => later_lines,
            '[' => {
                let (name, value, after) = tag(rest).ok_or("a tag is not [Name \"value\"]")?;
                if !line.moves.is_empty() {
                    return Err(several_games());
                }
                check_tag(name, value, game)?;
                result_is_due |= name == "Result" && value != "*" && RESULTS.contains(&value);
                after
            }
            '(' => {
                depth += 1;
                &rest[1..]
            }
            ')' | '}' => {
                let closed = depth.checked_sub(1).filter(|_| first == ')');
                depth = closed.ok_or_else(|| format!("a \"{first}\" closes nothing"))?;
                &rest[1..]
            }
            _ => {
                let ends = |c: char| c.is_whitespace() || ",{}()[;$".contains(c);
                let end = rest.char_indices().skip(1).find(|&(_, c)| ends(c));
                let (word, after) = rest.split_at(end.map_or(rest.len(), |(at, _)| at));
                if depth == 0 && RESULTS.contains(&&*word.replace(['–', '—', '‑', ':'], "-"))
                {
                    let goes_on = after.split_whitespace().next().is_some_and(is_move);
                    if goes_on || start_of_game(after).is_some() {
                        return Err(several_games());
                    }
                    return Ok(line.moves);
                } else if depth == 0 {
                    line.read(word)?;
                }
                after
            }
        };
    }
    if depth > 0 {
        Err(cut_short("("))
    } else if let Some(number) = line.number {
        Err(format!("it is cut short: no move follows the move number {}", number.0))
    } else if result_is_due {
        Err("it is cut short: the moves end with no result (add * if they are all)".to_owned())
    } else {
        Ok(line.moves)
    }
}

struct Line<'a> {
    game: &'a Game,
    moves: Vec<String>,
    /// Whether the numbers must count from 1, or from the FEN's. An excerpt may start anywhere.
    is_whole: bool,
    /// The number that the text gives to the move of the game's position.
    first_number: Option<i64>,
    /// A number that waits for its move, and how many dots it has.
    number: Option<(i64, usize)>,
}

impl Line<'_> {
    fn read(&mut self, word: &str) -> Result<(), String> {
        let (number, dots, name) = numbered(word);
        if let Some(number) = number {
            if let Some((empty, _)) = self.number {
                return Err(format!("no move follows the move number {empty}"));
            }
            self.number = Some((number, 0));
        }
        self.number.iter_mut().for_each(|(_, all)| *all += dots);
        if name == "--" || name == "Z0" {
            return Err(format!("{name} is a null move, which chess does not have"));
        }
        let is_glyph = name.strip_prefix('$').is_some_and(|code| code.parse::<u8>().is_ok());
        let is_remark = ["e.p.", "ep", "N"].contains(&name);
        if !is_glyph && !is_remark && name.contains(char::is_alphanumeric) {
            self.check_number(name)?;
            self.moves.push(name.to_owned());
        }
        Ok(())
    }

    fn check_number(&mut self, name: &str) -> Result<(), String> {
        let Some((number, dots)) = self.number.take() else { return Ok(()) };
        let ply = self.moves.len() as i64 + i64::from(!self.game.white_to_move());
        let (is_blacks, is_first) = (ply % 2 == 1, self.first_number.is_none());
        let own = i64::from(self.game.now().board.fullmove_number());
        let implied = number - ply / 2;
        let first = if self.is_whole && implied != 1 { own } else { implied };
        let due = *self.first_number.get_or_insert(first) + ply / 2;
        // Some write White's number again before Black's move.
        if number == due && ((dots > 1) == is_blacks || (is_blacks && !is_first)) {
            return Ok(());
        }
        let side = if is_blacks { "Black" } else { "White" };
        Err(format!(
            "the move number in {number}{} {name} does not fit, since {side}'s move {due} is next: \
             a move is missing or doubled, or the game starts from another position",
            ".".repeat(dots)
        ))
    }
}

/// Splits a word such as `12...Nf6` into its number, how many dots it has, and the rest.
fn numbered(word: &str) -> (Option<i64>, usize, &str) {
    let (digits, rest) = word.split_at(word.bytes().take_while(u8::is_ascii_digit).count());
    let name = rest.trim_start_matches('.');
    match digits.parse::<u16>() {
        Ok(number @ 1..) if !rest.starts_with(['-', '/']) => {
            (Some(number.into()), rest.len() - name.len(), name)
        }
        _ if digits.is_empty() => (None, rest.len() - name.len(), name),
        _ => (None, 0, word),
    }
}

/// Whether a word has the shape of a move, legal or not.
fn is_move(word: &str) -> bool {
    let name = plain(numbered(word).2);
    let name = name.trim_end_matches(['Q', 'R', 'B', 'N', 'q', 'r', 'b', 'n', '=']);
    let ends_on_a_square = matches!(name.as_bytes(), [.., b'a'..=b'h', b'1'..=b'8']);
    name.starts_with("O-O") || (ends_on_a_square && name.len() <= 6)
}

fn is_list_of_moves(text: &str) -> bool {
    let words = text.split([';', ' ', ',']).filter(|word| !numbered(word).2.is_empty());
    let mut words = words.peekable();
    words.peek().is_some() && words.all(is_move)
}

/// Where the first line with a tag or a numbered move starts, past a title or a mail's headers.
fn start_of_game(text: &str) -> Option<usize> {
    let mut at = 0;
    for line in text.split_inclusive('\n') {
        let mut words = line.split([' ', '\t', '\n', '\u{a0}', ',']).filter(|it| !it.is_empty());
        let first = words.next().unwrap_or_default();
        let is_numbered = numbered(first).0.is_some()
            && (is_move(first) || words.find(|word| *word != "...").is_some_and(is_move));
        if is_numbered || tag(line.trim_start()).is_some() {
            return Some(at);
        } else if is_move(first) || line.contains('{') {
            return None;
        }
        at += line.len();
    }
    None
}

/// A tag's name and value, and the text after it. Quotes and brackets in a value need no escape.
fn tag(text: &str) -> Option<(&str, &str, &str)> {
    const QUOTES: [char; 3] = ['"', '“', '”'];
    let (name, rest) = text.strip_prefix('[')?.split_once(QUOTES)?;
    let is_name = name.trim().chars().all(|c| c.is_alphanumeric() || c == '_');
    let line = rest.lines().next().filter(|_| is_name)?;
    line.match_indices(']').find_map(|(at, _)| {
        let value = line[..at].trim_end().strip_suffix(QUOTES)?;
        Some((name.trim(), value, &rest[at + 1..]))
    })
}

fn check_tag(name: &str, value: &str, game: &Game) -> Result<(), String> {
    if name.eq_ignore_ascii_case("FEN") {
        let stated = Game::from_fen(value).map_err(|error| error.to_string())?;
        if !stated.now().board.same_position(&game.now().board) {
            return Err(format!("its FEN tag names another position: start from \"{value}\""));
        }
    } else if name.eq_ignore_ascii_case("Variant") {
        let variant = value.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        if !variant.is_empty() && !VARIANTS.contains(&&*variant) {
            return Err(format!("it is a game of {value}, not of chess"));
        }
    }
    Ok(())
}

fn cut_short(opening: &str) -> String {
    format!("it is cut short: a \"{opening}\" is never closed")
}

fn several_games() -> String {
    "more follows the end of the game: give one game at a time".to_owned()
}
