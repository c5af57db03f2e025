use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;

use clforge_engine::Analysis;

use super::cancel::{ClfCancel, given};
use super::evaluator::ClfEvaluator;
use super::position::ClfPosition;
use super::{ClfError, ClfText, attempt, c_string, changeable, free, required, text};
use crate::handles::{self, Searcher};

/// Searches positions of its network's game, and keeps what it finds for the next ones. It does one
/// thing at a time: a call during another fails.
pub struct ClfPlayer(Searcher);

/// What a search has found.
pub struct ClfAnalysis {
    summary: ClfSummary,
    candidates: Vec<ClfCandidate>,
    /// What the pointers of those lead into.
    _kept: (Vec<[CString; 2]>, CString, Vec<f32>),
}

/// A search as a whole, for the side to move. Later versions may add fields at the end.
#[repr(C)]
pub struct ClfSummary {
    /// The move to play.
    chosen: *const c_char,
    /// Whether the engine would sooner resign, which it does only in Go.
    resigns: bool,
    visits: u32,
    /// From 0 to 1. A draw counts half.
    win_rate: f32,
    /// In points; NaN in chess.
    lead: f32,
    /// Who will own each point, row by row from the top left, from -1 (Black) to 1 (White).
    ownership: *const f32,
    /// How many of those there are: none in chess.
    points: usize,
}

/// A move that a search has visited, for the side that would make it. Later versions may add fields
/// at the end.
#[repr(C)]
pub struct ClfCandidate {
    name: *const c_char,
    /// The move and the best play after it, with spaces between.
    variation: *const c_char,
    visits: u32,
    /// Its probability by the network alone.
    prior: f32,
    win_rate: f32,
    lead: f32,
}

impl From<Analysis> for ClfAnalysis {
    fn from(analysis: Analysis) -> Self {
        let Analysis { chosen, resigns, visits, win_rate, lead, candidates, ownership, .. } =
            analysis;
        let texts = candidates.iter().map(|it| [&it.variation[..1], &it.variation[..]]);
        let texts = Vec::from_iter(texts.map(|both| both.map(|moves| c_string(&moves.join(" ")))));
        let candidates =
            candidates.iter().zip(&texts).map(|(it, [name, variation])| ClfCandidate {
                name: name.as_ptr(),
                variation: variation.as_ptr(),
                visits: it.visits,
                prior: it.prior,
                win_rate: it.win_rate,
                lead: it.lead.unwrap_or(f32::NAN),
            });
        let chosen = c_string(&chosen);
        let summary = ClfSummary {
            chosen: chosen.as_ptr(),
            resigns,
            visits,
            win_rate,
            lead: lead.unwrap_or(f32::NAN),
            ownership: ownership.as_ptr(),
            points: ownership.len(),
        };
        Self { summary, candidates: candidates.collect(), _kept: (texts, chosen, ownership) }
    }
}

/// Sees a search's `analysis` so far, which lasts only for the call. It returns false to end the
/// search, and must not throw or jump out.
pub type ClfWatch =
    Option<unsafe extern "C" fn(context: *mut c_void, analysis: *const ClfAnalysis) -> bool>;

/// `human` is NULL, or a human-SL network for Go, whose rank the setting "humanSLProfile" names.
#[unsafe(no_mangle)]
pub extern "C" fn clf_player_new(
    evaluator: Option<&ClfEvaluator>,
    human: Option<&ClfEvaluator>,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfPlayer>> {
    attempt(error, || {
        let network = &required(evaluator, "evaluator")?.evaluator;
        Ok(Box::new(ClfPlayer(Searcher::new(network, human.map(|it| &it.evaluator))?)))
    })
}

/// Changes how it plays Go, by the names in KataGo's configurations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_player_set(
    player: *mut ClfPlayer,
    name: *const c_char,
    value: *const c_char,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> bool {
    // SAFETY: the header's contract for handles and text.
    let (player, name, value) =
        unsafe { (changeable(player, "player"), text(name, "name"), text(value, "value")) };
    attempt(error, || Ok(player?.0.take()?.set(name?, value?)?)).is_some()
}

/// Searches until it has `visits`, for `seconds`, until `cancel` is set or until `watch` returns
/// false, and gives what it has then. A limit of 0 is none, and `cancel` and `watch` may be NULL.
/// `watch` is called on this thread, with `context`, ten times a second at most.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_search(
    player: *mut ClfPlayer,
    position: Option<&ClfPosition>,
    visits: i64,
    seconds: f64,
    cancel: Option<&ClfCancel>,
    watch: ClfWatch,
    context: *mut c_void,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfAnalysis>> {
    let show = |analysis: &Analysis| {
        // SAFETY: the caller's function takes the caller's context, and the analysis outlives the call.
        watch.is_none_or(|watch| unsafe { watch(context, &analysis.clone().into()) })
    };
    // SAFETY: the header's contract for handles.
    let player = unsafe { changeable(player, "player") };
    attempt(error, || {
        let position = required(position, "position")?.0.snapshot();
        let limits = handles::limits(visits, seconds)?;
        Ok(Box::new(player?.0.take()?.search(&position, limits, &given(cancel), show)?.into()))
    })
}

/// Counts a game of Go as players would, without the stones that a short search finds dead. The
/// text is the result, as clf_position_result writes it, and then those stones, with spaces between.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_count(
    player: *mut ClfPlayer,
    position: Option<&ClfPosition>,
    cancel: Option<&ClfCancel>,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfText>> {
    // SAFETY: the header's contract for handles.
    let player = unsafe { changeable(player, "player") };
    attempt(error, || {
        let position = required(position, "position")?.0.snapshot();
        Ok(ClfText::new(&player?.0.count(&position, &given(cancel))?.join(" ")))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_player_free(player: Option<Box<ClfPlayer>>) {
    free(player);
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_analysis_summary(analysis: Option<&ClfAnalysis>) -> Option<&ClfSummary> {
    analysis.map(|analysis| &analysis.summary)
}

/// The visited move of this `rank`, 0 being the best, or NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn clf_analysis_candidate(
    analysis: Option<&ClfAnalysis>,
    rank: usize,
) -> Option<&ClfCandidate> {
    analysis?.candidates.get(rank)
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_analysis_free(analysis: Option<Box<ClfAnalysis>>) {
    free(analysis);
}
