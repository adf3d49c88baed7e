//! Makes a module of each block that a kernel can enqueue, directly or through its children.

use std::sync::Arc;

use oclemu_ir::enqueue::{CAPTURES, Enqueues, Site};
use oclemu_ir::{FunctionId, InstKind, KernelInfo, Module, Parameter, Qualifiers, Scalar, Value};
use oclemu_source::Span;
use rustc_hash::FxHashMap;

use crate::lower::Numbering;
use crate::typed::{DeviceCall, EnqueuedBlock, FunctionRef};
use crate::{Program, link};

impl Program {
    /// For the module of the kernel whose function this is.
    pub(crate) fn enqueues(&self, kernel: FunctionRef, module: &Module) -> Option<Enqueues> {
        let own = self.log_used_by(module)?;
        let calls = std::iter::once((kernel, Span::NONE));
        let reached = link::reached(&self.tables, &self.names, calls).unwrap_or_default();
        let mut modules = FxHashMap::default();
        let site = |call: &DeviceCall| {
            let is_reached = |block: &EnqueuedBlock| reached.contains(&block.function);
            let block = call.block.filter(is_reached).map(|block| {
                let make = || self.block_module(&module.kernel, call, block).expect_valid();
                Arc::clone(modules.entry(block.function).or_insert_with(make))
            });
            let function = self.names[self.tables[call.function].name].to_owned();
            Site { action: call.action, span: call.span, function, block }
        };
        Some(Enqueues { sites: self.tables.device_calls.iter().map(site).collect(), ..own })
    }

    /// The functions of the module of the block that starts here.
    pub(crate) fn block_numbering(&self, span: Span) -> Option<Numbering> {
        let mut blocks = self.tables.device_calls.iter().filter_map(|call| call.block);
        let block = blocks.find(|block| self.tables[block.function].span == span)?;
        let mut numbering = Numbering::default();
        numbering.id(block.function);
        numbering.lower_from(0, &self.tables, &self.names);
        Some(numbering)
    }

    fn log_used_by(&self, module: &Module) -> Option<Enqueues> {
        let log = self.tables.device_log?;
        let mut insts = module.functions.iter().flat_map(|function| function.insts());
        let is_used = insts.any(|inst| inst.kind == InstKind::GlobalAddress(log));
        is_used.then_some(Enqueues { log, sites: Vec::new() })
    }

    fn block_module(&self, root: &KernelInfo, call: &DeviceCall, block: EnqueuedBlock) -> Module {
        let (declared, types) = (&self.tables[block.function], self.types());
        let parameter = |name: &str, ty, span| Parameter {
            name: name.into(),
            ty,
            type_name: types.name(ty),
            qualifiers: Qualifiers::NONE,
            span,
        };
        let variables = declared.body.iter().flat_map(|body| &body.variables);
        let locals = variables.take(declared.parameters.len()).skip(1);
        let locals = locals.map(|it| parameter(&it.name, it.ty, it.span));
        let captures = parameter(CAPTURES, block.captures, declared.span);
        let line = self.sources().line(declared.span).map_or(0, |(_, line)| line);
        let kernel = KernelInfo {
            name: format!("{}_block_{line}", &self.names[self.tables[call.function].name]),
            span: declared.span,
            parameters: root.parameters.iter().cloned().chain([captures]).chain(locals).collect(),
            finite_math: root.finite_math,
            uniform_groups: block.uniform_groups,
            ..KernelInfo::default()
        };

        let mut numbering = Numbering::default();
        let entry: FunctionId = numbering.id(block.function);
        let mut functions = numbering.lower_from(0, &self.tables, &self.names);
        let function = &mut functions[entry.index()];
        let shapes =
            root.parameters.iter().map(|it| types.values(it.ty).unwrap_or((Scalar::U64, 1)));
        let first = function.values.len();
        function.values.extend(shapes.flat_map(|(ty, count)| vec![ty; count.into()]));
        function.parameters.splice(..0, (first..function.values.len()).map(Value::new));
        let module = self.assemble(kernel, entry, functions);
        Module { enqueues: self.log_used_by(&module), ..module }
    }
}
