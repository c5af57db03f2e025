//! How much of a clock one move may take.

use std::time::Duration;

/// The moves over which the time is spread, if the next control is further off or there is none.
/// Most searches end early, so it is fewer than a game has left.
const HORIZON: u32 = 25;

#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    pub left: Duration,
    /// Added after each move.
    pub increment: Duration,
    /// The moves until more time is given.
    pub moves_to_go: Option<u32>,
}

impl Clock {
    /// `overhead` is what a move may lose on its way to the clock. That much is never touched, and
    /// a tenth of it is set aside for each later move.
    pub fn allowance(&self, overhead: Duration) -> Duration {
        let moves =
            self.moves_to_go.filter(|&moves| moves > 0).map_or(HORIZON, |it| it.min(HORIZON));
        let usable = self.left.saturating_sub(overhead);
        let all = usable.saturating_add(self.increment.saturating_mul(moves - 1));
        let share = all.saturating_sub(overhead / 10 * (moves - 1)) / moves;
        share.min(if moves == 1 { usable / 4 * 3 } else { usable / 2 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_game_never_runs_out_of_time_and_uses_most_of_it() {
        let (random, millis) = (&mut fastrand::Rng::with_seed(1), Duration::from_millis);
        for _ in 0..500 {
            let (base, increment) = (millis(random.u64(10_000..7_200_000)), random.u64(..3) * 1000);
            let control = random.choice([None, Some(1), Some(40)]).unwrap();
            let mut clock =
                Clock { left: base, increment: millis(increment), moves_to_go: control };
            let mut used = Duration::ZERO;
            for number in 1..=200 {
                let taken = clock.allowance(millis(200)) + millis(2);
                clock.left =
                    clock.left.checked_sub(taken).expect("there is time") + clock.increment;
                clock.moves_to_go = clock.moves_to_go.map(|moves| moves - 1);
                if clock.moves_to_go == Some(0) {
                    (clock.left, clock.moves_to_go) = (clock.left + base, control);
                }
                used += taken;
                assert!(number != 40 || used > base * 2 / 3, "{clock:?} of {base:?}");
            }
        }
    }
}
