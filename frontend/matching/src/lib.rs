//! Finds the files that a host program's source text came from.
//!
//! OpenCL receives text with no file name: often a preamble, one or more files and a suffix, or a
//! string literal of the host's own source. Both the text and the files nearby are *squeezed*, which
//! takes out what differs between a kernel and a literal that holds it. Equal stretches (*runs*) are
//! chained across a template's placeholders into *passages*, and a passage counts only if it is
//! nearly all of a kernel file or a whole literal. A wrong file is worse than none, so a file that
//! differs from the text in any other way is not matched.

#![forbid(unsafe_code)]

mod catalogue;
mod origins;
mod passage;
mod sample;
mod squeeze;
mod walk;

use std::path::{Path, PathBuf};

use oclemu_preprocess::{BuildOptions, Source};
use oclemu_source::SourceFile;

use catalogue::Catalogue;
use squeeze::Squeezed;

/// Matches texts to files. Keep one for a whole process: it remembers the files that it has read.
#[derive(Default)]
pub struct Matcher {
    source_dirs: Vec<PathBuf>,
    last_resort: Vec<PathBuf>,
    catalogue: Catalogue,
    /// The folders of the last search.
    roots: Vec<PathBuf>,
}

impl Matcher {
    /// `source_dirs` are folders, or single files, to search before the `-I` folders.
    pub fn new(source_dirs: Vec<PathBuf>) -> Self {
        Self { source_dirs, ..Self::default() }
    }

    /// Sets the folders to search after the working folder.
    pub fn set_last_resort(&mut self, folders: Vec<PathBuf>) {
        self.last_resort = folders;
    }

    /// The folders that the last search did not finish, as they hold too much.
    pub fn unfinished(&self) -> impl Iterator<Item = &PathBuf> {
        self.roots.iter().filter(|root| self.catalogue.is_cut(root))
    }

    /// The host's strings, joined, as a source whose parts know their files. Relative paths start at
    /// `working_dir`, which is searched too.
    pub fn locate(&mut self, text: &[u8], options: &BuildOptions, working_dir: &Path) -> Source {
        let mut file = SourceFile::new("", text);
        let named = options.source_file.as_ref();
        file.name = match named.filter(|named| !working_dir.join(named).exists()) {
            Some(absent) => absent.to_string_lossy().into_owned(),
            None => format!("program-{:08x}.cl", crc32fast::hash(file.text.as_bytes())),
        };
        if file.text.len() > SourceFile::MAX_BYTES {
            return file.into();
        }
        let roots = named.into_iter().chain(&self.source_dirs).chain(&options.include_dirs);
        let roots = roots
            .map(|root| working_dir.join(root))
            .chain([working_dir.to_owned()])
            .chain(self.last_resort.clone());
        self.roots = roots.collect();
        self.catalogue.cover(&self.roots, &file.text);
        let text = Squeezed::new(file);
        let passages = passage::choose(&text, &self.catalogue);
        origins::source(&text, &passages, working_dir)
    }
}
