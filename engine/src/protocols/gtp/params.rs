//! Commands for the rules and the settings.

use serde_json::{Map, Value};

use super::{Call, Gtp, Reply};
use crate::players::go::Settings;
use crate::protocols::go::plain;

/// A configuration's names for single rules, and those of `kata-set-rule`.
pub const RULE_SETTINGS: [(&str, &str); 7] = [
    ("koRule", "ko"),
    ("scoringRule", "scoring"),
    ("taxRule", "tax"),
    ("multiStoneSuicideLegal", "suicide"),
    ("hasButton", "hasButton"),
    ("whiteHandicapBonus", "whiteHandicapBonus"),
    ("friendlyPassOk", "friendlyPassOk"),
];

impl Gtp {
    pub(super) fn set_rules(&mut self, text: &str) -> Reply {
        self.replay_under(
            text.parse().map_err(|error: crate::Error| error.to_string())?,
            self.game().komi,
        )
    }

    pub(super) fn set_rule(&mut self, call: &mut Call) -> Reply {
        let (rule, value) = (call.words.next("a rule")?, call.words.next("its value")?);
        let rules = self
            .game()
            .rules
            .with(rule, value)
            .ok_or_else(|| format!("unknown rule: {rule} {value}"))?;
        self.replay_under(rules, self.game().komi)
    }

    pub(super) fn get_param(&mut self, call: &mut Call) -> Reply {
        let name = call.words.next("a parameter")?;
        let value = self
            .settings
            .get(name)
            .as_ref()
            .map(plain)
            .or(Settings::lacking(name).map(str::to_owned));
        value.ok_or_else(|| format!("Invalid parameter: {name}"))
    }

    pub(super) fn get_params(&mut self, _: &mut Call) -> Reply {
        let pairs =
            Settings::NAMES.iter().filter_map(|&name| Some((name, self.settings.get(name)?)));
        Ok(Value::from_iter(pairs).to_string())
    }

    pub(super) fn set_param(&mut self, call: &mut Call) -> Reply {
        let name = call.words.next("a parameter")?.to_owned();
        self.set_all(vec![(name, call.words.rest())])
    }

    pub(super) fn set_params(&mut self, call: &mut Call) -> Reply {
        let pairs: Map<_, _> =
            call.words.rest().parse().map_err(|error| format!("it is no JSON object: {error}"))?;
        self.set_all(pairs.iter().map(|(name, value)| (name.clone(), plain(value))).collect())
    }

    /// All of them, or none.
    fn set_all(&mut self, pairs: Vec<(String, String)>) -> Reply {
        let (mut settings, mut lacking) = (self.settings.clone(), Vec::new());
        for (name, value) in pairs {
            if !settings.set(&name, &value)? {
                Settings::lacking(&name)
                    .ok_or_else(|| format!("Unknown or invalid parameter: {name}"))?;
                lacking.push(name);
            }
        }
        self.unsupported.name(lacking);
        let old = std::mem::replace(&mut self.settings, settings);
        match (old.rules, old.house_rules()) == (self.settings.rules, self.settings.house_rules()) {
            true => Ok(String::new()),
            false => self.replay_under(self.settings.rules, self.game().komi),
        }
    }
}
