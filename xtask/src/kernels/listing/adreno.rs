//! What Mesa's freedreno prints.

use anyhow::{Context, Result};

use super::flow::{Step, Work};
use super::{Code, Figures, Listing, before, ending_with, entry_point};

const MEMORY: [&str; 11] =
    ["ldg", "stg", "ldl", "stl", "ldlw", "stlw", "ldc", "ldib", "stib", "isam", "sam"];

pub fn read(output: &str) -> Result<Vec<Listing>> {
    ending_with(&output.replace("MESA: info: ", ""), " max_waves").map(shader).collect()
}

fn shader(text: &str) -> Result<Listing> {
    let name = entry_point(text).context("it names no kernel")?.to_owned();
    let (form, rest) = text.split_once("\nNative code for ").context("it has no assembly")?;
    let assembly = rest.split_once('\n').map_or("", |(_, rest)| rest);
    let (steps, stores) = steps(assembly);
    let figures = Figures {
        name,
        // Each counts vectors of four, and the halves lie in the same file.
        registers: (4 * before(assembly, " full,")?).max(2 * before(assembly, " half,")?),
        // It states none. They are the stores to private memory that register allocation added.
        spills: stores.saturating_sub(form.matches("@store_scratch").count()) as u64,
        waves: before(assembly, " max_waves")?,
        code: Code::of(&steps),
        ..Figures::default()
    };
    Ok(Listing { figures, assembly: assembly.to_owned() })
}

/// With the number of stores to private memory.
fn steps(assembly: &str) -> (Vec<Step<'_>>, usize) {
    let (mut steps, mut stores) = (Vec::new(), 0);
    for line in assembly.lines().filter(|line| !line.starts_with([';', '@'])) {
        let (mut rest, mut times) = (line.trim(), 1);
        if let Some(label) = rest.strip_suffix(':') {
            steps.push(Step::Label(label));
            continue;
        }
        while let Some((flag, tail)) = rest.strip_prefix('(').and_then(|it| it.split_once(')')) {
            times += flag.strip_prefix("rpt").and_then(|it| it.parse().ok()).unwrap_or(0);
            rest = tail.trim_start();
        }
        let Some(mnemonic) = rest.split_whitespace().next() else { continue };
        let (stem, kind) = mnemonic.split_once('.').unwrap_or((mnemonic, ""));
        let work = match stem {
            "nop" => continue,
            "mad" | "mul" | "add" if kind.starts_with('f') => Work::Arithmetic,
            "dp2acc" | "dp4acc" => Work::Arithmetic,
            "ldp" | "stp" => Work::Scratch,
            _ if MEMORY.contains(&stem) => Work::Memory,
            _ => Work::Other,
        };
        stores += usize::from(stem == "stp");
        steps.extend(std::iter::repeat_n(Step::Do(work), times));
        steps.extend(rest.rsplit_once('#').map(|(_, label)| Step::Branch(label)));
        steps.extend(matches!(stem, "jump" | "end").then_some(Step::Stop));
    }
    (steps, stores)
}
