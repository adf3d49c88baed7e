//! The binary form: its header, its instructions and what each id is defined by.
//!
//! Operands stay raw words until an instruction is translated. So an enumerant that is newer than
//! the grammar, as vendors' compilers emit, matters only where it has a meaning for execution.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use rspirv::grammar::{self, INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use rspirv::spirv::{Decoration, MAGIC_NUMBER, Op};
use rustc_hash::FxHashMap;

use crate::error::{Result, error};

pub type Id = u32;

/// The size of the largest module.
pub const MAX_BYTES: usize = 64 << 20;
/// The versions that are read, as major and minor numbers.
pub const VERSIONS: [(u8, u8); 7] = [(1, 0), (1, 1), (1, 2), (1, 3), (1, 4), (1, 5), (1, 6)];

pub const HEADER_WORDS: usize = 5;

static GRAMMAR: LazyLock<FxHashMap<u32, &grammar::Instruction>> =
    LazyLock::new(|| INSTRUCTION_TABLE.iter().map(|it| (it.opcode as u32, it)).collect());

/// Whether the bytes start with SPIR-V's magic number, in either byte order.
pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
}

/// A module that divides into whole instructions, each with the operands that it must have.
#[derive(Debug)]
pub struct Binary {
    words: Vec<u32>,
    /// Where each instruction starts.
    starts: Vec<u32>,
    /// The index of the instruction that defines each id.
    definitions: FxHashMap<Id, u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    /// Its place among the module's instructions.
    pub index: usize,
    /// `Nop` if the grammar lacks it.
    pub op: Op,
    /// The result's type and id, or zero.
    pub ty: Id,
    pub id: Id,
    /// What follows the result.
    pub operands: &'a [u32],
    pub words: &'a [u32],
}

impl Binary {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let words = read_words(bytes)?;
        let [_, minor, major, _] = words[1].to_le_bytes();
        if !VERSIONS.contains(&(major, minor)) {
            return Err(format!("it is SPIR-V {major}.{minor}; versions 1.0 to 1.6 are supported"));
        }
        let mut binary = Self { words, starts: Vec::new(), definitions: FxHashMap::default() };
        let mut start = HEADER_WORDS;
        while start < binary.words.len() {
            start = binary.add_instruction(start).map_err(|problem| {
                let name = opcode_name(binary.words[start] & 0xffff);
                format!("instruction {}, {name} at byte {}, {problem}", binary.len() + 1, 4 * start)
            })?;
        }
        Ok(binary)
    }

    /// Returns where the next one starts.
    fn add_instruction(&mut self, start: usize) -> Result<usize, String> {
        let count = (self.words[start] >> 16) as usize;
        let words = self.words.get(start..start + count).ok_or("is cut short")?;
        let first = words.first().ok_or("has a length of zero")?;
        let operands = GRAMMAR.get(&(first & 0xffff)).map_or(&[][..], |it| it.operands);
        let required = operands.iter().filter(|it| it.quantifier == OperandQuantifier::One).count();
        if count <= required {
            return Err(format!("has {} of the {required} operands that it needs", count - 1));
        }
        let index = self.starts.len();
        let id = decode(index, words).id;
        if id != 0 && self.definitions.insert(id, index as u32).is_some() {
            return Err(format!("defines %{id} a second time"));
        }
        self.starts.push(start as u32);
        Ok(start + count)
    }

    /// The size in bytes of each specialisation constant, by its `SpecId`.
    pub fn specialization_sizes(&self) -> BTreeMap<u32, usize> {
        let size = |inst: Instruction| {
            let (Op::Decorate, &[constant, decoration, spec_id]) = (inst.op, inst.operands) else {
                return None;
            };
            let constant =
                self.definition(constant).filter(|_| decoration == Decoration::SpecId as u32)?;
            let ty = self.definition(constant.ty)?;
            Some((
                spec_id,
                if ty.op == Op::TypeBool { 1 } else { *ty.operands.first()? as usize / 8 },
            ))
        };
        self.instructions().filter_map(size).collect()
    }

    pub(crate) fn header(&self) -> &[u32] {
        &self.words[..HEADER_WORDS]
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len()
    }

    pub(crate) fn instruction(&self, index: usize) -> Instruction<'_> {
        let start = self.starts[index] as usize;
        decode(index, &self.words[start..][..(self.words[start] >> 16) as usize])
    }

    pub(crate) fn range(
        &self,
        range: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Instruction<'_>> {
        range.map(|index| self.instruction(index))
    }

    pub(crate) fn instructions(&self) -> impl DoubleEndedIterator<Item = Instruction<'_>> {
        self.range(0..self.len())
    }

    pub(crate) fn definition(&self, id: Id) -> Option<Instruction<'_>> {
        self.definitions.get(&id).map(|&index| self.instruction(index as usize))
    }

    pub(crate) fn require(&self, id: Id) -> Result<Instruction<'_>> {
        self.definition(id).ok_or_else(|| error!("%{id} is used but never defined"))
    }

    /// The text of an `OpString`.
    pub(crate) fn string(&self, id: Id) -> Option<String> {
        Some(self.definition(id).filter(|inst| inst.op == Op::String)?.string(0).0)
    }

    /// The bits of an `OpConstant`.
    pub(crate) fn literal(&self, id: Id) -> Option<u64> {
        self.definition(id).filter(|inst| inst.op == Op::Constant).map(|it| number(it.operands))
    }
}

