//! Random games to their end: the legal moves of every position, and the score, against KataGo's.

use std::io::Write;

use clforge_engine::internals::games::go::{End, Game, Move, Point, Points, random_move};
use clforge_engine::internals::graph::Size;
use clforge_engine::{Colour, Rules};
use fastrand::Rng;

use crate::{Client, NETWORK, peer};

const RULES: &str = "tromp-taylor japanese chinese chinese-ogs aga aga-button new-zealand ing \
                     stone-scoring ancient-territory";

/// Of a hundred games. Small boards repeat their positions, and have sekis.
const BOARDS: [(usize, usize, usize); 8] =
    [(3, 3, 14), (5, 2, 14), (4, 4, 24), (5, 5, 24), (7, 4, 12), (7, 7, 7), (9, 9, 4), (13, 13, 1)];

/// Commands, each with the reply that we would give.
type Script = Vec<(String, String)>;

fn game(size: Size, rules: Rules, random: &mut Rng) -> Script {
    let komi = random.i32(-6..=16) as f32 / 2.0;
    let mut game = Game::new(size, rules, komi).unwrap();
    let mut commands = vec!["clear_board".to_owned(), format!("komi {komi}")];
    game.house_rules.cleanup = true;
    if size.points() > 20 && random.u32(..4) == 0 {
        let count = random.usize(2..=4);
        let stones = Points::from_iter(random.choose_multiple(Point::all(size), count));
        game.set_up([stones, Points::default()], Colour::White).unwrap();
        let names = Vec::from_iter(stones.iter().map(|stone| stone.name(size)));
        commands.push(format!("set_free_handicap {}", names.join(" ")));
    }
    let mut script = Vec::from_iter(commands.into_iter().map(|it| (it, String::new())));
    while game.end.is_none() {
        let legal = game.legal_and_banned().0;
        let marks = Point::all(size).map(|point| if legal.contains(point) { '+' } else { '-' });
        script.push(("kata-raw-nn 0".to_owned(), marks.collect()));
        // Passes grow likelier, so that games end both with open borders and with none.
        let chosen = match random.usize(..100) {
            roll if roll < 2 + 8 * game.moves_played / size.points() => None,
            0..50 if game.passes_in_a_row() > 0 => None,
            80.. => random.choice(Vec::from_iter(legal.iter())),
            _ => random_move(&game, random),
        };
        script.push((
            format!("play {} {}", game.to_move, Move::from(chosen).name(size)),
            String::new(),
        ));
        game.play(game.to_move, chosen);
    }
    let score = match game.count().lead {
        lead if lead == 0.0 || game.end == Some(End::Void) => "0".to_owned(),
        lead => format!("{}+{:.1}", if lead > 0.0 { 'W' } else { 'B' }, lead.abs()),
    };
    script.push(("final_score".to_owned(), score));
    script
}

fn agree(games: usize) {
    let mut katago = Client::start(&mut peer("gtp", NETWORK, "preventCleanupPhase=false"));
    for (name, seed) in RULES.split_whitespace().zip(1..) {
        let (rules, random) = (name.parse::<Rules>().unwrap(), &mut Rng::with_seed(seed));
        let (mut played, mut positions) = (0, 0);
        // With friendly passes KataGo would have its network guess the score.
        let known = if name == "ing" { "goe" } else { name };
        katago.ask(&format!("kata-set-rules {known};kata-set-rule friendlyPassOk false"));
        for (width, height, share) in BOARDS {
            katago.ask(&format!("rectangular_boardsize {width} {height}"));
            for _ in 0..(games * share).div_ceil(100) {
                let script = game(Size { width, height }, rules, random);
                let text =
                    String::from_iter(script.iter().map(|(command, _)| format!("{command}\n")));
                katago.child.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
                for (at, (_, ours)) in script.iter().enumerate() {
                    let mut theirs = katago.reply()[1..].trim().to_owned();
                    if let Some((_, policy)) = theirs.split_once("policy\n") {
                        let cells = policy.split_whitespace().take(width * height);
                        theirs = cells.map(|cell| if cell == "NAN" { '-' } else { '+' }).collect();
                        positions += 1;
                    }
                    let moves =
                        || script[..=at].iter().map(|it| &*it.0).filter(|it| !it.contains("raw"));
                    assert_eq!(
                        ours,
                        &theirs,
                        "{name} {width}x{height}: {}",
                        Vec::from_iter(moves()).join(";")
                    );
                }
                played += 1;
            }
        }
        println!("{name}: {played} games and {positions} positions agree");
        assert!(played >= games && positions > 10 * games);
    }
}

#[test]
#[ignore = "needs KataGo"]
fn a_few_games_under_each_set() {
    agree(10);
}

mod slow {
    #[test]
    #[ignore = "needs KataGo"]
    fn a_thousand_games_under_each_set() {
        super::agree(1000);
    }
}
