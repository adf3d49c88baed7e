//! Changes a finished function. The debugger and `diff` instrument kernels with this.

use oclemu_source::Span;

use crate::{BlockId, Builder, Function, Inst, InstKind, Op, Scalar, Terminator, Value};

/// A [`Builder`], or a pass that holds one.
pub trait Rewrite: Sized {
    fn builder(&mut self) -> &mut Builder;

    /// Emits a block anew. `visit` gets each instruction with its index, and pushes it or what
    /// replaces it. Last it gets `None`, for the place before the terminator. It may go on in new
    /// blocks, the last of which gets the terminator.
    fn rewrite(&mut self, block: BlockId, mut visit: impl FnMut(&mut Self, usize, Option<Inst>)) {
        let builder = self.builder();
        builder.block = block;
        let old = &mut builder.function.blocks[block.index()];
        let (insts, terminator, span) =
            (std::mem::take(&mut old.insts), old.terminator.clone(), old.span);
        for (index, inst) in insts.into_iter().map(Some).chain([None]).enumerate() {
            visit(self, index, inst);
        }
        let builder = self.builder();
        let last = &mut builder.function.blocks[builder.block.index()];
        (last.terminator, last.span) = (terminator, span);
    }
}

impl Rewrite for Builder {
    fn builder(&mut self) -> &mut Builder {
        self
    }
}

impl Builder {
    /// Takes a function whose blocks exist. What is inserted gets [`Span::NONE`].
    pub fn resume(function: Function) -> Self {
        Self { function, block: BlockId(0), span: Span::NONE }
    }

    /// Emits `then` so that it runs only if `condition` holds.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (inside, after) = (self.new_block(), self.new_block());
        self.terminate(Terminator::Branch { condition, then: inside, otherwise: after });
        self.block = inside;
        then(self);
        self.terminate(Terminator::Jump(after));
        self.block = after;
    }

    /// A `float`, or a zero of its sign if it is denormal.
    pub fn flush_denormal(&mut self, value: Value) -> Value {
        let magnitude = self.op(Op::Abs, Scalar::F32, &[value]);
        let [least, sign] =
            [f32::MIN_POSITIVE, -0.0].map(|it| self.constant(Scalar::U32, it.to_bits().into()));
        let is_tiny = self.op(Op::Lt, Scalar::U32, &[magnitude, least]);
        let zero = self.op(Op::And, Scalar::U32, &[value, sign]);
        self.op(Op::Select, Scalar::F32, &[is_tiny, zero, value])
    }

    /// Defines the results of an instruction that was not pushed again, as copies of `values`.
    pub fn substitute(&mut self, inst: &Inst, values: &[Value]) {
        for (&to, &from) in inst.results.iter().zip(values) {
            let ty = self.type_of(to);
            let (operands, results) = ([from][..].into(), [to][..].into());
            self.push(Inst {
                kind: InstKind::Op(Op::cast(ty), ty),
                operands,
                results,
                span: inst.span,
            });
        }
    }
}
