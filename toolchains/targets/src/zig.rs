//! gcc's and clang's arguments, as `zig cc` must be told them.

use crate::Plan;
use crate::plan::flag;

/// Arguments, by how they begin, that zig refuses or warns of and does not need.
const UNNEEDED: [&str; 8] = [
    "-fuse-ld=",
    "-B",
    // zig takes it for `-march`, and would use instructions that older processors lack.
    "-mtune=",
    "-Wl,--fix-cortex-a53-843419",
    "-Wl,-znostart-stop-gc",
    "-Wl,--dependency-file",
    "-Wl,-plugin",
    "-Wl,-rpath-link,",
];
/// gcc's names for processors and ARM extensions, where LLVM has another.
const LLVM_NAMES: [(&str, &[&str]); 11] = [
    ("core-avx2", &["haswell"]),
    ("core-avx-i", &["ivybridge"]),
    ("corei7-avx", &["sandybridge"]),
    ("crypto", &["crypto", "aes", "sha2"]),
    ("fp", &["fp_armv8"]),
    ("fp16", &["fullfp16"]),
    ("memtag", &["mte"]),
    ("profile", &["spe"]),
    ("rdma", &["rdm"]),
    ("rng", &["rand"]),
    ("simd", &["neon"]),
];

/// What takes the place of `word`, one of the arguments `given`.
pub fn translate(plan: &Plan, word: &str, given: &[String]) -> Vec<String> {
    if let Some(value) = word.strip_prefix("-march=").or(word.strip_prefix("-mcpu="))
        && let Some(processor) = processor(value)
    {
        // zig tells the assembler nothing of the processor, and on ARM that refuses instructions.
        let is_assembly =
            |it: &String| it.ends_with(".S") || it.ends_with(".s") || it.starts_with("assembler");
        let assembles = plan.target.arch == crate::Arch::Arm64 && given.iter().any(is_assembly);
        let assembler = assembles.then(|| format!("-Wa,{word}"));
        return assembler.into_iter().chain([format!("-mcpu={processor}")]).collect();
    }
    if let Some(level) = word.strip_prefix("-Wl,-O") {
        return level.split_once(',').map(|(_, rest)| format!("-Wl,{rest}")).into_iter().collect();
    }
    let is_macro = |word: &str| word.starts_with("-D") || word.starts_with("-U");
    if let Some(macros) = word.strip_prefix("-Wp,").filter(|list| list.split(',').all(is_macro)) {
        return macros.split(',').map(str::to_owned).collect();
    }
    match word {
        "-lgcc_s" => vec!["-lunwind".to_owned()],
        // After `-Bdynamic`, zig would look for nothing but shared libraries.
        "-Wl,-Bdynamic" => vec!["-Wl,-search_paths_first".to_owned()],
        "-lOpenCL" if plan.opencl.forwarder => {
            let archive = plan.opencl.library.iter().map(|archive| flag("", archive));
            archive.chain(["-ldl".to_owned()]).collect()
        }
        _ if UNNEEDED.iter().any(|start| word.starts_with(start)) => Vec::new(),
        _ => vec![word.to_owned()],
    }
}

/// `armv8.2-a+fp16` as `generic+v8_2a+fullfp16`: to zig, a dash takes a feature away.
/// `None` for a value that zig reads as it is.
fn processor(value: &str) -> Option<String> {
    let llvm_names = |name: &str| match LLVM_NAMES.iter().find(|(gccs, _)| *gccs == name) {
        Some((_, names)) => names.iter().map(|name| name.to_string()).collect(),
        None => vec![name.replace('-', "_")],
    };
    let mut parts = value.split('+');
    let name = parts.next().filter(|name| name.contains('-') && !name.contains('_'))?;
    let mut processor = match name.strip_prefix("armv") {
        Some(version) => format!("generic+v{}", version.replace('-', "").replace('.', "_")),
        None => llvm_names(name).concat(),
    };
    for part in parts {
        let (sign, extension) = part.strip_prefix("no").map_or(('+', part), |rest| ('-', rest));
        processor.extend(llvm_names(extension).iter().map(|name| format!("{sign}{name}")));
    }
    Some(processor)
}
