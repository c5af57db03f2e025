//! Against a mirror on loopback, signed with a key that is made for the test.

use std::process::Command;
use std::time::UNIX_EPOCH;

use clforge_testkit::server::{Reply, Server};
use clforge_testkit::{run, tool, write};

use super::*;
use crate::support::cache::sha256_of;

const RECIPE: Recipe = Recipe {
    name: "tool",
    arch: Arch::Amd64,
    packages: |index| Ok(vec![format!("tool-{}", index.newest(&["tool-"])?)]),
    keeps: is_code,
    finish: |_| Ok(()),
};
const RELEASE: &str = "dists/sid/InRelease";
const LIST: &str = "dists/sid/main/binary-amd64/Packages.xz";

struct Archive {
    folder: tempfile::TempDir,
    server: Server,
}

impl Archive {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let served = folder.path().to_owned();
        let server = Server::start(move |request| {
            fs::read(served.join(&request.path[1..])).map_or(Reply::NotFound, Reply::File)
        });
        let archive = Self { folder, server };
        archive.sh("mkdir -m 700 gnupg
            gpg --batch --passphrase '' --quick-generate-key test ed25519 sign never
            gpg --export >keys.gpg");
        let keys = fs::read(archive.path("keys.gpg")).unwrap();
        let keyring = "usr/share/keyrings/debian-archive-keyring.pgp";
        let stanzas = [
            archive.package("debian-archive-keyring", "", keyring, &keys),
            archive.package("tool-9", "", "usr/bin/tool", b"old"),
            archive.package("tool-10", "perl, libpart1 (>= 1) | libother", "usr/bin/tool", b"new"),
            archive.package("libpart1", "libpart1, libvirtual", "usr/lib/part", b"part"),
            archive.package("perl", "", "usr/bin/perl", b"unwanted"),
        ];
        write(archive.path(LIST).with_extension(""), stanzas.join("\n"));
        archive.sh(&format!("xz {}", LIST.trim_end_matches(".xz")));
        archive.sign("sid");
        archive
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn sh(&self, script: &str) {
        let mut sh = Command::new(tool("sh"));
        sh.args(["-ec", script]).current_dir(&self.folder);
        run(sh.env("GNUPGHOME", self.path("gnupg"))).success();
    }

    fn package(&self, name: &str, depends: &str, file: &str, content: &[u8]) -> String {
        write(self.path(name).join(file), content);
        write(self.path(name).join("usr/share/doc").join(name), "");
        self.sh(&format!("cd {name}; tar cJf data.tar.xz ./usr; ar rc ../{name}.deb data.tar.xz"));
        let sum = sha256_of(&self.path(&format!("{name}.deb"))).unwrap();
        format!(
            "Package: {name}\nVersion: 1:2-3\nDepends: {depends}\nFilename: {name}.deb\nSHA256: {sum}\n"
        )
    }

    fn sign(&self, suite: &str) {
        self.sign_until(suite, "Fri, 01 Jan 2500 00:00:00 UTC");
    }

    fn sign_until(&self, suite: &str, end: &str) {
        let (sum, list) = (sha256_of(&self.path(LIST)).unwrap(), &LIST["dists/sid/".len()..]);
        let sums = format!("MD5Sum:\n 00 1 {list}\nSHA256:\n {sum} 1 {list}\n");
        write(
            self.path("Release"),
            format!("Codename: {suite}\nDate: today\nValid-Until: {end}\n{sums}"),
        );
        self.sh(&format!("gpg --batch --clearsign <Release >{RELEASE}"));
    }

    fn get(&self, keyring: Option<&str>, fetch: Fetch) -> Result<Root> {
        self.get_from(false, keyring, fetch)
    }

    fn get_from(&self, is_chosen: bool, keyring: Option<&str>, fetch: Fetch) -> Result<Root> {
        let (url, keyring) = (self.server.url.clone(), keyring.map(|it| self.path(it)));
        RECIPE.get(&Cache::at(self.path("cache")), &Mirror { url, is_chosen, keyring }, fetch)
    }

    #[track_caller]
    fn refuses(&self, keyring: Option<&str>, reason: &str) {
        let error = format!("{:#}", self.get(keyring, Fetch::Missing).unwrap_err());
        assert!(error.contains(reason), "{error}");
        assert!(self.get(keyring, Fetch::Never).is_err(), "a refused folder stayed");
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        self.sh("gpgconf --kill gpg-agent");
    }
}

#[test]
#[ignore = "needs GnuPG, xz and ar"]
fn the_newest_comes_with_its_libraries_once_and_its_version_is_recorded() {
    let (archive, keys) = (Archive::new(), Some("keys.gpg"));
    let offline = archive.get(keys, Fetch::Never).unwrap_err().to_string();
    assert!(offline.contains("--offline") && archive.server.requests().is_empty());
    let root = archive.get(keys, Fetch::Missing).unwrap();
    assert_eq!(Vec::from_iter(root.packages.keys()), ["libpart1", "tool-10"]);
    assert_eq!(fs::read(root.folder.join("usr/bin/tool")).unwrap(), b"new");
    assert!(root.folder.join("usr/lib/part").exists() && !root.folder.join("usr/share").exists());

    let requests = archive.server.requests();
    assert_eq!(archive.get(keys, Fetch::Never).unwrap().version("tool-"), "1:2-3");
    assert_eq!(archive.server.requests(), requests);

    let mark = write(root.folder.join("mark"), "");
    let other = Cache::at(archive.path("cache")).workspace("gpu-compilers/other").unwrap();
    archive.get(Some("absent.gpg"), Fetch::Newest).unwrap_err();
    assert!(mark.exists() && archive.get(keys, Fetch::Never).is_ok());
    assert_eq!(archive.get(keys, Fetch::Newest).unwrap().folder, root.folder);
    assert!(!mark.exists() && other.exists() && archive.get(keys, Fetch::Never).is_ok());
    assert!(!root.folder.with_added_extension("swap").exists());
}

#[test]
fn dates_are_read_to_the_second() {
    let seconds = |date| Some(index::time_of(date)?.duration_since(UNIX_EPOCH).ok()?.as_secs());
    assert_eq!(seconds("Thu, 01 Jan 1970 00:00:01 UTC"), Some(1));
    assert_eq!(seconds("Tue, 29 Feb 2000 12:00:00 UTC"), Some(951_825_600));
    assert_eq!(seconds("Tue, 19 Jan 2038  3:14:08 UTC"), Some(1 << 31));
    assert_eq!(seconds("Fri, 13 Feb 2009 23:31:30 UTC"), Some(1_234_567_890));
    assert_eq!(seconds("Sun, 09 Sep 2001 01:46:40 UTC"), Some(1_000_000_000));
    assert_eq!(seconds("Thu, 01 Jan 0 00:00:00 UTC").or(seconds("soon")), None);
}

#[test]
#[ignore = "needs GnuPG, xz and ar"]
fn whatever_the_signature_does_not_cover_is_refused() {
    let (archive, keys) = (Archive::new(), Some("keys.gpg"));
    // The mirror offers its own key as Debian's.
    archive.refuses(None, "no good signature");
    archive.refuses(Some("absent.gpg"), "absent.gpg, which is no file");
    let changed = |file: &str, change: &dyn Fn(Vec<u8>) -> Vec<u8>, reason: &str| {
        let old = fs::read(archive.path(file)).unwrap();
        write(archive.path(file), change(old.clone()));
        archive.refuses(keys, reason);
        write(archive.path(file), old);
    };
    let longer = |bytes: Vec<u8>| [bytes, vec![0; 4]].concat();
    changed("libpart1.deb", &longer, "SHA-256");
    changed(LIST, &longer, "SHA-256");
    let later = |bytes| String::from_utf8(bytes).unwrap().replace("today", "later").into_bytes();
    changed(RELEASE, &later, "no good signature");
    changed(RELEASE, &|_| fs::read(archive.path("Release")).unwrap(), "no good signature");
    archive.sign("experimental");
    archive.refuses(keys, "not that of sid");
    for end in ["", "Sat, 01 Jan 2000 00:00:00 UTC"] {
        archive.sign_until("sid", end);
        archive.refuses(keys, "set CLFORGE_DEBIAN_MIRROR=");
    }
    archive.get_from(true, keys, Fetch::Missing).unwrap();
}
