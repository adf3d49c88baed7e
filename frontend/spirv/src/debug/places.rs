//! The span of each instruction: in its source file if debug information gives one, and else in
//! the listing.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use oclemu_source::{FileId, InclusionId, Location, SourceFile, SourceMap, Span};
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::paths::{is_library, normalized};
use super::{Debug, DebugOp, DebugScope, Declaration, Entry, MAX_CHAIN, Position, expression};
use crate::annotations::{Annotations, DebugSet};
use crate::binary::{Binary, Id, Instruction};
use crate::error::{Result, error};
use crate::link::ReadFile;
use crate::listing::Listing;
use crate::names;

pub struct Places {
    /// The position of the listing's first byte.
    base: u32,
    places: Vec<DebugLocation>,
    functions: FxHashMap<Id, FunctionPlace>,
    files: FxHashMap<Id, File>,
    /// By the id of their `OpVariable`.
    pub globals: FxHashMap<Id, Declaration>,
}

#[derive(Clone, Copy, Default)]
pub struct DebugLocation {
    pub span: Span,
    pub scope: DebugScope,
    /// Where a debugger stops for it. For library code that was inlined, that is the user's call.
    pub stop: Option<(Span, DebugScope)>,
}

#[derive(Clone, Default)]
pub struct FunctionPlace {
    pub name: String,
    /// No other function has it.
    pub span: Span,
    pub has_lines: bool,
    /// The `DebugLocalVariable` of each parameter that the source gives it.
    pub parameters: Vec<Id>,
}

#[derive(Clone, Copy)]
struct File {
    id: FileId,
    base: u32,
}

impl Places {
    /// Moves the listing's text into `sources`.
    pub fn of(
        name: &str,
        binary: &Binary,
        annotations: &Annotations,
        listing: &mut Listing,
        sources: &mut SourceMap,
        read: ReadFile,
    ) -> Result<Self> {
        let file = sources
            .add_file(SourceFile::new(format!("{name}asm"), std::mem::take(&mut listing.text)));
        sources.mark_library(file);
        let mut include = || {
            sources.include(file, None).ok_or_else(|| error!("the program is too large to list"))
        };
        let (own, relocated) = (include()?, include()?);
        let mut finder = Finder {
            debug: Debug { binary, annotations },
            folder: Path::new(name).parent().unwrap_or(Path::new("")),
            listing,
            read,
            relocated,
            texts: FxHashMap::default(),
            definitions: FxHashMap::default(),
            parameters: FxHashMap::default(),
            names: FxHashMap::default(),
            spans: FxHashMap::default(),
            calls: FxHashMap::default(),
            found: Self {
                base: sources.base(own),
                places: Vec::new(),
                functions: FxHashMap::default(),
                files: FxHashMap::default(),
                globals: FxHashMap::default(),
            },
            sources,
        };
        binary.instructions().for_each(|inst| _ = finder.note(&inst));
        finder.walk();
        Ok(finder.found)
    }

    pub fn place(&self, index: usize) -> DebugLocation {
        self.places[index]
    }

    pub fn span(&self, index: usize) -> Span {
        self.places[index].span
    }

    pub fn function(&self, id: Id) -> FunctionPlace {
        self.functions.get(&id).cloned().unwrap_or_default()
    }

    pub fn in_listing(&self, listing: &Listing, index: usize) -> Span {
        let line = &listing.lines[index];
        if line.is_empty() {
            Span::NONE
        } else {
            Span { start: self.base + line.start, end: self.base + line.end }
        }
    }

    /// Whether a position is in a library's file, or in one that no instruction has a line of.
    pub fn is_library(&self, sources: &SourceMap, position: Position) -> bool {
        let start = |file: &File| Span { start: file.base, end: file.base };
        self.files.get(&position.file).is_none_or(|file| sources.is_library(start(file)))
    }

