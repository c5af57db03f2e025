//! A folder of system files, run by qemu's user-mode emulator.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clforge_targets::{Arch, Family};
use object::elf::{EM_AARCH64, EM_ARM, EM_X86_64};

use super::system::SHIM_MARKER;
use super::{System, Unreachable};
use crate::support::process::{Captured, End};

/// The dynamic loaders by which a root is known, in the order of preference.
const LOADERS: [(Family, &str); 4] = [
    (Family::Android, "system/bin/linker64"),
    (Family::Android, "system/bin/linker"),
    (Family::Linux, "lib/ld-linux-aarch64.so.1"),
    (Family::Linux, "lib64/ld-linux-x86-64.so.2"),
];

/// The absolute path of `root`, and what it can run.
pub fn inspect(root: &Path) -> Result<(PathBuf, System)> {
    let bad = |why: &str| {
        let loaders = LOADERS.map(|(_, loader)| loader).join(", ");
        let fix = format!("A root is a folder that holds one of: {loaders}.");
        Unreachable::new("qemu-bad-root", format!("{} {why}", root.display()), fix)
    };
    let root = root.canonicalize().map_err(|_| bad("does not exist"))?;
    let found = LOADERS.map(|(os, loader)| Some((os, cpu_of(&root.join(loader))?)));
    let mut found = found.into_iter().flatten().peekable();
    let Some(&(os, favourite)) = found.peek() else {
        let dangling = LOADERS.iter().any(|(_, loader)| root.join(loader).is_symlink());
        bail!(bad(if dangling {
            "has a link in place of its dynamic loader, which leads out of the root"
        } else {
            "has no dynamic loader"
        }));
    };
    emulator(favourite)?;
    let cpus = found.filter(|(its, _)| *its == os).map(|(_, cpu)| cpu).collect();
    let system = System::emulated(os, cpus, root.join(SHIM_MARKER).exists());
    Ok((root, system))
}

/// The words that go before `program` to run it in `root`.
pub fn prefix(root: &Path, program: &Path) -> Result<Vec<String>> {
    let cpu = cpu_of(program).with_context(|| {
        format!("{} is no ELF program for ARM or x86-64, as qemu needs", program.display())
    })?;
    let root = root.to_string_lossy();
    // As a variable, the root also reaches the program's children where binfmt_misc starts them.
    let mut words = vec!["env".to_owned(), format!("QEMU_LD_PREFIX={root}")];
    // Before GLib 2.76, qemu's fork can copy a held lock of this allocator, and the child hangs.
    words.push("G_SLICE=always-malloc".to_owned());
    words.push(emulator(cpu)?.to_string_lossy().into_owned());
    Ok(words)
}

/// bionic's crash handler needs a kind of thread that qemu cannot make, and then exits with 1.
/// That must not pass for a program's own refusal, so this gives the signal back.
pub fn unmask_crash(mut ran: Captured) -> Captured {
    const GIVES_UP: &str = "libc: failed to spawn debuggerd dispatch thread";
    if let (End::Exited(1), Some(at)) = (ran.end, ran.stderr.rfind(GIVES_UP)) {
        ran.stderr.truncate(at);
        let named = ran.stderr.rsplit_once("Fatal signal ").and_then(|it| it.1.split(' ').next());
        ran.end = End::Signalled(named.and_then(|it| it.parse().ok()).unwrap_or(6));
    }
    ran
}

fn emulator(cpu: Arch) -> Result<PathBuf, Unreachable> {
    let name = match cpu {
        Arch::Arm64 => "qemu-aarch64",
        Arch::Arm => "qemu-arm",
        Arch::X86_64 | Arch::Other => "qemu-x86_64",
    };
    which::which(name).or_else(|_| which::which(format!("{name}-static"))).map_err(|_| {
        let fix = "It runs only on Linux. On Debian and Ubuntu:\nsudo apt install qemu-user";
        Unreachable::new("qemu-missing", format!("{name} is not on PATH"), fix)
    })
}

/// The instruction set of a little-endian ELF file.
pub fn cpu_of(file: &Path) -> Option<Arch> {
    let mut header = [0; 20];
    File::open(file).ok()?.read_exact(&mut header).ok()?;
    let [0x7f, b'E', b'L', b'F', .., low, high] = header else { return None };
    let machines = [(EM_AARCH64, Arch::Arm64), (EM_ARM, Arch::Arm), (EM_X86_64, Arch::X86_64)];
    let machine = u16::from_le_bytes([low, high]);
    machines.into_iter().find(|(number, _)| number.0 == machine).map(|(_, cpu)| cpu)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    #[ignore = "needs qemu"]
    fn the_emulator_runs_without_the_allocator_that_hangs_a_fork() {
        let program = which::which("printenv").unwrap();
        let words = prefix(Path::new("/"), &program).unwrap();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).arg(program).arg("G_SLICE").env_remove("G_SLICE");
        assert_eq!(clforge_testkit::run(&mut command).success().stdout, "always-malloc\n");
    }
}
