//! A program after preprocessing, with one token on each line.
//!
//! In this form a probe can go anywhere, even into what was a macro, and the line of any span that
//! the front end gives is the index of a token. The text of each translation unit starts with an
//! empty line for every token of the units before it.

use std::ops::Range;

use oclemu_frontend::{
    BuildOptions, Disk, Files, MacroOption, MemoryFiles, Program, Record, Source,
};
use oclemu_report::Place;
use oclemu_source::{SourceFile, SourceMap, Span};

use crate::device::Unit;

pub(super) struct Flat {
    pub tokens: Vec<String>,
    spans: Vec<Span>,
    units: Vec<FlatUnit>,
}

struct FlatUnit {
    tokens: Range<usize>,
    sources: std::sync::Arc<SourceMap>,
    /// Without what preprocessing has used up.
    options: BuildOptions,
}

/// What the emulator's compiler made of flat texts.
pub(super) struct FlatBuild {
    pub program: Result<Program, String>,
    /// The line of each diagnostic, counted from 0.
    pub objections: Vec<usize>,
}

/// The files that the emulator read, then those on disk, which only a device may include.
pub(super) struct RecordThenDisk(pub Record);

impl Files for RecordThenDisk {
    fn read(&mut self, path: &std::path::Path) -> std::io::Result<Option<SourceFile>> {
        self.0.read(path)?.map_or_else(|| Disk.read(path), |file| Ok(Some(file)))
    }

    fn is_folder(&mut self, path: &std::path::Path) -> bool {
        self.0.is_folder(path) || Disk.is_folder(path)
    }

    fn header(&mut self, name: &str) -> Option<SourceFile> {
        self.0.header(name)
    }
}

/// The options under which the emulator reads `unit` as itself, or as a device would.
pub(super) fn options_for(unit: &Unit, device: bool) -> BuildOptions {
    let mut options =
        BuildOptions { warnings_are_errors: false, no_warnings: false, ..unit.options.clone() };
    options.macros.splice(..0, device.then(|| MacroOption::Undefine("__OCLEMU__".into())));
    options
}

impl Flat {
    /// What the emulator sees of `units`, or what a device sees, without `__OCLEMU__`.
    pub fn new(units: &[Unit], for_device: bool) -> Result<Self, String> {
        let mut flat = Self { tokens: Vec::new(), spans: Vec::new(), units: Vec::new() };
        units.iter().try_for_each(|unit| flat.add(unit, for_device)).map(|()| flat)
    }

    fn add(&mut self, unit: &Unit, for_device: bool) -> Result<(), String> {
        let mut options = options_for(unit, for_device);
        let files = &mut RecordThenDisk(unit.files.clone());
        let build = oclemu_frontend::preprocess_tokens(&unit.source, &options, files);
        let sources = build.sources.clone();
        let (start, mut last_use) = (self.tokens.len(), None);
        for (token, span) in build.into_result()? {
            // Each compiler has its own values for the `CLK_` constants, so they keep their names.
            let chain = sources.macro_chain(span);
            let constant =
                chain.iter().rfind(|it| it.definition == Span::NONE && it.name.starts_with("CLK_"));
            let this_use = constant.map(|it| it.site);
            if this_use.is_none() || this_use != last_use {
                self.tokens.push(constant.map_or(token, |it| it.name.into()));
                self.spans.push(span);
            }
            last_use = this_use;
        }
        (options.macros, options.include_dirs, options.forced_includes) = Default::default();
        options.source_file = None;
        self.units.push(FlatUnit { tokens: start..self.tokens.len(), sources, options });
        Ok(())
    }

    /// The index of the translation unit that has this token.
    pub fn unit_of(&self, token: usize) -> usize {
        self.units.partition_point(|unit| unit.tokens.end <= token)
    }

    pub fn place(&self, token: usize) -> Place {
        Place::of(self.spans[token], &self.units[self.unit_of(token)].sources)
    }

    /// An empty string outside the text.
    pub fn token(&self, index: usize) -> &str {
        self.tokens.get(index).map_or("", String::as_str)
    }

    /// The tokens as a person would write them.
    pub fn spell(&self, range: Range<usize>) -> String {
        let spaced = |token: &String| match token.as_str() {
            "+" | "-" | "/" | "%" | "<<" | ">>" | "^" | "|" | "?" | ":" => format!(" {token} "),
            "," => ", ".into(),
            _ => token.clone(),
        };
        self.tokens[range].iter().map(spaced).collect()
    }