    /// The span of a name on the line that declares it.
    pub fn declared(&self, sources: &SourceMap, position: Position, name: &str) -> Option<Span> {
        self.in_text(sources, position, |line| {
            let is_whole = |&at: &usize| {
                !line[..at].ends_with(expression::is_in_word)
                    && !line[at + name.len()..].starts_with(expression::is_in_word)
            };
            let found = line.match_indices(name).map(|(at, _)| at).find(is_whole);
            found
                .filter(|_| !name.is_empty())
                .map_or_else(|| trimmed(line), |at| at..at + name.len())
        })
    }

    /// A span within a line, if the file's text has that line.
    fn in_text(
        &self,
        sources: &SourceMap,
        position: Position,
        choose: impl FnOnce(&str) -> std::ops::Range<usize>,
    ) -> Option<Span> {
        let File { id, base } = *self.files.get(&position.file)?;
        let file = sources.file(id);
        let line = file.line(position.line)?;
        let start = base + (line.as_ptr().addr() - file.text.as_ptr().addr()) as u32;
        let range = choose(line);
        Some(Span { start: start + range.start as u32, end: start + range.end as u32 })
    }
}

fn trimmed(line: &str) -> std::ops::Range<usize> {
    let start = line.len() - line.trim_start().len();
    start..start + line.trim().len()
}

struct Finder<'a, 'r> {
    debug: Debug<'a>,
    /// The folder of the module's own file.
    folder: &'a Path,
    listing: &'a Listing,
    sources: &'a mut SourceMap,
    read: ReadFile<'r>,
    /// A copy of the listing, whose lines stand in for those of files that cannot be read.
    relocated: InclusionId,
    /// The source text that the module holds, by the id of the file's name.
    texts: FxHashMap<Id, String>,
    /// The `DebugFunction` of each function.
    definitions: FxHashMap<Id, Id>,
    /// The parameters of each `DebugFunction`, by their number.
    parameters: FxHashMap<Id, BTreeMap<u32, Id>>,
    /// The name of each scope's function.
    names: FxHashMap<Id, Arc<str>>,
    spans: FxHashMap<(Position, DebugScope, bool), Span>,
    /// The place of each inlined call.
    calls: FxHashMap<Id, Option<DebugLocation>>,
    found: Places,
}

impl Finder<'_, '_> {
    /// Gathers what may be said anywhere in a module.
    fn note(&mut self, inst: &Instruction) -> Option<()> {
        if let (Op::Source, &[_, _, file, _, ..]) = (inst.op, inst.operands) {
            let later = self.debug.binary.range(inst.index + 1..self.debug.binary.len());
            let more = later.take_while(|it| it.op == Op::SourceContinued).map(|it| it.string(0).0);
            self.texts.insert(file, inst.string(3).0 + &more.collect::<String>());
        }
        let entry = self.debug.decode(inst)?;
        match entry.op {
            DebugOp::DebugSource => _ = self.texts.insert(entry.id(0)?, self.text_of(inst, entry)?),
            DebugOp::DebugFunction if entry.set == DebugSet::OpenCl100 => {
                self.definitions.insert(entry.id(9)?, inst.id);
            }
            DebugOp::DebugFunctionDefinition => {
                _ = self.definitions.insert(entry.id(1)?, entry.id(0)?)
            }
            DebugOp::DebugLocalVariable => {
                let number = self.debug.number(entry, 7)?;
                self.parameters.entry(entry.id(5)?).or_default().insert(number, inst.id);
            }
            DebugOp::DebugGlobalVariable => {
                self.found.globals.insert(entry.id(7)?, self.debug.declaration(entry)?);
            }
            _ => {}
        }
        Some(())
    }

    fn text_of(&self, inst: &Instruction, source: Entry) -> Option<String> {
        // Version 200 puts a checksum first, and the translator writes one in place of the text.
        let index = if source.set == DebugSet::NonSemantic200 { 3 } else { 1 };
        let text = self
            .debug
            .string(source, index)
            .filter(|it| !it.is_empty() && !it.starts_with("//__CSK_"))?;
        let later = self.debug.binary.range(inst.index + 1..self.debug.binary.len());
        let more = later.map_while(|it| {
            self.debug.decode(&it).filter(|it| it.op == DebugOp::DebugSourceContinued)
        });
        let mut whole = text;
        for part in more.filter_map(|it| self.debug.string(it, 0)) {
            whole += &part;
            if whole.len() > SourceFile::MAX_BYTES {
                return None;
            }
        }
        Some(whole)
    }

