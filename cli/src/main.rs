//! The `oclemu` binary. Its code is a library so that the fuzzer can link it.

fn main() -> std::process::ExitCode {
    oclemu::main()
}
