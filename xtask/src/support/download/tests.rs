use std::io::Write;
use std::process::Command;

use clforge_testkit::server::{Reply, Server};
use clforge_testkit::{run, write};

use super::*;

const FILES: [(&str, &str); 3] = [("include/b.h", "bee"), ("NOTICE", "free"), ("include/B.h", "")];

fn tarball(files: &[(&str, &str)], time: u64) -> Vec<u8> {
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    let mut tar = tar::Builder::new(gzip);
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_mtime(time);
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn whole() -> Vec<u8> {
    tarball(&FILES, 1)
}

struct Trial {
    folder: tempfile::TempDir,
    cache: Cache,
    server: Server,
    download: Download,
}

impl Trial {
    /// The last of `replies` is followed by 404s.
    fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies = Vec::from_iter(replies).into_iter();
        let server = Server::start(move |_| replies.next().unwrap_or(Reply::NotFound));
        let download = Download {
            what: "a file".to_owned(),
            server: server.url.replace("://", "://me:secret@"),
            mirror: "NO_SUCH_MIRROR",
            path: "+archive/[1].tar.gz".to_owned(),
            pin: Pin::Sha256(cache::sha256(whole()).leak()),
            bytes: None,
        };
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("out")).unwrap();
        Self { cache: Cache::at(folder.path().join("the cache")), folder, server, download }
    }

    fn out(&self, name: &str) -> PathBuf {
        self.folder.path().join("out").join(name)
    }

    /// Gives the text of `NOTICE`.
    fn unpack(&self, offline: bool) -> Result<String, String> {
        let done = self.download.unpack(
            &self.cache,
            &self.out(""),
            &Network { offline, ..Network::default() },
        );
        done.map(|()| fs::read_to_string(self.out("NOTICE")).unwrap())
            .map_err(|it| format!("{it:#}"))
    }

    fn offsets(&self) -> Vec<usize> {
        self.server.requests().iter().map(|request| request.from).collect()
    }
}

#[test]
#[ignore = "needs curl"]
fn a_broken_transfer_is_continued_in_this_run_and_in_the_next() {
    let cut = || Reply::Cut(whole(), 100);
    let trial = Trial::new([cut(), cut(), Reply::NotFound, Reply::File(whole())]);
    let error = trial.unpack(false).unwrap_err();
    assert!(error.contains("404") && error.contains("NO_SUCH_MIRROR"), "{error}");
    assert!(error.contains(&trial.server.url) && !error.contains("secret"), "{error}");
    assert_eq!(trial.unpack(false).unwrap(), "free");
    assert_eq!(trial.offsets(), [0, 100, 200, 200]);
    assert!(!trial.download.file(&trial.cache).exists());
}

#[test]
#[ignore = "needs curl"]
fn a_part_that_cannot_be_continued_is_fetched_again() {
    let file = || Reply::File(whole());
    let table = [
        (whole()[..50].to_vec(), Reply::WithoutRanges(whole())),
        (vec![7; 50], file()),
        (vec![7; 50_000], file()),
    ];
    for (part, first) in table {
        let trial = Trial::new([first, file()]);
        write(trial.download.file(&trial.cache), &part);
        assert_eq!(trial.unpack(false).unwrap(), "free");
        assert_eq!(trial.offsets(), [part.len(), 0]);
    }
}

#[test]
#[ignore = "needs curl"]
fn another_file_is_refused_and_not_kept() {
    let trial = Trial::new([Reply::File(tarball(&FILES, 2))]);
    let error = trial.unpack(false).unwrap_err();
    assert!(
        error.contains(&format!("SHA-256 is {}", cache::sha256(tarball(&FILES, 2)))),
        "{error}"
    );
    assert!(!trial.download.file(&trial.cache).exists() && !trial.out("NOTICE").exists());
}

#[test]
#[cfg(unix)]
#[ignore = "needs curl"]
fn offline_asks_no_server_and_takes_what_its_command_fetched() {
    let trial = Trial::new([Reply::File(whole())]);
    let trial = Trial { download: Download { path: "a.tar.gz".into(), ..trial.download }, ..trial };
    let error = trial.unpack(true).unwrap_err();
    assert_eq!(trial.offsets(), [0; 0]);
    run(Command::new("sh").args(["-c", error.lines().last().unwrap()])).success();
    assert_eq!(trial.unpack(true).unwrap(), "free");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs curl"]
fn pinned_contents_may_be_packed_in_any_way_but_not_changed() {
    let tree = tempfile::tempdir().unwrap();
    FILES.iter().for_each(|(name, text)| drop(write(tree.path().join(name), text)));
    let recipe = "find include NOTICE -type f | LC_ALL=C sort | xargs sha256sum | sha256sum";
    let printed = run(Command::new("sh").args(["-c", recipe]).current_dir(&tree)).stdout.leak();
    let attempt = |replies: Vec<Reply>| {
        let mut trial = Trial::new(replies);
        trial.download.pin =
            Pin::Contents { sha256: &printed[..64], under: &["include", "NOTICE"] };
        (trial.unpack(false), trial)
    };
    let repacked = tarball(&[FILES[2], ("includes/extra.h", ""), FILES[0], FILES[1]], 9);
    let (notice, trial) = attempt(vec![Reply::Cut(whole(), 100), Reply::File(repacked)]);
    assert_eq!((notice.unwrap(), trial.offsets()), ("free".to_owned(), vec![0, 0]));
    assert!(!trial.out("includes").exists());

    let changes: [&[_]; 3] = [
        &FILES[..2],
        &[FILES[0], FILES[1], ("include/B.h", "!")],
        &[FILES[0], FILES[1], FILES[2], ("NOTICE", "again")],
    ];
    for files in changes {
        let (notice, trial) = attempt(vec![Reply::File(tarball(files, 1))]);
        assert!(
            notice.unwrap_err().contains("not the pinned file") && !trial.out("NOTICE").exists()
        );
    }
    let (notice, _) = attempt(vec![Reply::File(b"<html>Sign in</html>".to_vec())]);
    assert!(notice.unwrap_err().contains("no whole tar file"));
}

#[test]
#[cfg(unix)]
#[ignore = "needs curl"]
fn a_zip_keeps_its_programs_and_links() {
    use std::os::unix::fs::PermissionsExt;

    use sha1::Digest;

    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().unix_permissions(0o755);
    zip.add_symlink("NOTICE", "bin/tool", options).unwrap();
    zip.start_file("bin/tool", options).unwrap();
    zip.write_all(b"text").unwrap();
    let zip = zip.finish().unwrap().into_inner();
    let pin = Pin::Sha1(cache::hex(sha1::Sha1::digest(&zip)).leak());
    let trial = Trial::new([Reply::File(zip)]);
    let trial =
        Trial { download: Download { pin, path: "a.zip".into(), ..trial.download }, ..trial };
    assert_eq!(trial.unpack(false).unwrap(), "text");
    assert!(trial.out("NOTICE").is_symlink());
    assert_eq!(fs::metadata(trial.out("NOTICE")).unwrap().permissions().mode() & 0o111, 0o111);
}
