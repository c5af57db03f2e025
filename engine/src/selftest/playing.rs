//! The check that the engine plays: the rules, the search and a protocol, with their threads.

use super::Verdict;
use crate::formats::embedded;
use crate::{
    Cancel, Error, Evaluator, Limits, Model, Options, Player, Position, Protocol, Rules, Session,
};

/// The embedded network's weights are random, so its game would hardly end.
const MOVES: usize = 30;
const CONFIG: &str = "defaultBoardSize = 9\nmaxVisits = 4\nallowResignation = false";

pub fn play(options: &Options) -> Verdict {
    let network = Evaluator::new(&Model::from_bytes(embedded::NETWORK)?, options)?;
    finds_the_end(&network)?;
    let session = Session::start(Protocol::Gtp, &network, None, CONFIG)?;
    let mut position = Position::go(9, 9, Rules::default(), 7.5)?;
    for _ in 0..MOVES {
        session.send(&format!("genmove {}", position.to_move()));
        let (reply, _blank) = (session.receive(None).unwrap_or_default(), session.receive(None));
        let refuse = || Error::Device(format!("genmove was answered with {reply:?}"));
        position.play(reply.strip_prefix("= ").ok_or_else(refuse)?)?;
    }
    Ok(format!("the search found a won end, and made {MOVES} legal moves on 9x9 over GTP"))
}

/// Whatever the network says, a pass here ends the game, and Black has the board.
fn finds_the_end(network: &Evaluator) -> Result<(), Error> {
    let mut position = Position::go(3, 3, Rules::default(), 0.5)?;
    ["B2", "pass"].into_iter().try_for_each(|chosen| position.play(chosen))?;
    let mut player = Player::new(network, None)?;
    player.set("conservativePass", "false")?;
    player.set("rootPolicyTemperature", "100")?;
    let analysis = player.search(&position, Limits::visits(100), &Cancel::new(), |_| true)?;
    let pass = analysis.candidates.iter().find(|it| it.variation == ["pass"]);
    match pass.and_then(|pass| pass.lead) {
        Some(lead) if (lead - 8.5).abs() < 1e-3 => Ok(()),
        lead => Err(Error::Device(format!("the search gave a win by 8.5 the lead {lead:?}"))),
    }
}
