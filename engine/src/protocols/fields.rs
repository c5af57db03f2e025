//! A search's findings under KataGo's keys, which both of its protocols print.

use serde_json::{Value, json};

use crate::games::Colour;
use crate::games::go::{Game, Move, Point, Symmetry};
use crate::players::go::{Evaluation, Findings, Go};
use crate::search::{Line, Node, Stats};
use crate::support::mix;

/// In the order in which GTP prints them.
pub type Fields = Vec<(&'static str, Value)>;

/// What a client asks for beyond the usual.
#[derive(Clone, Copy, Default)]
pub struct Wanted {
    /// The means, and the deviations.
    pub ownership: [bool; 2],
    pub moves_ownership: [bool; 2],
    pub pv_visits: bool,
    pub pv_edge_visits: bool,
    pub no_result: bool,
    /// Moves with no visit are listed too, up to this many in all.
    pub least_moves: usize,
    pub most_moves: Option<usize>,
}

pub struct Describer<'a> {
    pub findings: &'a Findings,
    pub wanted: Wanted,
    /// GTP's key for a move's ownership differs.
    pub moves_ownership_keys: [&'static str; 2],
}

/// Without the digits that a float only seems to have.
fn number(value: f32) -> Value {
    json!((f64::from(value) * 1e6).round() / 1e6 + 0.0)
}

/// Small probabilities keep their digits, since clients divide by them.
fn probability(value: f32) -> Value {
    json!(format!("{value:.6e}").parse::<f64>().ok())
}

impl Describer<'_> {
    fn game(&self) -> &Game {
        &self.findings.go.root
    }

    /// What turns White's values into those that are reported.
    fn sign(&self) -> f32 {
        self.findings.go.settings.perspective.unwrap_or(self.game().to_move).sign()
    }

    fn winrate(&self, win_loss: f32) -> Value {
        number((0.5 + 0.5 * self.sign() * win_loss).clamp(0.0, 1.0))
    }

    fn values(&self, stats: &Stats) -> Fields {
        let (sign, value) = (self.sign(), &stats.value);
        vec![
            ("utility", number(sign * stats.utility)),
            ("winrate", self.winrate(value.win_loss)),
            ("scoreMean", number(sign * value.lead)),
            ("scoreStdev", number(value.score_deviation())),
            ("scoreLead", number(sign * value.lead)),
            ("scoreSelfplay", number(sign * value.score)),
        ]
    }

    /// The best first. A move that stood for its mirror images is followed by them.
    pub fn moves(&self) -> Vec<Fields> {
        let (size, symmetries) = (self.game().size(), self.findings.go.symmetries());
        let lines = &self.findings.report.lines;
        let (visited, unvisited): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line.visits > 0);
        let mut all = Vec::new();
        for line in visited.into_iter().chain(unvisited) {
            if line.visits == 0 && all.len() >= self.wanted.least_moves {
                break;
            }
            let mut listed = Vec::new();
            for &symmetry in [Symmetry::default()].iter().chain(&symmetries) {
                let image = line.chosen.point().map(|point| symmetry.apply(point, size));
                if !listed.contains(&image)
                    && all.len() < self.wanted.most_moves.unwrap_or(usize::MAX)
                {
                    listed.push(image);
                    all.push(self.one_move(line, symmetry, all.len()));
                }
            }
        }
        all
    }

    fn one_move(&self, line: &Line<Go>, symmetry: Symmetry, order: usize) -> Fields {
        let (Findings { go, report, .. }, size) = (self.findings, self.game().size());
        let name = |chosen: Move| {
            json!(Move::from(chosen.point().map(|it| symmetry.apply(it, size))).name(size))
        };
        let unvisited = Stats {
            visits: 0,
            weight: 0.0,
            utility: go.root.to_move.sign() * line.utility,
            ..report.stats
        };
        let (stats, child) =
            line.child.as_ref().map_or((&unvisited, None), |(stats, node)| (stats, Some(node)));
        let (mover, params) = (self.sign() * go.root.to_move.sign(), go.settings.params());
        let winrate_radius =
            0.5 * line.radius * go.settings.win_utility / params.utility_radius.max(1e-9);

        let mut fields = vec![
            ("move", name(line.chosen)),
            ("visits", json!(stats.visits)),
            ("edgeVisits", json!(line.visits)),
        ];
        fields.extend(self.values(stats));
        fields.extend(self.wanted.no_result.then(|| ("noResultValue", number(stats.value.draw))));
        fields.push(("prior", probability(line.prior)));
        fields.extend(
            self.findings.human_prior(line.chosen).map(|it| ("humanPrior", probability(it))),
        );
        fields.extend([
            (
                "lcb",
                number(0.5 + 0.5 * self.sign() * stats.value.win_loss - mover * winrate_radius),
            ),
            ("utilityLcb", number(mover * line.lower_bound())),
            ("weight", number(stats.weight)),
            ("edgeWeight", number(line.weight)),
            ("playSelectionValue", number(line.claim)),
        ]);
        fields.extend(
            (symmetry != Symmetry::default())
                .then(|| ("isSymmetryOf", json!(line.chosen.name(size)))),
        );
        fields.push(("order", json!(order)));

        let steps = child
            .map(|node| node.variation(go.settings.variation_length as usize))
            .unwrap_or_default();
        let list = |first: Value, rest: &dyn Fn(usize) -> Value| {
            [first].into_iter().chain((0..steps.len()).map(rest)).collect()
        };
        fields.push(("pv", list(name(line.chosen), &|at| name(steps[at].chosen))));
        if self.wanted.pv_visits {
            fields.push(("pvVisits", list(json!(stats.visits), &|at| json!(steps[at].visits))));
        }
        if self.wanted.pv_edge_visits {
            fields.push((
                "pvEdgeVisits",
                list(json!(line.visits), &|at| json!(steps[at].edge_visits)),
            ));
        }
        let node = child.unwrap_or(&report.root);
        fields.extend(self.ownership_of(
            node,
            symmetry,
            self.wanted.moves_ownership,
            self.moves_ownership_keys,
        ));
        fields
    }

    pub fn root(&self) -> Fields {
        let Findings { report, whole, human, .. } = self.findings;
        let (sign, raw) = (self.sign(), &whole.value);
        // KataGo's word for what a network lacks.
        let errors = |it: &Evaluation| {
            it.extra.errors.map_or([-1.0; 2], |[win_loss, score]| [win_loss / 2.0, score])
        };
        let mut fields = vec![("visits", json!(report.stats.visits))];
        fields.extend(self.values(&report.stats));
        fields.extend([
            ("weight", number(report.stats.weight)),
            ("rawWinrate", self.winrate(raw.win_loss)),
            ("rawLead", number(sign * raw.lead)),
            ("rawScoreSelfplay", number(sign * raw.score)),
            ("rawScoreSelfplayStdev", number(raw.score_deviation())),
            ("rawNoResultProb", number(raw.draw)),
            ("rawStWrError", number(errors(whole)[0])),
            ("rawStScoreError", number(errors(whole)[1])),
            ("rawVarTimeLeft", number(whole.extra.variance_time.unwrap_or(-1.0))),
        ]);
        if let Some(human) = human {
            fields.extend([
                ("humanWinrate", self.winrate(human.value.win_loss)),
                ("humanScoreMean", number(sign * human.value.score)),
                ("humanScoreStdev", number(human.value.score_deviation())),
                ("humanStWrError", number(errors(human)[0])),
                ("humanStScoreError", number(errors(human)[1])),
            ]);
        }
        fields
    }

    /// Whose turn it is, and hashes of the board: as it stands, and whichever way it is turned.
    pub fn identity(&self) -> Fields {
        let (game, size) = (self.game(), self.game().size());
        let hash = |symmetry: Symmetry| {
            let sets = [
                game.board().stones(Colour::Black),
                game.board().stones(Colour::White),
                game.board().ko.into_iter().collect(),
            ];
            let turned = sets.map(|set| {
                set.iter()
                    .map(|it| symmetry.apply(it, size))
                    .collect::<crate::games::go::Points>()
                    .hash()
            });
            let start = (size.width << 16 | size.height << 8 | game.to_move as usize) as u64;
            format!(
                "{:016X}{:016X}",
                turned.into_iter().fold(start, mix),
                turned.into_iter().rfold(!start, mix)
            )
        };
        vec![
            ("currentPlayer", json!(game.to_move.letter())),
            ("thisHash", json!(hash(Symmetry::default()))),
            ("symHash", json!(Symmetry::all(size).map(hash).min())),
        ]
    }

    pub fn ownership(&self) -> Fields {
        let keys = ["ownership", "ownershipStdev"];
        self.ownership_of(
            &self.findings.report.root,
            Symmetry::default(),
            self.wanted.ownership,
            keys,
        )
    }

    fn ownership_of(
        &self,
        node: &Node<Go>,
        symmetry: Symmetry,
        wanted: [bool; 2],
        keys: [&'static str; 2],
    ) -> Fields {
        if wanted == [false; 2] {
            return Fields::new();
        }
        let (size, both) = (self.game().size(), self.findings.ownership(node));
        let turned = |part: usize| {
            let mut values = vec![Value::Null; size.points()];
            for (point, value) in Point::all(size).zip(&both[part]) {
                values[symmetry.index(point, size)] = number([self.sign(), 1.0][part] * value);
            }
            (keys[part], values.into())
        };
        (0..2).filter(|&part| wanted[part]).map(turned).collect()
    }

    /// For each point and then the pass, with -1 where a move is illegal.
    pub fn policies(&self) -> Fields {
        let size = self.game().size();
        let list = |evaluation: &Evaluation| {
            let mut all = vec![json!(-1.0); size.points() + 1];
            evaluation
                .policy()
                .for_each(|(chosen, prior)| all[chosen.index(size)] = probability(prior));
            Value::from(all)
        };
        let human = self.findings.human.iter().map(|human| ("humanPolicy", list(human)));
        human.chain([("policy", list(&self.findings.whole))]).collect()
    }
}
