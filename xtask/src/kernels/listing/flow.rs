//! A kernel's loops, found from its branches, and what its instructions do.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// How often a loop is taken to run, where only its depth is known.
const TRIPS: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// A floating-point product or sum, or a dot product.
    Arithmetic,
    Matrix,
    Memory,
    Scratch,
    Other,
}

/// A listing, less its no-ops and waits.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    Label(&'a str),
    Do(Work),
    /// Control may go there.
    Branch(&'a str),
    /// Control does not reach the next step from here.
    Stop,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Code {
    pub instructions: u64,
    pub matrix_instructions: u64,
    /// The loop with the most and densest arithmetic for its depth, without the loops inside it.
    pub inner_loop: Option<Loop>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    pub instructions: u64,
    /// Matrix instructions included.
    pub arithmetic: u64,
    pub arithmetic_share: f64,
    pub matrix: u64,
    /// Loads and stores, other than those of `scratch`.
    pub memory: u64,
    pub scratch: u64,
}

impl Code {
    pub fn of(steps: &[Step]) -> Self {
        let loops = loops(steps);
        let weighed = loops.iter().map(|(head, body)| {
            let mut own = body.clone();
            for (_, inner) in loops.iter().filter(|(it, _)| *it != head && body.contains(it)) {
                own.retain(|step| !inner.contains(step));
            }
            let depth = loops.values().filter(|outer| outer.contains(head)).count();
            let tally = tally(own.iter().map(|&step| &steps[step]));
            let trips = TRIPS.powi(depth as i32);
            // By the count alone, a long epilogue outweighs the short loop that feeds it.
            let dense = tally.arithmetic as f64 * tally.arithmetic_share;
            ((dense * trips, tally.instructions as f64 * trips), tally)
        });
        let hottest = weighed.reduce(|best, next| if next.0 > best.0 { next } else { best });
        let whole = tally(steps.iter());
        Self {
            instructions: whole.instructions,
            matrix_instructions: whole.matrix,
            inner_loop: hottest.map(|(_, tally)| tally),
        }
    }
}

fn tally<'a>(steps: impl Iterator<Item = &'a Step<'a>>) -> Loop {
    let mut counts = [0; 5];
    for step in steps {
        if let Step::Do(work) = step {
            counts[*work as usize] += 1;
        }
    }
    let ([plain, matrix, memory, scratch, _], instructions) = (counts, counts.iter().sum::<u64>());
    let arithmetic = plain + matrix;
    let share = arithmetic as f64 / instructions.max(1) as f64;
    let arithmetic_share = (share * 1000.0).round() / 1000.0;
    Loop { instructions, arithmetic, arithmetic_share, matrix, memory, scratch }
}

/// The steps of each loop, by its head. A branch to an earlier line is not always a loop's.
fn loops(steps: &[Step]) -> BTreeMap<usize, BTreeSet<usize>> {
    let label = |(at, step): (usize, &Step<'_>)| match step {
        Step::Label(name) => Some((name.to_string(), at)),
        _ => None,
    };
    let labels: BTreeMap<_, _> = steps.iter().enumerate().filter_map(label).collect();
    let successors = |at: usize| {
        let next = (at + 1 < steps.len() && !matches!(steps[at], Step::Stop)).then_some(at + 1);
        let target = if let Step::Branch(to) = steps[at] { labels.get(to).copied() } else { None };
        next.into_iter().chain(target)
    };
    let (mut seen, mut on_path) = (vec![false; steps.len()], vec![false; steps.len()]);
    let (mut sources, mut closing) = (vec![Vec::new(); steps.len()], Vec::new());
    let mut path = Vec::from_iter((!steps.is_empty()).then(|| (0, successors(0))));
    while let Some((at, rest)) = path.last_mut() {
        let at = *at;
        (seen[at], on_path[at]) = (true, true);
        let Some(next) = rest.next() else {
            on_path[at] = false;
            path.pop();
            continue;
        };
        sources[next].push(at);
        if on_path[next] {
            closing.push((at, next));
        } else if !seen[next] {
            path.push((next, successors(next)));
        }
    }
    let mut loops = BTreeMap::new();
    for (tail, head) in closing {
        let body = loops.entry(head).or_insert_with(|| BTreeSet::from([head]));
        let mut open = vec![tail];
        while let Some(at) = open.pop() {
            if body.insert(at) {
                open.extend(&sources[at]);
            }
        }
    }
    loops
}
