//! The `oclemu` binary. Its code is a library so that the fuzzer can link it.

mod out_of_memory;

fn main() -> std::process::ExitCode {
    out_of_memory::handle();
    oclemu::main()
}
