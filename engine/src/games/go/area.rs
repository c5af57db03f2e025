//! Whose each point is if the game ends now, with only the provably dead stones taken off.

use super::board::Board;
use super::points::{Point, Points, SLOTS};
use crate::games::Colour;

/// The area of black and of white: stones, the empty regions that one colour surrounds, and
/// whatever lies within pass-alive territory. `suicide` says whether a chain may kill itself.
pub fn owned(board: &Board, suicide: bool) -> [Points; 2] {
    let [black, white] = Colour::BOTH.map(|colour| Claim::of(board, colour, suicide));
    [(black.certain | black.likely) - white.certain, white.certain | (white.likely - black.certain)]
}

/// What black and white hold however many moves in a row the other plays.
pub fn pass_alive_area(board: &Board, suicide: bool) -> [Points; 2] {
    Colour::BOTH.map(|colour| Claim::of(board, colour, suicide).certain)
}

/// `area` without the groups in seki: those that touch a neutral point or have a stone in atari.
pub fn independent(board: &Board, area: [Points; 2]) -> [Points; 2] {
    let beside_neutral = (board.empty() - area[0] - area[1]).grown();
    Colour::BOTH.map(|colour| {
        let (area, stones) = (area[colour as usize], board.stones(colour));
        let in_atari = stones.iter().filter(|&stone| board.chains.liberties(stone) == 1).collect();
        area - area.reached_from(beside_neutral | in_atari)
    })
}

/// `area` without the territory of groups in seki, for rules that tax it.
pub fn without_seki(board: &Board, area: [Points; 2]) -> [Points; 2] {
    let independent = independent(board, area);
    Colour::BOTH.map(|it| independent[it as usize] | (area[it as usize] & board.stones(it)))
}

#[derive(Default)]
struct Claim {
    /// Holds however many moves in a row the opponent plays.
    certain: Points,
    /// Holds unless the opponent is certain of it.
    likely: Points,
}

/// A connected part of the board without stones of the claiming colour.
struct Region {
    points: Points,
    /// The stones around it.
    border: Points,
    /// The heads of the chains for which it is an eye.
    vital_to: [Option<Point>; 4],
}

impl Claim {
    fn of(board: &Board, colour: Colour, suicide: bool) -> Self {
        let (own, theirs) = (board.stones(colour), board.stones(!colour));
        if own.is_empty() {
            return Self::default();
        }
        // A region is no eye if the opponent can make a liberty in it that the chain does not
        // share. With suicide, that includes the points where its stones now stand.
        let can_be_empty = if suicide { board.points } else { board.empty() };
        let inland = board.points - own.grown();
        let describe = |points: Points| {
            let (mut vital_to, spaces) = ([None; 4], points & can_be_empty);
            if let Some(first) = spaces.iter().next().filter(|_| (spaces & inland).is_empty()) {
                let touches_all = |&head: &_| spaces.iter().all(|p| board.chains.touches(p, head));
                let heads = board.chains.heads_beside(first, colour).filter(touches_all);
                vital_to.iter_mut().zip(heads).for_each(|(slot, head)| *slot = Some(head));
            }
            Region { points, border: points.grown() & own, vital_to }
        };
        let regions: Vec<Region> = (board.points - own).regions().map(describe).collect();

        let alive = pass_alive(board, own, &regions);
        let mut claim = Self { certain: alive, likely: own };
        for Region { points, border, .. } in regions {
            let unopposed = (points & theirs).is_empty();
            let no_room_for_two_eyes = || (points & inland).len() <= 1;
            if (border - alive).is_empty() && (unopposed || no_room_for_two_eyes()) {
                claim.certain |= points;
            } else if unopposed {
                claim.likely |= points;
            }
        }
        claim
    }
}

/// Benson's algorithm: the largest set of chains that each have two eyes bordered only by the set.
fn pass_alive(board: &Board, mut alive: Points, regions: &[Region]) -> Points {
    loop {
        let (mut eyes, mut survivors) = ([0u8; SLOTS], Points::default());
        for region in regions.iter().filter(|region| (region.border - alive).is_empty()) {
            for &head in region.vital_to.iter().flatten() {
                eyes[head.slot()] += 1;
                if eyes[head.slot()] == 2 {
                    survivors |= board.chains.chain(head).collect();
                }
            }
        }
        if survivors == alive {
            return alive;
        }
        alive = survivors;
    }
}

#[cfg(test)]
mod tests {
    use super::super::board::marked;
    use super::*;

    #[test]
    fn a_stone_inside_a_living_group_is_dead() {
        let board = Board::drawn(".OX.X.. XXXXX.. ....... .....O.");
        let [black, white] = owned(&board, false);
        assert_eq!(black, marked("XXXXX.. XXXXX..", "X"));
        assert_eq!(white, marked(". . . .....O.", "O"));
    }

    #[test]
    fn one_eye_kills_nothing() {
        let board = Board::drawn(".OXXX.. XXXXX.. ....... .....O.");
        assert_eq!(owned(&board, false)[1], board.stones(Colour::White));
    }

    #[test]
    fn suicide_can_open_an_eye_from_within() {
        let board = Board::drawn("O.X.X.. .XXXX.. XX...O.");
        let corner_is_blacks = |suicide| owned(&board, suicide)[0].contains(Point::at(0, 0));
        assert!(corner_is_blacks(false) && !corner_is_blacks(true));
    }

    #[test]
    fn a_group_beside_a_neutral_point_loses_its_territory_to_the_tax() {
        let open = Board::drawn(".X.O. .X.O.");
        assert_eq!(without_seki(&open, owned(&open, false))[0], open.stones(Colour::Black));
        let closed = Board::drawn(".XO. .XO.");
        assert_eq!(without_seki(&closed, owned(&closed, false))[0], marked("XX XX", "X"));
    }
}
