//! Changes a SPIR-V module an operand or an instruction at a time. Most of libFuzzer's own mutants
//! no longer divide into instructions.

use fastrand::Rng;

const HEADER_WORDS: usize = 5;
const EDGES: [u32; 12] = [0, 1, 2, 3, 4, 8, 16, 32, 64, 1 << 16, 1 << 31, u32::MAX];
/// The opcodes of SPIR-V itself lie below this.
const CORE_OPCODES: u32 = 404;

pub fn module(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let (header, mut rest) = words.split_at_checked(HEADER_WORDS)?;
    let mut instructions = Vec::new();
    while let Some(first) = rest.first() {
        let instruction = rest.split_off(..(first >> 16).max(1) as usize)?;
        instructions.push(instruction.to_vec());
    }

    let at = random.choice(0..instructions.len())?;
    let other = random.usize(..instructions.len());
    // An instruction nearby is the likeliest to name ids that are in scope.
    let near = (at + random.usize(..16)).saturating_sub(12).min(instructions.len() - 1);
    let (own, near) = (instructions[at].clone(), instructions[near].clone());
    let operand = random.choice(1..own.len());
    match random.u8(..12) {
        0 => drop(instructions.remove(at)),
        1 => instructions.swap(at, other),
        2 => instructions.insert(other, own),
        3 => instructions[at][0] = random.u32(..CORE_OPCODES),
        // Opcodes that are close take the same operands.
        4 | 5 => instructions[at][0] = own[0].wrapping_add_signed(random.i32(-6..=6)),
        6 => instructions[at].push(random.choice(near)?),
        7 => instructions[at].truncate(operand?),
        8 => instructions[at][operand?] = random.choice(EDGES)?,
        9 => instructions[at][operand?] = random.u32(..header[3].max(1)),
        _ => instructions[at][operand?] = *near.get(operand?).or(near.last())?,
    }
    for instruction in &mut instructions {
        instruction[0] = (instruction.len() as u32) << 16 | instruction[0] & 0xffff;
    }
    Some(
        header
            .iter()
            .chain(instructions.iter().flatten())
            .flat_map(|it| it.to_le_bytes())
            .collect(),
    )
}
