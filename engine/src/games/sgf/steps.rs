//! The moves and set-ups along a line of a record, and what each does to a game.

use super::syntax::Property;
use crate::Error;
use crate::games::Colour;
use crate::games::go::{Line, Point, Points};
use crate::graph::Size;

/// A move, after whatever was set up since the move before.
#[derive(Clone)]
pub struct Step {
    pub setup: Option<Box<Setup>>,
    /// `None` at the end of the line.
    pub turn: Option<Turn>,
}

#[derive(Clone, Default)]
pub struct Setup {
    changed: Points,
    stones: [Points; 2],
    to_move: Option<Colour>,
}

#[derive(Clone)]
pub struct Turn {
    pub colour: Colour,
    /// `None` is a pass. What is not a point of the board is kept, to be reported when reached.
    point: Result<Option<Point>, String>,
}

/// One step for each move, and one for the end.
pub fn read(properties: &[Property<'_>], size: Size) -> Result<Vec<Step>, Error> {
    let (mut steps, mut setup) = (Vec::new(), None::<Box<Setup>>);
    for node in properties.chunk_by(|one, next| one.node == next.node) {
        for property in node {
            let colour = match property.name {
                "AB" => Some(Colour::Black),
                "AW" => Some(Colour::White),
                "AE" => None,
                _ => continue,
            };
            if !property.value.is_empty() {
                setup.get_or_insert_default().fill(rectangle(property, size)?, colour);
            }
        }
        // Between moves, whose turn it is follows from them.
        if let Some(player) = node.iter().find(|property| property.name == "PL")
            && (setup.is_some() || steps.is_empty())
        {
            let name = String::from_utf8_lossy(player.value);
            setup.get_or_insert_default().to_move = Colour::from_name(&name);
        }
        for property in node.iter().filter(|property| matches!(property.name, "B" | "W")) {
            steps.push(Step { setup: setup.take(), turn: Some(Turn::read(property, size)) });
        }
    }
    steps.push(Step { setup, turn: None });
    Ok(steps)
}

impl Step {
    /// Brings `line` to the position in which this step's move is played.
    pub fn prepare(&self, line: &mut Line) -> Result<(), Error> {
        let mut game = line.now().clone();
        let is_start = game.moves_played == 0;
        let before = Colour::BOTH.map(|colour| game.board().stones(colour));
        let stones = match &self.setup {
            Some(setup) => [0, 1].map(|side| (before[side] - setup.changed) | setup.stones[side]),
            None => before,
        };
        if !is_start && stones == before {
            return Ok(());
        }
        let is_handicap = is_start && !stones[0].is_empty() && stones[1].is_empty();
        let to_move = (self.turn.as_ref().map(|turn| turn.colour))
            .or_else(|| self.setup.as_ref()?.to_move)
            .unwrap_or(if is_handicap { Colour::White } else { game.to_move });
        game.set_up(stones, to_move)?;
        *line = Line::new(game);
        Ok(())
    }
}

impl Setup {
    pub fn handicap(stones: Points) -> Box<Self> {
        let mut setup = Box::<Self>::default();
        setup.fill(stones, Some(Colour::Black));
        setup
    }

    pub fn is_handicap(&self) -> bool {
        self.stones[0].len() > 1 && self.stones[1].is_empty()
    }

    fn fill(&mut self, points: Points, colour: Option<Colour>) {
        self.changed |= points;
        self.stones = self.stones.map(|stones| stones - points);
        if let Some(colour) = colour {
            self.stones[colour as usize] |= points;
        }
    }
}

impl Turn {
    fn read(property: &Property<'_>, size: Size) -> Self {
        let point = match property.value {
            b"" | b"tt" | b"pass" => Ok(None),
            value => point(value, size).map(Some).ok_or_else(|| quoted(property)),
        };
        Self { colour: if property.name == "B" { Colour::Black } else { Colour::White }, point }
    }

    /// Plays the move. One that only some rules forbid is played too, since a record's rules are
    /// often missing or wrong, and comes back as the objection to it.
    pub fn play(&self, line: &mut Line) -> Result<Option<Error>, Error> {
        let game = line.now();
        let (number, size) = (game.moves_played + 1, game.size());
        let point = self.point.clone().map_err(|text| Error::IllegalMove {
            number,
            text,
            reason: format!("it is not on the {}x{} board", size.width, size.height),
        })?;
        let mut objection = None;
        if let Some(point) = point
            && let Some(foul) = game.foul(self.colour, point)
        {
            let text = format!("{} {}", self.colour, point.name(size));
            let error = Error::IllegalMove { number, text, reason: foul.to_string() };
            if !foul.depends_on_rules() {
                return Err(error);
            }
            objection = Some(error);
        }
        line.play(self.colour, point.into());
        Ok(objection)
    }
}

fn point(value: &[u8], size: Size) -> Option<Point> {
    let coordinate =
        |letter: u8, side| Some(letter.checked_sub(b'a')?.into()).filter(|&n| n < side);
    match *value {
        [x, y] => Some(Point::at(coordinate(x, size.width)?, coordinate(y, size.height)?)),
        _ => None,
    }
}

/// A point, or two opposite corners with a colon between them.
fn rectangle(property: &Property<'_>, size: Size) -> Result<Points, Error> {
    let (from, to) = match property.value {
        [_, _, b':', to @ ..] => (&property.value[..2], to),
        single => (single, single),
    };
    let (from, to) = point(from, size).zip(point(to, size)).ok_or_else(|| {
        let Size { width, height } = size;
        Error::Position(format!("{} is not on the {width}x{height} board", quoted(property)))
    })?;
    let span = |one: usize, other: usize| one.min(other)..=one.max(other);
    let row = |y| span(from.x(), to.x()).map(move |x| Point::at(x, y));
    Ok(span(from.y(), to.y()).flat_map(row).collect())
}

fn quoted(property: &Property<'_>) -> String {
    let shown = &property.value[..property.value.len().min(16)];
    format!("{}[{}]", property.name, shown.escape_ascii())
}
