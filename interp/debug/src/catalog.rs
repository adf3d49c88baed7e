//! A program's files and functions, and where in them a location lies, or why it lies nowhere.
//!
//! Nothing here lowers a function, so a program with thousands of kernels costs little.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use oclemu_frontend::{FunctionInfo, Program};
use oclemu_ir::Module;
use oclemu_source::{FileId, SourceFile, SourceMap, Span};

use crate::code::Line;
use crate::protocol::{Location, Source, SourcePosition};

pub(crate) struct Catalog {
    pub program: Arc<Program>,
    functions: OnceCell<Vec<FunctionInfo>>,
    /// Those that start on each line, with the index of their function.
    statements: OnceCell<BTreeMap<Line, Vec<(usize, Span)>>>,
}

/// Where a breakpoint lies in one program.
#[derive(Clone)]
pub(crate) struct Found {
    /// The span of the function's name.
    pub function: Span,
    pub name: String,
    pub statement: Span,
    /// Whether it is the function's start that was asked for, and not the line.
    pub at_start: bool,
    /// Whether it is this statement that was asked for, and not the start of its line.
    pub is_inner: bool,
    pub moved: Option<String>,
}

/// Why a location lies nowhere. Of several programs' reasons, the greatest says most.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Missing {
    Unknown(String),
    Resembles(String),
    Known(String),
}

impl Missing {
    pub fn reason(self) -> String {
        let (Self::Unknown(reason) | Self::Resembles(reason) | Self::Known(reason)) = self;
        reason
    }
}

pub(crate) fn source(file: &SourceFile) -> Source {
    let key = file.path.as_ref().map_or(file.name.clone(), |path| path.display().to_string());
    let on_disk = |path: &&std::path::PathBuf| path.is_file();
    Source {
        name: short_name(&file.name).into(),
        key,
        path: file.path.as_ref().filter(on_disk).cloned(),
    }
}

fn short_name(name: &str) -> &str {
    name.rsplit(std::path::is_separator).next().unwrap_or(name)
}

pub(crate) fn place_in(file: &SourceFile, line: u32, column: u32) -> SourcePosition {
    SourcePosition { source: source(file), line, column, text: file.line(line).map(String::from) }
}

pub(crate) fn place(sources: &SourceMap, span: Span) -> Option<SourcePosition> {
    sources.location(span).map(|at| place_in(sources.file(at.file), at.line, at.column))
}

/// Such as `blur.cl:12`.
pub(crate) fn line_name(sources: &SourceMap, span: Span) -> String {
    let name = |(file, line)| format!("{}:{line}", short_name(&sources.file(file).name));
    sources.line(span).map_or("an unknown line".into(), name)
}

impl Catalog {
    pub fn new(program: Arc<Program>) -> Self {
        Self { program, functions: OnceCell::new(), statements: OnceCell::new() }
    }

    pub fn sources(&self) -> &SourceMap {
        self.program.sources()
    }

    pub fn functions(&self) -> &[FunctionInfo] {
        self.functions.get_or_init(|| self.program.functions())
    }

    fn statements(&self) -> &BTreeMap<Line, Vec<(usize, Span)>> {
        self.statements.get_or_init(|| {
            let mut by_line = BTreeMap::<_, Vec<_>>::new();
            for (index, function) in self.functions().iter().enumerate() {
                for &span in &function.statements {
                    if let Some(line) = self.sources().line(span) {
                        by_line.entry(line).or_default().push((index, span));
                    }
                }
            }
            by_line
        })
    }

    /// The files that a name means; without one, those that hold a kernel, or the kernel `only`.
    pub fn files(&self, name: Option<&str>, only: Option<&Module>) -> Result<Vec<FileId>, Missing> {
        let sources = self.sources();
        let Some(name) = name else {
            let kernels =
                only.map_or(self.program.kernels(), |module| std::slice::from_ref(&module.kernel));
            let mut files: Vec<_> =
                kernels.iter().filter_map(|kernel| Some(sources.line(kernel.span)?.0)).collect();
            files.sort();
            files.dedup();
            return Some(files)
                .filter(|files| !files.is_empty())
                .ok_or(Missing::Unknown("there is no kernel".into()));
        };
        let given = Path::new(name).strip_prefix(".").unwrap_or(name.as_ref());
        let canonical = oclemu_source::real_path(name).ok();
        let is_meant = |file: &SourceFile| {
            let is_its_path = |path| {
                oclemu_source::path_ends_with(path, given) || Some(path) == canonical.as_ref()
            };
            oclemu_source::path_ends_with(&file.name, given)
                || file.path.as_ref().is_some_and(is_its_path)
        };
        let files: Vec<_> =
            sources.files().filter(|(_, file)| is_meant(file)).map(|(id, _)| id).collect();
        if files.is_empty() { Err(self.missing_file(name)) } else { Ok(files) }
    }

