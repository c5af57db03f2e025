//! Debian's list of packages, and the signature that vouches for it.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};

use super::{Arch, each_file};
use crate::support::cache::Cache;
use crate::support::download::{Download, Network, Pin, without_secrets};
use crate::support::variables::{self, DEBIAN_KEYRING, DEBIAN_MIRROR};
use crate::support::{process, progress};

/// The fingerprints of the archive's keys for Debian 12 and 13. Either one's signature will do.
const KEYS: [&str; 2] =
    ["B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8", "04B54C3CDCA79751B16BC6B5225629DF75B188BD"];
const KEYRING: &str = "debian-archive-keyring";
const SUITE: &str = "sid";
/// For the list and the keyring, which are unpacked before anything vouches for them.
const MAX_UNPACKED: u64 = 512 << 20;

pub struct Mirror {
    pub url: String,
    /// Whether the user named it. It may then be a dated snapshot, whose index has expired.
    pub is_chosen: bool,
    /// Keys to trust in place of Debian's.
    pub keyring: Option<PathBuf>,
}

impl Mirror {
    pub fn current() -> Self {
        let url = variables::text(DEBIAN_MIRROR);
        let is_chosen = url.is_some();
        let url = url.as_deref().unwrap_or("http://deb.debian.org/debian").trim_end_matches('/');
        Self {
            url: url.to_owned(),
            is_chosen,
            keyring: variables::get(DEBIAN_KEYRING).map(Into::into),
        }
    }

    fn download(&self, what: &str, path: &str, sha256: &str, bytes: &str) -> Download {
        Download {
            what: what.to_owned(),
            server: self.url.clone(),
            mirror: DEBIAN_MIRROR,
            path: path.to_owned(),
            pin: Pin::Sha256(sha256.to_owned().leak()),
            bytes: bytes.parse().ok(),
        }
    }
}

pub struct Package {
    pub name: String,
    pub version: String,
    stanza: String,
}

impl Package {
    pub fn download(&self, mirror: &Mirror) -> Download {
        let [path, sha256, size] = ["Filename", "SHA256", "Size"].map(|it| field(&self.stanza, it));
        mirror.download(&self.name, path, sha256, size)
    }
}

pub struct Index {
    pub date: String,
    /// By the package's name. Of two versions, the later one in the list.
    stanzas: BTreeMap<String, String>,
}

impl Index {
    pub fn signed(mirror: &Mirror, arch: Arch, cache: &Cache) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let (url, file) = (format!("{}/dists/{SUITE}", mirror.url), scratch.path().join("release"));
        let from = format!("from {} ({DEBIAN_MIRROR} names a mirror)", without_secrets(&url));
        Network::default().get(&format!("{url}/InRelease"), &file, false).context(from.clone())?;
        let claimed = list(&String::from_utf8_lossy(&fs::read(&file)?), mirror, arch)?;

        // The keys come from the list that they are to vouch for. Only their fingerprints are known.
        let mut text = String::new();
        let packed = fs::read(claimed.fetch(cache, &Network::default())?)?;
        lzma_rust2::XzReader::new(&*packed, true).take(MAX_UNPACKED).read_to_string(&mut text)?;
        let _ = claimed.discard(cache);
        let named = |stanza: &str| (field(stanza, "Package").to_owned(), stanza.to_owned());
        let stanzas = text.split("\n\n").map(named).collect();
        let index = Self { date: String::new(), stanzas };
        let (keyring, trusted) = match &mirror.keyring {
            Some(own) => (std::path::absolute(own)?, None),
            None => (index.keyring(mirror, cache, scratch.path())?, Some(&KEYS[..])),
        };
        let release = verified(&file, &keyring, trusted).context(from)?;
        let is_same = list(&release, mirror, arch)?.pin.digest() == claimed.pin.digest();
        ensure!(is_same, "the list of packages is not the one that was signed");
        ensure!(field(&release, "Codename") == SUITE, "the signed index is not that of {SUITE}");
        let until = field(&release, "Valid-Until");
        ensure!(
            mirror.is_chosen || time_of(until).is_some_and(|end| SystemTime::now() <= end),
            "Debian's index was valid until `{until}`: this clock is wrong, or a proxy serves an old \
             copy. To accept that, set {DEBIAN_MIRROR}={}",
            mirror.url
        );
        let date = field(&release, "Date").to_owned();
        progress::status("Verified", format_args!("Debian's index of {date}"));
        Ok(Self { date, ..index })
    }

    fn keyring(&self, mirror: &Mirror, cache: &Cache, folder: &Path) -> Result<PathBuf> {
        let (download, mut keys) = (self.get(KEYRING)?.download(mirror), Vec::new());
        each_file(&download.fetch(cache, &Network::default())?, |path, entry| {
            if path.with_extension("") == Path::new("usr/share/keyrings").join(KEYRING) {
                entry
                    .take(MAX_UNPACKED.saturating_sub(keys.len() as u64))
                    .read_to_end(&mut keys)?;
            }
            Ok(())
        })?;
        let _ = download.discard(cache);
        fs::write(folder.join("keys.gpg"), keys)?;
        Ok(folder.join("keys.gpg"))
    }

    fn get(&self, name: &str) -> Result<Package> {
        let stanza = self.stanzas.get(name).with_context(|| format!("{SUITE} has no {name}"))?;
        let version = field(stanza, "Version").to_owned();
        Ok(Package { name: name.to_owned(), version, stanza: stanza.clone() })
    }

    /// The highest `N` for which there is a package `{start}N` for each of `starts`.
    pub fn newest(&self, starts: &[&str]) -> Result<u32> {
        let has = |n: &u32| starts.iter().all(|it| self.stanzas.contains_key(&format!("{it}{n}")));
        (1..100).rfind(has).with_context(|| format!("{SUITE} has no {}N", starts.join("N with ")))
    }

    /// `names`, and the libraries that they load. Tools and headers that they depend on stay out.
    pub fn with_libraries(&self, names: &[String]) -> Result<Vec<Package>> {
        let is_loaded = |name: &&str| {
            let is_library = ["lib", "zlib", "ocl-icd"].iter().any(|it| name.starts_with(it));
            let is_idle = name.contains("-dev") || name.contains("gconv");
            is_library && !is_idle && !name.starts_with("libclang1")
                || name.starts_with("libclang-common")
        };
        let (mut found, mut open) = (BTreeMap::new(), names.to_vec());
        while let Some(name) = open.pop() {
            if let Entry::Vacant(place) = found.entry(name) {
                let package = self.get(place.key())?;
                let depends = field(&package.stanza, "Depends").split(',');
                let first = depends.filter_map(|it| it.trim().split([' ', ':']).next());
                let real = first.filter(is_loaded).filter(|it| self.stanzas.contains_key(*it));
                open.extend(real.map(str::to_owned));
                place.insert(package);
            }
        }
        Ok(found.into_values().collect())
    }
}