    fn walk(&mut self) {
        let binary = self.debug.binary;
        let own_line = |index| {
            let span = self.found.in_listing(self.listing, index);
            DebugLocation {
                span,
                stop: Some((span, DebugScope::default())),
                ..DebugLocation::default()
            }
        };
        self.found.places = (0..binary.len()).map(own_line).collect();
        for inst in binary.instructions().filter(|inst| inst.op == Op::Function) {
            if let Some(range) = self.debug.annotations.functions.get(&inst.id) {
                self.walk_function(&inst, range.clone());
            }
        }
    }

    fn walk_function(&mut self, function: &Instruction, range: std::ops::Range<usize>) {
        let debug = self.debug;
        let (mut position, mut scope) = (Position::default(), DebugScope::default());
        let mut positions = Vec::new();
        for inst in debug.binary.range(range.clone()) {
            match (inst.op, debug.decode(&inst).map(|it| (it.op, it))) {
                (Op::Line, _) => {
                    let [file, line, column] = [0, 1, 2].map(|it| inst.operands[it]);
                    position = Position { file, line, column };
                }
                (_, Some((DebugOp::DebugLine, entry))) => {
                    let column = debug.number(entry, 3).unwrap_or(0);
                    position = Position { column, ..debug.position(entry, 0).unwrap_or_default() };
                }
                (_, Some((DebugOp::DebugScope, entry))) => {
                    scope = DebugScope {
                        id: entry.id(0).unwrap_or(0),
                        inlined_at: entry.id(1).unwrap_or(0),
                    };
                }
                (Op::Label | Op::NoLine, _) | (_, Some((DebugOp::DebugNoLine, _))) => {
                    position.line = 0
                }
                (_, Some((DebugOp::DebugNoScope, _))) => (position, scope) = Default::default(),
                _ => {}
            }
            positions.push((position, scope));
        }

        let definition = self.definitions.get(&function.id).copied();
        let symbol = debug.annotations.symbol(function.id).map(|it| names::demangle(&it));
        let name = definition.and_then(|it| debug.function_name(it)).or(symbol);
        let name = name.unwrap_or_else(|| self.entry_point_name(function.id));
        let first = positions.iter().map(|it| it.0).find(|it| it.line > 0);
        let start = definition.and_then(|it| debug.start_of(it)).filter(|it| it.line > 0).or(first);
        let word = names::unqualified(&name).split('<').next().unwrap_or_default();
        let span = start.filter(|_| first.is_some()).and_then(|start| {
            self.open(start.file)?;
            let declared = self.found.declared(self.sources, start, word);
            declared.or_else(|| self.stand_in(start, function.index))
        });
        let span = self.sources.distinct(span.unwrap_or(self.found.span(function.index)));
        let has_lines = first.is_some();
        let parameters = definition.and_then(|it| self.parameters.remove(&it));
        let parameters = parameters.unwrap_or_default().into_values().collect();
        self.found
            .functions
            .insert(function.id, FunctionPlace { name, span, has_lines, parameters });
        if !has_lines {
            return;
        }
        let mut last = span;
        for (inst, (position, scope)) in debug.binary.range(range).zip(positions) {
            let located = match debug.annotations.is_description(&inst) {
                true => None,
                false => self.locate(position, scope, &inst, 0),
            };
            last = located.map_or(last, |it| it.span);
            let stop = located.filter(|_| position.line > 0).and_then(|it| it.stop);
            self.found.places[inst.index] = DebugLocation { span: last, scope, stop };
        }
    }

    fn entry_point_name(&self, function: Id) -> String {
        let entry =
            self.debug.annotations.entry_points.iter().find(|it| it.operands[1] == function);
        entry.map_or_else(|| self.listing.name(function), |it| names::demangle(&it.string(2).0))
    }

