fn main() -> std::process::ExitCode {
    clforge::main(std::env::args_os().collect())
}
