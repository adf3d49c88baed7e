//! Calls to the table of built-ins, by their names in OpenCL C.

use oclemu_builtins::{Argument, Builtin};
use oclemu_ir::{self as ir, AddressSpace, Qualifiers, Scalar, TypeId, Value, Values};
use rspirv::spirv::{BuiltIn, OpenclStd100Op as Std};

use super::arithmetic::rounding;
use super::{Lowerer, Operand, one, width};
use crate::annotations::Set;
use crate::binary::Instruction;
use crate::error::{Result, ensure, error};
use crate::names;
use crate::types::{Kind, Type, numbers, with_sign};

/// The version of OpenCL C whose functions are called.
const VERSION: u32 = 300;

/// Values with their type in OpenCL C.
#[derive(Clone)]
pub(super) struct Typed {
    pub ty: TypeId,
    pub values: Values,
}

/// Whether the last operand of a function is a literal: a width or a rounding mode.
pub fn ends_in_literal(function: Std) -> bool {
    use Std::*;
    matches!(
        function,
        vloadn | vload_halfn | vloada_halfn | vstore_half_r | vstore_halfn_r | vstorea_halfn_r
    )
}

/// The function that gives a built-in variable, or one dimension of it.
fn query_of(variable: BuiltIn) -> Option<&'static str> {
    use BuiltIn::*;
    Some(match variable {
        NumWorkgroups => "get_num_groups",
        WorkgroupSize => "get_local_size",
        WorkgroupId => "get_group_id",
        LocalInvocationId => "get_local_id",
        GlobalInvocationId => "get_global_id",
        LocalInvocationIndex => "get_local_linear_id",
        WorkDim => "get_work_dim",
        GlobalSize => "get_global_size",
        EnqueuedWorkgroupSize => "get_enqueued_local_size",
        GlobalOffset => "get_global_offset",
        GlobalLinearId => "get_global_linear_id",
        SubgroupSize => "get_sub_group_size",
        SubgroupMaxSize => "get_max_sub_group_size",
        NumSubgroups => "get_num_sub_groups",
        NumEnqueuedSubgroups => "get_enqueued_num_sub_groups",
        SubgroupId => "get_sub_group_id",
        SubgroupLocalInvocationId => "get_sub_group_local_id",
        SubgroupEqMask => "get_sub_group_eq_mask",
        SubgroupGeMask => "get_sub_group_ge_mask",
        SubgroupGtMask => "get_sub_group_gt_mask",
        SubgroupLeMask => "get_sub_group_le_mask",
        SubgroupLtMask => "get_sub_group_lt_mask",
        _ => return None,
    })
}

