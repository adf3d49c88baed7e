//! Pipes. Each instruction ends with the size and the alignment of a packet.

use oclemu_ir::{self as ir, Scalar, TypeId, Values};
use rspirv::spirv::Op;

use super::Lowerer;
use super::builtins::Typed;
use super::group::prefix;
use crate::binary::Instruction;
use crate::error::{Result, ensure};

const MAX_PACKET_SIZE: u64 = 1 << 20;

/// The function of OpenCL C, and whether a scope comes before its arguments.
fn function_of(op: Op) -> Option<(&'static str, bool)> {
    use Op::*;
    Some(match op {
        ReadPipe | ReservedReadPipe => ("read_pipe", false),
        WritePipe | ReservedWritePipe => ("write_pipe", false),
        ReserveReadPipePackets => ("reserve_read_pipe", false),
        ReserveWritePipePackets => ("reserve_write_pipe", false),
        CommitReadPipe => ("commit_read_pipe", false),
        CommitWritePipe => ("commit_write_pipe", false),
        GetNumPipePackets => ("get_pipe_num_packets", false),
        GetMaxPipePackets => ("get_pipe_max_packets", false),
        GroupReserveReadPipePackets => ("reserve_read_pipe", true),
        GroupReserveWritePipePackets => ("reserve_write_pipe", true),
        GroupCommitReadPipe => ("commit_read_pipe", true),
        GroupCommitWritePipe => ("commit_write_pipe", true),
        _ => return None,
    })
}

impl Lowerer<'_, '_> {
    pub(super) fn pipe(&mut self, inst: &Instruction) -> Result<Option<Values>> {
        if inst.op == Op::IsValidReserveId {
            return self.builtin_on_operands(inst, "is_valid_reserve_id", 0, false).map(Some);
        }
        let Some((name, has_scope)) = function_of(inst.op) else { return Ok(None) };
        let name =
            if has_scope { format!("{}_{name}", prefix(self.team(inst)?)) } else { name.into() };
        let (first, layout) = (usize::from(has_scope), inst.operands.len() - 2);
        let (pipe, packet) = self.pipe_operand(inst, first, layout)?;
        let mut arguments = vec![pipe];
        for index in first + 1..layout {
            let mut argument = self.argument(inst, index, false)?;
            if let ir::Type::Pointer { space, .. } = self.output.types[argument.ty] {
                argument.ty = self.pointer_to(packet, space);
            }
            arguments.push(argument);
        }
        self.builtin_result(inst, &name, &arguments).map(Some)
    }

    /// The pipe and its packet's type, which has the size and the alignment given at `layout`.
    fn pipe_operand(
        &mut self,
        inst: &Instruction,
        index: usize,
        layout: usize,
    ) -> Result<(Typed, TypeId)> {
        let (size, align) =
            (self.constant_operand(inst, layout)?, self.constant_operand(inst, layout + 1)?);
        ensure!(
            size <= MAX_PACKET_SIZE && align.is_power_of_two() && size.is_multiple_of(align),
            "a packet cannot have {size} bytes and an alignment of {align}"
        );
        let Typed { ty, values } = self.argument(inst, index, false)?;
        let own = self.output.types.pipe(ty).ok_or_else(|| self.wrong_type(inst, index))?;
        let (types, word) = (&mut *self.output.types, align.min(8));
        let element = types.intern(ir::Type::Scalar(Scalar::integer(word as u32, false)));
        let packet = types.intern(ir::Type::Array { element, length: Some(size / word) });
        Ok((Typed { ty: types.intern_pipe(ir::Pipe { packet, ..own }), values }, packet))
    }
}