    /// Text that is in no known file may have come from any.
    pub fn check_built_from(&self, file: Option<&str>) -> Result<(), Missing> {
        let is_unmatched = self.sources().files().any(|(_, it)| it.name.starts_with("program-"));
        if file.is_none() || is_unmatched { Ok(()) } else { self.files(file, None).map(drop) }
    }

    fn missing_file(&self, name: &str) -> Missing {
        let sources = self.sources();
        if let Some((_, namesake)) =
            sources.files().find(|(_, file)| short_name(&file.name) == short_name(name))
        {
            return Missing::Resembles(format!(
                "another file of that name is used instead, {}",
                source(namesake).key
            ));
        }
        let includes = |line: &str| line.contains("include") && line.contains(short_name(name));
        if let Some(directive) = self.excluded_text(includes) {
            return Missing::Resembles(format!(
                "{name} is never included: its #include is excluded by {directive}"
            ));
        }
        let names = sources.files().map(|(_, file)| short_name(&file.name));
        match nearest(short_name(name), names) {
            Some(near) => {
                Missing::Resembles(format!("{name} is never included (did you mean {near}?)"))
            }
            None => {
                let mut names = sources.files().map(|(_, file)| &file.name);
                let advice = names.find(|name| name.starts_with("program-")).map(|unmatched| {
                    format!(". If {unmatched} is its text, give its folder with --source-dir")
                });
                Missing::Unknown(format!(
                    "{name} was never included, and no program so far was built from it{}",
                    advice.unwrap_or_default()
                ))
            }
        }
    }

    /// The directive that leaves out a line for which `wanted` holds.
    fn excluded_text(&self, wanted: impl Fn(&str) -> bool) -> Option<String> {
        let sources = self.sources();
        let found =
            sources.excluded().iter().find(|part| sources.snippet(part.text).lines().any(&wanted));
        found.map(|part| self.directive(part.directive))
    }

    fn directive(&self, span: Span) -> String {
        let sources = self.sources();
        let text = sources.line(span).and_then(|(file, line)| sources.line_text(file, line));
        format!("`{}` at {}", text.unwrap_or("#if").trim(), line_name(sources, span))
    }

    /// Finds a location among the functions that any kernel calls, or that the kernel `only` calls.
    pub fn find(
        &self,
        location: &Location,
        column: Option<u32>,
        only: Option<&Module>,
    ) -> Result<Vec<Found>, Missing> {
        let mut found = match location {
            Location::Function { file, name } => {
                self.check_built_from(file.as_deref())?;
                self.find_function(name)?
            }
            Location::Line { file, line } => {
                let files = self.files(file.as_deref(), only)?;
                any_of(files.into_iter().map(|file| self.find_line(file, *line)))?
            }
        };
        let start = |found: &Found| self.sources().location(found.statement).map(|at| at.column);
        found.sort_by_key(|(_, found)| start(found));
        let starts = found.iter().filter(|it| it.1.moved.is_none()).map(|it| start(&it.1));
        let inner = starts.filter(|&it| it <= column && it != start(&found[0].1)).max().flatten();
        if inner.is_some() {
            found.retain(|(_, found)| start(found) == inner);
            found.iter_mut().for_each(|(_, found)| found.is_inner = true);
        }
        let name = found[0].0.name.clone();
        let is_kernel = found[0].0.is_kernel;
        found.retain(|(function, _)| match only {
            Some(module) => module.functions.iter().any(|lowered| lowered.span == function.span),
            None => function.is_reached,
        });
        match only {
            _ if !found.is_empty() => Ok(found.into_iter().map(|(_, found)| found).collect()),
            Some(module) if is_kernel => Err(Missing::Known(format!(
                "it is in kernel {name}, and the launch is of {}",
                module.kernel.name
            ))),
            Some(module) => Err(Missing::Known(format!(
                "{name} is never called by kernel {}",
                module.kernel.name
            ))),
            None => Err(Missing::Known(format!("{name} is never called by any kernel"))),
        }
    }

    pub fn named(&self, name: &str) -> Result<Vec<&FunctionInfo>, Missing> {
        let named: Vec<_> =
            self.functions().iter().filter(|function| function.is_named(name)).collect();
        if !named.is_empty() {
            return Ok(named);
        }
        let defines = |line: &str| {
            let mut heads = line.split('(').rev().skip(1);
            !line.trim_end().ends_with(';')
                && heads
                    .any(|head| head.split([' ', '*']).rfind(|word| !word.is_empty()) == Some(name))
        };
        let near = nearest(name, self.functions().iter().map(|function| function.name.as_str()));
        Err(match (self.excluded_text(defines), self.program.macro_at(name, Span::NONE), near) {
            (Some(directive), ..) => Missing::Known(format!("{name} is excluded by {directive}")),
            (_, Some(_), _) => {
                Missing::Known(format!("{name} is a macro; break on a line that uses it"))
            }
            (.., Some(near)) => Missing::Resembles(format!(
                "function \"{name}\" is not defined (did you mean {near}?)"
            )),
            _ => Missing::Unknown(format!("function \"{name}\" is not defined")),
        })
    }

