//! `#include`: the search for a header, and the warnings about a search path that misleads.
//!
//! The order is: the headers given to `clCompileProgram`; for a name in quotes, the folder of the
//! including file; the `-I` folders; the working folder; and last the folder of the source, which
//! a driver does not know.

use std::path::{Path, PathBuf};

use oclemu_source::{Diagnostic, FileId, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::conditionals::include_guard;
use crate::directives::Directive;
use crate::preprocessor::{Preprocessor, Reader};
use crate::token::spell;
use crate::{Files, Folder, FolderKind, Include, Punct, Token, TokenKind};

/// The code of the warnings about the search path. A driver gives none of them, so `-Werror` must
/// not make them errors.
pub const INCLUDE_WARNING: &str = "include";

const MAX_DEPTH: usize = 200;
const MAX_INCLUDES: usize = 100_000;

/// The search path, and what has been learnt about it.
pub(crate) struct Search<'a> {
    files: &'a mut dyn Files,
    include_dirs: &'a [PathBuf],
    source_dirs: Vec<PathBuf>,
    /// What each path that was tried holds.
    answers: FxHashMap<PathBuf, Option<FileId>>,
    /// The files with `#pragma once`.
    pub read_once: FxHashSet<FileId>,
    /// The `-I` folders that have a header that was asked for.
    useful_dirs: FxHashSet<usize>,
    /// The first header that no `-I` folder has, and that was found all the same.
    found_by_luck: Option<(String, Folder, Span)>,
    /// Headers that hide another: where each is included, itself, and the other.
    hiding: Vec<(Span, FileId, FileId)>,
}

impl<'a> Search<'a> {
    pub fn new(
        files: &'a mut dyn Files,
        include_dirs: &'a [PathBuf],
        source_dirs: Vec<PathBuf>,
    ) -> Self {
        Self {
            files,
            include_dirs,
            source_dirs,
            answers: FxHashMap::default(),
            read_once: FxHashSet::default(),
            useful_dirs: FxHashSet::default(),
            found_by_luck: None,
            hiding: Vec::new(),
        }
    }
}

pub(crate) struct HeaderName {
    name: String,
    quoted: bool,
}

pub(crate) fn folder_of(file: impl AsRef<Path>) -> PathBuf {
    file.as_ref().parent().map(Path::to_owned).unwrap_or_default()
}

