//! The built-ins of device-side enqueue: the rules for their blocks, and the list of their calls.

use oclemu_builtins::{Call, CallSite};
use oclemu_ir::enqueue::{Action, HEADER_BYTES};
use oclemu_ir::{AddressSpace, GlobalId, Qualifiers, Scalar, Type};
use oclemu_source::Span;

use super::{Checked, Checker};
use crate::typed::{BlockType, DeviceCall, EnqueuedBlock, ExprId, scalar_type};

impl Checker<'_> {
    pub(super) fn device_call(
        &mut self,
        call: &Call,
        arguments: &[ExprId],
        span: Span,
    ) -> Checked<CallSite> {
        let Some(function) = self.flow.function.filter(|_| !self.is_fragment) else {
            return self.fail(span, format!("only a running kernel can call `{}`", call.builtin));
        };
        let action = call.device_action();
        let block = call.block_argument().map(|at| {
            let sizes = (action == Some(Action::Kernel)).then(|| &arguments[at + 1..]);
            self.enqueued_block(arguments[at], sizes)
        });
        let (block, index) = (block.transpose()?, self.tables.device_calls.len());
        if let Some(action) = action {
            self.tables.device_calls.push(DeviceCall { action, span, function, block });
            self.body.device_calls.extend((!self.is_unevaluated).then_some(index));
        }
        Ok(CallSite {
            log: self.device_log(span),
            index: index as u32,
            uniform_groups: self.dialect.uniform_groups,
            names_errors: self.dialect.is_for_debugging,
        })
    }

    /// `sizes` are those of its local arguments, unless the block is only asked about.
    fn enqueued_block(
        &mut self,
        value: ExprId,
        sizes: Option<&[ExprId]>,
    ) -> Checked<EnqueuedBlock> {
        let (ty, span) = (self.type_of(value), self.span_of(value));
        let Some(BlockType { function: Some(function), parameters, .. }) =
            self.tables.blocks.get(&ty).cloned()
        else {
            return self.fail(span, format!("expected a block, but this is {}", self.quote(ty)));
        };
        let is_local =
            |&ty: &_| matches!(self.kind(ty), Type::Pointer { space: AddressSpace::Local, .. });
        if !parameters.iter().all(is_local) {
            return self.fail(span, "a block that is enqueued can take only `local` pointers");
        }
        if let Some(sizes) = sizes.filter(|sizes| sizes.len() != parameters.len()) {
            let (expected, given) = (parameters.len(), sizes.len());
            let message = format!(
                "each parameter of the block needs a size after it: expected {expected}, have {given}"
            );
            return self.fail(span, message);
        }
        for &size in sizes.unwrap_or_default() {
            self.require_integer(size, "the size of a local argument")?;
        }
        let captures = self.pointer_to(ty, AddressSpace::Constant, Qualifiers::NONE);
        Ok(EnqueuedBlock { function, captures, uniform_groups: self.dialect.uniform_groups })
    }

    fn device_log(&mut self, span: Span) -> GlobalId {
        if let Some(log) = self.tables.device_log {
            return log;
        }
        let (element, length) = (scalar_type(Scalar::U64), Some(HEADER_BYTES / 8));
        let ty = self.intern(Type::Array { element, length });
        let log = self.add_global("__device_queue", ty, AddressSpace::Global, span);
        self.tables.global_states[log.index()].is_defined = true;
        *self.tables.device_log.insert(log)
    }
}