/// What a name such as `vload4` ends in.
pub(super) fn width_suffix(count: u64) -> String {
    if count == 1 { String::new() } else { count.to_string() }
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn typed_numbers(&mut self, scalar: Scalar, values: &[Value]) -> Typed {
        Typed {
            ty: self.output.types.intern(numbers(scalar, values.len() as u8)),
            values: values.into(),
        }
    }

    /// An operand as OpenCL C would pass it, which has `int` where SPIR-V has `bool`.
    pub(super) fn argument(
        &mut self,
        inst: &Instruction,
        index: usize,
        is_signed: bool,
    ) -> Result<Typed> {
        let Operand { ty, values, pointee } = self.operand(inst, index)?;
        let ty = match ty.kind {
            Kind::Numbers(Scalar::Bool, _) => {
                let ints: Values =
                    values.iter().map(|&it| self.cast(it, Scalar::Bool, Scalar::I32)).collect();
                return Ok(self.typed_numbers(Scalar::I32, &ints));
            }
            Kind::Numbers(scalar, _) => {
                return Ok(self.typed_numbers(with_sign(scalar, is_signed), &values));
            }
            Kind::Pointer(space, to) => {
                let to = match self.ty(to)? {
                    &Type { kind: Kind::Numbers(scalar, count), .. } => {
                        self.output.types.intern(numbers(with_sign(scalar, is_signed), count))
                    }
                    other => other.ir,
                };
                self.pointer_to(to, pointee.space.unwrap_or(space))
            }
            Kind::Handle(_) => ty.ir,
            _ => return Err(self.wrong_type(inst, index)),
        };
        Ok(Typed { ty, values })
    }

    pub(super) fn pointer_to(&mut self, to: TypeId, space: AddressSpace) -> TypeId {
        self.output.types.intern(ir::Type::Pointer { to, space, qualifiers: Qualifiers::NONE })
    }

    /// The operands from `first` on.
    pub(super) fn arguments(
        &mut self,
        inst: &Instruction,
        first: usize,
        is_signed: bool,
    ) -> Result<Vec<Typed>> {
        (first..inst.operands.len()).map(|index| self.argument(inst, index, is_signed)).collect()
    }

    pub(super) fn builtin(&mut self, name: &str, arguments: &[Typed]) -> Result<Typed> {
        let builtin = Builtin::find(name)
            .ok_or_else(|| error!("this needs `{name}`, which is not supported"))?;
        let given: Vec<_> =
            arguments.iter().map(|it| Argument { ty: it.ty, is_null: false }).collect();
        let call = builtin
            .resolve(self.output.types, &given, VERSION)
            .map_err(|it| error!("{}", it.message))?;
        let mut converted = Vec::new();
        for (argument, &parameter) in arguments.iter().zip(&call.parameters) {
            converted.push(self.convert(argument, self.output.types.values(parameter)));
        }
        let converted: Vec<&[Value]> = converted.iter().map(Values::as_slice).collect();
        Ok(Typed {
            ty: call.returns,
            values: call.lower(&mut self.builder, self.output.types, &converted),
        })
    }

    /// Converts each element, and repeats a scalar to fill a vector.
    fn convert(&mut self, typed: &Typed, to: Option<(Scalar, u8)>) -> Values {
        let Some(((from, _), (to, count))) = self.output.types.values(typed.ty).zip(to) else {
            return Values::new();
        };
        let values: Values = typed.values.iter().map(|&it| self.cast(it, from, to)).collect();
        values.iter().copied().cycle().take(count.into()).collect()
    }

    /// What a built-in gave, at the instruction's own type.
    pub(super) fn as_result(&mut self, inst: &Instruction, result: &Typed) -> Result<Values> {
        let shape = if inst.ty == 0 { None } else { self.ty(inst.ty)?.shape() };
        let is_raw = shape
            .zip(result.values.first())
            .is_some_and(|((to, _), &it)| width(to) == width(self.builder.type_of(it)));
        Ok(if is_raw { result.values.clone() } else { self.convert(result, shape) })
    }

    pub(super) fn builtin_result(
        &mut self,
        inst: &Instruction,
        name: &str,
        arguments: &[Typed],
    ) -> Result<Values> {
        let result = self.builtin(name, arguments)?;
        self.as_result(inst, &result)
    }

    pub(super) fn builtin_on_operands(
        &mut self,
        inst: &Instruction,
        name: &str,
        first: usize,
        is_signed: bool,
    ) -> Result<Values> {
        let arguments = self.arguments(inst, first, is_signed)?;
        self.builtin_result(inst, name, &arguments)
    }

    pub(super) fn builtin_variable(&mut self, variable: BuiltIn, ty: &Type) -> Result<Values> {
        let name = query_of(variable)
            .ok_or_else(|| error!("the built-in variable {variable:?} is not supported"))?;
        let (scalar, count) =
            ty.shape().ok_or_else(|| error!("a built-in variable is a scalar or a vector"))?;
        let mut values = Values::new();
        if count == 3 {
            for axis in 0..3 {
                let axis = self.constant(Scalar::U32, axis);
                let axis = self.typed_numbers(Scalar::U32, &[axis]);
                let answer = self.builtin(name, &[axis])?;
                values.extend(self.convert(&answer, Some((scalar, 1))));
            }
        } else {
            let answer = self.builtin(name, &[])?;
            values = self.convert(&answer, Some((scalar, count)));
        }
        Ok(values)
    }

    pub(super) fn extended(&mut self, inst: &Instruction) -> Result<Values> {
        let is_opencl = self.unit.annotations.set_of(inst) == Some(Set::OpenCl);
        ensure!(is_opencl, "this instruction set is not supported; kernels use OpenCL.std");
        let function = Std::from_u32(inst.operands[1]);
        let function =
            function.ok_or_else(|| error!("OpenCL.std has no instruction {}", inst.operands[1]))?;
        let spelling = format!("{function:?}");
        let count = inst.operands.len() - usize::from(ends_in_literal(function));
        let is_signed = !(spelling.starts_with("u_")
            || matches!(function, Std::nan | Std::shuffle | Std::shuffle2));
        let mut arguments = self.arguments(
            &Instruction { operands: &inst.operands[..count], ..*inst },
            2,
            is_signed,
        )?;
        let stored = arguments.first().map_or(0, |it| it.values.len() as u64);
        let name = match function {
            Std::fclamp => "clamp".into(),
            Std::fmax_common => "max".into(),
            Std::fmin_common => "min".into(),
            Std::s_upsample if arguments.len() == 2 => {
                arguments[1] = self.argument(inst, 3, false)?;
                "upsample".into()
            }
            Std::printf => return self.printf(inst, arguments),
            Std::prefetch => return Ok(Values::new()),
            _ if spelling.starts_with("vload") => {
                spelling.trim_end_matches('n').to_owned()
                    + &width_suffix(self.result_type(inst)?.count)
            }
            _ if spelling.starts_with("vstore") => {
                let mode = inst.operands.get(count).map(|&mode| {
                    rounding(mode).map(|_| ["_rte", "_rtz", "_rtp", "_rtn"][mode as usize])
                });
                let stem = spelling.trim_end_matches("_r").trim_end_matches('n');
                format!("{stem}{}{}", width_suffix(stored), mode.transpose()?.unwrap_or_default())
            }
            _ => spelling.trim_start_matches("s_").trim_start_matches("u_").into(),
        };
        self.builtin_result(inst, &name, &arguments)
    }

    /// The format may be in any address space.
    fn printf(&mut self, inst: &Instruction, mut arguments: Vec<Typed>) -> Result<Values> {
        let (format, ..) = self.pointer_operand(inst, 2)?;
        let letter = self.output.types.intern(ir::Type::Scalar(Scalar::I8));
        arguments[0] = Typed {
            ty: self.pointer_to(letter, AddressSpace::Constant),
            values: one(format.values[0]),
        };
        self.builtin_result(inst, "printf", &arguments)
    }

    /// Some producers call a built-in of OpenCL C as an imported function, by its mangled name.
    pub(super) fn call_import(&mut self, inst: &Instruction, symbol: &str) -> Result<Values> {
        let name = names::demangle(symbol);
        ensure!(Builtin::find(&name).is_some(), "`{name}` is used but never defined");
        let is_signed = !names::signature(symbol).is_some_and(|it| it.contains("unsigned"));
        self.builtin_on_operands(inst, &name, 1, is_signed)
    }
}
