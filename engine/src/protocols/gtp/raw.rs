//! `kata-raw-nn` and `kata-raw-human-nn`: a network's answer, with no search.

use super::{Call, Gtp, Reply};
use crate::GoEvaluation;
use crate::games::go::{Symmetry, View};
use crate::players::go::ask;
use crate::protocols::go::colour;

impl Gtp {
    pub(super) fn raw(&mut self, call: &mut Call, is_human: bool) -> Reply {
        let (settings, words) = (&self.settings, &mut call.words);
        let game = self.game().with_turn(words.next_if(colour).unwrap_or(self.game().to_move));
        let symmetries = words.read("a symmetry from 0 to 7, or all", |word| match word {
            "all" => Some(Vec::from_iter((0..Symmetry::COUNT).filter_map(Symmetry::new))),
            _ => Some(vec![Symmetry::new(word.parse().ok()?)?]),
        })?;
        let optimism =
            words.next_if(|word| word.parse().ok().filter(|it| (0.0..=1.0).contains(it)));
        words.end()?;
        let (network, optimism) = match (is_human, &self.player.human) {
            (false, _) => (
                &self.player.network,
                optimism.unwrap_or(settings.root_optimism.min(settings.optimism)),
            ),
            (true, Some(human)) => (human, 0.0),
            (true, None) => return Err("no human-SL network was given with -human-model".into()),
        };
        let advantage = settings.advantage
            * settings.advantaged.map_or(1.0, |it| it.sign() * game.to_move.sign());
        let view = View { optimism, advantage, profile: settings.profile, ..View::default() };
        let shown =
            Vec::from_iter(symmetries.iter().map(|&symmetry| (&game, View { symmetry, ..view })));
        let answers = ask(network, &shown, &self.input.until_shutdown())
            .map_err(|error| error.to_string())?;
        let texts = symmetries
            .iter()
            .zip(answers)
            .map(|(it, answer)| format!("symmetry {}\n{}", it.number(), text(&answer, is_human)));
        Ok(Vec::from_iter(texts).join("\n"))
    }
}

fn text(answer: &GoEvaluation, is_human: bool) -> String {
    let mut values = vec![
        ("whiteWin", answer.white_win),
        ("whiteLoss", answer.white_loss),
        ("noResult", answer.no_result),
    ];
    if is_human {
        values.extend([
            ("whiteScore", answer.white_score),
            ("whiteScoreSq", answer.white_score_squared),
        ]);
    } else {
        values.extend([
            ("whiteLead", answer.white_lead),
            ("whiteScoreSelfplay", answer.white_score),
            ("whiteScoreSelfplaySq", answer.white_score_squared),
            ("varTimeLeft", answer.variance_time.unwrap_or(-1.0)),
        ]);
    }
    values.push(("shorttermWinlossError", answer.shortterm_winloss_error.unwrap_or(-1.0)));
    values.push(("shorttermScoreError", answer.shortterm_score_error.unwrap_or(-1.0)));
    let grid = |cells: Vec<String>| {
        Vec::from_iter(cells.chunks(answer.width).map(|row| row.join(" "))).join("\n")
    };
    let policy =
        answer.policy.iter().map(|it| it.map_or("     NAN".to_owned(), |it| format!("{it:.6}")));
    let ownership = answer.white_ownership.iter().map(|it| format!("{it:9.6}"));
    let values = String::from_iter(values.iter().map(|(key, value)| format!("{key} {value:.6}\n")));
    let (policy, pass, ownership) =
        (grid(policy.collect()), answer.policy_pass, grid(ownership.collect()));
    format!("{values}policy\n{policy}\npolicyPass {pass:.6}\nwhiteOwnership\n{ownership}")
}
