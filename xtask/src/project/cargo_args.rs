//! Reading the few of cargo's arguments that clforge must know about.

/// What the user wrote after `--`.
#[derive(Clone, Copy)]
pub struct CargoArgs<'a>(pub &'a [String]);

impl<'a> CargoArgs<'a> {
    pub fn has(self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    /// Each value of `flag`, written `--flag x` or `--flag=x`, or for a short one also `-fx`.
    pub fn values(self, flag: &str) -> Vec<&'a str> {
        let mut words = self.0.iter().map(String::as_str);
        let mut values = Vec::new();
        while let Some(word) = words.next() {
            match word.strip_prefix(flag) {
                Some("") => values.extend(words.next()),
                Some(rest) if rest.starts_with('=') => values.push(&rest[1..]),
                Some(rest) if !flag.starts_with("--") => values.push(rest),
                _ => {}
            }
        }
        values
    }

    pub fn value(self, flag: &str) -> Option<&'a str> {
        self.values(flag).pop()
    }

    /// The arguments less the long option `flag` and its values.
    pub fn without(self, flag: &str) -> Vec<String> {
        let mut words = self.0.iter();
        let mut kept = Vec::new();
        while let Some(word) = words.next() {
            match word.strip_prefix(flag) {
                Some("") => drop(words.next()),
                Some(rest) if rest.starts_with('=') => {}
                _ => kept.push(word.clone()),
            }
        }
        kept
    }

    /// The profile that the user chose, if any.
    pub fn profile(self) -> Option<&'a str> {
        self.value("--profile").or((self.has("--release") || self.has("-r")).then_some("release"))
    }

    /// The arguments less those that choose packages.
    pub fn without_selection(self) -> Vec<String> {
        let rest = CargoArgs(&self.without("--package")).without("--exclude");
        let mut rest = CargoArgs(&rest).without("-p");
        rest.retain(|word| !(word.starts_with("-p") || word == "--workspace" || word == "--all"));
        rest
    }

    pub fn packages(self) -> Vec<&'a str> {
        [self.values("--package"), self.values("-p")].concat()
    }

    pub(super) fn whole_workspace(self) -> bool {
        self.has("--workspace") || self.has("--all")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_option_is_read() {
        let words = "-p a -pb -p=c --package d --package=e --target-dir x --profile=dev --lib";
        let words: Vec<_> = words.split(' ').map(str::to_owned).collect();
        let args = CargoArgs(&words);
        assert_eq!(args.packages(), ["d", "e", "a", "b", "c"]);
        assert_eq!((args.value("--target"), args.value("--target-dir")), (None, Some("x")));
        assert_eq!(args.without_selection(), ["--target-dir", "x", "--profile=dev", "--lib"]);
        assert_eq!(args.profile(), Some("dev"));
        assert_eq!(args.without("--target-dir")[7..], ["--profile=dev", "--lib"]);
    }
}
