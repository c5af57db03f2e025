//! Asking a live KataGo.

use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{provisioned, run, write};
use serde_json::{Map, Value, json};

const CONFIG: &str = "\
logAllGTPCommunication = false
logSearchInfo = false
logToStderr = false
rules = tromp-taylor
maxVisits = 1
numSearchThreads = 1
numEigenThreadsPerModel = 1
nnCacheSizePowerOfTwo = 4
nnMutexPoolSizePowerOfTwo = 4
policyOptimism = 0
rootPolicyOptimism = 0
";

/// The KataGo that `ci/setup/katago` installs.
pub fn installed() -> PathBuf {
    provisioned("katago/bin/katago")
}

/// What `kata-raw-nn` says after each of these numbers of moves, in the shape of `eval --json`.
/// A number past the end of the game stands for its end.
pub fn ask(katago: &Path, model: &Path, sgf: &[u8], moves: &[usize], symmetry: u8) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let question = |moves| format!("loadsgf game.sgf {}\nkata-raw-nn {symmetry}\n", moves + 1);
    write(folder.path().join("script"), moves.iter().map(question).collect::<String>());
    write(folder.path().join("game.sgf"), sgf);
    write(folder.path().join("gtp.cfg"), CONFIG);
    let mut command = Command::new("sh");
    command.args(["-c", r#"exec "$0" gtp -config gtp.cfg -model "$1" <script"#]);
    let ran = run(command.arg(katago).arg(model).current_dir(&folder)).success();
    if let Some(refusal) = ran.stdout.lines().find(|line| line.starts_with('?')) {
        panic!("KataGo: {refusal}\n{}", String::from_utf8_lossy(sgf));
    }
    let opening = format!("= symmetry {symmetry}");
    let answers: Vec<_> = ran.stdout.split(&opening).skip(1).map(parse).collect();
    assert_eq!(answers.len(), moves.len());
    answers
}

/// Each word is a key, and the numbers after it are its value. `NAN` becomes `null`.
pub fn parse(reply: &str) -> Value {
    let mut fields: Vec<(&str, Vec<Value>)> = Vec::new();
    for word in reply.split_whitespace().take_while(|&word| word != "=") {
        match word.parse::<f64>() {
            Ok(number) => fields.last_mut().unwrap().1.push(json!(number)),
            Err(_) => fields.push((word, Vec::new())),
        }
    }
    let field = |(key, mut values): (&str, Vec<Value>)| {
        (key.to_owned(), if values.len() == 1 { values.remove(0) } else { values.into() })
    };
    fields.into_iter().map(field).collect::<Map<_, _>>().into()
}
