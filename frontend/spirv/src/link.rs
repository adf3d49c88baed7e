//! Reads the modules of a program, joins imports to exports, and translates what the kernels reach.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use oclemu_ir::{Function, FunctionId, Global, GlobalId, Types, Value, Variable};
use oclemu_source::{Diagnostic, SourceFile, SourceMap, Span};
use rspirv::spirv::{AddressingModel, ExecutionModel, LinkageType, Op};
use rustc_hash::FxHashMap;

use crate::annotations::Annotations;
use crate::binary::{Binary, Id, Instruction};
use crate::debug::{DebugTypes, Places};
use crate::error::{Error, Result, ensure, error};
use crate::executable::NamedValue;
use crate::listing::Listing;
use crate::types::Type;
use crate::{Executable, Input, kernel, lower};

/// Reads a source file that debug information names.
pub type ReadFile<'a> = &'a mut dyn FnMut(&Path) -> Option<SourceFile>;

/// A module that has been read.
pub struct Unit<'a> {
    pub binary: &'a Binary,
    pub specializations: &'a BTreeMap<u32, Vec<u8>>,
    pub uniform_groups: bool,
    pub annotations: Annotations<'a>,
    pub listing: Listing,
    pub places: Places,
    /// One that is not supported is an error only where it is used.
    pub types: FxHashMap<Id, Result<Rc<Type>>>,
}

/// An id of one of the program's modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol {
    pub unit: usize,
    pub id: Id,
}

pub struct Program<'a> {
    pub units: Vec<Unit<'a>>,
    exports: FxHashMap<String, (Symbol, LinkageType)>,
}

/// A function to translate. One that is both a kernel and called is translated twice, since only
/// a kernel declares local variables.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Callee {
    pub symbol: Symbol,
    /// The index of its `OpEntryPoint`, as several may name one function.
    pub entry_point: Option<usize>,
}

/// What has been translated so far.
pub struct Output<'a> {
    pub types: &'a mut Types,
    pub sources: &'a mut SourceMap,
    pub debug_types: DebugTypes,
    pub globals: Vec<Global>,
    pub global_ids: FxHashMap<Symbol, GlobalId>,
    /// The variable behind each global.
    pub global_symbols: Vec<Symbol>,
    pub global_bytes: u64,
    pub initializers: Vec<String>,
    pub host_names: FxHashMap<String, GlobalId>,
    /// The module-scope variables in local memory that are used.
    pub locals: FxHashMap<Symbol, Variable>,
    /// The scalars that have been made or copied, which [`lower`] limits.
    pub work: usize,
    /// For each function.
    pub results: Vec<Vec<NamedValue>>,
    callees: Vec<Callee>,
    callee_ids: FxHashMap<Callee, FunctionId>,
}

/// A function whose local variables have no address yet.
pub struct Translated {
    pub function: Function,
    pub is_kernel: bool,
    /// The value that stands for the address of each.
    pub locals: BTreeMap<Symbol, Value>,
}

impl Output<'_> {
    /// The id of a function, which is translated in its turn.
    pub fn function_id(&mut self, callee: Callee) -> FunctionId {
        *self.callee_ids.entry(callee).or_insert_with(|| {
            self.callees.push(callee);
            FunctionId::new(self.callees.len() - 1)
        })
    }
}

/// Translates a program. Its listings and source files go to `sources`, and its types to `types`.
pub fn link(
    inputs: &[Input],
    types: &mut Types,
    sources: &mut SourceMap,
    read: ReadFile,
) -> Result<Executable, Box<Diagnostic>> {
    let mut output = Output {
        types,
        sources,
        debug_types: DebugTypes::default(),
        globals: Vec::new(),
        global_ids: FxHashMap::default(),
        global_symbols: Vec::new(),
        global_bytes: 0,
        initializers: Vec::new(),
        host_names: FxHashMap::default(),
        locals: FxHashMap::default(),
        work: 0,
        results: Vec::new(),
        callees: Vec::new(),
        callee_ids: FxHashMap::default(),
    };
    let mut program = Program { units: Vec::new(), exports: FxHashMap::default() };
    let added = inputs.iter().try_for_each(|input| program.add(input, &mut output, read));
    added.and_then(|()| program.translate(output)).map_err(|Error { message, span }| {
        Box::new(Diagnostic::error(span.unwrap_or(Span::NONE), message))
    })
}

