//! What work-groups and sub-groups do together.

use oclemu_ir::{Team, Values};
use rspirv::spirv::{GroupOperation, Op};

use super::Lowerer;
use super::builtins::{Typed, width_suffix};
use crate::binary::Instruction;
use crate::error::{Result, ensure, error};

/// The operator of a reduction or a scan, and whether the whole team must take part.
fn operator_of(op: Op) -> Option<(&'static str, bool)> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupFAdd => ("add", true),
        GroupFMin | GroupUMin | GroupSMin => ("min", true),
        GroupFMax | GroupUMax | GroupSMax => ("max", true),
        GroupIMulKHR | GroupFMulKHR => ("mul", true),
        GroupBitwiseAndKHR => ("and", true),
        GroupBitwiseOrKHR => ("or", true),
        GroupBitwiseXorKHR => ("xor", true),
        GroupLogicalAndKHR => ("logical_and", true),
        GroupLogicalOrKHR => ("logical_or", true),
        GroupLogicalXorKHR => ("logical_xor", true),
        GroupNonUniformIAdd | GroupNonUniformFAdd => ("add", false),
        GroupNonUniformIMul | GroupNonUniformFMul => ("mul", false),
        GroupNonUniformSMin | GroupNonUniformUMin | GroupNonUniformFMin => ("min", false),
        GroupNonUniformSMax | GroupNonUniformUMax | GroupNonUniformFMax => ("max", false),
        GroupNonUniformBitwiseAnd => ("and", false),
        GroupNonUniformBitwiseOr => ("or", false),
        GroupNonUniformBitwiseXor => ("xor", false),
        GroupNonUniformLogicalAnd => ("logical_and", false),
        GroupNonUniformLogicalOr => ("logical_or", false),
        GroupNonUniformLogicalXor => ("logical_xor", false),
        _ => return None,
    })
}

/// The instructions whose operands, after the scope, are those of a function of sub-groups.
fn sub_group_function(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        GroupNonUniformElect => "sub_group_elect",
        GroupNonUniformAll => "sub_group_non_uniform_all",
        GroupNonUniformAny => "sub_group_non_uniform_any",
        GroupNonUniformAllEqual => "sub_group_non_uniform_all_equal",
        GroupNonUniformBroadcast => "sub_group_non_uniform_broadcast",
        GroupNonUniformBroadcastFirst => "sub_group_broadcast_first",
        GroupNonUniformBallot => "sub_group_ballot",
        GroupNonUniformInverseBallot => "sub_group_inverse_ballot",
        GroupNonUniformBallotBitExtract => "sub_group_ballot_bit_extract",
        GroupNonUniformBallotFindLSB => "sub_group_ballot_find_lsb",
        GroupNonUniformBallotFindMSB => "sub_group_ballot_find_msb",
        GroupNonUniformShuffle => "sub_group_shuffle",
        GroupNonUniformShuffleXor => "sub_group_shuffle_xor",
        GroupNonUniformShuffleUp => "sub_group_shuffle_up",
        GroupNonUniformShuffleDown => "sub_group_shuffle_down",
        _ => return None,
    })
}

pub(super) fn prefix(team: Team) -> &'static str {
    if team == Team::Group { "work_group" } else { "sub_group" }
}

impl Lowerer<'_, '_> {
    pub(super) fn group(&mut self, inst: &Instruction) -> Result<Option<Values>> {
        if let Some(operator) = operator_of(inst.op) {
            return self.reduce_or_scan(inst, operator).map(Some);
        }
        if let Some(name) = sub_group_function(inst.op) {
            self.require_sub_group(inst)?;
            return self.builtin_on_operands(inst, name, 1, false).map(Some);
        }
        let (name, first) = match inst.op {
            Op::GroupAll => (format!("{}_all", prefix(self.team(inst)?)), 1),
            Op::GroupAny => (format!("{}_any", prefix(self.team(inst)?)), 1),
            Op::GroupBroadcast => return self.broadcast(inst).map(Some),
            Op::GroupAsyncCopy => ("async_work_group_strided_copy".into(), 1),
            Op::GroupWaitEvents => ("wait_group_events".into(), 1),
            Op::GroupNonUniformRotateKHR if inst.operands.len() > 3 => {
                ("sub_group_clustered_rotate".into(), 1)
            }
            Op::GroupNonUniformRotateKHR => ("sub_group_rotate".into(), 1),
            Op::GroupNonUniformBallotBitCount => {
                let kinds = ["bit_count", "inclusive_scan", "exclusive_scan"];
                let kind = kinds
                    .get(inst.word(1)? as usize)
                    .ok_or_else(|| error!("this group operation is not supported"))?;
                (format!("sub_group_ballot_{kind}"), 2)
            }
            Op::SubgroupShuffleINTEL => ("sub_group_shuffle".into(), 0),
            Op::SubgroupShuffleXorINTEL => ("sub_group_shuffle_xor".into(), 0),
            Op::SubgroupShuffleUpINTEL => ("intel_sub_group_shuffle_up".into(), 0),
            Op::SubgroupShuffleDownINTEL => ("intel_sub_group_shuffle_down".into(), 0),
            Op::SubgroupBlockReadINTEL | Op::SubgroupBlockWriteINTEL => {
                (self.block_function(inst)?, 0)
            }
            _ => return Ok(None),
        };
        self.builtin_on_operands(inst, &name, first, false).map(Some)
    }

