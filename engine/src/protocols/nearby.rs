//! The network to use when none is named, as when a GUI starts the program with no arguments.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{Error, GameKind};

/// The newest one that lies beside the program, by the names under which networks are published.
pub fn find_network(game: GameKind) -> Result<PathBuf, Error> {
    let (endings, advice): (&[_], _) = match game {
        GameKind::Go => {
            (&[".bin.gz", ".txt.gz"], "katagotraining.org/networks, and name it with -model")
        }
        GameKind::Chess => {
            (&[".pb.gz", ".pb"], "lczero.org/play/networks/bestnets, and name it with WeightsFile")
        }
    };
    let program = env::current_exe().unwrap_or_default();
    let folder = program.parent().unwrap_or(Path::new("."));
    let is_network = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        // A human-SL network is one's second, and a hidden file may be macOS's notes on another.
        endings.iter().any(|it| name.ends_with(it))
            && !name.contains("human")
            && !name.starts_with('.')
    };
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let newest = files
        .filter(is_network)
        .max_by_key(|path| (fs::metadata(path).and_then(|it| it.modified()).ok(), path.clone()));
    newest.ok_or_else(|| {
        let (folder, ending) = (folder.display(), endings[0]);
        Error::Model(format!(
            "there is no network: get one from {advice} or put it in {folder} as a {ending} file"
        ))
    })
}
