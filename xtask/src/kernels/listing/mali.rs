//! What Mesa's panfrost prints, for Bifrost and Valhall.

use anyhow::{Context, Result};

use super::flow::{Step, Work};
use super::{Code, Figures, Listing, before, ending_with, entry_point};

const STATISTICS: &str = " spills:fills";

pub fn read(output: &str) -> Result<Vec<Listing>> {
    ending_with(output, STATISTICS).map(shader).collect()
}

/// The code is printed after each stage. The last form has the machine's instructions in named
/// blocks, and their disassembly follows it.
fn shader(text: &str) -> Result<Listing> {
    let name = entry_point(text).context("it names no kernel")?.to_owned();
    let assembly = &text[text.rfind("\nblock0 {").context("it has no assembly")? + 1..];
    let statistics = assembly.lines().last().unwrap_or_default();
    let counts = statistics.split(", ").find_map(|part| part.strip_suffix(STATISTICS));
    let figures = Figures {
        name,
        registers: before(statistics, " registers used")?,
        spills: before(counts.unwrap_or_default(), ":")?,
        waves: before(statistics, " threads")?,
        code: Code::of(&steps(assembly)),
        ..Figures::default()
    };
    Ok(Listing { figures, assembly: assembly.to_owned() })
}

fn steps(assembly: &str) -> Vec<Step<'_>> {
    let (mut steps, mut in_block) = (Vec::new(), false);
    for line in assembly.lines() {
        if let Some(label) = line.strip_suffix(" {").filter(|it| it.starts_with("block")) {
            steps.push(Step::Label(label));
            in_block = true;
        } else if in_block && line.starts_with('}') {
            let words = line.split_whitespace().take_while(|word| *word != "from");
            steps.extend(words.filter(|word| word.starts_with("block")).map(Step::Branch));
            steps.push(Step::Stop);
            in_block = false;
        } else if in_block && line.starts_with([' ', '\t']) {
            steps.extend(work(line).map(Step::Do));
        }
    }
    steps
}

fn work(line: &str) -> Option<Work> {
    let operation = line.split_once(" = ").map_or(line, |(_, operation)| operation);
    let mnemonic = operation.split_whitespace().find(|word| !matches!(*word, "*" | "+"))?;
    let mut parts = mnemonic.split('.');
    Some(match parts.next()? {
        "NOP" => return None,
        "FMA" | "FADD" | "FADD_IMM" | "FMUL" | "IDP" | "IDPADD" => Work::Arithmetic,
        "LOAD" | "STORE" if parts.any(|part| part == "tl") => Work::Scratch,
        stem if ["LOAD", "STORE", "LD_", "ST_", "TEX"].iter().any(|it| stem.starts_with(it)) => {
            Work::Memory
        }
        _ => Work::Other,
    })
}
