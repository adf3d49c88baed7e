//! Debug information, in `OpenCL.DebugInfo.100` or `NonSemantic.Shader.DebugInfo.100` and `.200`.
//!
//! It is read by id when it is wanted, so forward references do no harm. What is missing or makes
//! no sense reads as `None`.

mod expression;
mod paths;
mod places;
mod types;

pub use rspirv::spirv::NonsemanticShaderDebuginfo100Op as DebugOp;

pub use self::places::Places;
pub use self::types::DebugTypes;
use crate::annotations::{Annotations, DebugSet, Set};
use crate::binary::{Binary, Id, Instruction};
use crate::link::Unit;

/// How far chains of scopes, inlined calls and types are followed, which also ends cycles.
pub const MAX_CHAIN: usize = 128;

#[derive(Clone, Copy)]
pub struct Debug<'a> {
    pub binary: &'a Binary,
    pub annotations: &'a Annotations<'a>,
}

/// An instruction of a debug set. The sets share their numbers.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub op: DebugOp,
    pub operands: &'a [u32],
    set: DebugSet,
}

/// A lexical scope, in one copy of its function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DebugScope {
    pub id: Id,
    /// A `DebugInlinedAt`, or zero.
    pub inlined_at: Id,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    /// The `OpString` with the file's path.
    pub file: Id,
    /// Zero for code that belongs to no line.
    pub line: u32,
    pub column: u32,
}

/// A variable as the source declares it.
pub struct Declaration {
    pub name: String,
    pub ty: Id,
    pub position: Position,
    pub scope: Id,
    pub is_parameter: bool,
}

/// The part of a variable that a `DebugDeclare` or a `DebugValue` is about.
pub enum Part {
    Whole,
    /// The bytes from this offset.
    From(u64),
    /// What is named holds the variable's address.
    Pointer,
    /// The variable's value would have to be computed.
    Derived,
}

impl Unit<'_> {
    pub fn debug(&self) -> Debug<'_> {
        Debug { binary: self.binary, annotations: &self.annotations }
    }
}

impl Entry<'_> {
    fn id(&self, index: usize) -> Option<Id> {
        self.operands.get(index).copied()
    }
}

impl<'a> Debug<'a> {
    pub fn decode(self, inst: &Instruction<'a>) -> Option<Entry<'a>> {
        let Some(Set::Debug(set)) = self.annotations.set_of(inst) else { return None };
        Some(Entry { op: DebugOp::from_u32(inst.operands[1])?, operands: inst.rest(2), set })
    }

    fn entry(self, id: Id) -> Option<Entry<'a>> {
        self.decode(&self.binary.definition(id)?)
    }

    /// An operand that is a literal in one set, and the id of a constant in the others.
    fn number(self, entry: Entry, index: usize) -> Option<u32> {
        let word = entry.id(index)?;
        if entry.set == DebugSet::OpenCl100 {
            Some(word)
        } else {
            Some(self.constant(word)? as u32)
        }
    }

    fn constant(self, id: Id) -> Option<u64> {
        let is_null = || {
            self.binary.definition(id).is_some_and(|it| it.op == rspirv::spirv::Op::ConstantNull)
        };
        self.binary.literal(id).or_else(|| is_null().then_some(0))
    }

    fn string(self, entry: Entry, index: usize) -> Option<String> {
        self.binary.string(entry.id(index)?)
    }

    /// The `DebugSource` at `index`, and the line that follows it.
    fn position(self, entry: Entry, index: usize) -> Option<Position> {
        // Intel's compiler gives a `DebugLine` the file's name in place of its `DebugSource`.
        let source = self.entry(entry.id(index)?).filter(|it| it.op == DebugOp::DebugSource);
        let file = source.map_or(entry.id(index), |it| it.id(0))?;
        Some(Position { file, line: self.number(entry, index + 1)?, column: 0 })
    }

    pub fn local_variable(self, id: Id) -> Option<Declaration> {
        let entry = self.entry(id).filter(|it| it.op == DebugOp::DebugLocalVariable)?;
        Some(Declaration { is_parameter: entry.id(7).is_some(), ..self.declaration(entry)? })
    }

    fn declaration(self, entry: Entry) -> Option<Declaration> {
        Some(Declaration {
            name: self.string(entry, 0)?,
            ty: entry.id(1)?,
            position: self.position(entry, 2).unwrap_or_default(),
            scope: entry.id(5)?,
            is_parameter: false,
        })
    }

