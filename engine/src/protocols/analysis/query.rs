//! Reading a query.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::Rules;
use crate::games::Colour;
use crate::games::go::{Game, Line, MAX_SIDE, Move};
use crate::graph::Size;
use crate::players::go::{Question, Restriction, Settings};
use crate::protocols::fields::Wanted;
use crate::protocols::go::{Unsupported, colour, plain, play, set_up, vertex};

const MOST_MOVES: usize = 10_000;

pub struct Query {
    pub id: String,
    pub settings: Arc<Settings>,
    pub wanted: Wanted,
    pub wants_policy: bool,
    pub every: Option<Duration>,
    start: Game,
    moves: Vec<(Colour, Move)>,
    restrictions: Vec<Restriction>,
}

#[derive(Clone, Copy)]
pub struct Turn {
    pub number: usize,
    pub priority: i64,
}

/// The protocol's error reply.
pub struct Refusal(pub Value);

impl Query {
    pub fn question(&self, turn: usize) -> Question {
        let mut line = Line::new(self.start.clone());
        self.moves[..turn].iter().for_each(|&(colour, chosen)| line.play(colour, chosen));
        let question = Question::new(&line, line.now().to_move, self.settings.clone());
        Question { restrictions: self.restrictions.clone(), ..question }
    }
}

pub struct Reader<'a> {
    fields: &'a Map<String, Value>,
    id: &'a str,
    read: BTreeSet<&'static str>,
}

impl<'a> Reader<'a> {
    pub fn new(fields: &'a Map<String, Value>) -> Result<Self, Refusal> {
        let id = fields.get("id").and_then(Value::as_str);
        let id = id.ok_or_else(|| {
            Refusal(json!({ "error": "Request must have a string \"id\" field" }))
        })?;
        Ok(Self { fields, id, read: ["id"].into() })
    }

    pub fn refuse(&self, field: &str, why: impl ToString) -> Refusal {
        Refusal(json!({ "error": why.to_string(), "field": field, "id": self.id }))
    }

    pub fn warnings(&self) -> impl Iterator<Item = Value> {
        let unread = self.fields.keys().filter(|field| !self.read.contains(field.as_str()));
        unread.map(
            |field| json!({ "warning": "there is no such field", "field": field, "id": self.id }),
        )
    }

    /// `kind` says what `read` takes.
    pub fn optional<T>(
        &mut self,
        field: &'static str,
        kind: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        self.read.insert(field);
        let value = self.fields.get(field).filter(|value| !value.is_null());
        value
            .map(|value| read(value).ok_or_else(|| self.refuse(field, format!("Must be {kind}"))))
            .transpose()
    }

