//! Roots for `--on qemu:ROOT`.

use std::path::PathBuf;
use std::process::Command;

use clforge_testkit::{fake_program, provisioned};
use tempfile::TempDir;

use crate::sandbox::{prepend_path, quote, script};

/// Runs arm64 Android programs over glibc, and arm64 Linux ones too. It has no OpenCL.
pub fn shim_root() -> PathBuf {
    provisioned("shim-root")
}

/// The shim with Debian's arm64 PoCL beside it. Only `ci/test --full` provides it.
///
/// PoCL has to find its kernel library and to run its linker, which `qemu -L` is not enough for.
/// So this supplies a `qemu-aarch64` that changes root first.
pub struct ArmPocl {
    folder: TempDir,
}

impl ArmPocl {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let words = [script("chroot-qemu"), provisioned("smoke-servers/usr/bin/qemu-aarch64")];
        let words = words.map(|word| quote(&word)).join(" ");
        let unshare = "unshare --map-root-user --pid --fork --kill-child --mount-proc";
        fake_program(folder.path().join("qemu-aarch64"), &format!("exec {unshare} {words} \"$@\""));
        Self { folder }
    }

    /// Makes this rig's qemu the one that `command` finds.
    pub fn attach<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        prepend_path(command, self.folder.path().to_owned())
    }

    /// The value of `--on`.
    pub fn on(&self) -> String {
        format!("qemu:{}", provisioned("arm-pocl-root").display())
    }
}
