//! What a host learns of an entry point.

use oclemu_ir::{self as ir, AddressSpace, FunctionId, KernelInfo, Parameter, Qualifiers, Scalar};
use oclemu_ir::{TypeId, Types};
use rspirv::spirv::{ExecutionMode, FunctionParameterAttribute as Attribute, Op};
use rustc_hash::FxHashMap;

use crate::binary::{Id, Instruction};
use crate::debug::{DebugOp, Declaration};
use crate::error::{Result, ensure, error};
use crate::link::{Callee, Output, Program, Symbol, Unit};
use crate::lower;
use crate::types::{Kind, numbers, with_sign};

const MAX_PARAMETERS: usize = 4096;

pub fn describe(
    program: &Program,
    output: &mut Output,
    index: usize,
    entry: &Instruction,
) -> Result<(KernelInfo, FunctionId)> {
    let (unit, name) = (&program.units[index], entry.string(2).0);
    let id = wrapped_function(unit, entry.operands[1]).unwrap_or(entry.operands[1]);
    let range = unit.annotations.functions.get(&id).filter(|it| it.len() > 1);
    let range =
        range.ok_or_else(|| error!("the function of kernel `{name}` is missing or cut short"))?;
    let returns = unit.ty(unit.binary.instruction(range.start).ty)?;
    ensure!(matches!(returns.kind, Kind::Unsized), "a kernel must return `void`");

    let declarations = parameter_declarations(unit, id);
    let spelt = unit.annotations.parameter_types.get(&name).map_or("", String::as_str);
    let mut spellings = spelt.split_terminator(',');
    let mut parameters: Vec<Parameter> = Vec::new();
    for inst in unit.binary.range(range.clone()).filter(|it| it.op == Op::FunctionParameter) {
        let declared = declarations.get(&inst.id);
        let parameter =
            describe_parameter(output, (index, unit), &inst, declared, spellings.next());
        let mut parameter = parameter.map_err(|error| error.at(unit.line(&inst)))?;
        ensure!(parameters.len() < MAX_PARAMETERS, "a kernel may have {MAX_PARAMETERS} parameters");
        if parameter.name.is_empty() || parameters.iter().any(|it| it.name == parameter.name) {
            parameter.name = format!("arg{}", parameters.len());
        }
        parameters.push(parameter);
    }
    let mut kernel = KernelInfo {
        name,
        span: unit.places.function(id).span,
        parameters,
        uniform_groups: unit.uniform_groups,
        ..KernelInfo::default()
    };
    read_modes(program, output, Symbol { unit: index, id: entry.operands[1] }, &mut kernel)?;
    let symbol = Symbol { unit: index, id };
    Ok((kernel, output.function_id(Callee { symbol, entry_point: Some(entry.index) })))
}

/// LLVM's translator makes each entry point a wrapper that only passes its parameters on.
fn wrapped_function(unit: &Unit, id: Id) -> Option<Id> {
    let insts = unit.binary.range(unit.annotations.functions.get(&id)?.clone());
    let (parameters, others): (Vec<_>, Vec<_>) = insts
        .filter(|inst| !unit.annotations.is_description(inst))
        .partition(|inst| inst.op == Op::FunctionParameter);
    let [wrapper, _, call, last] = others[..] else { return None };
    if (call.op, last.op) != (Op::FunctionCall, Op::Return) {
        return None;
    }
    let callee = unit.binary.definition(call.operands[0]).filter(|it| it.op == Op::Function)?;
    let passes_on = call.rest(1).iter().eq(parameters.iter().map(|it| &it.id));
    let is_defined = unit.annotations.import(callee.id).is_none();
    (passes_on && is_defined && callee.operands[1] == wrapper.operands[1]).then_some(callee.id)
}

/// What debug information says of each parameter: of its value, or of the variable that holds it.
fn parameter_declarations(unit: &Unit, function: Id) -> FxHashMap<Id, Declaration> {
    let debug = unit.debug();
    let (mut declarations, mut stored) = (FxHashMap::default(), FxHashMap::default());
    for inst in unit.binary.range(unit.annotations.functions[&function].clone()) {
        if inst.op == Op::Store {
            let cast =
                unit.binary.definition(inst.operands[0]).filter(|it| it.op == Op::PtrCastToGeneric);
            stored.entry(cast.unwrap_or(inst).operands[0]).or_insert(inst.operands[1]);
        }
        let Some(binding) = debug.decode(&inst) else { continue };
        if let (DebugOp::DebugDeclare | DebugOp::DebugValue, &[variable, value, ..]) =
            (binding.op, binding.operands)
            && let Some(declaration) = debug.local_variable(variable).filter(|it| it.is_parameter)
        {
            declarations.entry(*stored.get(&value).unwrap_or(&value)).or_insert(declaration);
        }
    }
    // Nothing binds a parameter that is not used. An optimiser may also have removed some.
    let body = unit.binary.range(unit.annotations.functions[&function].clone());
    let own: Vec<_> = body.filter(|inst| inst.op == Op::FunctionParameter).collect();
    let written =
        Some(unit.places.function(function).parameters).filter(|it| it.len() == own.len());
    for (parameter, id) in own.iter().zip(written.into_iter().flatten()) {
        if let Some(declaration) = debug.local_variable(id) {
            declarations.entry(parameter.id).or_insert(declaration);
        }
    }
    declarations
}

