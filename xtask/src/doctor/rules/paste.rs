//! What only a paste has: its error lines, and its gaps.

use std::ptr;

use crate::doctor::case::{Case, file_name};
use crate::doctor::messages;
use crate::doctor::messages::{Message, TABLE, Weight};
use crate::doctor::packages::Package;
use crate::support::finding::{Finding, Severity};

/// Of the lines that mean the same. The last is always among them.
const MOST_LINES: usize = 12;

pub fn findings(case: &Case) -> Vec<Finding> {
    let Some(paste) = &case.report.paste else { return Vec::new() };
    let system = &case.report.system;
    let is_clinfo = !case.report.loaders.is_empty();
    let mut tags: Vec<_> = system.family.iter().chain([&system.os]).map(String::as_str).collect();
    tags.extend(is_clinfo.then_some("clinfo"));
    tags.extend(case.has_device().then_some("device"));
    let mut sessions = case.report.sessions().map(|(_, session)| session);
    let is_empty = !paste.incomplete && sessions.all(|session| session.platforms.is_empty());
    let lines = paste.complaints.iter().map(String::as_str);
    let lines = lines.chain(is_empty.then_some("Number of platforms 0"));
    let unknown = TABLE.message.last().expect("the table ends with the vague lines");
    let read: Vec<_> =
        lines.map(|line| (messages::meaning(line, &tags).unwrap_or(unknown), line)).collect();

    let mut findings: Vec<Finding> = Vec::new();
    for message in &TABLE.message {
        let own = read.iter().filter(|(meant, _)| ptr::eq(*meant, message));
        let mut lines: Vec<_> = own.map(|(_, line)| *line).collect();
        lines.dedup();
        let Some(first) = lines.first() else { continue };
        let severity = match message.weight {
            Weight::Error => Severity::Error,
            Weight::Info => Severity::Info,
            Weight::Vague if findings.iter().any(|it| it.severity == Severity::Error) => {
                Severity::Warning
            }
            // The output stops short, so this may be the line that stopped it.
            _ if paste.incomplete => Severity::Error,
            _ => case.loss(),
        };
        let fix = fix(case, message, &tags, first);
        let more = format!("({} more such lines)", lines.len().saturating_sub(MOST_LINES));
        if lines.len() > MOST_LINES {
            lines.splice(MOST_LINES - 1..lines.len() - 1, [&*more]);
        }
        let finding = Finding::new(&message.id, severity, &message.summary);
        findings.push(finding.facts(lines.into_iter().map(with_code)).fix(fix));
    }
    let gaps = [
        (paste.incomplete, "platforms, devices or limits are missing from it, and stay unknown"),
        (paste.has_second_run, "it holds a second run, whose devices were not read"),
    ];
    let gaps = gaps.into_iter().filter_map(|(is_there, gap)| is_there.then_some(gap));
    let finding = Finding::info("paste-incomplete", "the paste tells only a part")
        .facts(gaps)
        .fix("Ask for the whole of one run, or for a report:\nclforge doctor --save report.json");
    findings.extend((is_clinfo && !finding.evidence.is_empty()).then_some(finding));
    findings
}

/// `line`, and the name of the error that it gives as a number.
pub fn with_code(line: &str) -> String {
    let name = messages::code(line).and_then(|code| code.name());
    let name = name.filter(|name| !line.contains(name.trim_start_matches("CL_")));
    name.map_or_else(|| line.to_owned(), |name| format!("{line} ({name})"))
}

fn fix(case: &Case, message: &Message, tags: &[&str], line: &str) -> String {
    let fix = tags.iter().find_map(|tag| message.fix_on.get(*tag)).unwrap_or(&message.fix);
    let before = line.split(": cannot open").next().unwrap_or(line);
    let library = before.split([' ', ':']).rfind(|word| word.contains(".so"));
    let library = library.map_or_else(
        || "clforge doctor -- PROGRAM".to_owned(),
        |library| case.distribution.install_library(file_name(library), 64),
    );
    let packages = [
        ("{loader}", Package::Loader),
        ("{development}", Package::Development),
        ("{headers}", Package::Headers),
        ("{pocl}", Package::Pocl),
        ("{rusticl}", Package::Rusticl),
    ];
    let fix = packages.into_iter().fold(fix.clone(), |fix, (name, package)| {
        fix.replace(name, &case.distribution.install(package))
    });
    fix.replace("{examine}", case.examine()).replace("{library}", &library)
}
