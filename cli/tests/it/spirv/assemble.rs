//! A small assembler. Enumerants are written as their numbers.

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};

use crate::support::Folder;

/// Types and constants that every module has.
const DECLARATIONS: &str = "\
    %void = OpTypeVoid
    %bool = OpTypeBool
    %int = OpTypeInt 32 0
    %float = OpTypeFloat 32
    %int2 = OpTypeVector %int 2
    %pair = OpTypeStruct %int %int
    %pointer = OpTypePointer 5 %int
    %signature = OpTypeFunction %void %pointer %int
    %0 = OpConstant %int 0
    %1 = OpConstant %int 1
    %4 = OpConstant %int 4
    %7 = OpConstant %int 7";

pub fn assemble(text: &str) -> Vec<u8> {
    let (mut words, mut names) = (vec![0x0723_0203, 0x0001_0600, 0, 1000, 0], Vec::new());
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let mut tokens: Vec<_> = line.split_whitespace().filter(|&it| it != "=").collect();
        let name = tokens.remove(usize::from(tokens[0].starts_with('%')));
        let grammar = INSTRUCTION_TABLE.iter().find(|it| it.opname == &name[2..]).unwrap();
        if grammar.operands.first().is_some_and(|it| it.kind == OperandKind::IdResultType) {
            tokens.swap(0, 1);
        }
        let operands: Vec<u32> =
            tokens.into_iter().flat_map(|it| operand(it, &mut names)).collect();
        words.push((operands.len() as u32 + 1) << 16 | grammar.opcode as u32);
        words.extend(operands);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn operand<'a>(token: &'a str, names: &mut Vec<&'a str>) -> Vec<u32> {
    if token.starts_with('%') {
        names.extend((!names.contains(&token)).then_some(token));
        vec![1 + names.iter().position(|&name| name == token).unwrap() as u32]
    } else if token.starts_with('"') {
        let text = format!("{}\0\0\0\0", token.trim_matches('"'));
        text.as_bytes().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    } else {
        vec![token.parse::<i64>().unwrap() as u32]
    }
}

/// A module without an entry point. `more` has its decorations, types, constants and functions.
pub fn library(more: &str) -> String {
    format!("OpCapability 6\nOpMemoryModel 2 2\n{DECLARATIONS}\n{more}\n")
}

/// A module with the kernel `k(global int *out, int n)`.
pub fn kernel(body: &str, more: &str) -> String {
    let start = "\
        OpEntryPoint 6 %k \"k\"
        OpName %out \"out\"
        OpName %n \"n\"
        %k = OpFunction %void 0 %signature
        %out = OpFunctionParameter %pointer
        %n = OpFunctionParameter %int
        %entry = OpLabel";
    format!("{}{start}\n{body}\nOpReturn\nOpFunctionEnd", library(more))
}

/// A folder with that module in `k.spv`.
pub fn folder(body: &str, more: &str) -> Folder {
    Folder::new().with("k.spv", assemble(&kernel(body, more)))
}