impl Preprocessor<'_> {
    pub fn include(&mut self, directive: Directive, next: bool) {
        let Some(header) = self.header_name(directive.operands, directive.span) else { return };
        let span = directive.operands[0].span.to(directive.span);
        if let Some(limit) = self.passed_include_limit() {
            return self.abort(Diagnostic::error(span, limit));
        }
        let mut tried = self.folders(&header, next, span);
        let found = self.first_answer(&tried, &header.name, span);
        let depth = self.readers.len() - 1;
        let Some((index, file)) = found else {
            self.abort(missing_header(&header.name, &tried, span));
            let name = header.name;
            let include = Include { name, span, depth, tried, found: None, skipped: false };
            return self.result.includes.push(include);
        };
        let rest = tried.split_off(index);
        self.study_answer(&header.name, file, &rest, span);
        let folder = rest[0].clone();
        let skipped = self.search.read_once.contains(&file) || self.is_guarded(file);
        if !skipped {
            let reader = self.open(file, folder_of(folder.path.join(&header.name)), Some(span));
            let found_in = Some(folder.clone());
            self.readers.extend(reader.map(|reader| Reader { found_in, ..reader }));
        }
        let found = Some((folder, file));
        self.result.includes.push(Include {
            name: header.name,
            span,
            depth,
            tried,
            found,
            skipped,
        });
    }

    pub fn has_include(&mut self, header: &HeaderName, next: bool, at: Span) -> bool {
        let folders = self.folders(header, next, at);
        self.first_answer(&folders, &header.name, at).is_some()
    }

    /// The file that `#line` names, if it can be found.
    pub fn find_named_file(&mut self, name: &str, at: Span) -> Option<FileId> {
        let current = self.reader().file;
        if self.sources.file(current).name == name {
            return Some(current);
        }
        let mut folders =
            self.folders(&HeaderName { name: name.to_owned(), quoted: true }, false, at);
        folders.sort_by_key(|folder| folder.kind != FolderKind::Working);
        folders.iter().find_map(|folder| self.look_in(folder, name).ok()?)
    }

    /// Reads `"name"` or `<name>`, which macros may make.
    pub fn header_name(&mut self, tokens: &[Token], at: Span) -> Option<HeaderName> {
        let computed = tokens.first().is_some_and(|first| first.kind == TokenKind::Identifier);
        let tokens = if computed { self.expand_all(tokens) } else { tokens.to_vec() };
        let close = tokens.iter().position(|token| token.is(Punct::Greater));
        let header = match (tokens.first(), close) {
            (Some(first), _) if first.kind == TokenKind::String => {
                Some((self.spelling(first).trim_matches('"').to_owned(), true))
            }
            (Some(first), Some(close)) if first.is(Punct::Less) => {
                Some((spell(&tokens[1..close], self.names), false))
            }
            _ => None,
        };
        let header = header.filter(|(name, _)| !name.is_empty());
        if header.is_none() {
            self.error(at, "expected a file name, as \"name\" or <name>");
        }
        header.map(|(name, quoted)| HeaderName { name, quoted })
    }

    fn passed_include_limit(&self) -> Option<String> {
        if self.readers.len() > MAX_DEPTH {
            let limit = format!("the limit of {MAX_DEPTH} levels");
            return Some(format!(
                "`#include` is nested deeper than {limit}; does a file include itself?"
            ));
        }
        (self.result.includes.len() >= MAX_INCLUDES)
            .then(|| format!("there are more than the limit of {MAX_INCLUDES} `#include`s"))
    }

    fn is_guarded(&mut self, file: FileId) -> bool {
        let lexed = self.lexed(file);
        let guard = *lexed.guard.get_or_init(|| include_guard(&lexed.tokens, self.names));
        guard.is_some_and(|guard| self.macros.get(guard, self.names).is_some())
    }

    /// Where to look for a header, in order.
    fn folders(&self, header: &HeaderName, next: bool, at: Span) -> Vec<Folder> {
        let folder = |kind, path: &Path| Folder { kind, path: path.to_owned() };
        let here = Path::new("");
        let mut folders = vec![folder(FolderKind::Headers, here)];
        if Path::new(&header.name).is_absolute() {
            folders.push(folder(FolderKind::Absolute, here));
            return folders;
        }
        let Some(reader) = self.readers.last() else { return folders };
        if header.quoted {
            let has_folder = self.sources.file(reader.file).path.is_some() || reader.folder != here;
            let kind = if has_folder { FolderKind::BesideIncluder } else { FolderKind::Working };
            folders.push(folder(kind, &reader.folder));
        }
        let options = self.search.include_dirs.iter().enumerate();
        folders.extend(options.map(|(index, path)| folder(FolderKind::Option(index), path)));
        let shown = self.sources.line(at).map(|(file, _)| self.sources.file(file));
        let shown = shown.filter(|file| file.path.is_some()).map(|file| folder_of(&file.name));
        let beside = shown.iter().filter(|_| header.quoted).chain(&self.search.source_dirs);
        let beside = beside.map(|path| folder(FolderKind::BesideSource, path));
        for fallback in std::iter::once(folder(FolderKind::Working, here)).chain(beside) {
            if folders[1..].iter().all(|known| known.path != fallback.path) {
                folders.push(fallback);
            }
        }
        if let Some(found_in) = reader.found_in.as_ref().filter(|_| next) {
            let passed = folders.iter().rposition(|folder| folder == found_in);
            folders.drain(..passed.map_or(0, |index| index + 1));
            folders.retain(|folder| {
                folder.kind != FolderKind::BesideIncluder && folder.path != found_in.path
            });
        }
        folders
    }

    fn first_answer(
        &mut self,
        folders: &[Folder],
        name: &str,
        at: Span,
    ) -> Option<(usize, FileId)> {
        self.spend(folders.len(), at);
        for (index, folder) in folders.iter().enumerate() {
            match self.look_in(folder, name) {
                Ok(None) => {}
                Ok(Some(file)) => return Some((index, file)),
                Err(error) => {
                    let path = folder.path.join(name);
                    self.abort(Diagnostic::error(
                        at,
                        format!("cannot read {}: {error}", path.display()),
                    ));
                }
            }
        }
        None
    }

    fn look_in(&mut self, folder: &Folder, name: &str) -> std::io::Result<Option<FileId>> {
        if folder.kind == FolderKind::Headers {
            return Ok(self.search.files.header(name).map(|file| self.sources.add_file(file)));
        }
        let path = folder.path.join(name);
        if let Some(&answer) = self.search.answers.get(&path) {
            return Ok(answer);
        }
        let answer = self.search.files.read(&path)?.map(|file| self.sources.add_file(file));
        self.search.answers.insert(path, answer);
        Ok(answer)
    }

    /// Notes what the folder that answered, and those after it, say about the search path.
    fn study_answer(&mut self, name: &str, file: FileId, folders: &[Folder], at: Span) {
        let mut in_option = false;
        for folder in folders {
            let Ok(Some(other)) = self.look_in(folder, name) else { continue };
            if let FolderKind::Option(index) = folder.kind {
                self.search.useful_dirs.insert(index);
                in_option = true;
            }
            let known = self.search.hiding.iter().any(|&(_, a, b)| (a, b) == (file, other));
            if other != file
                && !known
                && self.sources.file(other).text != self.sources.file(file).text
            {
                self.search.hiding.push((at, file, other));
            }
        }
        let by_luck = match folders[0].kind {
            FolderKind::BesideSource | FolderKind::Working => true,
            FolderKind::BesideIncluder => self.readers.len() == 1,
            FolderKind::Headers | FolderKind::Absolute | FolderKind::Option(_) => false,
        };
        if by_luck && !in_option {
            self.search
                .found_by_luck
                .get_or_insert_with(|| (name.to_owned(), folders[0].clone(), at));
        }
    }

    /// The warnings about the search path, once every `#include` is known.
    pub fn search_path_warnings(&mut self) -> Vec<Diagnostic> {
        let search = &mut self.search;
        let mut warnings = Vec::new();
        for (index, path) in search.include_dirs.iter().enumerate() {
            let option = format!("`-I {}`", path.display());
            if !search.files.is_folder(path) {
                warnings.push(Diagnostic::warning(
                    Span::NONE,
                    format!("the folder of {option} does not exist"),
                ));
            } else if let Some((name, folder, at)) = &search.found_by_luck
                && !search.useful_dirs.contains(&index)
            {
                let message = format!(
                    "{option} answered no `#include`, and `{name}` was found only in {folder}"
                );
                warnings.push(
                    Diagnostic::warning(*at, message).with_note("a driver may not look there"),
                );
            }
        }
        let included = |file| {
            let mut found =
                self.result.includes.iter().filter_map(|include| include.found.as_ref());
            found.any(|&(_, found)| found == file)
        };
        for &(at, file, hidden) in search.hiding.iter().filter(|&&(_, _, hidden)| !included(hidden))
        {
            let [file, hidden] = [file, hidden].map(|file| &self.sources.file(file).name);
            let message = format!("`{file}` hides a different header of the same name, `{hidden}`");
            warnings.push(Diagnostic::warning(at, message));
        }
        warnings.into_iter().map(|warning| warning.with_code(INCLUDE_WARNING)).collect()
    }
}

fn missing_header(name: &str, tried: &[Folder], at: Span) -> Diagnostic {
    let error = Diagnostic::error(at, format!("cannot find the header `{name}`"));
    let on_disk = tried.iter().filter(|folder| folder.kind != FolderKind::Headers);
    let error = on_disk.fold(error, |error, folder| error.with_note(format!("looked in {folder}")));
    error.with_help("name the folder that holds it with `-I FOLDER`")
}
