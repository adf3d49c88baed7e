//! Encodes instructions, and keeps the labels and the constants that they refer to.

use iced_x86::{Code, Encoder, Instruction, MemoryOperand, Register};
use oclemu_arith::Scalar;
use rustc_hash::FxHashMap;

/// These hold the addresses of the register file, the frame and the constants throughout.
pub const FILE: Register = Register::RBX;
pub const FRAME: Register = Register::RBP;
pub const CONSTANTS: Register = Register::R15;

/// `base + index * scale + offset`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mem {
    base: Register,
    index: Register,
    scale: u8,
    offset: i32,
}

impl Mem {
    pub fn at(base: Register, offset: usize) -> Self {
        let offset = offset.try_into().expect("a register file is smaller than 2 GiB");
        Self { base, index: Register::None, scale: 1, offset }
    }

    pub fn indexed(self, index: Register, scale: u32) -> Self {
        debug_assert!(self.index == Register::None);
        Self { index, scale: scale as u8, ..self }
    }

    pub fn plus(self, bytes: impl TryInto<i32, Error: std::fmt::Debug>) -> Self {
        Self { offset: self.offset + bytes.try_into().expect("displacements are small"), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Reg(Register),
    Mem(Mem),
    Imm(i32),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Reg(register)
    }
}

impl From<Mem> for Operand {
    fn from(memory: Mem) -> Self {
        Self::Mem(memory)
    }
}

impl From<i32> for Operand {
    fn from(value: i32) -> Self {
        Self::Imm(value)
    }
}

/// `x86!(assembler, Add_r32_rm32, EAX, memory)`, or with a `Code` in braces.
macro_rules! x86 {
    ($asm:expr, $code:ident $(, $operand:expr)*) => {
        $crate::assembler::x86!($asm, { iced_x86::Code::$code } $(, $operand)*)
    };
    ($asm:expr, { $code:expr } $(, $operand:expr)*) => {{
        let operands = [$($crate::assembler::Operand::from($operand)),*];
        $asm.emit($code, &operands)
    }};
}
pub(crate) use x86;

/// With the numbers that instructions encode them by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Overflow = 0,
    Below = 2,
    AboveOrEqual = 3,
    Equal = 4,
    NotEqual = 5,
    BelowOrEqual = 6,
    Above = 7,
    Negative = 8,
    Less = 12,
    LessOrEqual = 14,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

pub struct Assembler {
    encoder: Encoder,
    len: u32,
    labels: Vec<Option<u32>>,
    /// The end of each jump, whose last four bytes are the distance.
    jumps: Vec<(u32, Label)>,
    constants: FxHashMap<[u32; 8], usize>,
}

impl Assembler {
    pub fn new() -> Self {
        Self {
            encoder: Encoder::new(64),
            len: 0,
            labels: Vec::new(),
            jumps: Vec::new(),
            constants: FxHashMap::default(),
        }
    }

    pub fn emit(&mut self, code: Code, operands: &[Operand]) {
        use Operand::{Imm, Mem as M, Reg as R};
        let memory = |Mem { base, index, scale, offset }| {
            MemoryOperand::new(base, index, scale.into(), offset.into(), 1, false, Register::None)
        };
        let instruction = match *operands {
            [] => Ok(Instruction::with(code)),
            [R(a)] => Instruction::with1(code, a),
            [M(a)] => Instruction::with1(code, memory(a)),
            [R(a), R(b)] => Instruction::with2(code, a, b),
            [R(a), M(b)] => Instruction::with2(code, a, memory(b)),
            [R(a), Imm(b)] => Instruction::with2(code, a, b),
            [M(a), R(b)] => Instruction::with2(code, memory(a), b),
            [M(a), Imm(b)] => Instruction::with2(code, memory(a), b),
            [R(a), R(b), R(c)] => Instruction::with3(code, a, b, c),
            [R(a), R(b), M(c)] => Instruction::with3(code, a, b, memory(c)),
            [R(a), R(b), Imm(c)] => Instruction::with3(code, a, b, c),
            [R(a), M(b), R(c)] => Instruction::with3(code, a, memory(b), c),
            [R(a), M(b), Imm(c)] => Instruction::with3(code, a, memory(b), c),
            [R(a), R(b), R(c), R(d)] => Instruction::with4(code, a, b, c, d),
            [R(a), R(b), M(c), R(d)] => Instruction::with4(code, a, b, memory(c), d),
            [R(a), R(b), R(c), Imm(d)] => Instruction::with4(code, a, b, c, d),
            [R(a), R(b), M(c), Imm(d)] => Instruction::with4(code, a, b, memory(c), d),
            _ => unreachable!("no instruction takes {operands:?}"),
        };
        let encoded = instruction.and_then(|instruction| self.encoder.encode(&instruction, 0));
        self.len += encoded.unwrap_or_else(|error| panic!("{code:?} {operands:?}: {error}")) as u32;
    }

    fn bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.encoder.write_u8(byte));
        self.len += bytes.len() as u32;
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = Some(self.len);
    }

    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    pub fn position(&self, label: Label) -> u32 {
        self.labels[label.0 as usize].expect("every label in use is bound")
    }

    pub fn jump(&mut self, to: Label) {
        self.bytes(&[0xe9, 0, 0, 0, 0]);
        self.jumps.push((self.len, to));
    }

    pub fn jump_if(&mut self, condition: Condition, to: Label) {
        self.bytes(&[0x0f, 0x80 | condition as u8, 0, 0, 0, 0]);
        self.jumps.push((self.len, to));
    }

    pub fn jump_unless(&mut self, condition: Condition, to: Label) {
        self.bytes(&[0x0f, 0x81 ^ condition as u8, 0, 0, 0, 0]);
        self.jumps.push((self.len, to));
    }

    /// Sets `rax` to one or zero.
    pub fn set_rax_if(&mut self, condition: Condition) {
        self.bytes(&[0x0f, 0x90 | condition as u8, 0xc0]);
        x86!(self, Movzx_r32_rm8, Register::EAX, Register::AL);
    }

    pub fn constant(&mut self, words: [u32; 8]) -> Mem {
        let count = self.constants.len();
        Mem::at(CONSTANTS, 32 * *self.constants.entry(words).or_insert(count))
    }

    /// The code with the constants after it, and where those start.
    pub fn finish(mut self) -> (Vec<u8>, usize) {
        let mut bytes = self.encoder.take_buffer();
        for &(end, label) in &self.jumps {
            let distance = self.position(label).wrapping_sub(end);
            bytes[end as usize - 4..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        let start = bytes.len().next_multiple_of(64);
        bytes.resize(start + 32 * self.constants.len(), 0);
        for (words, index) in self.constants {
            bytes[start + 32 * index..][..32]
                .copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
        }
        (bytes, start)
    }
}

/// The low 32 bits of a 64-bit register.
pub fn low(register: Register) -> Register {
    Register::EAX + (register as u32 - Register::RAX as u32)
}

pub fn xmm(number: u8) -> Register {
    Register::XMM0 + u32::from(number)
}

pub fn ymm(number: u8) -> Register {
    Register::YMM0 + u32::from(number)
}

pub fn is_wide(ty: Scalar) -> bool {
    ty.bytes() == 8
}

/// The instruction for the width of a type.
pub fn sized(ty: Scalar, narrow: Code, wide: Code) -> Code {
    if is_wide(ty) { wide } else { narrow }
}
