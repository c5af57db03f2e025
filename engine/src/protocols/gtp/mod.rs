//! The Go Text Protocol, version 2, with the extensions of KataGo, Leela Zero and KGS.

mod board;
mod clocks;
mod params;
mod raw;
mod thinking;
mod words;

use std::time::Duration;

use self::words::Words;
use super::go::{self, Unsupported};
use super::{Input, Keep, Request, Setup};
use crate::Error;
use crate::games::Colour;
use crate::games::go::{Game, Line};
use crate::graph::Size;
use crate::players::go::{Clock, Mood, Player, Settings};

/// Lizzie and its forks take an engine whose name starts otherwise for Leela Zero.
const NAME: &str = "KataGo-compatible clforge";

/// The text of a success, or of a failure.
type Reply = Result<String, String>;

/// What a command does to the state.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// None, or none that its own line would bring about again.
    Reads,
    Sets,
    /// It changes what is being played, which ends pondering.
    Moves,
}

type Command = (&'static str, Effect, fn(&mut Gtp, &mut Call) -> Reply);

/// `protocol_version` comes first, as LizzieYzy wants it.
const COMMANDS: &[Command] = {
    use Effect::{Moves, Reads, Sets};
    use thinking::Style::{Kata, Leela};
    &[
        ("protocol_version", Reads, |_, _| Ok("2".into())),
        ("name", Reads, |_, _| Ok(NAME.into())),
        ("version", Reads, |_, _| Ok(go::VERSION.into())),
        ("known_command", Reads, |_, call| {
            Ok(find(call.words.next("a command")?).is_some().to_string())
        }),
        ("list_commands", Reads, |_, _| {
            Ok(Vec::from_iter(COMMANDS.iter().map(|it| it.0)).join("\n"))
        }),
        ("quit", Reads, Gtp::quit),
        ("boardsize", Moves, Gtp::boardsize),
        ("rectangular_boardsize", Moves, Gtp::boardsize),
        ("clear_board", Moves, Gtp::set_position),
        ("set_position", Moves, Gtp::set_position),
        ("komi", Moves, Gtp::komi),
        ("get_komi", Reads, |gtp, _| Ok(format!("{:.1}", gtp.game().komi))),
        ("play", Moves, Gtp::play),
        ("undo", Moves, |gtp, _| gtp.line.undo().then(String::new).ok_or("cannot undo".into())),
        ("showboard", Reads, |gtp, _| {
            Ok(format!("{} to move\n{}", gtp.game().to_move, gtp.game()))
        }),
        ("fixed_handicap", Moves, Gtp::fixed_handicap),
        ("place_free_handicap", Reads, Gtp::place_free_handicap),
        ("set_free_handicap", Moves, Gtp::set_free_handicap),
        ("final_score", Reads, Gtp::final_score),
        ("final_status_list", Reads, Gtp::final_status_list),
        ("loadsgf", Reads, Gtp::loadsgf),
        ("printsgf", Reads, Gtp::printsgf),
        ("kata-get-rules", Reads, |gtp, _| Ok(gtp.game().rules.to_json().to_string())),
        ("kata-set-rules", Moves, |gtp, call| gtp.set_rules(&call.words.rest())),
        ("kata-set-rule", Moves, Gtp::set_rule),
        ("kgs-rules", Moves, |gtp, call| {
            gtp.set_rules(&call.words.rest().to_lowercase().replace("chinese", "chinese-kgs"))
        }),
        ("kata-get-models", Reads, |gtp, _| Ok(go::models(&gtp.player).to_string())),
        ("kata-list-params", Reads, |_, _| Ok(Settings::NAMES.join(" "))),
        ("kata-get-param", Reads, Gtp::get_param),
        ("kata-get-params", Reads, Gtp::get_params),
        ("kata-set-param", Sets, Gtp::set_param),
        ("kata-set-params", Sets, Gtp::set_params),
        ("time_settings", Sets, Gtp::time_settings),
        ("kgs-time_settings", Sets, Gtp::named_time_settings),
        ("kata-time_settings", Sets, Gtp::named_time_settings),
        ("kata-list_time_settings", Reads, |_, _| Ok(clocks::KINDS.into())),
        ("time_left", Reads, Gtp::time_left),
        ("cputime", Reads, |gtp, _| Ok(format!("{:.3}", gtp.thought.as_secs_f64()))),
        ("gomill-cpu_time", Reads, |gtp, _| Ok(format!("{:.3}", gtp.thought.as_secs_f64()))),
        ("genmove", Reads, |gtp, call| gtp.genmove(call, None)),
        ("lz-genmove_analyze", Reads, |gtp, call| gtp.genmove(call, Some(Leela))),
        ("kata-genmove_analyze", Reads, |gtp, call| gtp.genmove(call, Some(Kata))),
        ("reg_genmove", Reads, |gtp, call| gtp.suggest(call, None, false)),
        ("kata-search", Reads, |gtp, call| gtp.suggest(call, None, false)),
        ("kata-search_cancellable", Reads, |gtp, call| gtp.suggest(call, None, true)),
        ("kata-search_analyze", Reads, |gtp, call| gtp.suggest(call, Some(Kata), false)),
        ("kata-search_analyze_cancellable", Reads, |gtp, call| gtp.suggest(call, Some(Kata), true)),
        ("lz-analyze", Reads, |gtp, call| gtp.analyze(call, Leela)),
        ("kata-analyze", Reads, |gtp, call| gtp.analyze(call, Kata)),
        ("kata-raw-nn", Reads, |gtp, call| gtp.raw(call, false)),
        ("kata-raw-human-nn", Reads, |gtp, call| gtp.raw(call, true)),
        ("clear_cache", Moves, Gtp::clear_cache),
        ("stop", Moves, |_, _| Ok(String::new())),
    ]
};

fn find(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| command.0 == name)
}

