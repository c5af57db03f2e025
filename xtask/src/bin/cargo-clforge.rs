//! `cargo clforge VERB`, which cargo runs as `cargo-clforge clforge VERB`.

fn main() -> std::process::ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|word| word == "clforge") {
        arguments.remove(1);
    }
    clforge::main(arguments)
}
