//! A translated program, and the part of it that each kernel reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use oclemu_ir::{
    Access, AddressSpace, BlockId, Builder, Function, FunctionId, Global, GlobalId, Inst, InstKind,
    KernelInfo, Module, Rewrite, Scalar, ScopeId, TypeId, Value, Values, Variable, VariableId,
};
use oclemu_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Result, ensure, error};
use crate::link::{Output, Symbol, Translated};

#[derive(Debug)]
pub struct Executable {
    /// Each with its function.
    pub kernels: Vec<(KernelInfo, FunctionId)>,
    pub functions: Vec<Function>,
    pub globals: Vec<Global>,
    /// The kernels that construct program-scope objects, by name.
    pub initializers: Vec<String>,
    /// The variables that a host may read and write.
    pub host_names: FxHashMap<String, GlobalId>,
    results: Vec<Vec<NamedValue>>,
}

/// The result of an instruction in a function that a debugger steps as a listing.
#[derive(Debug)]
pub struct NamedValue {
    pub name: String,
    pub ty: TypeId,
    pub values: Values,
    pub span: Span,
    pub is_parameter: bool,
}

impl Executable {
    pub(crate) fn new(
        kernels: Vec<(KernelInfo, FunctionId)>,
        translated: Vec<Translated>,
        output: Output,
    ) -> Result<Self> {
        let mut names = FxHashSet::default();
        if let Some((twin, _)) = kernels.iter().find(|(kernel, _)| !names.insert(&kernel.name)) {
            return Err(error!("two kernels are named `{}`", twin.name).at(twin.span));
        }
        let (kernel, entry) = kernels.first().cloned().unwrap_or_default();
        let (functions, uses): (_, Vec<_>) =
            translated.into_iter().map(|it| (it.function, (it.is_kernel, it.locals))).unzip();
        let mut whole = Module {
            kernel,
            entry,
            functions,
            globals: output.globals.as_slice().into(),
            types: Arc::new(output.types.clone()),
            sources: Arc::default(),
            enqueues: None,
        };
        let order = whole.callees_first().map_err(|id| {
            let Function { name, span, .. } = &whole.functions[id.index()];
            error!("`{name}` calls itself, which OpenCL does not allow").at(*span)
        })?;
        pass_locals_down(&mut whole.functions, &order, uses, &output)?;
        let functions = whole.functions.clone();
        if !kernels.is_empty() {
            whole.validate().map_err(|invalid| {
                let function = functions.iter().find(|it| it.name == invalid.function);
                let block = function.and_then(|it| it.blocks.get(invalid.block.index()));
                let error = error!("the operands of an instruction do not fit it: {invalid}");
                error.at(block.map(|it| it.span).unwrap_or_default())
            })?;
        }
        Ok(Self {
            kernels,
            functions,
            globals: output.globals,
            initializers: output.initializers,
            host_names: output.host_names,
            results: output.results,
        })
    }

    /// The variables that [`Self::with_named_results`] gives a function.
    pub fn variables(&self, id: FunctionId) -> Vec<Variable> {
        let results = self.results[id.index()].iter().map(|result| Variable {
            name: result.name.clone(),
            ty: result.ty,
            space: AddressSpace::Private,
            global: None,
            align: 1,
            scope: ScopeId((!result.is_parameter).into()),
            is_parameter: result.is_parameter,
            span: result.span,
        });
        self.functions[id.index()].variables.iter().cloned().chain(results).collect()
    }

    /// A function that also keeps each result of its listing in a variable, such as `%12`, so that a
    /// debugger can show it.
    pub fn with_named_results(&self, id: FunctionId, function: Function) -> Function {
        let results = &self.results[id.index()];
        let mut builder = Builder::resume(function);
        let mut waiting = FxHashMap::<Value, Vec<_>>::default();
        let first = builder.function.variables.len();
        builder.function.variables = self.variables(id);
        for (variable, result) in (first..).map(VariableId::new).zip(results) {
            for (index, &value) in (0..).zip(&result.values) {
                waiting.entry(value).or_default().push((variable, index));
            }
        }
        let mut keep = |builder: &mut Builder, values: &[Value]| {
            for &value in values {
                for (variable, index) in waiting.remove(&value).into_iter().flatten() {
                    let (ty, start) = (builder.type_of(value), builder.address(variable));
                    let pointer = builder.offset_bytes(start, index * i64::from(ty.bytes()));
                    builder.store(
                        Access { ty, space: AddressSpace::Private, align: 1, aggregate: true },
                        pointer,
                        &[value],
                    );
                }
            }
        };
        for block in (0..builder.function.blocks.len()).map(BlockId::new) {
            builder.rewrite(block, |builder, index, inst| {
                if (block, index) == (BlockId(0), 0) {
                    keep(builder, &builder.function.parameters.clone());
                }
                if let Some(inst) = inst {
                    builder.push(inst.clone());
                    keep(builder, &inst.results);
                }
            });
        }
        builder.function
    }

    /// The functions that a kernel reaches, its own first, each with its id in the program. Their
    /// calls are numbered by that list.
    pub fn functions_of(&self, kernel: usize) -> Vec<(FunctionId, Function)> {
        let mut order = vec![self.kernels[kernel].1];
        let mut numbers = FxHashMap::from_iter([(order[0], FunctionId(0))]);
        let mut functions = Vec::new();
        while let Some(&id) = order.get(functions.len()) {
            let mut function = self.functions[id.index()].clone();
            for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
                if let InstKind::Call(callee) = &mut inst.kind {
                    *callee = *numbers.entry(*callee).or_insert_with(|| {
                        order.push(*callee);
                        FunctionId::new(order.len() - 1)
                    });
                }
            }
            functions.push((id, function));
        }
        functions
    }
}

/// SPIR-V declares variables in local memory for the whole module, and the IR in one function. So a
/// kernel declares all that it reaches, and other functions take their addresses as parameters.
fn pass_locals_down(
    functions: &mut [Function],
    callees_first: &[FunctionId],
    mut uses: Vec<(bool, BTreeMap<Symbol, Value>)>,
    output: &Output,
) -> Result<()> {
    let mut needs = vec![BTreeSet::<Symbol>::new(); functions.len()];
    let mut passed = 0;
    for &id in callees_first {
        let (function, (is_kernel, addresses)) =
            (&mut functions[id.index()], &mut uses[id.index()]);
        for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
            let InstKind::Call(callee) = inst.kind else { continue };
            for &local in &needs[callee.index()] {
                inst.operands.push(*addresses.entry(local).or_insert_with(|| {
                    function.values.push(Scalar::U64);
                    Value::new(function.values.len() - 1)
                }));
            }
            passed += needs[callee.index()].len();
            ensure!(passed <= Function::MAX_SIZE, "too many calls reach variables in local memory");
        }
        if *is_kernel {
            let declare = |(local, &address): (&Symbol, &Value)| {
                function.variables.push(output.locals[local].clone());
                let kind = InstKind::VariableAddress(VariableId::new(function.variables.len() - 1));
                let results = Values::from_slice(&[address]);
                Inst { kind, operands: Values::new(), results, span: function.span }
            };
            let declarations: Vec<_> = addresses.iter().map(declare).collect();
            function.blocks[0].insts.splice(0..0, declarations);
        } else {
            function.parameters.extend(addresses.values());
            needs[id.index()] = addresses.keys().copied().collect();
        }
    }
    Ok(())
}
