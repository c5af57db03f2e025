//! Stones joined into chains whose liberties are kept up to date, with cheap undo for searches.

use std::iter;

use super::points::{Point, SLOTS};
use crate::games::Colour;
use crate::graph::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Empty,
    Stone(Colour),
    Wall,
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    content: Content,
    /// The stone that stands for the chain.
    head: Point,
    /// The chain's stones form a ring.
    next: Point,
    /// This and `stones` are right only at a head.
    liberties: u16,
    stones: u16,
}

/// Where a move notes the cells that it changes.
pub trait Journal {
    fn note(&mut self, point: Point, before: Cell);
}

/// For moves that are never taken back.
impl Journal for () {
    fn note(&mut self, _: Point, _: Cell) {}
}

impl Journal for Vec<(Point, Cell)> {
    fn note(&mut self, point: Point, before: Cell) {
        self.push((point, before));
    }
}

#[derive(Clone)]
pub struct Chains {
    cells: [Cell; SLOTS],
}

impl Chains {
    pub fn new(size: Size) -> Self {
        let nowhere = Point::default();
        let wall =
            Cell { content: Content::Wall, head: nowhere, next: nowhere, liberties: 0, stones: 0 };
        let mut cells = [wall; SLOTS];
        Point::all(size).for_each(|point| cells[point.slot()].content = Content::Empty);
        Self { cells }
    }

    pub fn content(&self, point: Point) -> Content {
        self.cells[point.slot()].content
    }

    pub fn is_empty(&self, point: Point) -> bool {
        self.content(point) == Content::Empty
    }

    pub fn has(&self, point: Point, colour: Colour) -> bool {
        self.content(point) == Content::Stone(colour)
    }

    pub fn head(&self, stone: Point) -> Point {
        self.cells[stone.slot()].head
    }

    pub fn liberties(&self, stone: Point) -> usize {
        self.cells[self.head(stone).slot()].liberties.into()
    }

    pub fn len(&self, stone: Point) -> usize {
        self.cells[self.head(stone).slot()].stones.into()
    }

    /// The chain of `stone`: its head, and then the latest additions first.
    pub fn chain(&self, stone: Point) -> impl Iterator<Item = Point> {
        let head = self.head(stone);
        let next = move |stone: &Point| Some(self.cells[stone.slot()].next).filter(|&p| p != head);
        iter::successors(Some(head), next)
    }

    /// The liberties of a chain, some of them more than once.
    pub fn liberty_points(&self, stone: Point) -> impl Iterator<Item = Point> {
        self.chain(stone).flat_map(Point::neighbours).filter(|&point| self.is_empty(point))
    }

    pub fn empty_neighbours(&self, point: Point) -> usize {
        point.neighbours().into_iter().filter(|&next| self.is_empty(next)).count()
    }

    /// Whether `point` holds a stone of `colour` that has one liberty.
    pub fn in_atari(&self, point: Point, colour: Colour) -> bool {
        self.has(point, colour) && self.liberties(point) == 1
    }

    /// The head of each chain of `colour` beside `point`, once.
    pub fn heads_beside(
        &self,
        point: Point,
        colour: Colour,
    ) -> impl Iterator<Item = Point> + use<> {
        let (mut heads, mut count) = ([Point::default(); 4], 0);
        for next in point.neighbours() {
            if self.has(next, colour) && !heads.contains(&self.head(next)) {
                heads[count] = self.head(next);
                count += 1;
            }
        }
        heads.into_iter().take(count)
    }

    pub fn touches(&self, point: Point, head: Point) -> bool {
        point.neighbours().into_iter().any(|next| self.head(next) == head)
    }

    /// Whether a stone on the empty `point` would capture nothing and have no liberty.
    pub fn is_suicide(&self, point: Point, colour: Colour) -> bool {
        point.neighbours().into_iter().all(|next| match self.content(next) {
            Content::Empty => false,
            Content::Wall => true,
            Content::Stone(owner) => (owner == colour) == (self.liberties(next) == 1),
        })
    }

    /// The stones that a move on the empty `point` takes off, apart from itself in a suicide.
    pub fn taken_by(&self, point: Point, colour: Colour) -> (Colour, impl Iterator<Item = Point>) {
        let victim = if self.is_suicide(point, colour) { colour } else { !colour };
        let heads = self.heads_beside(point, victim).filter(|&head| self.liberties(head) == 1);
        (victim, heads.flat_map(|head| self.chain(head)))
    }

    /// Plays on the empty `point`, and gives the point that a simple ko then bans.
    pub fn play(&mut self, point: Point, colour: Colour, log: &mut impl Journal) -> Option<Point> {
        self.put(point, colour, log);
        let (mut captured, mut last) = (0, point);
        for next in point.neighbours() {
            if self.has(next, !colour) && self.liberties(next) == 0 {
                captured += self.len(next);
                last = next;
                self.take_off(next, !colour, log);
            }
        }
        if self.liberties(point) == 0 {
            self.take_off(point, colour, log);
        }
        (captured == 1 && self.len(point) == 1 && self.liberties(point) == 1).then_some(last)
    }

    /// Adds a stone on the empty `point` and captures nothing.
    pub fn put(&mut self, point: Point, colour: Colour, log: &mut impl Journal) {
        for head in self.heads_beside(point, !colour) {
            self.edit(head, log).liberties -= 1;
        }
        let largest = self.heads_beside(point, colour).max_by_key(|&head| self.len(head));
        let liberties = self.empty_neighbours(point) as u16;
        *self.edit(point, log) = Cell {
            content: Content::Stone(colour),
            head: point,
            next: point,
            liberties,
            stones: 1,
        };
        if let Some(head) = largest {
            self.edit(head, log).liberties -= 1;
            for next in point.neighbours().into_iter().chain([point]) {
                if self.has(next, colour) && self.head(next) != head {
                    self.absorb(head, next, log);
                }
            }
        }
    }

    /// Takes back everything that `log` noted after it had `length` entries.
    pub fn undo(&mut self, log: &mut Vec<(Point, Cell)>, length: usize) {
        for (point, before) in log.drain(length..).rev() {
            self.cells[point.slot()] = before;
        }
    }

    /// Moves the chain of `first` into that of `head` a stone at a time, so that a liberty which
    /// several stones share is new only once.
    fn absorb(&mut self, head: Point, first: Point, log: &mut impl Journal) {
        let mut joined = self.cells[head.slot()];
        let mut stone = first;
        for _ in 0..self.len(first) {
            let is_new = |next: &Point| self.is_empty(*next) && !self.touches(*next, head);
            joined.liberties += stone.neighbours().into_iter().filter(is_new).count() as u16;
            joined.stones += 1;
            let cell = self.edit(stone, log);
            let following = cell.next;
            (cell.head, cell.next, joined.next) = (head, joined.next, stone);
            stone = following;
        }
        *self.edit(head, log) = joined;
    }

    fn take_off(&mut self, mut stone: Point, colour: Colour, log: &mut impl Journal) {
        for _ in 0..self.len(stone) {
            for head in self.heads_beside(stone, !colour) {
                self.edit(head, log).liberties += 1;
            }
            let cell = self.edit(stone, log);
            (cell.content, cell.head) = (Content::Empty, Point::default());
            stone = cell.next;
        }
    }

    fn edit(&mut self, point: Point, log: &mut impl Journal) -> &mut Cell {
        let cell = &mut self.cells[point.slot()];
        log.note(point, *cell);
        cell
    }
}
