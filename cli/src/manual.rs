//! `oclemu completions` and `oclemu man`, both made from the definition of the command line.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, Status, terminal};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(oclemu completions bash)")]
pub struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oclemu man --out ~/.local/share/man/man1")]
pub struct ManArgs {
    /// Write a page for each command into this folder, instead of printing the main one
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn completions(args: &CompletionsArgs) -> Result<Status> {
    // The generator panics when a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "oclemu", &mut script);
    terminal::stream(|output| output.write_all(&script))?;
    Ok(Status::Clean)
}

pub fn man(args: &ManArgs) -> Result<Status> {
    match &args.out {
        Some(folder) => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
            .with_context(|| format!("cannot write into {}", folder.display()))?,
        None => terminal::stream(|output| clap_mangen::Man::new(Cli::command()).render(output))?,
    }
    Ok(Status::Clean)
}
