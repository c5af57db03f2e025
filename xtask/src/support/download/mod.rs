//! Archives from the network. Each is checked against a sum that the caller gives.

mod archive;
mod curl;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use archive::Pin;
pub use curl::Network;

use crate::support::cache::{self, Cache};
use crate::support::{meter, process};

/// A `.tar.gz`, `.tar.bz2`, `.zip` or `.conda` file.
#[derive(Clone, Debug)]
pub struct Download {
    /// What messages call it.
    pub what: String,
    /// The address of its publisher's server, or of the mirror.
    pub server: String,
    /// The variable that may name another server, or a `file:` folder, with the same layout.
    pub mirror: &'static str,
    /// Its place on the server.
    pub path: String,
    pub pin: Pin,
    /// Its size, if that is known, for showing progress.
    pub bytes: Option<u64>,
}

impl Download {
    /// Unpacks it into `folder`, and keeps no copy.
    pub fn unpack(&self, cache: &Cache, folder: &Path, network: &Network) -> Result<()> {
        let file = self.fetch(cache, network)?;
        let state = || format!("unpacking {}", self.what);
        meter::during(state, || archive::unpack(&file, &self.pin, folder))
            .with_context(|| format!("cannot unpack {}", file.display()))?;
        self.discard(cache)
    }

    /// The checked file, in `cache`. What an interrupted download left there is continued.
    pub fn fetch(&self, cache: &Cache, network: &Network) -> Result<PathBuf> {
        cache.workspace(&self.entry())?;
        let _lock = cache.lock(&self.entry())?;
        let file = self.file(cache);
        if !self.is_at_hand(cache) {
            let by_hand = self.command(cache);
            ensure!(!network.offline, "--offline forbids a download: run\n  {by_hand}");
            self.transfer(&file, network).with_context(|| {
                format!("from {} ({} names a mirror)", self.shown_url(), self.mirror)
            })?;
        }
        Ok(file)
    }

    /// Removes what [`Self::fetch`] gave.
    pub fn discard(&self, cache: &Cache) -> Result<()> {
        Ok(fs::remove_dir_all(cache.path(&self.entry()))?)
    }

    /// Whether the whole file lies in `cache`, as after [`Self::command`].
    fn is_at_hand(&self, cache: &Cache) -> bool {
        self.pin.check(&self.file(cache)).is_ok()
    }

    /// What downloads it by hand.
    fn command(&self, cache: &Cache) -> String {
        let words = [&*self.file(cache).to_string_lossy(), &self.shown_url()].map(process::quote);
        format!("curl --fail --location --create-dirs --output {}", words.join(" "))
    }

    fn entry(&self) -> String {
        format!("downloads/{}", cache::key(self.pin.digest()))
    }

    fn file(&self, cache: &Cache) -> PathBuf {
        cache.path(&self.entry()).join(self.path.rsplit('/').next().unwrap_or_default())
    }

    fn url(&self) -> String {
        format!("{}/{}", self.server.trim_end_matches('/'), self.path)
    }

    fn shown_url(&self) -> String {
        without_secrets(&self.url())
    }

    fn transfer(&self, file: &Path, network: &Network) -> Result<()> {
        let state = || {
            let have = bytesize::ByteSize(curl::length(file));
            let total = self.bytes.map(|it| format!(" of {}", bytesize::ByteSize(it)));
            format!("{}: {have}{}", self.what, total.unwrap_or_default())
        };
        loop {
            let is_continued = file.exists();
            meter::during(state, || network.get(&self.url(), file, self.pin.has_stable_bytes()))?;
            let Err(mismatch) = self.pin.check(file) else { return Ok(()) };
            let _ = fs::remove_file(file);
            // The fault may lie in the part that an earlier run left.
            ensure!(is_continued, mismatch);
        }
    }
}

/// `text` without the passwords of its addresses, or the tokens of conda's.
pub fn without_secrets(text: &str) -> String {
    let secret = regex_lite::Regex::new(r"(://)[^/\s]*@|(/t/)[^/\s]+").expect("is valid");
    secret.replace_all(text, "$1$2").into_owned()
}
