use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;

use clforge_engine::{Colour, Position};

use super::{ClfError, ClfText, array, attempt, c_string, changeable, free, or_null, text};
use crate::handles::{self, Shared};

/// A position of Go or chess, with the history that networks and rules need.
pub struct ClfPosition(pub(super) Shared<Position>, Texts);

/// What no move changes, kept for C to borrow.
struct Texts {
    rules: Option<CString>,
    warnings: Vec<CString>,
}

fn handle(position: Position) -> Box<ClfPosition> {
    let rules = position.rules_and_komi().map(|(rules, _)| c_string(&rules.to_string()));
    let warnings = position.warnings().iter().map(|warning| c_string(warning)).collect();
    Box::new(ClfPosition(Shared::new(position), Texts { rules, warnings }))
}

/// An empty Go board with Black to move. Each side is 2 to 19. `rules` is a name such as
/// "japanese", "chinese" or "tromp-taylor", or one of KataGo's rule strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_position_go(
    width: i32,
    height: i32,
    rules: *const c_char,
    komi: f32,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfPosition>> {
    // SAFETY: the header's contract for text.
    attempt(error, || handles::go_position(width, height, unsafe { text(rules, "rules") }?, komi))
        .map(handle)
}

/// The position after `moves` moves of an SGF file's bytes, in any encoding. With a negative
/// `moves`, the end of its main line. clf_position_warning tells what was assumed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_position_from_sgf(
    sgf: *const c_void,
    size: usize,
    moves: i32,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfPosition>> {
    // SAFETY: the contract is the same.
    unsafe { clf_position_from_sgf_with(sgf, size, moves, 0, std::ptr::null(), None, error) }
}

/// As clf_position_from_sgf, for a collection's `game`, counted from 0. Unless they are NULL,
/// `rules` and `komi` replace the record's. A record whose komi is ambiguous needs `komi`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_position_from_sgf_with(
    sgf: *const c_void,
    size: usize,
    moves: i32,
    game: i32,
    rules: *const c_char,
    komi: Option<&f32>,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfPosition>> {
    // SAFETY: the caller gives `size` bytes, and keeps the header's contract for text.
    let (sgf, rules) = unsafe {
        (array(sgf.cast(), size, "sgf"), (!rules.is_null()).then(|| text(rules, "rules")))
    };
    attempt(error, || handles::sgf_position(sgf?, moves, game, rules.transpose()?, komi.copied()))
        .map(handle)
}

/// The komi that a Go position is evaluated with, in points. NaN for chess.
#[unsafe(no_mangle)]
pub extern "C" fn clf_position_komi(position: Option<&ClfPosition>) -> f32 {
    position.and_then(|it| it.0.lock().rules_and_komi()).map_or(f32::NAN, |(_, komi)| komi)
}

/// The rules that a Go position is evaluated under, as clf_position_go takes them. NULL for chess.
#[unsafe(no_mangle)]
pub extern "C" fn clf_position_rules(position: Option<&ClfPosition>) -> *const c_char {
    or_null(position.and_then(|position| position.1.rules.as_ref()))
}

/// One thing that was assumed or tolerated in the position's record, such as a missing komi, for a
/// person to see. `index` counts from 0. NULL after the last.
#[unsafe(no_mangle)]
pub extern "C" fn clf_position_warning(
    position: Option<&ClfPosition>,
    index: usize,
) -> *const c_char {
    or_null(position.and_then(|position| position.1.warnings.get(index)))
}

/// A chess position from its FEN, or from "startpos".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_position_from_fen(
    fen: *const c_char,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfPosition>> {
    // SAFETY: the header's contract for text.
    attempt(error, || Ok(Position::from_fen(unsafe { text(fen, "fen") }?)?)).map(handle)
}

/// A copy that can be played on separately.
#[unsafe(no_mangle)]
pub extern "C" fn clf_position_copy(position: Option<&ClfPosition>) -> Option<Box<ClfPosition>> {
    position.map(|position| handle(position.0.snapshot()))
}

/// Plays a move, or leaves the position as it was. Go moves are as in GTP: "Q16", "pass", or
/// "B Q16" out of turn. Chess moves are in UCI ("e2e4", "e1g1", "e7e8q") or algebraic ("Nf3").
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_position_play(
    position: *mut ClfPosition,
    name: *const c_char,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> bool {
    // SAFETY: the header's contract for handles and text.
    let (position, name) = unsafe { (changeable(position, "position"), text(name, "name")) };
    attempt(error, || Ok(position?.0.lock().play(name?)?)).is_some()
}

/// Takes the last move back. False if there is none since the set-up or the FEN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_position_undo(position: *mut ClfPosition) -> bool {
    // SAFETY: the header's contract for handles.
    unsafe { changeable(position, "position") }.is_ok_and(|position| position.0.lock().undo())
}

/// A line for each row from the top, with a letter for each point: X for Black and O for White in
/// Go, those of a FEN in chess, and a dot where it is empty.
#[unsafe(no_mangle)]
pub extern "C" fn clf_position_board(position: Option<&ClfPosition>) -> Option<Box<ClfText>> {
    Some(ClfText::new(&position?.0.lock().board().join("\n")))
}

/// The moves that clf_position_play takes from the player to move, with spaces between.
#[unsafe(no_mangle)]
pub extern "C" fn clf_position_legal_moves(position: Option<&ClfPosition>) -> Option<Box<ClfText>> {
    Some(ClfText::new(&position?.0.lock().legal_moves().join(" ")))
}

/// NULL until the game is over. Then "1-0", "0-1" or "1/2-1/2" in chess, and in Go such as "B+3.5",
/// "Draw" or "Void". Go is counted as the board stands: clf_count takes the dead stones off.
#[unsafe(no_mangle)]
pub extern "C" fn clf_position_result(position: Option<&ClfPosition>) -> Option<Box<ClfText>> {
    Some(ClfText::new(&position?.0.lock().outcome()?.to_string()))
}

/// How many moves both sides have played since the empty board, the set-up or the FEN.
#[unsafe(no_mangle)]
pub extern "C" fn clf_position_moves_played(position: Option<&ClfPosition>) -> usize {
    position.map_or(0, |position| position.0.lock().moves_played())
}

/// Whether it is White's turn.
#[unsafe(no_mangle)]
pub extern "C" fn clf_position_white_to_move(position: Option<&ClfPosition>) -> bool {
    position.is_some_and(|position| position.0.lock().to_move() == Colour::White)
}

/// Shows the network a Go board turned or mirrored, by KataGo's numbers from 0 to 7. Results are
/// turned back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_position_set_symmetry(
    position: *mut ClfPosition,
    symmetry: i32,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> bool {
    // SAFETY: the header's contract for handles.
    let position = unsafe { changeable(position, "position") };
    attempt(error, || handles::set_symmetry(&mut position?.0.lock(), symmetry)).is_some()
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_position_free(position: Option<Box<ClfPosition>>) {
    free(position);
}
