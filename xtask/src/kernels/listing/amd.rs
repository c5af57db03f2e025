//! AMD's assembly, as clang and Mesa's radeonsi print it.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::flow::{Step, Work};
use super::{Code, Figures, Listing, after, ending_with, entry_point};

const IDLE: [&str; 7] = [
    "s_nop",
    "s_wait",
    "s_delay_alu",
    "s_clause",
    "s_set_inst_prefetch",
    "s_inst_prefetch",
    "s_code_end",
];
const MEMORY: [&str; 6] = ["global_", "flat_", "ds_", "image_", "s_load", "s_buffer_load"];
const ARITHMETIC: [&str; 12] = [
    "fma", "fmac", "fmaak", "fmamk", "mad", "mac", "madak", "madmk", "mul", "add", "sub", "subrev",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registers {
    pub vgprs: u64,
    /// For each wave.
    pub sgprs: u64,
    pub vgpr_spills: u64,
    pub sgpr_spills: u64,
}

fn listing(figures: Figures, amd: Registers, assembly: &str) -> Listing {
    let (registers, spills) = (amd.vgprs, amd.vgpr_spills + amd.sgpr_spills);
    let code = Code::of(&steps(assembly));
    let figures = Figures { registers, spills, amd: Some(amd), code, ..figures };
    Listing { figures, assembly: assembly.to_owned() }
}

/// The metadata at its end is YAML in LLVM's fixed layout, where a kernel's keys stand in column 4.
pub fn read_clang(output: &str) -> Result<Vec<Listing>> {
    let Some((code, metadata)) = output.split_once("\namdhsa.kernels:") else { return Ok(vec![]) };
    let metadata = metadata.split("\namdhsa.").next().unwrap_or_default();
    let kernel = |entry: &str| {
        let entry = format!("\n    {entry}");
        let number = |key: &str| after(&entry, &format!("\n    .{key}:"));
        let (_, name) = entry.split_once("\n    .name:").context("it names no kernel")?;
        // A name that YAML would read as something else, such as `y`, comes after a tag.
        let name =
            name.split_whitespace().find(|it| *it != "!str").unwrap_or("").trim_matches('\'');
        let required = entry.split_once("\n    .reqd_workgroup_size:").and_then(|(_, list)| {
            let sizes = list.split_whitespace().skip(1).step_by(2).take(3);
            Vec::from_iter(sizes.filter_map(|size| size.parse().ok())).try_into().ok()
        });
        let assembly = &with_callees(code, name).context("it has no assembly")?;
        let figures = Figures {
            name: name.to_owned(),
            scratch_bytes: number("private_segment_fixed_size")?,
            local_mem_bytes: number("group_segment_fixed_size")?,
            max_work_group_size: number("max_flat_workgroup_size")?,
            required_work_group_size: required,
            // It may be a formula, for a kernel that calls a function.
            waves: after(assembly, "; Occupancy:").unwrap_or(0),
            ..Figures::default()
        };
        let amd = Registers {
            vgprs: number("vgpr_count")?,
            sgprs: number("sgpr_count")?,
            vgpr_spills: number("vgpr_spill_count")?,
            sgpr_spills: number("sgpr_spill_count")?,
        };
        Ok(listing(figures, amd, assembly))
    };
    metadata.split("\n  - ").skip(1).map(kernel).collect()
}

/// The code of `kernel` with the figures after it, and then that of the functions that it calls.
fn with_callees(code: &str, kernel: &str) -> Option<String> {
    let part =
        |name: &str, end| ending_with(&code[code.find(&format!("\n{name}:"))? + 1..], end).next();
    let (mut parts, mut seen, mut at) = (vec![part(kernel, "; Occupancy:")?], vec![kernel], 0);
    while let Some(&text) = parts.get(at) {
        for name in text.lines().filter_map(addressed) {
            // Constants are addressed in the same way.
            if !seen.contains(&name) && code.contains(&format!("\t{name},@function")) {
                seen.push(name);
                parts.push(part(name, "\n.Lfunc_end")?);
            }
        }
        at += 1;
    }
    Some(parts.concat())
}

/// The symbol whose address `line` takes, as before a call.
fn addressed(line: &str) -> Option<&str> {
    line.split_once("@rel32@lo").or(line.split_once("@gotpcrel32@lo"))?.0.rsplit(' ').next()
}

/// A function or constant that clang's `output` uses, and that no link would find.
pub fn undefined(output: &str) -> Option<&str> {
    // LLVM calls it for `printf` after the device libraries are linked. A driver links them again.
    let mut defined = HashSet::from(["__printf_alloc"]);
    for line in output.lines() {
        let mut words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        defined.extend(match (words.next(), words.next()) {
            (Some(".set" | ".comm" | ".lcomm"), name) | (name, Some("=")) => name,
            (first, _) => first.and_then(|label| label.strip_suffix(':')),
        });
    }
    let code = output.lines().filter(|line| line.starts_with("\ts_"));
    code.filter_map(addressed).find(|name| !defined.contains(name))
}

/// `names` are the program's kernels, in the order in which they were compiled.
pub fn read_mesa(output: &str, names: &[&str]) -> Result<Vec<Listing>> {
    let shaders = ending_with(output, "\nMax Waves:");
    let named = |text| entry_point(text).filter(|name| names.contains(name));
    let shaders = Vec::from_iter(shaders.map(|text| (named(text), text)));
    let mut listings: Vec<Listing> = Vec::new();
    for &(named, text) in &shaders {
        let (_, assembly) = text.split_once(" disassembly:\n").context("it has no assembly")?;
        // A kernel with the code of an earlier one is not compiled again, and so not named.
        let repeated = || {
            let earlier = listings.iter().position(|it| it.assembly == assembly)?;
            let name = &listings[earlier].figures.name;
            let last = &listings.last()?.figures.name;
            let next = *names.iter().skip_while(|it| **it != last).nth(1)?;
            let is_first_form = listings[..earlier].iter().all(|it| it.figures.name != *name);
            (is_first_form && shaders.iter().all(|(it, _)| *it != Some(next))).then_some(next)
        };
        let Some(name) = named.or_else(repeated) else { continue };
        let number = |label: &str| after(assembly, &format!("\n{label}:"));
        let amd = Registers {
            vgprs: number("VGPRS")?,
            sgprs: number("SGPRS")?,
            vgpr_spills: number("Spilled VGPRs")?,
            sgpr_spills: number("Spilled SGPRs")?,
        };
        let (name, waves) = (name.to_owned(), number("Max Waves")?);
        listings.push(listing(Figures { name, waves, ..Figures::default() }, amd, assembly));
    }
    Ok(listings)
}

fn steps(assembly: &str) -> Vec<Step<'_>> {
    let (mut steps, mut last) = (Vec::new(), None);
    for line in assembly.lines() {
        let mut words = line.split(';').next().unwrap_or_default().split_whitespace();
        let Some(first) = words.next() else { continue };
        if !line.starts_with('\t') {
            steps.extend(first.strip_suffix(':').map(Step::Label));
        } else if let Ok(times) = after(line, "(then repeated") {
            steps.extend((0..times).filter_map(|_| last));
        } else if !first.starts_with('.') {
            last = work(first).map(Step::Do);
            steps.extend(last);
            if first == "s_branch" || first.starts_with("s_cbranch") {
                steps.extend(words.next().map(Step::Branch));
            }
            steps.extend(addressed(line).map(Step::Branch));
            let returns = line.contains("s_setpc_b64 s[30:31]");
            steps.extend(
                (returns || matches!(first, "s_branch" | "s_endpgm")).then_some(Step::Stop),
            );
        }
    }
    steps
}

fn work(mnemonic: &str) -> Option<Work> {
    let starts = |list: &[&str]| list.iter().any(|start| mnemonic.starts_with(start));
    let stem = mnemonic.split('_').skip(1).find(|part| !matches!(*part, "dual" | "pk"))?;
    let is_float = ["f16", "f32", "f64"].iter().any(|kind| mnemonic.contains(kind));
    Some(match () {
        () if starts(&IDLE) => return None,
        () if starts(&["v_wmma", "v_swmmac", "v_mfma", "v_smfmac"]) => Work::Matrix,
        // OpenCL's own buffers are reached through `global_`.
        () if starts(&["scratch_", "buffer_load", "buffer_store"]) => Work::Scratch,
        () if starts(&MEMORY) => Work::Memory,
        () if stem.starts_with("dot") || is_float && ARITHMETIC.contains(&stem) => Work::Arithmetic,
        () => Work::Other,
    })
}
