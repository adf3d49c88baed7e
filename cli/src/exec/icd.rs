//! `oclemu icd`: registers the platform for programs that are not started through `exec`.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::host::library;
use crate::system::Registration;
use crate::{Status, terminal};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Keep the library in this folder, and change nothing else
    #[arg(long, global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Offer oclemu to every OpenCL program, beside the other platforms
    Install,
    /// Remove what `install` wrote
    Uninstall,
}

pub fn main(args: &Args) -> Result<Status> {
    let chosen = args.dir.as_deref().map(std::path::absolute).transpose()?;
    let driver = Registration::of(chosen.as_deref());
    let done = match args.action {
        Action::Install => install(&driver),
        Action::Uninstall => uninstall(&driver),
    };
    match (&chosen, &done, &args.action) {
        (None, Err(_), _) => {
            terminal::note(format_args!("{}; --dir DIR does not", Registration::NEEDS))
        }
        (Some(_), Ok(()), Action::Install) => {
            terminal::print(format_args!("Programs find it after: {}\n", driver.command()))?;
        }
        _ => {}
    }
    done.map(|()| Status::Clean)
}

fn install(driver: &Registration) -> Result<()> {
    let written =
        [driver.library.display().to_string()].into_iter().chain(library::install(driver)?);
    terminal::print(String::from_iter(written.map(|name| format!("Wrote {name}\n"))))
}

fn uninstall(driver: &Registration) -> Result<()> {
    driver.remove().into_iter().try_for_each(|(name, removed)| tell(&name, removed))?;
    tell(&driver.library.to_string_lossy(), std::fs::remove_file(&driver.library))
}

fn tell(name: &str, removed: std::io::Result<()>) -> Result<()> {
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            terminal::print(format_args!("There is no {name}\n"))
        }
        removed => {
            removed.with_context(|| format!("cannot remove {name}"))?;
            terminal::print(format_args!("Removed {name}\n"))
        }
    }
}