fn read_words(bytes: &[u8]) -> Result<Vec<u32>, String> {
    if !is_spirv(bytes) {
        return Err("it does not start with SPIR-V's magic number".into());
    }
    if bytes.len() > MAX_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20));
    }
    let (words, rest) = bytes.as_chunks();
    if !rest.is_empty() || words.len() < HEADER_WORDS {
        return Err(format!("it is cut short, after {} bytes", bytes.len()));
    }
    let is_little = words[0] == MAGIC_NUMBER.to_le_bytes();
    let read = if is_little { u32::from_le_bytes } else { u32::from_be_bytes };
    Ok(words.iter().copied().map(read).collect())
}

fn decode(index: usize, words: &[u32]) -> Instruction<'_> {
    let grammar = GRAMMAR.get(&(words[0] & 0xffff));
    let kinds = grammar.map_or(&[][..], |it| it.operands);
    let is = |position: usize, kind| kinds.get(position).is_some_and(|it| it.kind == kind);
    let (ty, id, skipped) = match () {
        () if is(0, OperandKind::IdResultType) && is(1, OperandKind::IdResult) => {
            (words[1], words[2], 3)
        }
        () if is(0, OperandKind::IdResult) => (0, words[1], 2),
        () => (0, 0, 1),
    };
    let op = grammar.map_or(Op::Nop, |it| it.opcode);
    Instruction { index, op, ty, id, operands: &words[skipped..], words }
}

/// Such as `OpLoad`.
pub fn opcode_name(opcode: u32) -> String {
    GRAMMAR.get(&opcode).map_or_else(|| format!("opcode {opcode}"), |it| format!("Op{}", it.opname))
}

/// A literal of one or two words.
pub fn number(words: &[u32]) -> u64 {
    words.iter().take(2).rfold(0, |high, &word| high << 32 | u64::from(word))
}

/// A literal string.
pub fn text(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into()
}

impl<'a> Instruction<'a> {
    pub fn name(&self) -> String {
        opcode_name(if self.op == Op::Nop { self.words[0] & 0xffff } else { self.op as u32 })
    }

    pub fn is_unknown(&self) -> bool {
        self.op == Op::Nop && self.words[0] & 0xffff != 0
    }

    pub fn word(&self, index: usize) -> Result<u32> {
        let word = self.operands.get(index).copied();
        word.ok_or_else(|| error!("{} has too few operands", self.name()))
    }

    /// The operands from `index` on.
    pub fn rest(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The string that starts at an operand, and the operands after it.
    pub fn string(&self, index: usize) -> (String, &'a [u32]) {
        let words = self.rest(index);
        let last = words.iter().position(|word| word.to_le_bytes().contains(&0));
        (text(words), last.map_or(&[], |last| &words[last + 1..]))
    }
}
