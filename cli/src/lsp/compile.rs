//! Compiles an open file, with the unsaved text of its headers.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use oclemu_frontend::{Build, BuildOptions, Disk, Files, Program};
use oclemu_source::{Diagnostic, SourceFile, SourceMap, Span};

use super::problem::{Mark, Problem, Severity};

/// The texts in the editor, by their canonical paths.
pub type Texts = BTreeMap<PathBuf, SourceFile>;

pub struct Compiled {
    pub problems: Vec<Problem>,
    /// The other files that it read.
    pub headers: Vec<PathBuf>,
}

struct Unsaved<'a>(&'a Texts);

impl Files for Unsaved<'_> {
    fn read(&mut self, path: &Path) -> io::Result<Option<SourceFile>> {
        match oclemu_source::real_path(path).ok().and_then(|path| self.0.get(&path)) {
            Some(open) => Ok(Some(open.clone())),
            None => Disk.read(path),
        }
    }

    fn is_folder(&mut self, path: &Path) -> bool {
        Disk.is_folder(path)
    }
}

/// It is not linked, since another file may define what this one only declares.
pub fn compile(path: &Path, texts: &Texts, options: &BuildOptions) -> Compiled {
    let Build { diagnostics, sources, .. } =
        Program::compile(texts[path].clone().into(), options, &mut Unsaved(texts));
    let paths = sources.files().filter_map(|(_, file)| file.path.clone());
    Compiled {
        problems: diagnostics.iter().map(|it| problem(it, &sources, path)).collect(),
        headers: paths.filter(|other| other != path).collect(),
    }
}

fn problem(diagnostic: &Diagnostic, sources: &SourceMap, main: &Path) -> Problem {
    let Diagnostic { severity, code, message, span, label, related, notes, help } = diagnostic;
    let remarks = [("note", notes), ("help", help)]
        .into_iter()
        .flat_map(|(heading, lines)| lines.iter().map(move |line| format!("{heading}: {line}")));
    let lines: Vec<_> = [message.clone()].into_iter().chain(label.clone()).chain(remarks).collect();
    let message = lines.join("\n");
    Problem {
        severity: match severity {
            oclemu_source::Severity::Error => Severity::Error,
            oclemu_source::Severity::Warning => Severity::Warning,
            oclemu_source::Severity::Note => Severity::Information,
        },
        code: code.map(String::from),
        mark: mark(sources, *span, &message)
            .unwrap_or_else(|| Mark::new((main, 1, 1), "", None, message)),
        related: related.iter().filter_map(|it| mark(sources, it.span, &it.message)).collect(),
    }
}

fn mark(sources: &SourceMap, span: Span, message: &str) -> Option<Mark> {
    let at = sources.location(span)?;
    let (file, length) = (sources.file(at.file), sources.snippet(span).chars().count());
    let place = (file.path.as_deref()?, at.line, at.column);
    Some(Mark::new(place, file.line(at.line)?, Some(length), message.into()))
}
