//! Which chains a run of ataris captures.
//!
//! The networks learned from KataGo's answers, so its conventions hold here: a ladder that needs a
//! ko does not work, a double ko is death, and a search that takes too long finds nothing.

use std::cell::RefCell;

use super::board::Board;
use super::chains::{Cell, Chains, Content};
use super::points::{Point, Points};
use crate::games::Colour;

/// The moves that one search may try before it gives up.
const BUDGET: usize = 25_000;

thread_local! {
    /// Kept from one search to the next, so that searching allocates nothing.
    static JOURNAL: RefCell<Vec<(Point, Cell)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug, Default)]
pub struct Ladders {
    /// Chains in atari that cannot escape, and chains with two liberties that an atari catches.
    pub caught: Points,
    /// The ataris that start a working ladder, by the colour that is chased.
    starts: [Points; 2],
}

impl Ladders {
    pub fn find(board: &Board) -> Self {
        JOURNAL.with_borrow_mut(|journal| {
            let mut ladders = Self::default();
            let mut search = Search {
                chains: board.chains.clone(),
                journal,
                prey: Point::default(),
                colour: Colour::Black,
                max_depth: board.size.points() * 3 / 2,
                moves_tried: 0,
            };
            for colour in Colour::BOTH {
                for prey in board.stones(colour).iter().filter(|&p| board.chains.head(p) == p) {
                    (search.prey, search.colour) = (prey, colour);
                    let caught = match board.chains.liberties(prey) {
                        1 => search.cannot_escape(),
                        2 => {
                            let starts = search.working_ataris(board.ko);
                            ladders.starts[colour as usize] |= starts;
                            !starts.is_empty()
                        }
                        _ => false,
                    };
                    if caught {
                        ladders.caught |= board.chains.chain(prey).collect();
                    }
                }
            }
            ladders
        })
    }

    pub fn starts_against(&self, colour: Colour) -> Points {
        self.starts[colour as usize]
    }
}

/// The chase of one chain. Its steps say whether the prey is caught, or `None` past the budget.
struct Search<'a> {
    chains: Chains,
    journal: &'a mut Vec<(Point, Cell)>,
    prey: Point,
    colour: Colour,
    max_depth: usize,
    moves_tried: usize,
}

