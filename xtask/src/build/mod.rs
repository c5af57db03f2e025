/// Acts as the linker or rustc wrapper if that is how cargo started this program.
pub fn run_as_cargo_tool(_arguments: &[std::ffi::OsString]) -> Option<std::process::ExitCode> {
    None
}