    /// Code of an inlined function that has no line is placed at the call.
    fn locate(
        &mut self,
        position: Position,
        scope: DebugScope,
        inst: &Instruction,
        depth: usize,
    ) -> Option<DebugLocation> {
        let call = self.call(scope.inlined_at, inst, depth);
        if position.line == 0 {
            return call;
        }
        let is_access = depth == 0 && matches!(inst.op, Op::Load | Op::Store | Op::CopyMemorySized);
        let span = match self.spans.get(&(position, scope, is_access)) {
            Some(&span) => span,
            None => {
                let written = self.written(position, is_access, inst.index)?;
                let span = match call {
                    Some(call) => {
                        let name = self.name_of(scope.id);
                        self.sources.inlined(written, name, call.span)
                    }
                    None => written,
                };
                self.spans.insert((position, scope, is_access), span);
                span
            }
        };
        let stop = match call {
            Some(call) if self.sources.is_library(span) => call.stop,
            _ => Some((span, scope)),
        };
        Some(DebugLocation { span, scope, stop })
    }

    fn call(&mut self, inlined_at: Id, inst: &Instruction, depth: usize) -> Option<DebugLocation> {
        if let Some(&known) = self.calls.get(&inlined_at) {
            return known;
        }
        let (position, scope) = self.debug.call_site(inlined_at).filter(|_| depth < MAX_CHAIN)?;
        let place = self.locate(position, scope, inst, depth + 1);
        self.calls.insert(inlined_at, place);
        place
    }

    fn name_of(&mut self, scope: Id) -> Arc<str> {
        let name =
            || self.debug.function_name(scope).unwrap_or("an inlined function".into()).into();
        self.names.entry(scope).or_insert_with(name).clone()
    }

    fn written(&mut self, position: Position, is_access: bool, index: usize) -> Option<Span> {
        self.open(position.file)?;
        let choose = |line: &str| match position.column as usize {
            column if (1..=line.len()).contains(&column) => {
                expression::around(line, line.floor_char_boundary(column - 1), is_access)
            }
            _ => trimmed(line),
        };
        self.found
            .in_text(self.sources, position, choose)
            .or_else(|| self.stand_in(position, index))
    }

    /// A span that lies at `position`, and has the text of an instruction. Within a file whose
    /// text is missing, an instruction can stand for only one place; further ones get a line alone.
    fn stand_in(&mut self, position: Position, index: usize) -> Option<Span> {
        let (file, line) = (self.found.files[&position.file].id, &self.listing.lines[index]);
        let origin = Location { file, line: position.line, column: position.column.max(1) };
        let base = self.sources.base(self.relocated);
        let span = |offset| Span { start: base + offset, end: base + line.end };
        let taken = |&offset: &u32| self.sources.is_relocated(self.relocated, offset);
        let offset = line.clone().find(|offset| !taken(offset))?;
        self.sources.relocate(self.relocated, offset, origin);
        Some(span(offset))
    }

    /// Adds the file with this name to the source map, with its text if that can be had.
    fn open(&mut self, name: Id) -> Option<()> {
        if self.found.files.contains_key(&name) {
            return Some(());
        }
        let path = normalized(Path::new(&self.debug.binary.string(name)?));
        let is_library = is_library(&path);
        let beside_module = path.file_name().filter(|_| !is_library).map(|it| self.folder.join(it));
        let unread = |text: &str| SourceFile::new(path.to_string_lossy(), text);
        let mut file = match self.texts.remove(&name) {
            Some(text) => unread(&text),
            None => (self.read)(&path)
                .or_else(|| (self.read)(&beside_module?))
                .unwrap_or_else(|| unread("")),
        };
        let folder = std::env::current_dir().unwrap_or_default();
        if let Ok(relative) = Path::new(&file.name).strip_prefix(folder) {
            file.name = relative.to_string_lossy().into();
        }
        let id = self.sources.add_file(file);
        if is_library {
            self.sources.mark_library(id);
        }
        let inclusion = self.sources.include(id, None)?;
        self.found.files.insert(name, File { id, base: self.sources.base(inclusion) });
        Some(())
    }
}
