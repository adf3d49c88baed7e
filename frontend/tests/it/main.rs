//! Tests of the front end through its public interface.

mod constants;
mod inspection;
mod limits;
mod linking;
mod lowering;
mod mutations;
mod verdicts;
mod warnings;

use oclemu_frontend::{Build, BuildOptions, MemoryFiles, Program, Source};

fn options(text: &str) -> BuildOptions {
    BuildOptions::parse(text).unwrap()
}

fn build_with(source: &str, text: &str) -> Build {
    Program::build(
        Source::from_text("test.cl", source),
        &options(text),
        &mut MemoryFiles::default(),
    )
}

fn program(source: &str) -> Program {
    build_with(source, "").into_result().unwrap_or_else(|log| panic!("{log}"))
}

fn errors(source: &str) -> String {
    build_with(source, "").into_result().expect_err("the build should fail")
}
