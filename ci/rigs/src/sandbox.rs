//! A shell in new user, mount, process and network namespaces, which may not open vsock sockets.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::{env, fs, thread};

use clforge_testkit::{fake_program, provisioned, workspace};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};
use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

const DONE: &str = "@done ";

pub struct Sandbox {
    shell: Mutex<(Child, BufReader<ChildStdout>)>,
    folder: TempDir,
}

impl Sandbox {
    /// The shell has the functions of `scripts/servers.sh`.
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--net", "--pid", "--fork", "--kill-child"]);
        unshare.args(["--mount-proc", "bash"]).env_clear();
        unshare.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("HOME", folder.path());
        unshare.env("RIG", folder.path()).env("SERVERS", provisioned("smoke-servers"));
        unshare.stdin(Stdio::piped()).stdout(Stdio::piped());
        unshare.stderr(fs::File::create(folder.path().join("log")).unwrap());
        // A filter binds the thread that installs it, and every process that descends from it.
        let mut child = thread::spawn(move || {
            refuse_vsock();
            unshare.spawn().expect("unshare starts")
        })
        .join()
        .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let sandbox = Self { shell: Mutex::new((child, output)), folder };
        sandbox.call(&[".", script("servers.sh").to_str().unwrap()]);
        sandbox.call(&["ip", "link", "set", "lo", "up"]);
        sandbox.assert_isolated();
        sandbox
    }

    /// Runs one command in the shell, and gives its output. It must succeed.
    #[track_caller]
    pub fn call(&self, words: &[&str]) -> String {
        let line: Vec<_> = words.iter().map(quote).collect();
        let (child, output) = &mut *self.shell.lock().unwrap();
        let input = child.stdin.as_mut().unwrap();
        let _ = writeln!(input, "{} </dev/null; echo \"{DONE}$?\"", line.join(" "));
        let mut said = String::new();
        while !said.contains(DONE) && output.read_line(&mut said).unwrap() > 0 {}
        let log = || fs::read_to_string(self.path("log")).unwrap();
        match said.split_once(DONE) {
            Some((said, "0\n")) => said.to_owned(),
            _ => panic!("{words:?} failed (it needs user namespaces):\n{said}\n{}", log()),
        }
    }

    /// Nothing in here can be reached from outside.
    pub fn assert_isolated(&self) {
        let inside = self.call(&["readlink", "/proc/self/ns/net"]);
        assert_ne!(Path::new(inside.trim()), fs::read_link("/proc/self/ns/net").unwrap());
        let links = self.call(&["ip", "-brief", "link", "show", "up"]);
        assert!(links.lines().all(|link| link.starts_with("lo ")), "{links}");
        let vsock = self.call(&["ss", "--no-header", "--all", "--processes", "--vsock"]);
        assert!(!vsock.contains("users:"), "a process of the rig holds a vsock: {vsock}");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Makes the program `name`, which runs the shell words `command` on the sandbox's network.
    pub fn client(&self, name: &str, command: &str) {
        let id = self.shell.lock().unwrap().0.id();
        let enter = format!("nsenter --target {id} --user --net --preserve-credentials");
        fake_program(self.path("bin").join(name), &format!("exec {enter} {command} \"$@\""));
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // The shell is process 1 in there: when its input ends, the kernel ends all the others.
        let shell = self.shell.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner());
        let _ = shell.0.wait();
    }
}

fn refuse_vsock() {
    let vsock = libc::AF_VSOCK as u64;
    let family = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, vsock);
    let rules = [(libc::SYS_socket, vec![SeccompRule::new(vec![family.unwrap()]).unwrap()])];
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let cpu = env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules.into(), SeccompAction::Allow, refuse, cpu).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
    // `ss` lists no vsock at all on a kernel without vsock_diag, so the refusal is tried as well.
    let refused = Socket::new(Domain::from(libc::AF_VSOCK), Type::STREAM, None).unwrap_err();
    assert_eq!(refused.raw_os_error(), Some(libc::EPERM));
}

pub fn script(name: &str) -> PathBuf {
    workspace().join("ci/rigs/scripts").join(name)
}

pub fn quote(word: &(impl AsRef<Path> + ?Sized)) -> String {
    format!("'{}'", word.as_ref().to_str().unwrap().replace('\'', r"'\''"))
}

/// Puts `folder` first on the `PATH` that `command` will have.
pub fn prepend_path(command: &mut Command, folder: PathBuf) -> &mut Command {
    let own = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
    let path = own.map(ToOwned::to_owned).or_else(|| env::var_os("PATH")).unwrap_or_default();
    let folders = std::iter::once(folder).chain(env::split_paths(&path));
    command.env("PATH", env::join_paths(folders).unwrap())
}
