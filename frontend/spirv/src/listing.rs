//! The disassembly that stands in for source text. It has one line for each instruction, but for
//! those that only describe the program.

use std::fmt::Write;
use std::ops::Range;

use oclemu_ir::Scalar;
use rspirv::binary::{Consumer, Disassemble, ParseAction};
use rspirv::dr::{self, Operand};
use rspirv::spirv::{Op, OpenclStd100Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::annotations::{Annotations, Set};
use crate::binary::{Binary, Id, Instruction, number, opcode_name};
use crate::names;

/// An id with a longer name is shown by its number.
const MAX_NAME: usize = 40;

pub struct Listing {
    pub text: String,
    /// The bytes of each instruction's line, without its indentation.
    pub lines: Vec<Range<u32>>,
    names: FxHashMap<Id, String>,
}

impl Listing {
    pub fn of(binary: &Binary, annotations: &Annotations) -> Self {
        let [_, minor, major, _] = binary.header()[1].to_le_bytes();
        let text = format!("; SPIR-V {major}.{minor}\n");
        let mut this = Self { text, lines: Vec::new(), names: FxHashMap::default() };
        this.choose_names(binary, annotations);
        let mut indent = "";
        for inst in binary.instructions() {
            let line = match annotations.is_description(&inst) {
                true => 0..0,
                false => this.add_line(binary, annotations, &inst, indent),
            };
            this.lines.push(line);
            match inst.op {
                Op::Function => indent = "    ",
                Op::FunctionEnd => indent = "",
                _ => {}
            }
        }
        this
    }

    /// Such as `%sum` or `%12`.
    pub fn name(&self, id: Id) -> String {
        format!("%{}", self.bare_name(id))
    }

    fn bare_name(&self, id: Id) -> String {
        self.names.get(&id).cloned().unwrap_or_else(|| id.to_string())
    }

    fn choose_names(&mut self, binary: &Binary, annotations: &Annotations) {
        let mut taken = FxHashSet::default();
        for inst in binary.instructions().filter(|inst| inst.id != 0) {
            let given = annotations.names.get(&inst.id).map(|name| match name.starts_with("_Z") {
                true => names::unqualified(&names::demangle(name)).to_owned(),
                false => name.clone(),
            });
            let Some(name) = given.or_else(|| self.describing_name(binary, &inst)) else {
                continue;
            };
            let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
            if name.len() <= MAX_NAME && name.starts_with(|it: char| !it.is_ascii_digit()) {
                let is_first = taken.insert(name.clone());
                let name = if is_first { name } else { format!("{name}_{}", inst.id) };
                self.names.insert(inst.id, name);
            }
        }
    }

    /// A name that says what a type or a constant is.
    fn describing_name(&self, binary: &Binary, inst: &Instruction) -> Option<String> {
        let operands = inst.operands;
        Some(match inst.op {
            Op::TypeVoid => "void".into(),
            Op::TypeBool => "bool".into(),
            Op::TypeInt => format!("i{}", operands[0]),
            Op::TypeFloat => format!("f{}", operands[0]),
            Op::TypeVector => format!("{}x{}", self.bare_name(operands[0]), operands[1]),
            Op::TypePointer => {
                let space = crate::types::space_of(StorageClass::from_u32(operands[0])?)?;
                format!("{}_{}_ptr", space.name(), self.bare_name(operands[1]))
            }
            Op::ConstantTrue => "true".into(),
            Op::ConstantFalse => "false".into(),
            Op::Constant => {
                format!(
                    "{}_{}",
                    self.bare_name(inst.ty),
                    literal(binary, inst).replace('-', "minus_")
                )
            }
            _ => return None,
        })
    }

    fn add_line(
        &mut self,
        binary: &Binary,
        annotations: &Annotations,
        inst: &Instruction,
        indent: &str,
    ) -> Range<u32> {
        match inst.op {
            Op::Function => {
                self.text.push('\n');
                if let Some(title) =
                    annotations.symbol(inst.id).and_then(|it| names::signature(&it))
                {
                    _ = writeln!(self.text, "; {}", title.escape_debug());
                }
            }
            Op::Label | Op::FunctionEnd => {}
            _ => self.text += indent,
        }
        let start = self.text.len() as u32;
        let result = (inst.id != 0).then(|| format!("{} =", self.name(inst.id)));
        let ty = (inst.ty != 0).then(|| self.name(inst.ty));
        let words = result.into_iter().chain([inst.name()]).chain(ty);
        let words: Vec<_> = words.chain(self.operands(binary, annotations, inst)).collect();
        self.text += &words.join(" ");
        self.text.push('\n');
        start..self.text.len() as u32 - 1
    }

    fn operands(
        &self,
        binary: &Binary,
        annotations: &Annotations,
        inst: &Instruction,
    ) -> Vec<String> {
        let ids = |words: &[u32]| words.iter().map(|&id| self.name(id)).collect::<Vec<_>>();
        let numbers = |words: &[u32]| words.iter().map(u32::to_string).collect::<Vec<_>>();
        let operands = inst.operands;
        // The parser cannot read these without the rest of the module.
        match inst.op {
            Op::Constant | Op::SpecConstant => return vec![literal(binary, inst)],
            Op::SpecConstantOp => {
                return [vec![opcode_name(operands[0])], ids(&operands[1..])].concat();
            }
            Op::Switch => {
                let cases = crate::lower::switch_cases(binary, inst);
                let cases = cases.map(|(value, label)| format!("{value} {}", self.name(label)));
                return ids(&operands[..2]).into_iter().chain(cases).collect();
            }
            _ => {}
        }
        let function = OpenclStd100Op::from_u32(*operands.get(1).unwrap_or(&u32::MAX));
        if let (Some(Set::OpenCl), Some(function)) = (annotations.set_of(inst), function) {
            let literals = usize::from(crate::lower::ends_in_literal(function));
            let (arguments, literals) = operands.split_at((operands.len() - literals).max(2));
            return [vec![format!("{function:?}")], ids(&arguments[2..]), numbers(literals)]
                .concat();
        }
        let mut parsed = Parsed(None);
        _ = rspirv::binary::parse_words([binary.header(), inst.words].concat(), &mut parsed);
        let show = |operand: &Operand| match *operand {
            Operand::IdRef(id) | Operand::IdScope(id) | Operand::IdMemorySemantics(id) => {
                self.name(id)
            }
            _ => operand.disassemble(),
        };
        parsed.0.map_or_else(|| numbers(operands), |it| it.operands.iter().map(show).collect())
    }
}

/// The value of an `OpConstant` or an `OpSpecConstant`.
fn literal(binary: &Binary, inst: &Instruction) -> String {
    let bits = number(inst.operands);
    match binary.definition(inst.ty).map(|ty| (ty.op, ty.operands)) {
        Some((Op::TypeFloat, [16])) => Scalar::F16.to_f64(bits & 0xffff).to_string(),
        Some((Op::TypeFloat, [32])) => format!("{:?}", f32::from_bits(bits as u32)),
        Some((Op::TypeFloat, [64])) => format!("{:?}", f64::from_bits(bits)),
        Some((Op::TypeInt, [32, _])) => (bits as i32).to_string(),
        _ => (bits as i64).to_string(),
    }
}

/// Keeps the instruction that the parser hands over.
struct Parsed(Option<dr::Instruction>);

impl Consumer for Parsed {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, inst: dr::Instruction) -> ParseAction {
        self.0 = Some(inst);
        ParseAction::Continue
    }
}
