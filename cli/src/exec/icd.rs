//! `oclemu icd`: registers the platform for programs that are not started through `exec`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::host::library::{self, FILE_NAME, VENDOR_FILE};
use crate::{Status, terminal};

/// Where every ICD loader looks.
const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";
const SYSTEM_LIBRARIES: &str = "/usr/local/lib/oclemu";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Keep the library and its vendor file in this folder, instead of the system's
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
    let folder = |system| chosen.as_deref().unwrap_or(Path::new(system));
    let vendors = folder(SYSTEM_VENDORS);
    let (library, vendor_file) =
        (folder(SYSTEM_LIBRARIES).join(FILE_NAME), vendors.join(VENDOR_FILE));
    let done = match args.action {
        Action::Install => install(&library, &vendor_file),
        Action::Uninstall => [vendor_file, library].iter().try_for_each(|path| remove(path)),
    };
    match (&chosen, &done, &args.action) {
        (None, Err(_), _) => terminal::note("the system's folders need root; --dir DIR does not"),
        (Some(_), Ok(()), Action::Install) => {
            let value = oclemu_report::quote(&vendors.join("").to_string_lossy()).to_string();
            terminal::print(format_args!(
                "Programs find it after: export OCL_ICD_VENDORS={value}\n"
            ))?;
        }
        _ => {}
    }
    done.map(|()| Status::Clean)
}

fn install(library: &Path, vendor_file: &Path) -> Result<()> {
    library::install(library, vendor_file)?;
    terminal::print(format_args!("Wrote {}\nWrote {}\n", library.display(), vendor_file.display()))
}

fn remove(path: &Path) -> Result<()> {
    let name = path.display();
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            terminal::print(format_args!("There is no {name}\n"))
        }
        removed => {
            removed.with_context(|| format!("cannot remove {name}"))?;
            terminal::print(format_args!("Removed {name}\n"))
        }
    }
}
