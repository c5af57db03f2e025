//! Saves a report without what would identify its owner.

use std::path::Path;

use anyhow::Result;
use clforge_probe::report::Report;
use regex_lite::{Regex, escape};
use serde_json::Value;

/// What is private in anybody's text, and what takes its place.
const PATTERNS: [(&str, &str); 4] = [
    (r"(?i)((?:/home|/Users|/media|[A-Z]:\\Users)[/\\])[^/\\\s:;]+", "${1}USER"),
    (r"\b(GPU|MIG)-[0-9a-fA-F][0-9a-fA-F-]{7,}", "${1}-SERIAL"),
    (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b", "SERIAL"),
    (r"(?i)(\bserial(?:[ _]?(?:number|no))?\s*[:=]\s*)\S+", "${1}SERIAL"),
];

/// `serial` is the phone's, if the report is of one.
pub fn save(report: &Report, serial: Option<&str>, file: &Path) -> Result<()> {
    let text = serde_json::to_string_pretty(&redact(report, serial)?)?;
    crate::support::files::replace(file, text + "\n")
}

struct Redactor {
    anywhere: Vec<(Regex, &'static str)>,
    /// A user may be called `nvidia` or `linux`, so this is kept away from names and keywords.
    user: Option<Regex>,
}

fn redact(report: &Report, serial: Option<&str>) -> Result<Report> {
    let mut report = report.clone();
    let (user, home) = (report.system.user.take(), report.system.home.take());
    let home = home.as_deref().map(|home| home.trim_end_matches(['/', '\\']));
    let home = home.filter(|home| !home.is_empty());
    let owner = home.and_then(|home| home.rsplit(['/', '\\']).next());
    let users = [user.as_deref(), owner].into_iter().flatten().filter(|user| !user.is_empty());
    let users: Vec<_> = users.map(escape).collect();
    let own = [
        home.map(|home| (format!(r"(^|[^\w./-]){}($|[^\w.-])", escape(home)), "${1}~${2}")),
        serial.map(|serial| (escape(serial), "SERIAL")),
    ];
    let general = PATTERNS.map(|(pattern, substitute)| (pattern.to_owned(), substitute));
    let patterns = own.into_iter().flatten().chain(general);
    let user = format!(r"(^|[^[:alnum:]])(?:{})($|[^[:alnum:]])", users.join("|"));
    let redactor = Redactor {
        anywhere: patterns.map(|(it, with)| Ok((Regex::new(&it)?, with))).collect::<Result<_>>()?,
        user: (!users.is_empty()).then(|| Regex::new(&user)).transpose()?,
    };
    let mut value = serde_json::to_value(&report)?;
    redactor.walk(&mut value, "", false);
    Ok(serde_json::from_value(value)?)
}

impl Redactor {
    /// `is_public` marks what a maker wrote: the names of systems, platforms and devices.
    fn walk(&self, value: &mut Value, key: &str, is_public: bool) {
        match value {
            // A key of Windows's registry has the GUID of a class, which is nobody's.
            Value::String(text) if text.starts_with(r"HKLM\") => {}
            Value::String(text) => {
                for (pattern, substitute) in &self.anywhere {
                    replace(text, pattern, substitute);
                }
                let is_free =
                    text.contains(['/', '\\', ' ', '@']) || ["group", "output"].contains(&key);
                if let Some(user) = self.user.as_ref().filter(|_| is_free && !is_public) {
                    replace(text, user, "${1}USER${2}");
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|it| self.walk(it, key, is_public)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| {
                let is_public = is_public || ["system", "platform", "device"].contains(&&**key);
                self.walk(field, key, is_public);
            }),
            _ => {}
        }
    }
}

/// Twice, since a match takes the separator that the next one begins with.
fn replace(text: &mut String, pattern: &Regex, substitute: &str) {
    for _ in 0..2 {
        *text = pattern.replace_all(text, substitute).into_owned();
    }
}

#[cfg(test)]
mod tests {
    use clforge_probe::report::{Driver, Libc};

    use super::*;

    fn owned_by(user: &str, home: &str) -> Report {
        let mut report = Report::default();
        (report.system.user, report.system.home) = (Some(user.into()), Some(home.into()));
        report
    }

    #[test]
    fn what_identifies_a_person_or_a_device_is_replaced() {
        for (text, expected) in [
            ("/srv/a.b/lib:/srv/a.b:/srv/a.b/x", "~/lib:~:~/x"),
            ("/srv/a.bc/lib /srv/aXb/lib", "/srv/a.bc/lib /srv/aXb/lib"),
            ("/scratch/kim/kim/kim_2/kimono", "/scratch/USER/USER/USER_2/kimono"),
            ("/home/other/lib C:\\Users\\Other\\x", "/home/USER/lib C:\\Users\\USER\\x"),
            (
                "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6,GPU-5a1b2c3d4e5f6071",
                "GPU-SERIAL,GPU-SERIAL",
            ),
            ("Serial Number: 0324 on R58M12", "Serial Number: SERIAL on SERIAL"),
        ] {
            let mut report = owned_by("kim", "/srv/a.b/");
            report.environment.insert("LD_LIBRARY_PATH".into(), text.into());
            let saved = redact(&report, Some("R58M12")).unwrap();
            assert_eq!(saved.environment["LD_LIBRARY_PATH"], expected);
            assert_eq!((saved.system.user, saved.system.home), (None, None));
        }
    }

    #[test]
    fn a_user_with_a_technical_name_spoils_no_fact() {
        for user in ["linux", "glibc", "nvidia", "ubuntu", ""] {
            let mut report = owned_by(user, "/");
            (report.system.os, report.system.family) = ("linux".into(), vec!["ubuntu".into()]);
            report.system.process.libc = Some(Libc::Glibc);
            report.drivers =
                vec![Driver { library: "libnvidia-opencl.so.1".into(), ..Driver::default() }];
            let saved = redact(&report, None).unwrap();
            (report.system.user, report.system.home) = (None, None);
            assert_eq!(saved, report);
        }
    }
}
