//! Changes a finished function. The debugger and `diff` instrument kernels with this.

use oclemu_source::Span;

use crate::{BlockId, Builder, Function, Inst, InstKind, Op, Terminator, Value};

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