    /// The units with `lines` in place of the tokens, each after the prelude for its index.
    pub fn units(&self, lines: &[String], prelude: impl Fn(usize) -> String) -> Vec<Unit> {
        let unit = |(index, FlatUnit { tokens, options, .. }): (usize, &FlatUnit)| {
            let text =
                prelude(index) + &"\n".repeat(tokens.start) + &lines[tokens.clone()].join("\n");
            let source = Source::from_text(format!("traced{index}.cl"), text);
            Unit { source, options: options.clone(), files: Record::default(), spirv: None }
        };
        self.units.iter().enumerate().map(unit).collect()
    }

    /// The bracket that closes the one at `open`.
    pub fn closing(&self, open: usize) -> usize {
        self.first_outside_brackets(open + 1, |_| false)
    }

    /// The bracket that the one at `close` closes.
    pub fn opening(&self, close: usize) -> usize {
        let mut depth = 0;
        let balanced = |&index: &usize| {
            depth += nesting(self.token(index));
            depth == 0
        };
        (0..=close).rev().find(balanced).unwrap_or(0)
    }

    /// The end of the assignment expression that starts at `start`.
    pub fn expression_end(&self, start: usize) -> usize {
        let mut questions = 0;
        self.first_outside_brackets(start, |token| {
            questions += i32::from(token == "?") - i32::from(token == ":");
            token == ";" || questions < 0 || questions == 0 && token == ","
        })
    }

    /// The first token from `start` on that `stops`, or that closes a bracket opened before it.
    pub fn first_outside_brackets(
        &self,
        start: usize,
        mut stops: impl FnMut(&str) -> bool,
    ) -> usize {
        let mut depth = 0;
        let ends = |&index: &usize| {
            let outside = depth == 0;
            depth += nesting(self.token(index));
            depth < 0 || outside && stops(self.token(index))
        };
        (start..self.tokens.len()).find(ends).unwrap_or(self.tokens.len())
    }

    /// Each function declarator at file scope: its name, and its body if it has one.
    pub fn functions(&self) -> Vec<(usize, Option<Range<usize>>)> {
        let is_attribute = |index| self.token(index).starts_with("__attribute");
        let (mut functions, mut index) = (Vec::new(), 0);
        while index < self.tokens.len() {
            if self.token(index + 1) == "("
                && !is_attribute(index)
                && nesting(self.token(index)) == 0
            {
                let mut next = self.closing(index + 1) + 1;
                while is_attribute(next) {
                    next = self.closing(next + 1) + 1;
                }
                let is_name =
                    self.token(index).starts_with(|c: char| c.is_alphabetic() || c == '_');
                let body = (self.token(next) == "{").then(|| next..self.closing(next));
                functions.extend(is_name.then_some((index, body)));
            }
            index = if nesting(self.token(index)) > 0 { self.closing(index) } else { index } + 1;
        }
        functions
    }
}

impl FlatBuild {
    pub fn of(units: &[Unit]) -> Self {
        let mut objections = Vec::new();
        let step = if units.len() == 1 { Program::build } else { Program::compile };
        let compile = |Unit { source, options, .. }: &Unit| {
            let build = step(source.clone(), options, &mut MemoryFiles::default());
            let lines =
                build.diagnostics.iter().filter_map(|it| tokens_of(it.span, &build.sources));
            objections.extend(lines.map(|lines| lines.start));
            build.into_result()
        };
        // Every unit is compiled, for its objections.
        let objects: Vec<_> = units.iter().map(compile).collect();
        let link = |objects: Vec<Program>| match <[_; 1]>::try_from(objects) {
            Ok([program]) => Ok(program),
            Err(objects) => {
                let inputs: Vec<_> = objects.iter().collect();
                Program::link(&inputs, &BuildOptions::default()).into_result()
            }
        };
        Self { program: objects.into_iter().collect::<Result<_, _>>().and_then(link), objections }
    }
}

fn nesting(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// The tokens that a span of the flat text covers.
pub(super) fn tokens_of(span: Span, sources: &SourceMap) -> Option<Range<usize>> {
    let start = sources.line(span)?.1 as usize - 1;
    Some(start..start + sources.snippet(span).lines().count().max(1))
}
