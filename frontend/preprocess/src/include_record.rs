//! The record of each `#include`: the folders tried, and the one that answered.

use std::fmt;
use std::path::PathBuf;

use oclemu_source::{FileId, Span};

/// A place where headers are looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    pub path: PathBuf,
    pub kind: FolderKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderKind {
    /// The headers given to `clCompileProgram`.
    Headers,
    /// The name was an absolute path.
    Absolute,
    /// The folder of the file that holds the `#include`.
    BesideIncluder,
    /// The `-I` folder with this index.
    Option(usize),
    /// The folder of the main source file.
    BesideSource,
    Working,
}

/// One `#include` that was carried out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Include {
    /// The name between the quotes or angle brackets.
    pub name: String,
    pub span: Span,
    /// How many other includes it lies within.
    pub depth: usize,
    /// The folders that did not have it.
    pub tried: Vec<Folder>,
    pub found: Option<(Folder, FileId)>,
    /// `#pragma once` or an include guard kept it from being read again.
    pub skipped: bool,
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path =
            if self.path.as_os_str().is_empty() { ".".as_ref() } else { self.path.as_path() };
        let path = path.display();
        match self.kind {
            FolderKind::Headers => write!(f, "the headers given to clCompileProgram"),
            FolderKind::Absolute => write!(f, "its absolute path"),
            FolderKind::BesideIncluder => write!(f, "{path} (beside the including file)"),
            FolderKind::Option(_) => write!(f, "-I {path}"),
            FolderKind::BesideSource => write!(f, "{path} (beside the source)"),
            FolderKind::Working => write!(f, "{path} (the working folder)"),
        }
    }
}
