//! Constants and module-scope variables, which each function makes when it first uses them.

use oclemu_ir::{
    AddressSpace, Function, Global, GlobalId, InstKind, Scalar, ScopeId, Values, Variable,
};
use rspirv::spirv::{BuiltIn, Decoration, Op};

use super::memory::Pointee;
use super::{Known, Lowerer, one};
use crate::binary::{Id, Instruction, number};
use crate::error::{Result, ensure, error};
use crate::link::{Output, Program, Symbol};
use crate::names;
use crate::types::{Kind, Type};

/// The size of all module-scope variables.
const MAX_GLOBAL_BYTES: u64 = 1 << 30;

/// The value of an integer constant, which may be computed from specialisation constants.
pub fn evaluate(program: &Program, output: &mut Output, symbol: Symbol) -> Result<u64> {
    let mut lowerer = Lowerer::new(program, symbol.unit, output, Function::default());
    let values = lowerer.value(symbol.id)?.values;
    let bits = values.first().and_then(|&value| lowerer.bits(value));
    bits.ok_or_else(|| error!("{} must be a constant", lowerer.unit.listing.name(symbol.id)))
}

/// The global of a module-scope variable, even if no kernel uses it.
pub fn global(program: &Program, output: &mut Output, symbol: Symbol) -> Result<Option<GlobalId>> {
    let mut lowerer = Lowerer::new(program, symbol.unit, output, Function::default());
    let address = lowerer.value(symbol.id)?.values;
    Ok(match address.first().and_then(|it| lowerer.known.get(it)) {
        Some(&Known::Address(global, _)) => Some(global),
        _ => None,
    })
}

/// Gives a global the bytes of its initialiser.
pub fn initialize(program: &Program, output: &mut Output, id: GlobalId) -> Result<()> {
    let symbol = output.global_symbols[id.index()];
    let mut lowerer = Lowerer::new(program, symbol.unit, output, Function::default());
    let variable = lowerer.unit.binary.require(symbol.id)?;
    let Some(&initializer) = variable.operands.get(1) else { return Ok(()) };
    let written =
        lowerer.pointee_type(variable.ty).and_then(|ty| lowerer.write(id, 0, ty, initializer));
    written.map_err(|error| error.at(lowerer.unit.line(&variable)))
}