fn describe_parameter(
    output: &mut Output,
    (index, unit): (usize, &Unit),
    inst: &Instruction,
    declared: Option<&Declaration>,
    spelling: Option<&str>,
) -> Result<Parameter> {
    let has = |attribute| unit.annotations.has_attribute(inst.id, attribute);
    let own = unit.sized(inst.ty)?;
    let is_pipe = output.types.pipe(own.ir).is_some();
    let ty = match own.kind {
        Kind::Pointer(_, to) if has(Attribute::ByVal) => {
            let pointee = unit.sized(to)?;
            ensure!(pointee.is_aggregate(), "only a struct or an array can be passed with ByVal");
            pointee.ir
        }
        Kind::Pointer(AddressSpace::Private, _) | Kind::Numbers(Scalar::Bool, _) => {
            return Err(error!("a kernel cannot take a `bool` or a pointer to private memory"));
        }
        _ => own.ir,
    };
    let spelt_unsigned = spelling.is_some_and(|it| it.starts_with('u'));
    let ty =
        refine(output.types, ty, spelt_unsigned || has(Attribute::Zext), has(Attribute::NoWrite));
    let shown = declared.map(|it| output.shown_type((index, unit), it.ty, ty));
    let ty = shown
        .filter(|&it| !matches!(output.types.values(it), Some((Scalar::Bool, _))))
        .unwrap_or(ty);
    let ty = if is_pipe { own.ir } else { ty };
    let name = declared.map(|it| it.name.clone()).or_else(|| unit.annotations.symbol(inst.id));
    let name = name.unwrap_or_default();
    Ok(Parameter {
        // SYCL names the parameter for what a kernel captures like this.
        name: name.strip_prefix("_arg_").unwrap_or(&name).into(),
        ty,
        type_name: spelling.map_or_else(|| type_name(output.types, ty), String::from),
        qualifiers: Qualifiers { is_restrict: has(Attribute::NoAlias), ..Qualifiers::NONE },
        span: unit.places.span(inst.index),
    })
}

/// Makes a type, or what it points to, unsigned or constant.
fn refine(types: &mut Types, ty: TypeId, is_unsigned: bool, is_const: bool) -> TypeId {
    let refined = match (types[ty], types.values(ty)) {
        (ir::Type::Pointer { to, space, qualifiers }, _) => ir::Type::Pointer {
            to: refine(types, to, is_unsigned, false),
            space: if space == AddressSpace::Generic { AddressSpace::Global } else { space },
            qualifiers: Qualifiers { is_const, ..qualifiers },
        },
        (ir::Type::Scalar(_) | ir::Type::Vector(..), Some((scalar, count))) => {
            numbers(with_sign(scalar, !is_unsigned), count)
        }
        (other, _) => other,
    };
    types.intern(refined)
}

fn type_name(types: &Types, ty: TypeId) -> String {
    match types[ty] {
        ir::Type::Pointer { to, .. } => type_name(types, to) + "*",
        _ => types.name(ty),
    }
}

fn read_modes(
    program: &Program,
    output: &mut Output,
    entry: Symbol,
    kernel: &mut KernelInfo,
) -> Result<()> {
    let mode = |mode| program.units[entry.unit].annotations.mode(entry.id, mode);
    // Older translators leave the mode out.
    if mode(ExecutionMode::Initializer).is_some() || kernel.name.starts_with("_GLOBAL__sub_I_") {
        output.initializers.push(kernel.name.clone());
    }
    let is_finalizer = mode(ExecutionMode::Finalizer).is_some();
    ensure!(!is_finalizer, "the execution mode Finalizer is not supported");
    let mut sizes = |literals, ids| -> Result<Option<[u64; 3]>> {
        let evaluate = |&id: &Id| lower::evaluate(program, output, Symbol { id, ..entry });
        let sizes: Vec<u64> = match (mode(literals), mode(ids)) {
            (Some(literals), _) => literals.iter().map(|&it| it.into()).collect(),
            (_, ids) => ids.into_iter().flatten().map(evaluate).collect::<Result<_>>()?,
        };
        Ok(sizes.try_into().ok())
    };
    kernel.required_group_size = sizes(ExecutionMode::LocalSize, ExecutionMode::LocalSizeId)?;
    kernel.required_sub_group_size =
        mode(ExecutionMode::SubgroupSize).and_then(|it| it.first().copied());
    let hint = sizes(ExecutionMode::LocalSizeHint, ExecutionMode::LocalSizeHintId)?;
    let attributes =
        [("reqd_work_group_size", kernel.required_group_size), ("work_group_size_hint", hint)];
    let spell = |(name, sizes): (&str, Option<[u64; 3]>)| {
        sizes.map(|[x, y, z]| format!("{name}({x},{y},{z})"))
    };
    kernel.attributes = attributes.into_iter().filter_map(spell).collect::<Vec<_>>().join(" ");
    Ok(())
}
