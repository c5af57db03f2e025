//! Real adbd daemons and a real adb server.
//!
//! adbd is a root shell with no password that listens on every interface and on vsock. It is only
//! ever started inside a [`Sandbox`], which is checked before and after.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use clforge_testkit::{fake_program, provisioned, run};

use crate::sandbox::{Sandbox, prepend_path, quote, script};

/// Above the range in which adb looks for emulators.
const FIRST_PORT: usize = 6000;

/// This machine's `/usr` and `/etc`, read-only, under a root that is otherwise the device's own.
#[derive(Clone, Debug, Default)]
pub struct Device {
    android: Option<PathBuf>,
    properties: Vec<(String, String)>,
}

impl Device {
    /// A Linux board, with this machine's processor and OpenCL drivers.
    pub fn linux() -> Self {
        Self::default()
    }

    /// An arm64 phone. qemu runs its ARM programs in `root`, whose `system` and `vendor` it has.
    /// `scripts/framework` installs and starts its apps.
    pub fn android(root: PathBuf) -> Self {
        Self { android: Some(root), properties: Vec::new() }
            .property("ro.product.cpu.abilist", "arm64-v8a")
            .property("ro.build.version.sdk", "28")
    }

    /// Sets what `getprop` answers.
    pub fn property(mut self, name: &str, value: &str) -> Self {
        self.properties.retain(|(other, _)| other != name);
        self.properties.push((name.to_owned(), value.to_owned()));
        self
    }

    fn getprop(&self) -> String {
        let (mut all, mut cases) = (String::new(), String::new());
        for (name, value) in &self.properties {
            all += &format!("echo {}; ", quote(&format!("[{name}]: [{value}]")));
            cases += &format!("{}) echo {} ;;\n", quote(name), quote(value));
        }
        format!("case $1 in\n'') {all};;\n{cases}*) echo \"$2\" ;;\nesac")
    }
}

pub struct Adb {
    sandbox: Sandbox,
}

impl Adb {
    /// Devices are numbered in the order given.
    pub fn start(devices: &[Device]) -> Self {
        let rig = Self { sandbox: Sandbox::start() };
        let (servers, home) = (provisioned("smoke-servers"), rig.sandbox.path(""));
        let (servers, home, adb) = (quote(&servers), quote(&home), quote(&script("adb")));
        rig.sandbox.client("adb", &format!("env SERVERS={servers} HOME={home} {adb}"));
        rig.sandbox.call(&["start_adb_server"]);
        for (index, device) in devices.iter().enumerate() {
            let port = (FIRST_PORT + index).to_string();
            let root = device.android.clone().unwrap_or_default();
            if device.android.is_some() {
                fake_program(rig.file(index, "rig/getprop"), &device.getprop());
                let mut copy = Command::new("cp");
                run(copy.arg(script("framework")).arg(rig.file(index, "rig"))).success();
                for tool in ["pm", "am", "run-as", "logcat"] {
                    symlink("framework", rig.file(index, "rig").join(tool)).unwrap();
                }
            }
            rig.sandbox.call(&["start_adbd", &port, root.to_str().unwrap()]);
            rig.sandbox.assert_isolated();
            rig.sandbox.call(&["plug_in", &port]);
        }
        rig
    }

    /// Makes this rig's adb the one that `command` finds.
    pub fn attach<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        prepend_path(command, self.sandbox.path("bin")).env_remove("ANDROID_SERIAL")
    }

    /// The value of `--on` for a device.
    pub fn on(&self, device: usize) -> String {
        format!("adb:127.0.0.1:{}", FIRST_PORT + device)
    }

    /// Where the test sees a device's file, such as `data/local/tmp`.
    pub fn file(&self, device: usize, relative: &str) -> PathBuf {
        self.sandbox.path(&format!("device-{}/{relative}", FIRST_PORT + device))
    }

    /// Ends a device's adbd, after which adb lists it as offline.
    pub fn unplug(&self, device: usize) {
        self.sandbox.call(&["unplug", &(FIRST_PORT + device).to_string()]);
    }

    /// Stops a device's adbd, so that it stays connected and never answers.
    pub fn freeze(&self, device: usize) {
        self.sandbox.call(&["freeze", &(FIRST_PORT + device).to_string()]);
    }

    /// The command lines of everything that runs on the devices and beside them.
    pub fn processes(&self) -> String {
        self.sandbox.call(&["ps", "-ww", "-e", "-o", "args"])
    }
}
