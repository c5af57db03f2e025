//! One player's clock, and how much of it a move gets.

use crate::games::go::Game;

/// In seconds. Absolute time has only `main`; Fischer's adds `increment`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clock {
    pub main: f32,
    pub increment: f32,
    /// What increments cannot raise the main time above.
    pub most_main: f32,
    pub longest_move: f32,
    /// Overtime gives `period` for so many `stones`. Japanese byo-yomi has one stone.
    pub period: f32,
    pub stones: u32,
    /// The seconds and the stones that are left of the period, once the main time is over.
    pub overtime: Option<(f32, u32)>,
}

impl Clock {
    pub fn absolute(main: f32) -> Self {
        let (most_main, longest_move) = (f32::INFINITY, f32::INFINITY);
        Self {
            main,
            increment: 0.0,
            most_main,
            longest_move,
            period: 0.0,
            stones: 0,
            overtime: None,
        }
    }

    /// As GTP's `time_left` tells it. With one stone to a period, `stones` may count the periods.
    pub fn set(&mut self, seconds: f32, stones: u32) {
        (self.main, self.overtime) = match stones {
            0 => (seconds, None),
            _ if self.stones == 1 => (0.0, Some((seconds.min(self.period), 1))),
            _ => (0.0, Some((seconds, stones))),
        };
    }

    /// The time for the next move, with `lag` left over for it to reach the server.
    pub fn allowance(&self, game: &Game, lag: f32) -> f32 {
        // The estimate never nears zero, so the clock runs down ever more slowly.
        let area = game.size().points() as f32;
        let moves_left =
            (0.5 * game.board().empty().len() as f32 - 0.1 * area).max(0.08 * area + 12.0);
        let seconds = match self.overtime {
            Some((seconds, stones)) => seconds / stones.max(1) as f32,
            None if self.stones > 0 => {
                1.5 * self.main / moves_left + self.period / self.stones as f32
            }
            None => (self.main / moves_left + self.increment).min(0.7 * self.main),
        };
        let seconds = 0.95 * seconds.min(self.longest_move);
        (seconds - lag).max(seconds / 4.0).max(0.0)
    }

    /// Keeps the time for a controller that does not tell it.
    pub fn spend(&mut self, seconds: f32) {
        let over = seconds - self.main;
        self.main = ((self.main - seconds).max(0.0) + self.increment).min(self.most_main);
        if self.stones > 0 && over > 0.0 {
            let (left, stones) = self.overtime.unwrap_or((self.period, self.stones));
            self.overtime = Some(if stones > 1 {
                (left - over, stones - 1)
            } else {
                (self.period, self.stones)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rules;
    use crate::games::go::random_move;
    use crate::graph::Size;

    #[test]
    fn a_long_game_uses_most_of_its_time_and_never_more() {
        let plain = Clock::absolute(300.0);
        let (canadian, byo_yomi) = (
            Clock { period: 60.0, stones: 20, ..plain },
            Clock { period: 2.0, stones: 1, ..plain },
        );
        for mut clock in [plain, Clock { increment: 1.0, ..plain }, canadian, byo_yomi] {
            let mut game = Game::new(Size::square(19), Rules::default(), 7.5).unwrap();
            let (mut random, mut used) = (fastrand::Rng::with_seed(1), 0.0);
            for _ in 0..200 {
                let seconds = clock.allowance(&game, 0.1) + 0.05;
                assert!(
                    seconds < clock.main + clock.overtime.map_or(clock.period, |it| it.0),
                    "{clock:?}"
                );
                clock.spend(seconds);
                used += seconds;
                (0..2).for_each(|_| game.play(game.to_move, random_move(&game, &mut random)));
            }
            assert!(used > 240.0, "{used} s of {clock:?}");
        }
    }
}