pub struct Gtp {
    input: Input,
    player: Player,
    settings: Settings,
    unsupported: Unsupported,
    line: Line,
    forced_komi: Option<f32>,
    /// As they are at the start of a game, and now for Black and White.
    fresh_clock: Option<Clock>,
    clocks: [Option<Clock>; 2],
    /// The board whose kernels were compiled before a clock ran.
    warm: Option<Size>,
    mood: Mood,
    /// The engine's side and White's advantage, while there is more to think about after its move.
    pondering: Option<(Colour, f32)>,
    thought: Duration,
    has_quit: bool,
}

/// One command in hand.
struct Call<'a> {
    words: Words<'a>,
    id: &'a str,
    request: &'a Request,
    /// Whether the reply has begun, as that of an analysis does at once.
    is_open: bool,
    keep: Vec<Keep>,
}

impl Call<'_> {
    fn open(&mut self) {
        self.is_open = true;
        self.request.print_once(0, format!("={}\n", self.id));
    }

    /// Notes a command that has the effect of this one.
    fn keep(&mut self, line: String) {
        self.keep.push(Keep::further("game", line));
    }
}

impl Gtp {
    pub fn new(mut setup: Setup, input: Input) -> Result<Self, Error> {
        let (config, mut settings) = (&mut setup.config, Settings::default());
        let side = config.take("defaultBoardSize", "a whole number")?.unwrap_or(19);
        let width = config.take("defaultBoardXSize", "a whole number")?.unwrap_or(side);
        let height = config.take("defaultBoardYSize", "a whole number")?.unwrap_or(side);
        let forced_komi = config.take("ignoreGTPAndForceKomi", "a number")?;
        let komi = forced_komi.or(config.take("komi", "a number")?);
        let mut rules = Vec::new();
        for (name, rule) in params::RULE_SETTINGS {
            rules.extend(config.take::<String>(name, "text")?.map(|value| (name, rule, value)));
        }
        let (player, unsupported) = go::start(setup, &mut settings, input.output())?;
        for (name, rule, value) in rules {
            let refuse = || Error::Setting(format!("{name} cannot be {value:?}"));
            settings.rules = settings.rules.with(rule, &value).ok_or_else(refuse)?;
        }
        let mut game = Game::new(
            Size { width, height },
            settings.rules,
            komi.unwrap_or(settings.rules.usual_komi()),
        )?;
        game.house_rules = settings.house_rules();
        let (fresh_clock, clocks, mood, pondering, thought, has_quit) = Default::default();
        let line = Line::new(game);
        Ok(Self {
            input,
            player,
            settings,
            unsupported,
            line,
            forced_komi,
            fresh_clock,
            clocks,
            warm: None,
            mood,
            pondering,
            thought,
            has_quit,
        })
    }

    pub fn serve(mut self) {
        self.input.output().announce("GTP ready, beginning main protocol loop");
        while !self.has_quit {
            self.ponder();
            go::pass_on_notes(&self.player, self.input.output());
            let Some(request) = self.input.next() else { break };
            let (text, keep) = self.answer(&request);
            request.finish(text, keep);
        }
    }

    fn answer(&mut self, request: &Request) -> (String, Vec<Keep>) {
        let text = request
            .text
            .split('#')
            .next()
            .unwrap_or_default()
            .replace(|it: char| it.is_control(), " ");
        let mut words = Words::new(&text);
        let id = words.next_if(|word| word.bytes().all(|it| it.is_ascii_digit()).then_some(word));
        let name = words.next("a command").unwrap_or_default();
        if name.is_empty() && id.is_none() {
            return Default::default();
        }
        let mut call =
            Call { words, id: id.unwrap_or_default(), request, is_open: false, keep: Vec::new() };
        let reply = find(name).ok_or("unknown command".to_owned()).and_then(|&(_, effect, run)| {
            let reply = run(self, &mut call)?;
            if effect != Effect::Reads {
                call.keep(text.clone());
            }
            self.pondering.take_if(|_| effect == Effect::Moves);
            Ok(reply)
        });
        let text = match reply {
            Ok(text) if call.is_open && text.is_empty() => "\n".to_owned(),
            Ok(text) if call.is_open => format!("{text}\n\n"),
            Ok(text) => format!("={} {text}\n\n", call.id),
            Err(why) if call.is_open => {
                self.input.output().log(format!("{name} failed: {why}"));
                "\n".to_owned()
            }
            Err(why) => format!("?{} {}\n\n", call.id, why.replace('\n', " ")),
        };
        (text, call.keep)
    }

    fn game(&self) -> &Game {
        self.line.now()
    }

    fn quit(&mut self, _: &mut Call) -> Reply {
        self.has_quit = true;
        Ok(String::new())
    }

    fn clear_cache(&mut self, _: &mut Call) -> Reply {
        self.player.forget_all();
        Ok(String::new())
    }
}
