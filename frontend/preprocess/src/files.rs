//! Where headers come from: disk, memory, or the record of an earlier build.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Component, Path, PathBuf};

use oclemu_source::SourceFile;
use serde::{Deserialize, Serialize};

/// All that the preprocessor can learn about the world.
pub trait Files {
    /// The file at a path, or nothing if there is none.
    fn read(&mut self, path: &Path) -> io::Result<Option<SourceFile>>;

    fn is_folder(&mut self, path: &Path) -> bool;

    /// A header that was handed over under this name, which comes before any folder.
    fn header(&mut self, _name: &str) -> Option<SourceFile> {
        None
    }
}

/// The file system. Relative paths start at the working folder.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

impl Files for Disk {
    fn read(&mut self, path: &Path) -> io::Result<Option<SourceFile>> {
        // Opening a pipe or a terminal could wait for ever.
        if path.is_file() { SourceFile::read(path).map(Some) } else { Ok(None) }
    }

    fn is_folder(&mut self, path: &Path) -> bool {
        path.is_dir()
    }
}

/// Files in memory, by relative path.
#[derive(Clone, Debug, Default)]
pub struct MemoryFiles(BTreeMap<PathBuf, SourceFile>);

impl MemoryFiles {
    /// Adds a file under its name. Of two with one name, the first stays.
    pub fn insert(&mut self, file: SourceFile) {
        self.0.entry(normalized(Path::new(&file.name))).or_insert(file);
    }

    fn get(&self, path: &Path) -> Option<SourceFile> {
        self.0.get(&normalized(path)).cloned()
    }
}

impl<N: Into<String>, T: AsRef<[u8]>> FromIterator<(N, T)> for MemoryFiles {
    fn from_iter<I: IntoIterator<Item = (N, T)>>(texts: I) -> Self {
        let mut files = Self::default();
        texts.into_iter().for_each(|(name, text)| files.insert(SourceFile::new(name, text)));
        files
    }
}

impl Files for MemoryFiles {
    fn read(&mut self, path: &Path) -> io::Result<Option<SourceFile>> {
        Ok(self.get(path))
    }

    fn is_folder(&mut self, path: &Path) -> bool {
        let folder = normalized(path);
        self.0.keys().any(|file| file.starts_with(&folder))
    }
}

/// The path without `.`, and with each `..` taken against the name before it.
fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}

/// The headers given to `clCompileProgram`, in front of other files.
#[derive(Clone, Debug)]
pub struct WithHeaders<F> {
    pub headers: MemoryFiles,
    pub others: F,
}

impl<F: Files> Files for WithHeaders<F> {
    fn read(&mut self, path: &Path) -> io::Result<Option<SourceFile>> {
        self.headers.get(path).map_or_else(|| self.others.read(path), |file| Ok(Some(file)))
    }

    fn is_folder(&mut self, path: &Path) -> bool {
        self.headers.is_folder(path) || self.others.is_folder(path)
    }

    fn header(&mut self, name: &str) -> Option<SourceFile> {
        self.headers.get(Path::new(name))
    }
}

/// Every answer that a build was given. As [`Files`] it gives them again, and touches no disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    files: BTreeMap<String, SourceFile>,
    headers: BTreeMap<String, SourceFile>,
    folders: BTreeSet<String>,
}

impl Record {
    /// Each file that was read, with the path at which it was found.
    pub fn files(&self) -> impl Iterator<Item = (&String, &SourceFile)> {
        self.files.iter()
    }

    /// Each header that was handed over and used, with its name.
    pub fn headers(&self) -> impl Iterator<Item = (&String, &SourceFile)> {
        self.headers.iter()
    }
}

impl Files for Record {
    fn read(&mut self, path: &Path) -> io::Result<Option<SourceFile>> {
        Ok(self.files.get(&*path.to_string_lossy()).cloned())
    }

    fn is_folder(&mut self, path: &Path) -> bool {
        self.folders.contains(&*path.to_string_lossy())
    }

    fn header(&mut self, name: &str) -> Option<SourceFile> {
        self.headers.get(name).cloned()
    }
}

/// Passes questions on to other files, and keeps a [`Record`] of the answers.
pub struct Recorder<'a> {
    files: &'a mut dyn Files,
    record: Record,
}

impl<'a> Recorder<'a> {
    pub fn new(files: &'a mut dyn Files) -> Self {
        Self { files, record: Record::default() }
    }

    pub fn finish(self) -> Record {
        self.record
    }
}

impl Files for Recorder<'_> {
    fn read(&mut self, path: &Path) -> io::Result<Option<SourceFile>> {
        let file = self.files.read(path)?;
        self.record.files.extend(file.clone().map(|file| (path.to_string_lossy().into(), file)));
        Ok(file)
    }

    fn is_folder(&mut self, path: &Path) -> bool {
        let exists = self.files.is_folder(path);
        self.record.folders.extend(exists.then(|| path.to_string_lossy().into()));
        exists
    }

    fn header(&mut self, name: &str) -> Option<SourceFile> {
        let file = self.files.header(name)?;
        self.record.headers.insert(name.to_owned(), file.clone());
        Some(file)
    }
}
