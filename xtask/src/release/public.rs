//! Keeping people and machines out of the text that a release quotes from other programs.

use std::process::Command;
use std::time::Duration;

use regex_lite::{Regex, escape};

use crate::support::process;

/// The start of a path, an address or a serial number.
const PRIVATE: [&str; 10] = [
    r"(?:^|[^[:alnum:]])(?:~?/|\.\./|[a-z]:[/\\]|\\\\)",
    // As in a compiler's `-I/usr`.
    r"(?:^|\s)-[a-z]+(?:~?/|\.\./|[a-z]:[/\\])",
    r"\S+@\S",
    r"\w+://",
    r"\b\d{1,3}(?:\.\d{1,3}){3}\b",
    // IPv6 and hardware addresses.
    r"\[?\b(?:[[:xdigit:]]{4}(?::[[:xdigit:]]{1,4})*::|(?:[[:xdigit:]]{1,4}[:-]){5})[[:xdigit:]]{1,4}\b",
    r"[\w.-]*[a-z][\w-]*\.[\w.-]+:\d",
    r"[\w.-]+\.(?:com|net|org|edu|gov|io|corp|home|internal|lan|local|[a-z]+\.(?:uk|jp|cn|de))\b",
    r"\b(?:serial|s/?n|imei|udid)(?:[ _]?(?:number|no))?(?:\s*[:=#]|\s+[a-z]*\d\w{4})",
    r"[[:xdigit:]]{8}-[[:xdigit:]]{4}-",
];

/// `text` up to the first thing in it that is private, or is one of the words `names`. Since a path
/// may have spaces, nothing tells where it ends.
pub fn text(text: &str, names: &[String]) -> String {
    let word = |name: &String| format!("|(?:^|[^[:alnum:]]){}(?:$|[^[:alnum:]])", escape(name));
    let names: String = names.iter().map(word).collect();
    let private = Regex::new(&format!("(?i){}{names}", PRIVATE.join("|")));
    match private.expect("is escaped").find(text) {
        Some(found) => format!("{}...", text[..found.start()].trim_end()),
        None => text.to_owned(),
    }
}

/// What this machine and its user are called, and the parts of a `machine` such as `ssh:me@box`.
pub fn names(machine: &str) -> Vec<String> {
    let variables = ["USER", "LOGNAME", "USERNAME", "COMPUTERNAME"];
    let mut names: Vec<_> = variables.iter().filter_map(|it| std::env::var(it).ok()).collect();
    names.extend(std::env::home_dir().map(|home| crate::support::paths::last_part(&home)));
    let host = process::read(Command::new("uname").arg("-n"), Duration::from_secs(60));
    names.extend(host.map(|name| name.trim().to_owned()));
    let address = machine.split_once(':').map_or("", |(_, address)| address);
    names.extend(address.split(['@', ':']).map(str::to_owned));
    let short: Vec<_> = names.iter().filter_map(|it| Some(it.split_once('.')?.0.into())).collect();
    names.extend(short);
    // A port, or the first part of an IP address, would match a model's number.
    names.retain(|name| name.len() > 5 || name.contains(char::is_alphabetic));
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn makers_names_stay_and_everything_from_a_private_word_on_goes() {
        let names = names("ssh:kim@gpu-box.example.com");
        for kept in [
            "Intel(R) Core(TM) i7-8700 CPU @ 3.20GHz",
            "AMD Radeon RX 6800/6800 XT",
            "QUALCOMM Adreno(TM) 740",
            "cc (Debian 12.2.0-14) 12.2.0",
            "kimono",
            "gfx90a:sramecc+:xnack-",
            "Intel(R) UHD Graphics 31.0.101.4502",
            "fp16/fp32 serial gemm, serial 512, cafe::faced",
        ] {
            assert_eq!(text(kept, &names), kept);
        }
        for private in [
            "(/srv/a b/llvm 12ab)",
            r"C:\Users\Ann",
            "ann@box",
            "kim's",
            "gpu-box",
            "Serial: 12",
            "serial 8AKX0Q1ZP",
            "SN: 8AKX0Q1ZP",
            "Kim laptop",
            "GPU-BOX",
            "192.168.1.50",
            "gpu7.corp.acme.com",
            "gpu7.lab:5555",
            "[fe80::1c2:3ff:fe4a:5b6c]:5555",
            "2001:db8:0:1:2:3:4:5",
            "3c:22:fb:01:02:03",
            "-I/srv/acme/secret",
            "8932f937-d72c-4106",
        ] {
            assert_eq!(text(&format!("G {private} x"), &names), "G...", "{private}");
        }
    }
}
