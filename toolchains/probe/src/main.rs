//! The probe as a program of its own, for machines that have no clforge.

use clforge_probe::Launcher;

fn main() -> std::process::ExitCode {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    clforge_probe::main(&Launcher::current(&[]), &arguments.collect::<Vec<_>>())
}
