//! `.sim` files, which describe one launch. The format is that of `oclgrind-kernel`.

mod entry;
mod scanner;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use oclemu_interp::NdRange;
use oclemu_report::counted;

use super::Input;
use super::draft::{Demand, Recipe};
use crate::data;
use scanner::Scanner;

/// A file whose head has been read. Its entries mean something only once the kernel is known.
pub struct Sim {
    pub program: PathBuf,
    pub kernel: String,
    pub range: NdRange,
    path: PathBuf,
    text: String,
    /// The offset of the first entry.
    entries: usize,
}

impl Sim {
    pub fn read(path: &Path) -> Result<Self> {
        let text = oclemu_source::decode(&data::read_file(path)?);
        let mut scanner = Scanner::new(&text, 0);
        let head = head(&mut scanner, path);
        let (program, kernel, range) = head.with_context(|| scanner.place(path))?;
        let entries = scanner.offset();
        Ok(Self { program, kernel, range, path: path.into(), text, entries })
    }

    /// An argument for each parameter.
    pub fn arguments(self, demands: &[Demand]) -> Result<Vec<(Input, Recipe)>> {
        let mut scanner = Scanner::new(&self.text, self.entries);
        let mut arguments = Vec::new();
        for demand in demands {
            let argument = entry::parse(&mut scanner, demand);
            let place = || format!("{}: for `{}`", scanner.place(&self.path), demand.declaration());
            arguments.push(argument.with_context(place)?);
        }
        if let Some(word) = scanner.word() {
            let (place, parameters) = (scanner.place(&self.path), demands.len() as u64);
            let parameters = counted(parameters, "parameter");
            bail!(
                "{place}: `{word:.40}` follows the last entry; `{}` has {parameters}",
                self.kernel
            );
        }
        Ok(arguments)
    }
}

fn head(scanner: &mut Scanner, path: &Path) -> Result<(PathBuf, String, NdRange)> {
    let program = find_program(scanner.word().context("expected the program's path")?, path)?;
    let kernel = scanner.word().context("expected the kernel's name")?.into();
    let mut sizes = |what| -> Result<[u64; 3]> {
        let mut size = || {
            let word = scanner.word().with_context(|| format!("expected three {what} sizes"))?;
            word.parse()
                .ok()
                .with_context(|| format!("expected three {what} sizes, not `{word:.40}`"))
        };
        Ok([size()?, size()?, size()?])
    };
    let (global, local) = (sizes("global")?, sizes("work-group")?);
    Ok((program, kernel, NdRange { dimensions: 3, global, local, offset: [0; 3] }))
}

fn find_program(name: &str, sim: &Path) -> Result<PathBuf> {
    let found = [name.into(), sim.with_file_name(name)].into_iter().find(|path| path.exists());
    found.with_context(|| {
        format!(
            "the program `{name:.200}` is neither in the working folder nor beside the .sim file"
        )
    })
}
