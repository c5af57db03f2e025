//! Keeping people and machines out of the text that a release quotes from other programs.

use std::process::Command;
use std::time::Duration;

use regex_lite::{Regex, escape};

use crate::support::process;

/// The start of a path, an address or a serial number.
const PRIVATE: [&str; 6] = [
    r"(?:^|[^[:alnum:]])(?:~?/|\.\./|[A-Za-z]:[/\\]|\\\\)",
    r"\S+@\S",
    r"\w+://",
    r"\d{1,3}(?:\.\d{1,3}){3}:\d",
    r"(?i:\bserial(?:[ _]?(?:number|no))?\s*[:=#])",
    r"[[:xdigit:]]{8}-[[:xdigit:]]{4}-",
];

/// `text` up to the first thing in it that is private, or is one of the words `names`. Since a path
/// may have spaces, nothing tells where it ends.
pub fn text(text: &str, names: &[String]) -> String {
    let word = |name: &String| format!("|(?:^|[^[:alnum:]]){}(?:$|[^[:alnum:]])", escape(name));
    let private = Regex::new(&(PRIVATE.join("|") + &names.iter().map(word).collect::<String>()));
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
            "8932f937-d72c-4106",
        ] {
            assert_eq!(text(&format!("G {private} x"), &names), "G...", "{private}");
        }
    }
}