    /// Reads a `DebugExpression`.
    pub fn part(self, expression: Id) -> Part {
        const DEREF: u32 = 0;
        const SWAP: u32 = 5;
        const XDEREF: u32 = 6;
        const STACK_VALUE: u32 = 7;
        const CONSTU: u32 = 8;
        const FRAGMENT: u32 = 9;
        let operations = self.entry(expression).map_or(&[][..], |it| it.operands);
        let operations: Vec<_> =
            operations.iter().take(MAX_CHAIN).filter_map(|&id| self.entry(id)).collect();
        let codes: Vec<_> = operations.iter().filter_map(|&it| self.number(it, 0)).collect();
        // Clang starts with these to name an address space.
        let codes = codes.strip_prefix(&[CONSTU, SWAP, XDEREF]).unwrap_or(&codes);
        match (codes.strip_prefix(&[STACK_VALUE]).unwrap_or(codes), operations.last()) {
            ([], _) => Part::Whole,
            ([DEREF], _) => Part::Pointer,
            ([FRAGMENT], Some(&last)) => {
                self.number(last, 1).map_or(Part::Derived, |bits| Part::From(u64::from(bits / 8)))
            }
            _ => Part::Derived,
        }
    }

    /// The scope around a lexical block, or `None` for a function.
    pub fn block_parent(self, scope: Id) -> Option<Id> {
        let entry = self.entry(scope)?;
        match entry.op {
            DebugOp::DebugLexicalBlock => entry.id(3),
            DebugOp::DebugLexicalBlockDiscriminator => entry.id(2),
            _ => None,
        }
    }

    /// Where an inlined call was written, and the scope around it.
    pub fn call_site(self, inlined_at: Id) -> Option<(Position, DebugScope)> {
        let entry = self.entry(inlined_at).filter(|it| it.op == DebugOp::DebugInlinedAt)?;
        let has_column = entry.set == DebugSet::NonSemantic200;
        let (line, next) = (self.number(entry, 0)?, 1 + usize::from(has_column));
        let column = if has_column { self.number(entry, 1)? } else { 0 };
        let scope = DebugScope { id: entry.id(next)?, inlined_at: entry.id(next + 1).unwrap_or(0) };
        Some((Position { line, column, ..self.start_of(scope.id)? }, scope))
    }

    /// Where a function or a lexical block starts.
    fn start_of(self, scope: Id) -> Option<Position> {
        let entry = self.entry(scope)?;
        self.position(entry, if entry.op == DebugOp::DebugFunction { 2 } else { 0 })
    }

    /// The name of the function that a scope lies in, with its classes and namespaces.
    fn function_name(self, scope: Id) -> Option<String> {
        let function = std::iter::successors(Some(scope), |&it| self.block_parent(it));
        let function = self.entry(function.take(MAX_CHAIN).last()?)?;
        let function = match function.op {
            DebugOp::DebugTypeTemplate => self.entry(function.id(0)?)?,
            _ => function,
        };
        let name = crate::names::demangle(&self.string(function, 0)?);
        Some(self.qualifier(function.id(5)?) + &name)
    }

    /// Such as `sycl::detail::` for what is declared in `parent`.
    fn qualifier(self, mut parent: Id) -> String {
        let mut qualifier = String::new();
        for _ in 0..MAX_CHAIN {
            let Some(entry) = self.entry(parent) else { break };
            let (name, outer) = match entry.op {
                DebugOp::DebugTypeTemplate => (None, entry.id(0)),
                DebugOp::DebugLexicalBlock => (self.string(entry, 4), entry.id(3)),
                DebugOp::DebugTypeComposite => {
                    let name = self.string(entry, 0).filter(|name| !name.is_empty());
                    (
                        Some(name.map_or("lambda".into(), |it| crate::names::demangle(&it))),
                        entry.id(5),
                    )
                }
                _ => break,
            };
            // Nobody writes the inline namespaces that give a library's version.
            if let Some(name) = name.filter(|it| !it.is_empty() && !it.starts_with("_V")) {
                qualifier = format!("{name}::{qualifier}");
            }
            parent = outer.unwrap_or(0);
        }
        qualifier
    }
}