impl<'a> Program<'a> {
    fn add(&mut self, input: &Input<'a>, output: &mut Output, read: ReadFile) -> Result<()> {
        let &Input { name, binary, specializations, uniform_groups } = input;
        let annotations = Annotations::of(binary);
        let mut listing = Listing::of(binary, &annotations);
        let places = Places::of(name, binary, &annotations, &mut listing, output.sources, read)?;
        let (unit, types) = (self.units.len(), FxHashMap::default());
        self.units.push(Unit {
            binary,
            specializations,
            uniform_groups,
            annotations,
            listing,
            places,
            types,
        });
        let mut has_model = false;
        for inst in binary.instructions() {
            has_model |= inst.op == Op::MemoryModel;
            self.declare(unit, &inst, output)
                .map_err(|error| error.at(self.units[unit].line(&inst)))?;
        }
        ensure!(has_model, "{name} has no OpMemoryModel, so it is damaged or cut short");
        Ok(())
    }

    fn declare(&mut self, unit: usize, inst: &Instruction, output: &mut Output) -> Result<()> {
        match inst.op {
            Op::MemoryModel => check_addressing(inst),
            Op::EntryPoint => {
                let is_kernel = inst.operands[0] == ExecutionModel::Kernel as u32;
                ensure!(is_kernel, "this entry point is a shader, and not an OpenCL kernel");
                Ok(())
            }
            Op::Function | Op::Variable => self.export(Symbol { unit, id: inst.id }),
            Op::TypeForwardPointer => {
                let pointer = self.units[unit].binary.require(inst.operands[0])?;
                ensure!(pointer.op == Op::TypePointer, "this names no pointer type");
                self.declare(unit, &pointer, output)
            }
            _ if inst.ty == 0 && inst.id != 0 && inst.op.is_type() => {
                let length = match inst.op {
                    Op::TypeArray => {
                        lower::evaluate(self, output, Symbol { unit, id: inst.operands[1] })
                    }
                    _ => Ok(0),
                };
                let unit = &mut self.units[unit];
                let ty = length.and_then(|length| unit.declare_type(inst, length, output.types));
                let ty = ty.map(Rc::new).map_err(|error| error.at(unit.line(inst)));
                unit.types.insert(inst.id, ty);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn export(&mut self, symbol: Symbol) -> Result<()> {
        let linkage = self.units[symbol.unit].annotations.linkage(symbol.id);
        let Some((name, kind)) = linkage.filter(|(_, kind)| *kind != LinkageType::Import) else {
            return Ok(());
        };
        match (self.exports.get(&name), kind) {
            (Some(&(other, LinkageType::Export)), LinkageType::Export)
                if other.unit != symbol.unit =>
            {
                return Err(error!(
                    "`{}` is defined more than once",
                    crate::names::demangle(&name)
                ));
            }
            (None, _) | (_, LinkageType::Export) => _ = self.exports.insert(name, (symbol, kind)),
            _ => {}
        }
        Ok(())
    }

    /// The definition of a function or a variable, or the name of an import that has none.
    pub fn resolve(&self, symbol: Symbol) -> Result<Symbol, String> {
        match self.units[symbol.unit].annotations.linkage(symbol.id) {
            None | Some((_, LinkageType::Export)) => Ok(symbol),
            Some((name, _)) => self.exports.get(&name).map(|&(symbol, _)| symbol).ok_or(name),
        }
    }

    fn translate(&self, mut output: Output) -> Result<Executable> {
        let mut kernels = Vec::new();
        for (index, unit) in self.units.iter().enumerate() {
            for entry in &unit.annotations.entry_points {
                let kernel = kernel::describe(self, &mut output, index, entry);
                kernels.push(kernel.map_err(|error| error.at(unit.line(entry)))?);
            }
            for variable in unit.binary.instructions().filter(|inst| inst.op == Op::Variable) {
                let Some(name) = unit.annotations.host_name(variable.id) else { continue };
                let global =
                    lower::global(self, &mut output, Symbol { unit: index, id: variable.id })?;
                output.host_names.extend(global.map(|global| (name, global)));
            }
        }
        let mut functions = Vec::new();
        while let Some(&callee) = output.callees.get(functions.len()) {
            functions.push(lower::function(self, &mut output, callee)?);
        }
        // An initialiser may take the address of a further variable.
        let mut next = 0;
        while next < output.globals.len() {
            lower::initialize(self, &mut output, GlobalId::new(next))?;
            next += 1;
        }
        Executable::new(kernels, functions, output)
    }
}

fn check_addressing(model: &Instruction) -> Result<()> {
    match AddressingModel::from_u32(model.operands[0]) {
        Some(AddressingModel::Physical64) => Ok(()),
        Some(AddressingModel::Physical32) => {
            Err(error!("the device has 64-bit pointers; compile for spir64 or spirv64"))
        }
        _ => Err(error!(
            "this module is a shader; OpenCL kernels use the Physical64 addressing model"
        )),
    }
}

impl Unit<'_> {
    /// The span of an instruction in the listing.
    pub fn line(&self, inst: &Instruction) -> Span {
        self.places.in_listing(&self.listing, inst.index)
    }
}