impl Search<'_> {
    fn cannot_escape(&mut self) -> bool {
        self.moves_tried = 0;
        self.flee(0, None).unwrap_or(false)
    }

    fn working_ataris(&mut self, ko: Option<Point>) -> Points {
        let (hunter, ataris) = (!self.colour, self.liberties::<2>(self.prey));
        let works = |&atari: &Point| {
            Some(atari) != ko
                && !self.chains.is_suicide(atari, hunter)
                && self.trying(atari, hunter, |search, _| search.cannot_escape())
        };
        ataris.into_iter().filter(works).collect()
    }

    /// The prey moves.
    fn flee(&mut self, depth: usize, ko: Option<Point>) -> Option<bool> {
        if depth >= self.max_depth {
            return Some(true);
        }
        self.within_budget()?;
        if ko.is_some() || self.chains.liberties(self.prey) > 1 {
            return Some(false);
        }
        let [extension] = self.liberties(self.prey);
        let (fewest, most) = self.liberties_after_extending(extension);
        if fewest >= 3 {
            return Some(false);
        }
        let captures = self.captures();
        let worth_trying = (most > 1 && !captures.contains(extension)).then_some(extension);
        for escape in captures.iter().chain(worth_trying) {
            if !self.chains.is_suicide(escape, self.colour)
                && !self.trying(escape, self.colour, |search, ko| search.chase(depth + 1, ko))?
            {
                return Some(false);
            }
        }
        Some(true)
    }

    /// The hunter moves.
    fn chase(&mut self, depth: usize, ko: Option<Point>) -> Option<bool> {
        if depth >= self.max_depth {
            return Some(true);
        }
        self.within_budget()?;
        let liberties = self.chains.liberties(self.prey);
        if liberties != 2 {
            return Some(liberties < 2);
        }
        let [mut first, mut second] = self.liberties(self.prey);
        if self.is_lost_ko(first) && self.is_lost_ko(second) && self.captures().is_empty() {
            return Some(true);
        }
        if self.promise(second) > self.promise(first) {
            (first, second) = (second, first);
        }
        let (hunter, apart) = (!self.colour, !first.neighbours().contains(&second));
        for (atari, way_out) in [(first, second), (second, first)] {
            let lets_it_out = apart && self.chains.empty_neighbours(way_out) >= 3;
            if !lets_it_out
                && Some(atari) != ko
                && !self.chains.is_suicide(atari, hunter)
                && self.trying(atari, hunter, |search, ko| search.flee(depth + 1, ko))?
            {
                return Some(true);
            }
        }
        Some(false)
    }

    /// What `then` finds after a move, given the ko that the move leaves.
    fn trying<T>(
        &mut self,
        point: Point,
        colour: Colour,
        then: impl FnOnce(&mut Self, Option<Point>) -> T,
    ) -> T {
        let length = self.journal.len();
        let ko = self.chains.play(point, colour, self.journal);
        self.moves_tried += 1;
        let found = then(self, ko);
        self.chains.undo(self.journal, length);
        found
    }

    fn within_budget(&self) -> Option<()> {
        (self.moves_tried < BUDGET).then_some(())
    }

    /// The liberties of a chain that has `N` of them.
    fn liberties<const N: usize>(&self, stone: Point) -> [Point; N] {
        let (mut found, mut count) = ([Point::default(); N], 0);
        for stone in self.chains.chain(stone) {
            for point in stone.neighbours() {
                if self.chains.is_empty(point) && !found.contains(&point) {
                    found[count] = point;
                    count += 1;
                    if count == N {
                        return found;
                    }
                }
            }
        }
        found
    }

    /// The moves that capture a neighbour of the prey.
    fn captures(&self) -> Points {
        let mut captures = Points::default();
        for stone in self.chains.chain(self.prey) {
            for next in stone.neighbours() {
                if self.chains.in_atari(next, !self.colour) {
                    captures.insert(self.liberties::<1>(next)[0]);
                }
            }
        }
        captures
    }

    /// Bounds that take no move to find.
    fn liberties_after_extending(&self, point: Point) -> (usize, usize) {
        let open = self.chains.empty_neighbours(point);
        let (mut freed, mut best_chain, mut most) = (0, 0, open);
        for next in point.neighbours() {
            if self.chains.has(next, self.colour) {
                best_chain = best_chain.max(self.chains.liberties(next) - 1);
                most += self.chains.liberties(next) - 1;
            } else if self.chains.in_atari(next, !self.colour) {
                freed += 1;
                most += self.chains.len(next);
            }
        }
        (freed + open.max(best_chain), most)
    }

    /// How much the prey would gain on `point`. Taking its best point first ends searches sooner.
    fn promise(&self, point: Point) -> usize {
        let gain = |next: Point| match self.chains.content(next) {
            Content::Empty => 2,
            Content::Stone(colour) if colour == self.colour => {
                (2 * self.chains.liberties(next)).saturating_sub(3)
            }
            _ => 0,
        };
        point.neighbours().into_iter().map(gain).sum()
    }

    /// Whether the hunter can take a ko on `mouth`, and filling it gains the prey nothing.
    fn is_lost_ko(&self, mouth: Point) -> bool {
        let (chains, around) = (&self.chains, mouth.neighbours().into_iter());
        let closed = |next| chains.has(next, self.colour) || chains.content(next) == Content::Wall;
        if !around.clone().all(closed) {
            return false;
        }
        let at_stake = around.filter(|&next| chains.in_atari(next, self.colour));
        let heads = chains.heads_beside(mouth, self.colour);
        let liberties = heads.flat_map(|head| chains.liberty_points(head)).filter(|&p| p != mouth);
        at_stake.map(|stone| chains.len(stone)).sum::<usize>() == 1
            && liberties.collect::<Points>().len() <= 2
    }
}

#[cfg(test)]
mod tests {
    use super::super::board::marked;
    use super::*;

    #[test]
    fn a_ladder_runs_to_the_edge() {
        let board = Board::drawn("....... ..XX... .XO.... ....... ....... ....... .......");
        assert_eq!(board.ladders().caught, board.stones(Colour::White));
        assert_eq!(board.ladders().starts_against(Colour::White), marked(". . . ..*", "*"));
    }

    #[test]
    fn a_stone_in_its_path_breaks_it() {
        let board = Board::drawn("....... ..XX... .XO.... ....... ....... .....O. .......");
        assert!(board.ladders().caught.is_empty());
    }

    #[test]
    fn capturing_a_hunter_escapes() {
        let caught = |rows| Board::drawn(rows).ladders().caught.contains(Point::at(1, 0));
        assert!(caught("XO... XXX.. ..... ....."));
        assert!(!caught(".OXO. XX.O. ...O. ....."));
    }
}