fn field<'a>(stanza: &'a str, name: &str) -> &'a str {
    let value = |line: &'a str| line.strip_prefix(name)?.strip_prefix(':');
    stanza.lines().find_map(value).unwrap_or_default().trim()
}

/// Reads a date such as `Fri, 06 Nov 2026 08:08:01 UTC`.
pub fn time_of(date: &str) -> Option<SystemTime> {
    const MONTHS: &str = "Mar Apr May Jun Jul Aug Sep Oct Nov Dec Jan Feb";
    let words = Vec::from_iter(date.split([' ', ':']).filter(|word| !word.is_empty()));
    let [_, day, month, year, hour, minute, second, "UTC"] = words[..] else { return None };
    let number = |word: &str| word.parse::<u16>().ok().map(u64::from);
    // These years begin in March, so that a leap day is their last.
    let month = MONTHS.split(' ').position(|it| it == month)? as u64;
    let year = number(year)?.checked_sub(month / 10)?;
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    let days = (days + number(day)?).checked_sub(719_469)?;
    let seconds = ((days * 24 + number(hour)?) * 60 + number(minute)?) * 60 + number(second)?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

/// The list of packages that `release` names.
fn list(release: &str, mirror: &Mirror, arch: Arch) -> Result<Download> {
    let path = format!("main/binary-{}/Packages.xz", arch.name());
    let sums = release.lines().skip_while(|line| line.trim_end() != "SHA256:").skip(1);
    let mut rows = sums.map(|line| Vec::from_iter(line.split_whitespace()));
    let row = rows.find(|row| row.len() == 3 && row[2] == path);
    let row = row.with_context(|| format!("the index of {SUITE} lists no {path}"))?;
    Ok(mirror.download("Debian's index", &format!("dists/{SUITE}/{path}"), row[0], row[1]))
}

/// The text of `file` that a key of `keyring` has signed. If any are `trusted`, it is one of them.
fn verified(file: &Path, keyring: &Path, trusted: Option<&[&str]>) -> Result<String> {
    ensure!(keyring.is_file(), "{DEBIAN_KEYRING} names {}, which is no file", keyring.display());
    let text = file.with_extension("signed");
    let mut gpgv = Command::new("gpgv");
    gpgv.args(["--status-fd", "1", "--weak-digest", "SHA1", "--keyring"]).arg(keyring);
    let ran =
        process::capture(gpgv.arg("--output").args([&text, file]), &[], Duration::from_secs(60))
            .context("clforge checks Debian's signature with gpgv: install it")?;
    // Its status is also 2 for a further signature by a key that it has not been given.
    let is_good = |signature: &str| {
        let said = |word: &str| signature.lines().find(|it| it.split(' ').nth(1) == Some(word));
        let primary = said("GOODSIG").and(said("VALIDSIG")).and_then(|it| it.rsplit(' ').next());
        primary.is_some_and(|key| trusted.is_none_or(|keys| keys.contains(&key)))
    };
    let texts = ran.stdout.lines().filter(|it| it.starts_with("[GNUPG:] PLAINTEXT ")).count();
    ensure!(
        texts <= 1 && ran.stdout.split("[GNUPG:] NEWSIG").any(is_good),
        "the index has no good signature by a trusted key ({DEBIAN_KEYRING} names others)\n{}",
        ran.stderr.trim_end()
    );
    Ok(fs::read_to_string(text)?)
}
