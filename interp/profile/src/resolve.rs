//! Turns the counts of a kernel's blocks and accesses into those of lines and functions.

use std::collections::BTreeMap;
use std::sync::Arc;

use oclemu_ir::{AddressSpace, Block, FunctionId, InstKind, Terminator, ValidModule};
use oclemu_source::{FileId, SourceMap, Span};
use rustc_hash::FxHashMap;

use crate::model::Cost;
use crate::{Access, AccessKind, Branch, Counts, File, Function, Line, Profile, SourcePosition};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BlockCounts {
    pub lanes: u64,
    pub warps: u64,
    /// Of the branch that ends it.
    pub taken: u64,
    pub divergent_warps: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AccessKey {
    pub function: FunctionId,
    pub span: Span,
    pub space: AddressSpace,
    pub kind: AccessKind,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AccessCounts {
    pub read: u64,
    pub written: u64,
    pub cost: Cost,
}

/// All that the launches of one kernel have counted.
pub(crate) struct KernelCounts {
    pub module: Arc<ValidModule>,
    /// By function and block.
    pub blocks: Vec<Vec<BlockCounts>>,
    pub accesses: FxHashMap<AccessKey, AccessCounts>,
}

impl KernelCounts {
    pub fn new(module: Arc<ValidModule>) -> Self {
        let zeros = |blocks: &[Block]| vec![BlockCounts::default(); blocks.len()];
        let blocks = module.functions.iter().map(|function| zeros(&function.blocks)).collect();
        Self { module, blocks, accesses: FxHashMap::default() }
    }

    /// Appends to the profile's lists, which are then to be united.
    pub fn add_to(&self, profile: &mut Profile) {
        let sources = &*self.module.sources;
        let mut resolver = Resolver { sources, profile, names: FxHashMap::default() };
        let mut tallies: Vec<_> = (self.module.functions.iter().zip(&self.blocks))
            .map(|(function, counts)| resolver.blocks(function, counts))
            .collect();
        for (key, counts) in &self.accesses {
            let total = resolver.access(key, counts);
            tallies[key.function.index()].add(sources, key.span, 0, total);
        }
        for ((function, blocks), tally) in
            self.module.functions.iter().zip(&self.blocks).zip(tallies)
        {
            resolver.function(function, blocks[0].lanes, tally);
        }
    }
}

/// The executions and the counts of each line of one function.
struct Tally {
    /// Takes what has no place of its own.
    home: Span,
    lines: BTreeMap<(FileId, u32), (u64, Counts)>,
}

impl Tally {
    fn add(&mut self, sources: &SourceMap, span: Span, executions: u64, counts: Counts) {
        let own = sources.line(span);
        if let Some(line) = own.or_else(|| sources.line(self.home)) {
            let (most, sum) = self.lines.entry(line).or_default();
            *most = own.map_or(*most, |_| executions.max(*most));
            *sum += counts;
        }
    }
}

struct Resolver<'a> {
    sources: &'a SourceMap,
    profile: &'a mut Profile,
    names: FxHashMap<FileId, String>,
}

impl Resolver<'_> {
    fn file_name(&mut self, id: FileId) -> String {
        let file = self.sources.file(id);
        let add = || {
            let (name, path, text) = (file.name.clone(), file.path.clone(), file.text.clone());
            self.profile.add_file(File { name, path, text })
        };
        self.names.entry(id).or_insert_with(add).clone()
    }

    fn place(&mut self, span: Span) -> Option<SourcePosition> {
        let at = self.sources.location(span)?;
        Some(SourcePosition { file: self.file_name(at.file), line: at.line, column: at.column })
    }

    /// The source on one short line.
    fn text(&self, span: Span) -> String {
        const MOST_CHARACTERS: usize = 60;
        let words: Vec<_> = self.sources.snippet(span).split_whitespace().take(40).collect();
        let text = words.join(" ");
        match text.char_indices().nth(MOST_CHARACTERS) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    }

    fn blocks(&mut self, function: &oclemu_ir::Function, counts: &[BlockCounts]) -> Tally {
        let mut tally = Tally { home: function.span, lines: BTreeMap::new() };
        tally.add(self.sources, function.span, counts[0].lanes, Counts::default());
        let mut branches_at = BTreeMap::new();
        for (block, &BlockCounts { lanes, warps, taken, divergent_warps }) in
            function.blocks.iter().zip(counts)
        {
            for inst in &block.insts {
                let counts = Counts::of_instruction(inst.kind, lanes, warps);
                // A closing brace is no code, and may lie beyond every `return`.
                let is_statement = matches!(inst.kind, InstKind::Statement(_))
                    && self.sources.snippet(inst.span) != "}";
                if is_statement || Counts::is_work(inst.kind) {
                    tally.add(self.sources, inst.span, lanes, counts);
                }
            }
            if let (Terminator::Branch { .. }, Some(place)) =
                (&block.terminator, self.place(block.span))
            {
                tally.add(
                    self.sources,
                    block.span,
                    lanes,
                    Counts { branches: lanes, ..Counts::default() },
                );
                let index = *branches_at.entry(place.clone()).and_modify(|n| *n += 1).or_insert(0);
                let (text, not_taken) = (self.text(block.span), lanes.saturating_sub(taken));
                let branch =
                    Branch { place, index, text, taken, not_taken, warps, divergent_warps };
                self.profile.branches.push(branch);
            }
        }
        tally
    }

    /// Gives what the access adds to its line.
    fn access(&mut self, key: &AccessKey, counts: &AccessCounts) -> Counts {
        let &AccessCounts { read, written, cost: Cost { requests, transactions, ideal } } = counts;
        let mut total = Counts::default();
        total.add_bytes(key.space, read, written);
        match key.space {
            AddressSpace::Local => total.bank_conflicts = transactions - ideal,
            _ => (total.segments, total.ideal_segments) = (transactions, ideal),
        }
        if let Some(place) = self.place(key.span).filter(|_| requests > 0) {
            self.profile.accesses.push(Access {
                place,
                text: self.text(key.span),
                space: key.space.name().into(),
                kind: key.kind,
                bytes: read.max(written),
                requests,
                transactions,
                ideal_transactions: ideal,
            });
        }
        total
    }

    fn function(&mut self, function: &oclemu_ir::Function, executions: u64, tally: Tally) {
        let mut sum = Counts::default();
        for ((file, line), (executions, counts)) in tally.lines {
            sum += counts;
            let file = self.file_name(file);
            self.profile.lines.push(Line { file, line, executions, counts });
        }
        if let Some(place) = self.place(function.span) {
            let name = function.name.clone();
            self.profile.functions.push(Function { name, place, executions, counts: sum });
        }
    }
}
