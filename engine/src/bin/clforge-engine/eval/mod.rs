//! `eval`: what a network makes of a position, or of every position of a game.

mod json;
mod text;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clforge_engine::{
    Colour, Evaluation, Evaluator, GameKind, Model, Position, Record, RecordOptions, Rules,
};
use serde::Serialize;

use crate::options::{BackendArgs, ModelArgs};
use crate::output::{self, Output, Report, Usage};
use crate::setup::Setup;

/// How many positions of a long game are held at once.
const BATCH: usize = 1024;

/// Evaluate a Go or chess position, or every position of a game
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge-engine eval --model b10c128.bin.gz --sgf game.sgf --moves 40
  clforge-engine eval --model b10c128.bin.gz --sgf game.sgf --all --json
  clforge-engine eval --model maia-1500.pb.gz --fen startpos --play e2e4 c7c5
  clforge-engine eval --model maia-1500.pb.gz --fen startpos --play \"$(cat game.pgn)\"")]
#[command(group(clap::ArgGroup::new("position").args(["sgf", "fen"]).required(true)))]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// A Go record; `-` reads standard input
    #[arg(long, value_name = "FILE")]
    sgf: Option<PathBuf>,
    /// A chess position in quotes, or `startpos`
    #[arg(long)]
    fen: Option<String>,
    /// How many of the record's moves to play [default: its whole main line]
    #[arg(long, value_name = "N")]
    moves: Option<usize>,
    /// Further moves to play: Q16 or pass in Go; e2e4, Nf3 or a game in PGN in chess
    #[arg(long, value_name = "MOVE", num_args = 0..)]
    play: Vec<String>,
    /// Evaluate every position on the way there too, in batches
    #[arg(long)]
    all: bool,
    /// Which game of a collection, counted from 1
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    game: Option<u32>,
    /// Rules in place of the record's: a name such as japanese, or a KataGo rule string
    #[arg(long)]
    rules: Option<Rules>,
    /// Komi in place of the record's
    #[arg(long, allow_negative_numbers = true, value_parser = komi)]
    komi: Option<f32>,
    /// How the network sees the board, in KataGo's numbering from 0 to 7 [default: 0]
    #[arg(long, value_name = "S")]
    #[arg(value_parser = clap::value_parser!(u8).range(..=7))]
    symmetry: Option<u8>,
    /// Whom a human-SL network imitates, such as rank_5k, preaz_1d or proyear_1950
    #[arg(long, value_name = "NAME")]
    human_profile: Option<String>,
    #[command(flatten)]
    backend: BackendArgs,
}

#[derive(Serialize)]
struct Evaluated {
    #[serde(flatten)]
    setup: Setup,
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rules: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    komi: Option<f32>,
    #[serde(flatten)]
    answers: Answers,
    #[serde(skip)]
    last: Position,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Answers {
    One(Answer),
    All { positions: Vec<Answer> },
}

struct Answer {
    moves: usize,
    to_move: Colour,
    evaluation: Evaluation,
}

impl Report for Evaluated {}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    // Every mistake in the position is reported before the slow loading of a network.
    args.refuse_idle_flags()?;
    let game = Game::read(&args)?;
    let last = game.positions().last().context("the game has no position")?;
    let warnings = last.warnings().to_vec();
    warnings.iter().for_each(output::note);

    let model = Model::load(&args.model.model)?;
    match (model.game(), last.game()) {
        (GameKind::Go, GameKind::Chess) => {
            bail!("this is a Go network: give it a record with --sgf, or use an lc0 network")
        }
        (GameKind::Chess, GameKind::Go) => {
            bail!("this is a chess network: give it a position with --fen, or use a KataGo network")
        }
        _ => {}
    }
    if args.human_profile.is_some() != model.is_human() {
        bail!(Usage(
            "--human-profile and a human-SL network go together: give both or neither".into()
        ));
    }
    let evaluator = Evaluator::new(&model, &args.backend.options())?;

