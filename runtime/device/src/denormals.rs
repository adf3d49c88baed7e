//! Flushes `float` denormals to zero, as some devices always do and the others do on request.

use std::sync::Arc;

use oclemu_frontend::Program;
use oclemu_ir::{BlockId, Builder, InstKind, Op, Rewrite, Scalar, ValidModule};

use crate::{Device, Origin};

impl Device {
    /// The code of the kernel with this index, as the device would run it.
    pub fn module(&self, program: &Program, kernel: usize) -> Arc<ValidModule> {
        let module = program.module(kernel);
        let is_asked = program.units().any(|(_, options)| options.denorms_are_zero);
        let flushes =
            self.stated.denormals == Some(false) || is_asked && self.origin != Origin::Own;
        if flushes { flushed(&module) } else { module }
    }
}

fn flushed(module: &ValidModule) -> Arc<ValidModule> {
    module.edit(|module| {
        for function in &mut module.functions {
            let mut builder = Builder::resume(std::mem::take(function));
            (0..builder.function.blocks.len()).for_each(|it| flush(&mut builder, BlockId::new(it)));
            *function = builder.function;
        }
        module.blocks_mut().for_each(|block| *block = flushed(block));
    })
}

/// Flushes the operands and results of arithmetic. Copies and changes of sign keep their bits.
fn flush(builder: &mut Builder, block: BlockId) {
    builder.rewrite(block, |builder, _, inst| {
        let Some(inst) = inst else { return };
        let (op, ty) = match inst.kind {
            InstKind::Op(Op::Select | Op::Neg | Op::Abs | Op::Copysign | Op::Check(_), _) => {
                return builder.push(inst);
            }
            InstKind::Op(op, ty) if ty == Scalar::F32 && op != Op::cast(ty) => (op, ty),
            InstKind::Op(op, Scalar::F64) if op.result(Scalar::F64) == Scalar::F32 => {
                (op, Scalar::F64)
            }
            _ => return builder.push(inst),
        };
        builder.span = inst.span;
        let mut operands = inst.operands.clone();
        for (index, operand) in operands.iter_mut().enumerate() {
            if op.operand(ty, index) == Scalar::F32 {
                *operand = builder.flush_denormal(*operand);
            }
        }
        let mut result = builder.op(op, ty, &operands);
        if op.result(ty) == Scalar::F32 {
            result = builder.flush_denormal(result);
        }
        builder.substitute(&inst, &[result]);
    });
}
