//! The search on Nim, where a player takes 1 to 3 from a heap, and loses when it is empty. A heap
//! that is a multiple of 4 is lost.

use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::games::Colour;
use crate::{Cancel, Error};

/// Its network knows nothing, and fails after `patience` batches.
struct Nim<const PROVES: bool> {
    patience: AtomicUsize,
}

type Heap = (u32, usize);

impl<const P: bool> Game for Nim<P> {
    type Position = Heap;
    type Move = u32;
    type Extra = u32;
    const PROVES: bool = P;

    fn to_move(&self, heap: &Heap) -> Colour {
        [Colour::White, Colour::Black][heap.1 % 2]
    }

    fn ply(&self, heap: &Heap) -> usize {
        heap.1
    }

    fn play(&self, heap: &mut Heap, taken: u32) {
        *heap = (heap.0 - taken, heap.1 + 1);
    }

    fn key(&self, heap: &Heap) -> u64 {
        heap.0.into()
    }

    fn cache_key(&self, heap: &Heap) -> u64 {
        heap.0.into()
    }

    fn end(&self, heap: &Heap) -> Option<Evaluation<Self>> {
        let value = Value { win_loss: -self.to_move(heap).sign(), ..Value::default() };
        (heap.0 == 0).then(|| Evaluation::new(Vec::new(), value, 0))
    }

    fn evaluate(&self, heaps: &[Heap], _: &Cancel) -> Result<Vec<Evaluation<Self>>, Error> {
        (self.patience.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_sub(1)))
            .map_err(|_| Error::Device("gone".into()))?;
        let policy =
            |left: u32| (1..=left.min(3)).map(|it| (it, 1.0 / left.min(3) as f32)).collect();
        Ok(heaps
            .iter()
            .map(|heap| Evaluation::new(policy(heap.0), Value::default(), heap.0))
            .collect())
    }

    fn pattern(&self, heap: &Heap) -> Option<u64> {
        Some(u64::from(heap.0 % 4) * 2 + heap.1 as u64 % 2)
    }
}

const ALONE: Width = Width { threads: 1, batch: 1 };

fn nim<const P: bool>(bytes: usize) -> (Nim<P>, Tree<Nim<P>>) {
    (Nim { patience: usize::MAX.into() }, Tree::new(Cache::new(1 << 20), bytes))
}

fn start<const P: bool>(game: &Nim<P>, tree: &mut Tree<Nim<P>>, params: &Params, heap: Heap) {
    let evaluation = tree.cache().evaluate(game, &heap, &Cancel::new()).unwrap();
    tree.start(game, params, Root::new(heap, evaluation));
}

fn run<G: Game>(game: &G, tree: &mut Tree<G>, visits: u64, width: Width) -> Result<End, Error> {
    let limits = Limits { visits: Some(visits), ..Limits::default() };
    tree.run(game, limits, |_| width, &Cancel::new(), |_| true)
}

fn refined() -> Params {
    let (deviation_scale, value_weight_exponent, noise_scale, bias) = (0.85, 0.25, 0.15, 0.45);
    let off =
        Params { hindsight: true, lcb_least_weight: 0.15, virtual_loss: 1.0, ..Params::default() };
    Params { deviation_scale, value_weight_exponent, noise_scale, bias, ..off }
}

#[test]
fn it_proves_a_win_with_its_length() {
    let (game, mut tree) = nim::<true>(1 << 20);
    start(&game, &mut tree, &Params::default(), (14, 0));
    run(&game, &mut tree, 2000, ALONE).unwrap();
    let report = tree.report(&game);
    assert_eq!(report.stats.proof, Some(Proof { result: 1, plies: 7 }));
    assert_eq!((report.lines[0].chosen, report.stats.value.plies_left), (2, 7.0));
    assert_eq!(report.root.variation(99).len(), 7);
    assert!(tree.progress().evaluations <= 13, "each heap is evaluated once");
}

#[test]
fn a_later_root_keeps_what_lies_below_it_and_frees_the_rest() {
    let (game, mut tree) = nim::<false>(1 << 20);
    start(&game, &mut tree, &refined(), (21, 0));
    run(&game, &mut tree, 3000, ALONE).unwrap();
    let (before, known) = (tree.progress().bytes, tree.known(&game, &(17, 2), 0).unwrap());
    assert_eq!(tree.known(&game, &(17, 2), 1), None);
    start(&game, &mut tree, &refined(), (17, 2));
    assert!(known.visits > 100 && tree.stats().visits == known.visits);
    assert!(tree.progress().bytes < before);
    start(&game, &mut tree, &refined(), (21, 0));
    assert_eq!(tree.stats().visits, 1);
    tree.clear();
    assert_eq!(tree.progress().bytes, 0);
}

#[test]
fn a_full_tree_stops_growing_and_still_answers() {
    let (game, mut tree) = nim::<false>(50_000);
    start(&game, &mut tree, &refined(), (100_000, 0));
    assert_eq!(run(&game, &mut tree, u64::MAX, ALONE), Ok(End::Full));
    assert!(tree.progress().bytes < 65_000 && tree.report(&game).lines[0].visits > 10);
}

#[test]
fn a_failed_batch_leaves_a_tree_that_can_go_on() {
    let (game, mut tree) = nim::<false>(1 << 20);
    let width = Width { threads: 3, batch: 4 };
    start(&game, &mut tree, &refined(), (500, 0));
    game.patience.store(5, Ordering::Relaxed);
    assert_eq!(run(&game, &mut tree, 400, width), Err(Error::Device("gone".into())));
    game.patience.store(usize::MAX, Ordering::Relaxed);
    assert_eq!((run(&game, &mut tree, 400, width), tree.stats().visits), (Ok(End::Limit), 400));
}

#[test]
fn temperature_sharpens_only_below_its_threshold() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut counts = |temperature, only_below| {
        let mut counts = [0.0_f32; 4];
        for _ in 0..10_000 {
            counts[draw_by_temperature(
                &[6.0, 3.0, 1.0, 0.0],
                temperature,
                only_below,
                &mut random,
            )] += 1.0;
        }
        counts.map(|count| (count / 1000.0).round())
    };
    assert_eq!(counts(1.0, 1.0), [6.0, 3.0, 1.0, 0.0]);
    assert_eq!(counts(0.0, 1.0), [10.0, 0.0, 0.0, 0.0]);
    assert_eq!(counts(0.5, 1.0), [8.0, 2.0, 0.0, 0.0]);
    assert_eq!(counts(0.0, 0.2), [7.0, 3.0, 0.0, 0.0]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn at_any_width_it_keeps_to_its_visits_and_finds_the_win(
        heap in 1..14_u32, threads in 1..5_usize, batch in 1..9_usize, is_refined: bool,
    ) {
        let (game, mut tree) = nim::<false>(1 << 20);
        start(&game, &mut tree, &if is_refined { refined() } else { Params::default() }, (heap, 1));
        prop_assert_eq!(run(&game, &mut tree, 4000, Width { threads, batch }), Ok(End::Limit));
        let report = tree.report(&game);
        prop_assert_eq!(report.lines.iter().map(|line| line.visits).sum::<u32>(), 3999);
        prop_assert_eq!(report.stats.value.win_loss < 0.0, heap % 4 != 0);
        prop_assert!(heap % 4 == 0 || report.lines[0].chosen == heap % 4);
        let mut shares = 0.0;
        report.root.average(&mut |_, share| shares += share);
        prop_assert!((shares - 1.0).abs() < 1e-3);
    }
}