    let answers = if args.all {
        Answers::All { positions: answer(&evaluator, game.positions(), &args)? }
    } else {
        Answers::One(answer(&evaluator, [last.clone()].into_iter(), &args)?.remove(0))
    };
    evaluator.take_notes().iter().for_each(output::note);
    evaluator.fallback().iter().for_each(output::note_fallback);
    output.report(&Evaluated {
        setup: Setup::new(&args.model.model, &model, evaluator.status())?,
        warnings,
        rules: last.rules_and_komi().map(|(rules, _)| rules.to_string()),
        komi: last.rules_and_komi().map(|(_, komi)| komi),
        answers,
        last,
    })
}

impl Args {
    fn refuse_idle_flags(&self) -> Result<(), Usage> {
        if !self.play.is_empty() && self.play.iter().all(|text| text.trim().is_empty()) {
            // Most likely `--play "$(cat game.pgn)"`, with a file that is missing.
            return Err(Usage("--play is an empty text: give it moves, or leave it out".into()));
        }
        let for_go = [
            ("--moves", self.moves.is_some(), "give --play only the moves to play"),
            ("--game", self.game.is_some(), "give --play only that game"),
            ("--rules", self.rules.is_some(), "leave it out"),
            ("--komi", self.komi.is_some(), "leave it out"),
            ("--symmetry", self.symmetry.is_some(), "leave it out"),
        ];
        match for_go.into_iter().find(|&(_, given, _)| given && self.fen.is_some()) {
            Some((flag, _, advice)) => {
                Err(Usage(format!("{flag} is for a Go record (--sgf): with --fen, {advice}")))
            }
            None => Ok(()),
        }
    }
}

/// The way to the position that was asked for, every move of it known to be legal.
struct Game {
    /// With the number of its moves that are played.
    record: Option<(Record, usize)>,
    /// Where the record or the FEN leads, and then the position after each further move.
    onwards: Vec<Position>,
}

impl Game {
    fn read(args: &Args) -> Result<Self> {
        let (record, mut position) = match &args.sgf {
            Some(file) => {
                let record = read_record(file, args)?;
                let moves = args.moves.unwrap_or(record.moves());
                let position =
                    record.position(moves).with_context(|| file.display().to_string())?;
                (Some((record, moves)), position)
            }
            None => (None, Position::from_fen(args.fen.as_deref().unwrap_or_default())?),
        };
        let mut onwards = vec![position.clone()];
        for chosen in position.moves_in(&args.play.join(" "))? {
            position.play(&chosen)?;
            if !args.all {
                onwards.clear();
            }
            onwards.push(position.clone());
        }
        Ok(Self { record, onwards })
    }

    fn positions(&self) -> impl Iterator<Item = Position> {
        let recorded =
            self.record.iter().flat_map(|(record, moves)| record.positions().take(*moves));
        recorded.flatten().chain(self.onwards.iter().cloned())
    }
}

fn read_record(file: &Path, args: &Args) -> Result<Record> {
    let mut options = RecordOptions::default();
    options.game = args.game.map_or(0, |number| number as usize - 1);
    options.rules = args.rules;
    options.komi = args.komi;
    if file != Path::new("-") {
        return Ok(Record::load(file, &options)?);
    }
    let mut bytes = Vec::new();
    io::stdin().take(Record::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Record::parse(&bytes, &options).context("standard input")
}

fn answer(
    evaluator: &Evaluator,
    mut positions: impl Iterator<Item = Position>,
    args: &Args,
) -> Result<Vec<Answer>> {
    let mut answers = Vec::new();
    loop {
        let mut batch: Vec<Position> = positions.by_ref().take(BATCH).collect();
        if batch.is_empty() {
            return Ok(answers);
        }
        for position in &mut batch {
            position.set_symmetry(args.symmetry.unwrap_or(0))?;
            args.human_profile.iter().try_for_each(|name| position.set_human_profile(name))?;
        }
        for (position, evaluation) in batch.iter().zip(evaluator.evaluate(&batch)?) {
            let (moves, to_move) = (position.moves_played(), position.to_move());
            answers.push(Answer { moves, to_move, evaluation });
        }
    }
}

fn komi(text: &str) -> Result<f32> {
    let komi = text.replace(',', ".").parse().ok().context("it is not a number")?;
    Position::go(19, 19, Rules::default(), komi)?;
    Ok(komi)
}
