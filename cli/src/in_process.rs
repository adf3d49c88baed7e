//! `run` and `debug` as functions that `conformance/libfuzzer` can call many times in one process.
//! They are not part of the product, and may change in any release.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Command, FromArgMatches};

use crate::debug::{self, FrontEnd, Prompt, Streams};

/// As `oclemu run WORDS`.
pub fn run(words: &[&str]) -> Result<()> {
    crate::run::main(&parse(words)?).map(drop)
}

/// As `oclemu debug WORDS` with these lines typed at the prompt, and Ctrl-C pressed after each
/// `patience`. Each line is also completed.
pub fn debug(words: &[&str], lines: &[&str], patience: Duration) -> Result<()> {
    let front_end = FrontEnd::new(Streams::Captured, Default::default(), std::sync::Arc::new(drop));
    let session = parse::<debug::Args>(words)?.open(&front_end)?;
    let mut prompt = Prompt::new(&session);
    std::thread::scope(|scope| {
        let (interrupt, (_running, ended)) = (prompt.interrupter(), mpsc::channel::<()>());
        scope.spawn(move || {
            while ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
                interrupt();
            }
        });
        lines.iter().try_for_each(|line| {
            debug::complete(&session, Default::default(), line);
            prompt.command(line)
        })
    })
}

fn parse<A: Args + FromArgMatches>(words: &[&str]) -> Result<A> {
    let command = A::augment_args(Command::new("oclemu").no_binary_name(true));
    Ok(A::from_arg_matches(&command.try_get_matches_from(words)?)?)
}