    fn require_sub_group(&mut self, inst: &Instruction) -> Result<()> {
        ensure!(
            self.team(inst)? == Team::SubGroup,
            "{} is supported only for sub-groups",
            inst.name()
        );
        Ok(())
    }

    fn reduce_or_scan(
        &mut self,
        inst: &Instruction,
        (operator, is_uniform): (&str, bool),
    ) -> Result<Values> {
        let team = self.team(inst)?;
        // OpenCL C has the further operators of sub-groups only in their non-uniform form.
        let family = match team {
            Team::Group if is_uniform => "work_group",
            _ if is_uniform && matches!(operator, "add" | "min" | "max") => "sub_group",
            _ => self.require_sub_group(inst).map(|()| "sub_group_non_uniform")?,
        };
        let name = match GroupOperation::from_u32(inst.word(1)?) {
            Some(GroupOperation::Reduce) => format!("{family}_reduce_{operator}"),
            Some(GroupOperation::InclusiveScan) => format!("{family}_scan_inclusive_{operator}"),
            Some(GroupOperation::ExclusiveScan) => format!("{family}_scan_exclusive_{operator}"),
            Some(GroupOperation::ClusteredReduce) => {
                format!("sub_group_clustered_reduce_{operator}")
            }
            _ => return Err(error!("this group operation is not supported")),
        };
        let is_signed = matches!(
            inst.op,
            Op::GroupSMin | Op::GroupSMax | Op::GroupNonUniformSMin | Op::GroupNonUniformSMax
        );
        let (value, cluster) =
            (self.argument(inst, 2, is_signed)?, self.arguments(inst, 3, false)?);
        self.on_each_element(inst, &name, &value, &cluster)
    }

    fn broadcast(&mut self, inst: &Instruction) -> Result<Values> {
        let name = format!("{}_broadcast", prefix(self.team(inst)?));
        let (value, (scalar, id)) = (self.argument(inst, 1, false)?, self.numbers(inst, 2)?);
        let id: Vec<_> = id.iter().map(|&axis| self.typed_numbers(scalar, &[axis])).collect();
        self.on_each_element(inst, &name, &value, &id)
    }

    /// Calls a function of scalars with each element of `value`, followed by `rest`.
    fn on_each_element(
        &mut self,
        inst: &Instruction,
        name: &str,
        value: &Typed,
        rest: &[Typed],
    ) -> Result<Values> {
        let (scalar, _) =
            self.output.types.values(value.ty).ok_or_else(|| error!("this needs a value"))?;
        let mut results = Values::new();
        for &element in &value.values {
            let arguments = [&[self.typed_numbers(scalar, &[element])], rest].concat();
            results.extend(self.builtin_result(inst, name, &arguments)?.first().copied());
        }
        Ok(results)
    }

    fn block_function(&mut self, inst: &Instruction) -> Result<String> {
        let (verb, ty) = match inst.op {
            Op::SubgroupBlockReadINTEL => ("read", self.result_type(inst)?),
            _ => ("write", self.operand(inst, 1)?.ty),
        };
        let element = match ty.shape().map(|(scalar, _)| scalar.bytes()) {
            Some(1) => "_uc",
            Some(2) => "_us",
            Some(8) => "_ul",
            _ => "",
        };
        Ok(format!("intel_sub_group_block_{verb}{element}{}", width_suffix(ty.count)))
    }
}