    fn find_function(&self, name: &str) -> Result<Vec<(&FunctionInfo, Found)>, Missing> {
        let start = |function: &FunctionInfo| {
            let first =
                function.statements.iter().copied().min_by_key(|&span| self.sources().line(span));
            found(function, first.unwrap_or(function.body), true, None)
        };
        Ok(self.named(name)?.into_iter().map(|function| (function, start(function))).collect())
    }

    /// A host's file has code of its own around a kernel's string. `next` has a statement.
    fn is_outside_text(&self, file: FileId, line: u32, next: u32) -> bool {
        let (sources, (function, _)) = (self.sources(), self.statements()[&(file, next)][0]);
        let head = sources.line(self.functions()[function].span);
        let is_in_function = head.is_some_and(|head| head.0 == file && head.1 <= line);
        let compiled = sources.compiled_lines(file);
        !is_in_function && !compiled.is_empty() && !compiled.iter().any(|it| it.contains(&line))
    }

    fn find_line(&self, file: FileId, line: u32) -> Result<Vec<(&FunctionInfo, Found)>, Missing> {
        let sources = self.sources();
        let (text, name) = (sources.file(file), short_name(&sources.file(file).name));
        let (functions, statements) = (self.functions(), self.statements());
        let on = |line: u32, moved: Option<String>| {
            let there = statements[&(file, line)].iter().map(|&(at, span)| (&functions[at], span));
            Ok(there.map(|(it, span)| (it, found(it, span, false, moved.clone()))).collect())
        };
        let before = statements.range((file, 0)..=(file, line)).next_back().map(|(at, _)| at.1);
        let after = statements.range((file, line)..=(file, u32::MAX)).next().map(|(at, _)| at.1);
        let known = |reason: String| Err(Missing::Known(reason));
        match (before, sources.excluded_by(file, line), after) {
            (Some(exact), ..) if exact == line => on(line, None),
            _ if line > text.line_count() => {
                known(format!("{name} has only {} lines", text.line_count()))
            }
            (_, Some(directive), _) => {
                known(format!("line {line} is excluded by {}", self.directive(directive)))
            }
            _ if in_macro_definition(text, line) => known(format!(
                "line {line} is in the definition of a macro; break on a line that uses it"
            )),
            (Some(start), ..) if continues(text, start, line) => {
                on(start, Some(format!("line {line} continues the statement that starts there")))
            }
            (.., Some(next)) if self.is_outside_text(file, line, next) => {
                known(format!("line {line} of {name} is not in a kernel's text"))
            }
            (.., Some(next)) => on(next, Some(format!("line {line} has no code"))),
            _ => known(format!("{name} has no code on or after line {line}")),
        }
    }
}

fn found(function: &FunctionInfo, statement: Span, at_start: bool, moved: Option<String>) -> Found {
    Found {
        function: function.span,
        name: function.name.clone(),
        statement,
        at_start,
        is_inner: false,
        moved,
    }
}

/// All that was found, or else the best reason.
pub(crate) fn any_of<T>(
    results: impl Iterator<Item = Result<Vec<T>, Missing>>,
) -> Result<Vec<T>, Missing> {
    let (mut found, mut best) = (Vec::new(), None);
    for result in results {
        match result {
            Ok(more) => found.extend(more),
            Err(missing) => best = best.max(Some(missing)),
        }
    }
    let nothing = || Missing::Unknown("no program has been built yet".into());
    if found.is_empty() { Err(best.unwrap_or_else(nothing)) } else { Ok(found) }
}

pub(crate) fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |known: &&str| strsim::damerau_levenshtein(known, name);
    known.min_by_key(distance).filter(|near| distance(near) <= (name.len() / 4).max(1))
}

fn in_macro_definition(file: &SourceFile, line: u32) -> bool {
    let is_continued =
        |line: u32| file.line(line).is_some_and(|text| text.trim_end().ends_with('\\'));
    let first = (1..=line).rev().find(|&line| !is_continued(line - 1)).unwrap_or(line);
    let directive = file.line(first).and_then(|text| text.trim_start().strip_prefix('#'));
    directive.is_some_and(|directive| directive.trim_start().starts_with("define"))
}

/// Whether `line` holds more of the statement that starts on line `start`.
fn continues(file: &SourceFile, start: u32, line: u32) -> bool {
    let code = |line: u32| {
        let text = file.line(line).unwrap_or_default();
        text.split("//").next().unwrap_or(text).split("/*").next().unwrap_or(text).trim()
    };
    let ends = |line: u32| code(line).ends_with([';', '{', '}']);
    code(line).contains(char::is_alphanumeric)
        && !code(line).starts_with(['#', '*'])
        && !(start..line).any(ends)
}