    pub fn required<T>(
        &mut self,
        field: &'static str,
        kind: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<T, Refusal> {
        self.optional(field, kind, read)?
            .ok_or_else(|| self.refuse(field, format!("Must be given, as {kind}")))
    }

    pub fn integers(&mut self, field: &'static str) -> Result<Option<Vec<i64>>, Refusal> {
        self.optional(field, "an array of integers", |value| each(value, integer))
    }

    fn flag(&mut self, field: &'static str) -> Result<bool, Refusal> {
        Ok(self.optional(field, "true or false", Value::as_bool)?.unwrap_or(false))
    }

    pub fn query(
        &mut self,
        usual: &Settings,
        unsupported: &mut Unsupported,
    ) -> Result<(Query, Vec<Turn>), Refusal> {
        let settings = self.settings(usual, unsupported)?;
        let (start, moves) = self.game(&settings)?;
        let pv_visits = self.flag("includePVVisits")?;
        let wanted = Wanted {
            ownership: [self.flag("includeOwnership")?, self.flag("includeOwnershipStdev")?],
            moves_ownership: [
                self.flag("includeMovesOwnership")?,
                self.flag("includeMovesOwnershipStdev")?,
            ],
            no_result: self.flag("includeNoResultValue")?,
            pv_visits,
            pv_edge_visits: pv_visits,
            ..Wanted::default()
        };
        let seconds = |value: &Value| Duration::try_from_secs_f64(value.as_f64()?.max(0.001)).ok();
        let turns = self.turns(moves.len())?;
        let query = Query {
            id: self.id.to_owned(),
            settings: Arc::new(settings),
            wanted,
            wants_policy: self.flag("includePolicy")?,
            every: self.optional("reportDuringSearchEvery", "a number of seconds", seconds)?,
            restrictions: [
                self.restrictions("avoidMoves", start.size())?,
                self.restrictions("allowMoves", start.size())?,
            ]
            .concat(),
            start,
            moves,
        };
        Ok((query, turns))
    }

    fn settings(
        &mut self,
        usual: &Settings,
        unsupported: &mut Unsupported,
    ) -> Result<Settings, Refusal> {
        let mut settings = usual.clone();
        for (name, value) in
            self.optional("overrideSettings", "an object", Value::as_object)?.into_iter().flatten()
        {
            if !value.is_null()
                && !settings
                    .set(name, &plain(value))
                    .map_err(|why| self.refuse("overrideSettings", why))?
            {
                unsupported.name([name.clone()]);
            }
        }
        for field in ["maxVisits", "analysisPVLen", "rootPolicyTemperature", "rootFpuReductionMax"]
        {
            if let Some(value) = self.optional(field, "a number", Value::as_number)? {
                settings.set(field, &value.to_string()).map_err(|why| self.refuse(field, why))?;
            }
        }
        Ok(settings)
    }

    fn game(&mut self, settings: &Settings) -> Result<(Game, Vec<(Colour, Move)>), Refusal> {
        let side = |value: &Value| {
            usize::try_from(integer(value)?).ok().filter(|it| (2..=MAX_SIDE).contains(it))
        };
        let kind = format!("an integer from 2 to {MAX_SIDE}");
        let size = Size {
            width: self.required("boardXSize", &kind, side)?,
            height: self.required("boardYSize", &kind, side)?,
        };
        let rules = self.required("rules", "a name or an object", |value| Some(plain(value)))?;
        let mut rules: Rules = rules.parse().map_err(|error| self.refuse("rules", error))?;
        let bonus = |value: &Value| rules.with("whiteHandicapBonus", &plain(value));
        rules = self.optional("whiteHandicapBonus", "0, N or N-1", bonus)?.unwrap_or(rules);
        let komi = self
            .optional("komi", "a number", Value::as_f64)?
            .map_or(rules.usual_komi(), |it| it as f32);
        let mut empty = Game::new(size, rules, komi).map_err(|error| self.refuse("komi", error))?;
        empty.house_rules = settings.house_rules();

        let pair = |value: &Value| match value.as_array()?.as_slice() {
            [player, place] => Some((colour(player.as_str()?)?, vertex(place.as_str()?, size)?)),
            _ => None,
        };
        let kind = r#"an array of pairs such as ["B","C3"], on this board"#;
        let stones =
            self.optional("initialStones", kind, |value| each(value, pair))?.unwrap_or_default();
        let moves = self.required("moves", kind, |value| each(value, pair))?;
        if moves.len() > MOST_MOVES {
            return Err(self.refuse("moves", format!("A game may have at most {MOST_MOVES} moves")));
        }
        let first = self.optional("initialPlayer", "B or W", |value| colour(value.as_str()?))?;
        let first = first.or(moves.first().map(|(colour, _)| *colour));
        let mut line =
            set_up(empty, &stones, first).map_err(|why| self.refuse("initialStones", why))?;
        for (turn, &(colour, chosen)) in moves.iter().enumerate() {
            let refuse = |why| {
                self.refuse("moves", format!("Illegal move {turn}: {} ({why})", chosen.name(size)))
            };
            play(&mut line, colour, chosen).map_err(refuse)?;
        }
        Ok((line.start().clone(), moves))
    }

    fn turns(&mut self, last: usize) -> Result<Vec<Turn>, Refusal> {
        let numbers = self.integers("analyzeTurns")?.unwrap_or(vec![last as i64]);
        let priority = self.optional("priority", "an integer", integer)?.unwrap_or(0);
        let priorities = self.integers("priorities")?.unwrap_or(vec![priority; numbers.len()]);
        if priorities.len() != numbers.len() {
            return Err(self.refuse("priorities", "Must have the length of analyzeTurns"));
        }
        let mut turns = Vec::new();
        for (number, priority) in numbers.into_iter().zip(priorities) {
            let refuse = || self.refuse("analyzeTurns", format!("Invalid turn number: {number}"));
            turns.push(Turn {
                number: usize::try_from(number).ok().filter(|it| *it <= last).ok_or_else(refuse)?,
                priority,
            });
        }
        turns.sort_by_key(|turn| turn.number);
        turns.dedup_by_key(|turn| turn.number);
        Ok(turns)
    }

    fn restrictions(
        &mut self,
        field: &'static str,
        size: Size,
    ) -> Result<Vec<Restriction>, Refusal> {
        let one = |value: &Value| {
            Some(Restriction {
                colour: colour(value["player"].as_str()?)?,
                moves: each(&value["moves"], |name| vertex(name.as_str()?, size))?,
                is_exclusive: field == "allowMoves",
                depth: integer(&value["untilDepth"])?.try_into().ok().filter(|depth| *depth > 0)?,
            })
        };
        let kind =
            "an array of objects with a player, moves on this board, and an untilDepth from 1";
        Ok(self.optional(field, kind, |value| each(value, one))?.unwrap_or_default())
    }
}

fn each<T>(array: &Value, read: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    array.as_array()?.iter().map(read).collect()
}

/// Scripts write `19.0` too.
fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_f64().filter(|it| it.fract() == 0.0).map(|it| it as i64))
}