impl<'a> Lowerer<'a, '_> {
    /// Defines an id that lies outside functions.
    pub(super) fn materialize(&mut self, id: Id) -> Result<()> {
        let inst = self.unit.binary.require(id)?;
        let is_global = inst.op == Op::Variable
            && inst.operands[0] != rspirv::spirv::StorageClass::Function as u32;
        if !(is_global || inst.op == Op::Undef || inst.op.is_constant()) {
            return Ok(());
        }
        let defined = self.nested(|this| this.in_prologue(|this| this.define_constant(&inst)));
        defined.map_err(|error| error.at(self.unit.line(&inst)))
    }

    fn define_constant(&mut self, inst: &Instruction) -> Result<()> {
        let ty = self.result_type(inst)?;
        let spec_id = self.unit.annotations.value(inst.id, Decoration::SpecId);
        let special = spec_id.and_then(|id| self.unit.specializations.get(&id));
        let special = special.map(|bytes| oclemu_ir::bits_from_bytes(bytes));
        let values = match inst.op {
            Op::Variable => return self.module_variable(inst),
            Op::SpecConstantOp => {
                let op = Op::from_u32(inst.operands[0])
                    .ok_or_else(|| error!("its operation is not known"))?;
                return self.compute(&Instruction { op, operands: inst.rest(1), ..*inst });
            }
            Op::ConstantTrue | Op::ConstantFalse | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let default = matches!(inst.op, Op::ConstantTrue | Op::SpecConstantTrue);
                one(self.constant(Scalar::Bool, special.map_or(default, |bits| bits != 0).into()))
            }
            Op::Constant | Op::SpecConstant => {
                let (scalar, _) = self.result_shape(inst)?;
                ensure!(scalar != Scalar::Bool, "{} cannot give a `bool`", inst.name());
                one(self.constant(scalar, special.unwrap_or(number(inst.operands))))
            }
            Op::ConstantComposite | Op::SpecConstantComposite => self.construct(inst)?,
            Op::ConstantNull => ty.scalars().map(|scalar| self.constant(scalar, 0)).collect(),
            Op::Undef => self.undefined_values(ty),
            Op::ConstantSampler => {
                // As OpenCL C's CLK_ADDRESS, CLK_NORMALIZED_COORDS and CLK_FILTER constants.
                let [addressing, normalized, filter] =
                    [0, 1, 2].map(|it| u64::from(inst.operands[it]));
                ensure!(
                    addressing <= 4 && normalized <= 1 && filter <= 1,
                    "there is no such sampler"
                );
                one(self.constant(Scalar::U32, addressing << 1 | normalized | 0x10 << filter))
            }
            _ => return Err(error!("{} is not supported", inst.name())),
        };
        self.define(inst, values, Pointee::default())
    }

    /// An optimiser uses `undef` wherever a value does not matter, so it must not count as unset.
    pub(super) fn undefined_values(&mut self, ty: &Type) -> Values {
        ty.scalars().map(|scalar| self.undefined_value(scalar)).collect()
    }

    pub(super) fn undefined_value(&mut self, scalar: Scalar) -> oclemu_ir::Value {
        let zero = self.constant(scalar, 0);
        self.undefined.insert(zero);
        zero
    }

    fn module_variable(&mut self, inst: &Instruction) -> Result<()> {
        let object = self.pointee_type(inst.ty)?;
        if let Some(builtin) = self.unit.annotations.value(inst.id, Decoration::BuiltIn) {
            let builtin = BuiltIn::from_u32(builtin)
                .ok_or_else(|| error!("this built-in variable is not known"))?;
            let (values, address) = (self.builtin_variable(builtin, object)?, self.hidden(object)?);
            self.store_hidden(address, object, &values);
            return self.define(inst, one(address), Pointee::whole(object, AddressSpace::Private));
        }
        let symbol = self.program.resolve(Symbol { unit: self.unit_index, id: inst.id });
        let symbol = symbol
            .map_err(|name| error!("`{}` is used but never defined", names::demangle(&name)))?;
        let variable = self.describe_module_variable(symbol)?;
        let space = variable.space;
        let address = match space {
            AddressSpace::Local => {
                self.output.locals.insert(symbol, variable);
                *self.locals.entry(symbol).or_insert_with(|| self.builder.new_value(Scalar::U64))
            }
            AddressSpace::Global | AddressSpace::Constant => {
                let id = self.global_id(symbol, variable)?;
                let address =
                    self.builder.emit(InstKind::GlobalAddress(id), &[], &[Scalar::U64])[0];
                self.known.insert(address, Known::Address(id, 0));
                address
            }
            _ => {
                return Err(error!(
                    "a module-scope variable in {} memory is not supported",
                    space.name()
                ));
            }
        };
        self.define(inst, one(address), Pointee::whole(object, space))
    }

    fn describe_module_variable(&mut self, symbol: Symbol) -> Result<Variable> {
        let home = &self.program.units[symbol.unit];
        let inst = home.binary.require(symbol.id)?;
        let (Op::Variable, &Kind::Pointer(space, to)) = (inst.op, &home.ty(inst.ty)?.kind) else {
            return Err(error!("this is linked to something that is no variable"));
        };
        let object = home.sized(to)?;
        let declared = home.places.globals.get(&symbol.id);
        let name = match (declared, home.annotations.symbol(symbol.id)) {
            (Some(declared), _) => declared.name.clone(),
            // Clang names a string `.str`, and a kernel's own variable `kernel.variable`.
            (_, Some(name)) if name.starts_with(".str") => String::new(),
            (_, Some(name)) => match names::unqualified(&names::demangle(&name)).split_once('.') {
                Some((_, own)) => own.into(),
                None => names::unqualified(&names::demangle(&name)).into(),
            },
            (None, None) => home.listing.name(symbol.id),
        };
        let span =
            declared.and_then(|it| home.places.declared(self.output.sources, it.position, &name));
        Ok(Variable {
            name,
            ty: declared.map_or(object.ir, |it| {
                self.output.shown_type((symbol.unit, home), it.ty, object.ir)
            }),
            space,
            global: None,
            align: object.align,
            scope: ScopeId(1),
            is_parameter: false,
            span: span.unwrap_or(home.line(&inst)),
        })
    }

    fn global_id(&mut self, symbol: Symbol, variable: Variable) -> Result<GlobalId> {
        let output = &mut *self.output;
        if let Some(&id) = output.global_ids.get(&symbol) {
            return Ok(id);
        }
        let Variable { name, ty, space, align, span, .. } = variable;
        output.global_bytes += output.types.size(ty);
        ensure!(
            output.global_bytes <= MAX_GLOBAL_BYTES,
            "the program's variables take more than the limit of 1 GiB"
        );
        let id = GlobalId::new(output.globals.len());
        output.globals.push(Global {
            name,
            ty,
            space,
            align,
            span,
            bytes: Vec::new(),
            pointers: Vec::new(),
        });
        output.global_symbols.push(symbol);
        output.global_ids.insert(symbol, id);
        Ok(id)
    }

    /// Writes a constant of type `ty` into a global, part by part, as it may be too large for a value.
    fn write(&mut self, global: GlobalId, offset: u64, ty: &Type, id: Id) -> Result<()> {
        let inst = self.unit.binary.require(id)?;
        let is_composite = matches!(inst.op, Op::ConstantComposite | Op::SpecConstantComposite);
        self.spend(0)?;
        match &ty.kind {
            _ if matches!(inst.op, Op::ConstantNull | Op::Undef) || ty.size == 0 => Ok(()),
            Kind::Array(element, length) if is_composite => {
                let mut parts = (0..*length).zip(inst.operands);
                parts.try_for_each(|(index, &part)| {
                    self.write(global, offset + index * element.size, element, part)
                })
            }
            Kind::Struct(members) if is_composite => {
                let mut parts = members.iter().zip(inst.operands);
                parts.try_for_each(|(member, &part)| {
                    self.write(global, offset + member.offset, &member.ty, part)
                })
            }
            _ => self.write_value(global, offset, ty, id),
        }
    }

    fn write_value(&mut self, global: GlobalId, offset: u64, ty: &Type, id: Id) -> Result<()> {
        let (values, name) = (self.value(id)?.values, || self.unit.listing.name(id));
        ensure!(self.fits(&values, ty), "{} does not have the type that it initialises", name());
        let offsets = ty.runs().into_iter().flat_map(|run| {
            let size = u64::from(run.scalar.bytes());
            (0..u64::from(run.count)).map(move |index| (offset + run.offset + index * size, size))
        });
        let global = &mut self.output.globals[global.index()];
        for (value, (offset, size)) in values.iter().zip(offsets) {
            let bits = match self
                .known
                .get(value)
                .ok_or_else(|| error!("{} is not a constant", name()))?
            {
                Known::Bits(bits) => *bits,
                &Known::Address(target, addend) => {
                    global.pointers.push((offset, target));
                    addend as u64
                }
            };
            let range = offset as usize..(offset + size) as usize;
            global.bytes.resize(global.bytes.len().max(range.end), 0);
            global.bytes[range].copy_from_slice(&bits.to_le_bytes()[..size as usize]);
        }
        Ok(())
    }
}
