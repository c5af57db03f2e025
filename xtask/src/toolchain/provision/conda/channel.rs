//! Where conda-forge is and how it is reached, as the user has told conda.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use regex_lite::{Captures, Regex};
use yaml_rust2::{Yaml, YamlLoader};

use crate::support::download::Network;
use crate::support::files::read_text;
use crate::support::variables::CONDA_MIRROR;
use crate::toolchain::discover::Host;

const NAME: &str = "conda-forge";
const USUAL_SERVER: &str = "https://conda.anaconda.org";
/// The files of conda and mamba, each a variable and a path from it. The first to set a key wins.
const FILES: [(&str, &str); 10] = [
    ("MAMBARC", ""),
    ("CONDARC", ""),
    ("CONDA_PREFIX", ".condarc"),
    (HOME, ".mambarc"),
    (HOME, ".condarc"),
    (HOME, ".conda/.condarc"),
    (HOME, ".config/conda/.condarc"),
    ("XDG_CONFIG_HOME", "conda/.condarc"),
    ("MAMBA_ROOT_PREFIX", ".condarc"),
    ("CONDA_ROOT", ".condarc"),
];
const SYSTEM_FILES: [&str; 2] = ["/etc/conda/.condarc", "/etc/conda/condarc"];
const HOME: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

#[derive(Debug, PartialEq, Eq)]
pub struct Channel {
    pub url: String,
    pub network: Network,
}

impl Channel {
    pub fn of(host: &Host) -> Result<Self> {
        let variable = |name: &str| {
            let value = host.variables.get(OsStr::new(name))?.to_str()?;
            Some(value.to_owned()).filter(|it| !it.is_empty())
        };
        let reference = Regex::new(r"\$\{?(\w+)\}?").expect("is valid");
        let text = |value: &Yaml| {
            let expand = |it: &Captures| variable(&it[1]).unwrap_or_else(|| it[0].to_owned());
            let text = value.as_str().map(|it| reference.replace_all(it, expand).into_owned());
            text.or(value.as_bool().map(|it| it.to_string())).filter(|it| !it.is_empty())
        };
        let trimmed = |url: String| url.trim_end_matches('/').to_owned();
        let on = |server: String| format!("{}/{NAME}", trimmed(server));
        let named = |file: &Yaml| {
            let listed = file["channels"].as_vec().into_iter().flatten().filter_map(text);
            (listed.map(trimmed).find(|it| it.contains("://") && it.ends_with(&on(String::new()))))
                .or_else(|| text(&file["mirrored_channels"][NAME][0]))
                .or_else(|| text(&file["custom_channels"][NAME]).map(on))
                .or_else(|| text(&file["channel_alias"]).map(on))
        };
        let files = settings(host)?;
        let either = |key| variable(&format!("MAMBA_{key}")).or(variable(&format!("CONDA_{key}")));
        let url = (variable(CONDA_MIRROR).or(either("CHANNEL_ALIAS").map(on)))
            .or_else(|| files.iter().find_map(named))
            .map_or_else(|| on(USUAL_SERVER.to_owned()), trimmed);

        let scheme = url.split(':').next().unwrap_or_default();
        let proxy = files.iter().find_map(|file| text(&file["proxy_servers"][scheme]));
        let verify = either("SSL_VERIFY").or(files.iter().find_map(|it| text(&it["ssl_verify"])));
        let is =
            |words: &[&str]| verify.as_ref().is_some_and(|it| words.contains(&&*it.to_lowercase()));
        let trusts_all = is(&["false", "no", "off", "0"]);
        let is_file = !trusts_all && !is(&["true", "yes", "on", "1", "truststore"]);
        let certificates = verify.filter(|_| is_file);
        Ok(Self { url, network: Network { offline: false, proxy, certificates, trusts_all } })
    }
}

fn settings(host: &Host) -> Result<Vec<Yaml>> {
    let own = FILES.iter().filter_map(|(name, file)| Some(host.path(name)?.join(file)));
    let mut documents = Vec::new();
    for file in own.chain(SYSTEM_FILES.map(PathBuf::from)) {
        let file = file.components().as_path();
        if file.is_file() {
            let read = read_text(file).and_then(|text| Ok(YamlLoader::load_from_str(&text)?));
            documents.extend(read.with_context(|| format!("cannot read {}", file.display()))?);
        }
    }
    Ok(documents)
}

#[cfg(all(test, unix))]
mod tests {
    use std::path::Path;

    use clforge_targets::Family;

    use super::*;

    fn channel(condarc: &str, variables: &[(&str, &str)]) -> Result<Channel> {
        let home = tempfile::tempdir().unwrap();
        clforge_testkit::write(home.path().join(".condarc"), condarc);
        let base =
            clforge_testkit::write(home.path().join("base/.condarc"), "channel_alias: x://base");
        let mut all = vec![("HOME", home.path()), ("MAMBA_ROOT_PREFIX", base.parent().unwrap())];
        all.extend(variables.iter().map(|(name, value)| (*name, Path::new(value))));
        Channel::of(&Host::with(Family::Linux, &all))
    }

    #[test]
    fn each_way_of_naming_a_mirror_is_followed() {
        let table = [
            ("", "x://base/conda-forge"),
            ("channels: [conda-forge, defaults]", "x://base/conda-forge"),
            ("\u{feff}# mine\r\nchannel_alias: 'x://a/b/'  # fast\r\n", "x://a/b/conda-forge"),
            ("channel_alias: x://a/t/${TOKEN}/$UNSET", "x://a/t/42/$UNSET/conda-forge"),
            ("custom_channels:\n  conda-forge: x://c\nchannel_alias: x://a", "x://c/conda-forge"),
            ("mirrored_channels:\n  conda-forge:\n  - x://m/cf/\n  - x://n", "x://m/cf"),
            ("channels:\n- x://l/bioconda\n- x://l/conda-forge/", "x://l/conda-forge"),
        ];
        for (condarc, url) in table {
            assert_eq!(channel(condarc, &[("TOKEN", "42")]).unwrap().url, url, "{condarc}");
        }
        let alias = ("CONDA_CHANNEL_ALIAS", "x://v");
        assert_eq!(channel("channel_alias: x://a", &[alias]).unwrap().url, "x://v/conda-forge");
        assert_eq!(channel("", &[alias, (CONDA_MIRROR, "x://own/")]).unwrap().url, "x://own");
    }

    #[test]
    fn its_proxy_and_its_trust_are_kept() {
        let network = |condarc| channel(condarc, &[]).unwrap().network;
        let proxied = network("proxy_servers: {http: other, x: 'http://p:8'}\nssl_verify: /ca.pem");
        assert_eq!(proxied.proxy.as_deref(), Some("http://p:8"));
        assert_eq!((proxied.certificates.as_deref(), proxied.trusts_all), (Some("/ca.pem"), false));
        assert_eq!(network("ssl_verify: True"), Network::default());
        assert_eq!(
            network("ssl_verify: False"),
            Network { trusts_all: true, ..Network::default() }
        );
    }

    #[test]
    fn a_file_that_is_no_yaml_is_named() {
        let error = channel("channels: [a", &[]).unwrap_err().to_string();
        assert!(error.starts_with("cannot read") && error.ends_with(".condarc"), "{error}");
    }
}
