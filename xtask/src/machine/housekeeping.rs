//! What stays on a remote machine between runs: private to its user, and bounded in age and size.

use crate::support::process::quote;

/// Stored files, tuners' folders, and workspaces that a lost connection left, go after this many
/// days unused.
const KEPT_DAYS: u32 = 7;
/// Beyond this, the stored files and tuners' folders that were used longest ago go.
pub const KEPT_KIB: u64 = 2 << 20;

/// A script that makes the workspace `folder` under `home`, and drops what is too old or too much.
pub fn script(home: &str, folder: &str, kept_kib: u64) -> String {
    let (home, folder) = (quote(home), quote(folder));
    format!(
        "umask 077; mkdir -p {home} && chmod 700 {home} && cd {home} && \
         mkdir -p store cache {folder} || exit\n\
         exec 2>/dev/null\n\
         find store cache runs -mindepth 1 -maxdepth 1 -mtime +{KEPT_DAYS} -exec rm -rf {{}} ';'\n\
         set -- $(du -sk store cache); over=$((${{1:-0}} + ${{3:-0}} - {kept_kib}))\n\
         [ $over -gt 0 ] || exit 0\n\
         ls -drt store/* cache/* | while [ $over -gt 0 ] && read -r entry; do\n\
         set -- $(du -sk \"$entry\"); over=$((over - ${{1:-0}})); rm -rf \"$entry\"; done; true"
    )
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs::{self, File};
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::machine::link::Link;

    #[test]
    fn the_folder_is_private_and_what_was_used_longest_ago_goes_first() {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().join("it's home");
        let entries = [("runs/lost", 30), ("store/old", 3), ("cache/old", 2), ("store/new", 1)];
        for (name, days) in entries {
            let path = clforge_testkit::write(home.join(name), "");
            let mut random = fastrand::Rng::with_seed(days);
            fs::write(&path, Vec::from_iter((0..400 << 10).map(|_| random.u8(..)))).unwrap();
            let file = File::open(path).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
            file.sync_all().unwrap();
        }
        let kept = |limit| {
            let home_text = home.to_str().unwrap();
            Link::Local.read(&script(home_text, &format!("{home_text}/runs/a"), limit)).unwrap();
            entries.map(|(name, _)| home.join(name).exists())
        };
        assert_eq!(kept(KEPT_KIB), [false, true, true, true]);
        assert_eq!(kept(1000), [false, false, true, true]);
        assert_eq!(kept(600), [false, false, false, true]);
        assert_eq!(home.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}
