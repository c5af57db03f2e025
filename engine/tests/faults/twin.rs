//! The engine under a twin, with a cache of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use clforge_engine::internals::formats::embedded;
use clforge_testkit::{Ran, provisioned, run};
use clforge_twin_library::{DRIVER_VARIABLE, environment};
use serde_json::Value;
use tempfile::TempDir;

use crate::cases::compare::disagreement;

const ENGINE: &str = env!("CARGO_BIN_EXE_clforge-engine");

/// A search that ends by count and not by the clock, so that it is the same on a busy machine.
pub const SHORT_SEARCH: [&str; 5] =
    ["tune", "--batch=1", "--candidates=3", "--seconds=9999", "--json"];

pub struct Twin {
    folder: TempDir,
    pub profile: &'static str,
    pub faults: String,
    /// Whether it wraps Intel's CPU runtime, which computes in fp16, in place of PoCL.
    pub half_math: bool,
    pub backend: &'static str,
    pub precision: &'static str,
    /// Seconds after which the driver counts as hung.
    pub deadline: u32,
}

impl Twin {
    /// `ONCE` in `faults` makes a fault fire in only one process.
    pub fn new(profile: &'static str, faults: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let faults = faults.replace("ONCE", &format!("once={}/fired", folder.path().display()));
        let (backend, precision) = ("auto", "auto");
        Self { folder, profile, faults, half_math: false, backend, precision, deadline: 600 }
    }

    pub fn cache(&self) -> PathBuf {
        self.folder.path().join("cache")
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.envs(environment(self.profile, &self.faults));
        if self.half_math {
            let intel = provisioned("intel-opencl/lib/intel-ocl-cpu/libintelocl.so");
            command.env(DRIVER_VARIABLE, intel);
        }
        command.env("CLFORGE_ENGINE_CACHE", self.cache());
        command.env("CLFORGE_DRIVER_DEADLINE", self.deadline.to_string());
        command
    }

    pub fn engine(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(ENGINE);
        command.args(arguments);
        command
    }

    pub fn tune(&self) -> Ran {
        run(self.engine(&SHORT_SEARCH).args(["--precision", self.precision]))
    }

    /// Evaluates every position of the embedded game, and fails unless every number is right.
    pub fn eval(&self) -> Ran {
        static ON_THE_CPU: LazyLock<Value> = LazyLock::new(|| {
            whole_game(Command::new(ENGINE).args(["eval", "--backend=cpu"])).json()
        });
        // Naming the device makes it use even a CPU, and still allows it to fall back.
        let mut eval = self.engine(&["eval", "--device=0", "--backend", self.backend]);
        let ran = whole_game(eval.args(["--precision", self.precision]));
        let (document, katago) =
            (ran.json(), serde_json::from_str(embedded::KATAGO_ANSWER).unwrap());
        let [ours, theirs] =
            [&document, &*ON_THE_CPU].map(|it| it["positions"].as_array().unwrap());
        assert_eq!(ours.len(), theirs.len());
        for (answer, expected) in ours.iter().zip(theirs).chain([(ours.last().unwrap(), &katago)]) {
            let mut answer = answer.clone();
            answer["precision"] = document["precision"].clone();
            assert_eq!(disagreement(&answer, expected), None, "{}", ran.stderr);
        }
        ran
    }

    /// As [`Self::eval`], which must have run on these OpenCL kernels, such as `tuned`.
    #[track_caller]
    pub fn eval_on(&self, kernels: &str) -> Ran {
        let ran = self.eval();
        let used = ran.json()["kernels"].as_str().unwrap_or("none").to_owned();
        assert!(used.starts_with(kernels), "{used}, not {kernels}\n{}", ran.stderr);
        ran
    }
}

/// A crash in building the first tile that is tried under `profile`, and those of its height.
pub fn crash_on_first_candidate(profile: &'static str) -> Twin {
    let first = run(&mut Twin::new(profile, "").engine(&["tune", "--seconds=0", "--json"])).json();
    let height = first["tasks"][0]["winner"]["config"]["GM"].as_u64().unwrap();
    Twin::new(profile, &format!("crash:build,match=#define GM {height}"))
}

fn whole_game(eval: &mut Command) -> Ran {
    eval.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/formats/embedded"));
    run(eval.args(["--model=network.bin", "--sgf=game.sgf", "--all", "--json"])).success()
}
