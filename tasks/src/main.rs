//! What `cargo xtask` runs in this repository: the toolkit, and two verbs that its users do not need.

mod bench;
mod bindings;

#[derive(clap::Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one, on the stack of `main`")]
enum Verb {
    #[command(flatten)]
    Toolkit(clforge::internal::Verb),
    /// Measure the engine beside KataGo and CLBlast
    Bench(bench::Args),
    /// Regenerate the OpenCL bindings
    Bindings(bindings::Args),
}

fn main() -> std::process::ExitCode {
    clforge::main_with(std::env::args_os().collect(), |verb, output| match verb {
        Verb::Toolkit(verb) => verb.run(output),
        Verb::Bench(args) => bench::run(args, output),
        Verb::Bindings(args) => bindings::run(args, output),
    })
}
