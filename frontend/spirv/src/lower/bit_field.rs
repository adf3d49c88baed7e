//! Finds the stores to bit-fields, so that they leave their word set.
//!
//! Such a store loads the word, clears the field, joins the value and stores the word. Unset data is
//! followed by whole bytes, so a byte that several fields share would stay unset for ever.

use rspirv::spirv::Op;

use crate::binary::Instruction;
use crate::link::Unit;

/// How many instructions the store may lie after the load.
const REACH: usize = 24;

/// Whether a load gives the old word of such a store.
pub(super) fn is_old_word(unit: &Unit, load: &Instruction) -> bool {
    let splits_a_byte = |mask: u64| mask.to_le_bytes().iter().any(|byte| !matches!(byte, 0 | 0xff));
    let uncast = |pointer| match unit.binary.definition(pointer) {
        Some(cast) if cast.op == Op::Bitcast => cast.operands[0],
        _ => pointer,
    };
    let (mut word, mut is_cleared) = (load.id, false);
    for inst in unit.binary.range(load.index + 1..unit.binary.len().min(load.index + REACH)) {
        match (inst.op, inst.operands) {
            (Op::BitwiseAnd, &[old, mask]) if old == word => {
                is_cleared |= unit.binary.literal(mask).is_some_and(splits_a_byte);
                word = inst.id;
            }
            (Op::BitwiseOr, parts) if is_cleared && parts.contains(&word) => word = inst.id,
            (Op::Store, &[pointer, value, ..]) => {
                let is_joined =
                    unit.binary.definition(value).is_some_and(|it| it.op == Op::BitwiseOr);
                return is_joined && value == word && uncast(pointer) == uncast(load.operands[0]);
            }
            _ => {}
        }
    }
    false
}
