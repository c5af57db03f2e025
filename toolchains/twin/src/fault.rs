//! The defects that a twin injects, and their notation, which `docs/twins.md` describes.

// Only the driver reads what was parsed, and it exists only on Unix.
#![cfg_attr(not(unix), expect(dead_code))]

use std::path::PathBuf;
use std::str::FromStr;

use clforge_opencl::Code;

/// Faults separated by `;`, such as `crash:build=3;kernel-limit=64`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    pub(crate) triggered: Vec<Fault>,
    /// With the error of a launch that exceeds it, if that is not the usual one.
    pub(crate) kernel_limit: Option<(u64, Option<i32>)>,
    pub(crate) spoilt_fp16: Option<Fp16>,
    pub(crate) driver_version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fp16 {
    Storage,
    Arithmetic,
    Both,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    /// As it was written.
    pub text: String,
    pub action: Action,
    pub stage: Stage,
    pub when: When,
    /// An error code for `fail`, a status for `exit`.
    pub code: Option<i32>,
    pub log: Option<String>,
    /// Only programs whose source or options hold this text, and their kernels.
    pub matching: Option<String>,
    /// Only kernels whose name holds this text.
    pub kernel: Option<String>,
    /// Only calls larger than this.
    pub above: Option<u64>,
    /// Only if this file does not exist. Firing creates it.
    pub once: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Crash,
    Abort,
    Hang,
    Exit,
    Fail,
    Spoil(Damage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Damage {
    OneValue,
    EveryValue,
    Nan,
}

const ACTIONS: [(&str, Action); 8] = [
    ("crash", Action::Crash),
    ("abort", Action::Abort),
    ("hang", Action::Hang),
    ("exit", Action::Exit),
    ("fail", Action::Fail),
    ("wrong", Action::Spoil(Damage::OneValue)),
    ("garbage", Action::Spoil(Damage::EveryValue)),
    ("nan", Action::Spoil(Damage::Nan)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Load,
    Devices,
    Context,
    Buffer,
    Build,
    Kernel,
    Launch,
    Finish,
    Read,
    Release,
    Unload,
}

const STAGES: [(&str, Stage); 11] = [
    ("load", Stage::Load),
    ("devices", Stage::Devices),
    ("context", Stage::Context),
    ("buffer", Stage::Buffer),
    ("build", Stage::Build),
    ("kernel", Stage::Kernel),
    ("launch", Stage::Launch),
    ("finish", Stage::Finish),
    ("read", Stage::Read),
    ("release", Stage::Release),
    ("unload", Stage::Unload),
];

/// Which of the calls that a fault applies to, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    Only(u64),
    From(u64),
    Every(u64),
}

impl When {
    pub fn includes(self, call: u64) -> bool {
        match self {
            Self::Only(n) => call == n,
            Self::From(n) => call >= n,
            Self::Every(n) => call.is_multiple_of(n),
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let when = match (text.strip_suffix('+'), text.strip_suffix('n')) {
            (Some(first), _) => positive(first).map(Self::From),
            (_, Some(step)) => positive(step).map(Self::Every),
            _ => positive(text).map(Self::Only),
        };
        when.map_err(|_| format!("`{text}` is not like 3 (the third), 3+ (from it) or 3n (every)"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a fault: {reason}")]
pub struct BadFault {
    text: String,
    reason: String,
}

impl FromStr for Faults {
    type Err = BadFault;

    fn from_str(list: &str) -> Result<Self, BadFault> {
        let mut faults = Self::default();
        for text in split(list, ';').into_iter().map(str::trim).filter(|text| !text.is_empty()) {
            faults.add(text).map_err(|reason| BadFault { text: text.to_owned(), reason })?;
        }
        Ok(faults)
    }
}

impl Faults {
    fn add(&mut self, text: &str) -> Result<(), String> {
        let fields: Vec<(&str, Option<String>)> = split(text, ',').into_iter().map(field).collect();
        let ((head, value), options) = fields.split_first().expect("splitting gives a piece");
        match (*head, value.as_deref(), options) {
            ("kernel-limit", Some(size), []) => self.kernel_limit = Some((positive(size)?, None)),
            ("kernel-limit", Some(size), [("code", Some(code))]) => {
                self.kernel_limit = Some((positive(size)?, Some(error_code(code)?)));
            }
            ("kernel-limit", ..) => return Err("write kernel-limit=N[,code=ERROR]".into()),
            ("spoil-fp16", None, []) => self.spoilt_fp16 = Some(Fp16::Both),
            ("spoil-fp16", Some("storage"), []) => self.spoilt_fp16 = Some(Fp16::Storage),
            ("spoil-fp16", Some("arithmetic"), []) => self.spoilt_fp16 = Some(Fp16::Arithmetic),
            ("spoil-fp16", ..) => return Err("write spoil-fp16[=storage|arithmetic]".into()),
            ("driver-version", Some(version), []) => self.driver_version = Some(version.into()),
            ("driver-version", ..) => {
                return Err(r"write driver-version=TEXT, with \, for a comma".into());
            }
            (head, when, options) => {
                let mut fault = Fault::new(text, head, when)?;
                options.iter().try_for_each(|(key, value)| fault.set(key, value.as_deref()))?;
                self.triggered.push(fault);
            }
        }
        Ok(())
    }
}

impl Fault {
    fn new(text: &str, head: &str, when: Option<&str>) -> Result<Self, String> {
        let (action, stage) = head.split_once(':').ok_or(
            "write ACTION:STAGE as in crash:build=3, or kernel-limit, spoil-fp16 or driver-version",
        )?;
        let (action, stage) = (named("action", &ACTIONS, action)?, named("stage", &STAGES, stage)?);
        match (action, stage) {
            (Action::Spoil(_), Stage::Read | Stage::Launch) => {}
            (Action::Spoil(_), _) => {
                return Err("values go wrong only in `read` or `launch`".into());
            }
            (Action::Fail, Stage::Unload) => return Err("`unload` has no error to return".into()),
            _ => {}
        }
        Ok(Self {
            text: text.to_owned(),
            action,
            stage,
            when: when.map_or(Ok(When::From(1)), When::parse)?,
            code: None,
            log: None,
            matching: None,
            kernel: None,
            above: None,
            once: None,
        })
    }

    fn set(&mut self, key: &str, value: Option<&str>) -> Result<(), String> {
        use Stage::{Buffer, Build, Finish, Kernel, Launch, Read};
        let value =
            value.ok_or_else(|| format!(r"`{key}` is not KEY=VALUE; write a comma as \,"))?;
        match (key, self.action, self.stage) {
            ("code", Action::Fail, _) => self.code = Some(error_code(value)?),
            ("code", Action::Exit, _) => {
                let status: u8 = value.parse().map_err(|_| "an exit status is from 0 to 255")?;
                self.code = Some(status.into());
            }
            ("log", ..) => self.log = Some(value.into()),
            ("once", ..) => self.once = Some(value.into()),
            ("match", _, Build | Kernel | Launch) => self.matching = Some(value.into()),
            ("kernel", _, Kernel | Launch) => self.kernel = Some(value.into()),
            ("above", _, Buffer | Build | Launch | Finish | Read) => {
                self.above = Some(positive(value)?);
            }
            ("code" | "match" | "kernel" | "above", ..) => {
                return Err(format!("`{key}` does not apply to this action and stage"));
            }
            _ => {
                return Err(format!("`{key}` is not one of code, log, once, match, kernel, above"));
            }
        }
        Ok(())
    }
}

fn named<T: Copy>(kind: &str, table: &[(&str, T)], name: &str) -> Result<T, String> {
    table.iter().find(|(known, _)| *known == name).map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<&str> = table.iter().map(|(name, _)| *name).collect();
        format!("the {kind} `{name}` is not one of {}", names.join(", "))
    })
}

fn positive(text: &str) -> Result<u64, String> {
    text.parse().ok().filter(|n| *n > 0).ok_or_else(|| format!("`{text}` is not a number above 0"))
}

fn error_code(text: &str) -> Result<i32, String> {
    let code = text.parse().ok().or_else(|| Some(Code::from_name(text)?.0));
    code.filter(|code| *code < 0).ok_or_else(|| {
        format!("`{text}` is not an OpenCL error, such as -5 or CL_OUT_OF_RESOURCES")
    })
}

/// Splits at each `separator` that no backslash protects.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut escaped = false;
    let splits = |c: char| {
        let splits = c == separator && !escaped;
        escaped = c == '\\' && !escaped;
        splits
    };
    text.split(splits).collect()
}

fn field(text: &str) -> (&str, Option<String>) {
    let Some((key, value)) = text.split_once('=') else { return (text.trim(), None) };
    let (mut plain, mut characters) = (String::new(), value.chars());
    while let Some(c) = characters.next() {
        plain.push(if c == '\\' { characters.next().unwrap_or(c) } else { c });
    }
    (key.trim(), Some(plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_gives_its_faults_with_their_text_intact() {
        let list = r"fail:build=2n,code=CL_OUT_OF_HOST_MEMORY,log=a\, b\; c\\,match=-DN=8;
            kernel-limit=64,code=-5; driver-version=3182.0 (HSA1.1\,LC); spoil-fp16;";
        let faults: Faults = list.parse().unwrap();
        let [fault] = &faults.triggered[..] else { panic!("{faults:?}") };
        assert_eq!((fault.action, fault.stage), (Action::Fail, Stage::Build));
        assert_eq!((fault.when, fault.code), (When::Every(2), Some(-6)));
        assert_eq!(fault.log.as_deref(), Some(r"a, b; c\"));
        assert_eq!(fault.matching.as_deref(), Some("-DN=8"));
        assert_eq!(faults.kernel_limit, Some((64, Some(-5))));
        assert_eq!(faults.driver_version.as_deref(), Some("3182.0 (HSA1.1,LC)"));
        assert_eq!(faults.spoilt_fp16, Some(Fp16::Both));
    }

    #[test]
    fn calls_are_counted_from_one() {
        let fired = |text| (1..=6).filter(|n| When::parse(text).unwrap().includes(*n)).collect();
        let fired: [Vec<u64>; 3] = ["3", "5+", "3n"].map(fired);
        assert_eq!(fired, [&[3][..], &[5, 6], &[3, 6]]);
    }

    #[test]
    fn a_fault_that_could_never_fire_is_refused_with_the_reason() {
        for (text, reason) in [
            ("crash", "ACTION:STAGE"),
            ("explode:build", "one of crash, abort"),
            ("crash:link", "one of load, devices"),
            ("crash:build=0", "3+"),
            ("wrong:build", "only in `read` or `launch`"),
            ("fail:build,code=5", "not an OpenCL error"),
            ("exit:build,code=256", "0 to 255"),
            ("crash:read,kernel=gemm", "does not apply"),
            ("crash:build,crash:launch", r"write a comma as \,"),
            ("kernel-limit=0", "above 0"),
        ] {
            let message = text.parse::<Faults>().unwrap_err().to_string();
            assert!(message.contains(text) && message.contains(reason), "{message}");
        }
    }

    #[test]
    fn any_escaped_text_survives_and_no_text_panics() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let letters = [',', ';', '\\', '=', ':', 'n', '3', 'é'];
            let text: String = (0..8).map(|_| random.choice(letters).unwrap()).collect();
            let _ = format!("crash:build={text}").parse::<Faults>();
            let escaped: String = text.chars().flat_map(|c| ['\\', c]).collect();
            let faults: Faults = format!("driver-version={escaped}").parse().unwrap();
            assert_eq!(faults.driver_version, Some(text));
        }
    }
}
