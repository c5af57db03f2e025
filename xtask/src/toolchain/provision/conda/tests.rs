use std::fs;

use clforge_testkit::server::{Reply, Server};
use clforge_testkit::{conda_channel, write};

use super::*;
use crate::support::download::Network;

/// A channel that only the proxy can reach, and that breaks each package's first transfer.
fn behind_a_proxy(folder: &Path) -> (Conda, Server) {
    let channel = folder.join("channel");
    let tool = [("bin/tool", "home=/placeholder/share")];
    conda_channel(&channel, &[("tool", &["data"], &tool), ("data", &[], &[("share/data", "42")])]);
    let proxy = Server::start(move |request| {
        let file = request.path.split_once("/forge/").map(|it| fs::read(channel.join(it.1)));
        match file {
            Some(Ok(bytes)) if request.path.ends_with(".bz2") && request.from == 0 => {
                Reply::Cut(bytes, 100)
            }
            Some(Ok(bytes)) => Reply::File(bytes),
            _ => Reply::NotFound,
        }
    });
    let network = Network { proxy: Some(proxy.url.clone()), ..Network::default() };
    let channel = Channel { url: "http://me:secret@mirror.invalid/forge".to_owned(), network };
    (Conda { channel, ..Conda::open(&Cache::at(folder.join("the cache"))).unwrap() }, proxy)
}

#[test]
#[ignore = "needs micromamba and curl"]
fn an_environment_comes_through_the_proxy_from_the_mirror_and_is_continued() {
    let folder = tempfile::tempdir().unwrap();
    let (conda, proxy) = behind_a_proxy(folder.path());
    let install = |spec: &str| {
        conda.cache.get_or_fill(spec, |prefix| conda.install(&[spec.to_owned()], prefix))
    };
    let prefix = install("tool").unwrap();
    let read = |name| fs::read_to_string(prefix.join(name)).unwrap();
    assert_eq!(read("bin/tool"), format!("home={}/share", prefix.display()));
    assert_eq!(read("share/data"), "42");
    let packages = proxy.requests().into_iter().filter(|it| it.path.ends_with(".bz2"));
    assert_eq!(packages.map(|it| it.from).collect::<Vec<_>>(), [0, 100, 0, 100]);

    let absent = format!("{:#}", install("tol").unwrap_err());
    assert!(absent.contains("does not exist") && !absent.contains("secret"), "{absent}");
    write(folder.path().join("channel/noarch/data-1.0-0.tar.bz2"), [7; 200]);
    let changed = format!("{:#}", install("data").unwrap_err());
    assert!(changed.contains("not the pinned file") && !changed.contains("secret"), "{changed}");
}
