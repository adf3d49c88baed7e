//! Statements, conditions and the order of blocks.

use oclemu_ir::{BlockId, Function, InstKind, Op, Scalar, Terminator, Value};

use super::Lowerer;
use crate::typed::{Case, ExprId, ExprKind, Label, Stmt, deeper};

impl Lowerer<'_> {
    pub(super) fn statements(&mut self, stmts: &[Stmt]) {
        stmts.iter().for_each(|stmt| self.statement(stmt));
    }

    fn statement(&mut self, stmt: &Stmt) {
        self.numbering.size += usize::from(matches!(stmt, Stmt::Stop(..)));
        match *stmt {
            _ if self.is_too_large() => {}
            Stmt::Stop(scope, span) => {
                self.builder.span = span;
                if self.outer.is_none() {
                    self.builder.emit(InstKind::Statement(scope), &[], &[]);
                }
            }
            Stmt::Evaluate(expr) => self.effect(expr),
            Stmt::Declare(variable, span) => {
                self.builder.span = span;
                self.declare(variable);
            }
            Stmt::Initialize(variable, ref initializer) => {
                let place = self.variable(variable, self.body.variables[variable.index()].span);
                self.initialize(&place, initializer);
            }
            Stmt::Label(label) => {
                let block = self.label(label);
                self.continue_in(block);
            }
            Stmt::Goto(label, span) => {
                self.builder.span = span;
                let block = self.label(label);
                self.jump(block);
                self.start_unreachable();
            }
            Stmt::Branch { condition, then, otherwise } => {
                let (then, otherwise) = (self.label(then), self.label(otherwise));
                self.branch(condition, then, otherwise);
                self.start_unreachable();
            }
            Stmt::Switch { value, ref cases, default } => {
                let (ty, _) = self.shape(self.body[value].ty);
                let bits = self.scalar(value);
                self.builder.span = self.body[value].span;
                let default = self.label(default);
                self.search(bits, ty, cases, default);
                self.start_unreachable();
            }
            Stmt::Return(value, span) => {
                match (value, self.result.clone()) {
                    (Some(value), Some(result)) => self.evaluate_into(&result.at(span), value),
                    (Some(value), None) => self.effect(value),
                    (None, _) => {}
                }
                self.builder.span = span;
                let exit = *self.exit.get_or_insert_with(|| self.builder.new_block());
                self.jump(exit);
                self.start_unreachable();
            }
        }
    }

    /// Goes to `then` if a `bool` expression holds, with `&&` and `||` as branches.
    pub(super) fn branch(&mut self, condition: ExprId, then: BlockId, otherwise: BlockId) {
        let body = self.body;
        match body[condition].kind {
            ExprKind::Logical { is_and, left, right } => deeper(|| {
                let undecided = self.builder.new_block();
                if is_and {
                    self.branch(left, undecided, otherwise);
                } else {
                    self.branch(left, then, undecided);
                }
                self.start(undecided);
                self.branch(right, then, otherwise);
            }),
            ExprKind::Op { op: Op::Not, ref operands, .. } => {
                deeper(|| self.branch(operands[0], otherwise, then));
            }
            _ => {
                let value = self.scalar(condition);
                self.builder.span = body[condition].span;
                self.builder.terminate(Terminator::Branch { condition: value, then, otherwise });
            }
        }
    }

    /// A binary search among the cases of a `switch`.
    fn search(&mut self, value: Value, ty: Scalar, cases: &[Case], default: BlockId) {
        if cases.len() > 3 {
            let (low, high) = cases.split_at(cases.len() / 2);
            let pivot = self.builder.constant(ty, high[0].first as u64);
            let condition = self.builder.op(Op::Lt, ty, &[value, pivot]);
            let (then, otherwise) = (self.builder.new_block(), self.builder.new_block());
            self.builder.terminate(Terminator::Branch { condition, then, otherwise });
            for (block, half) in [(then, low), (otherwise, high)] {
                self.start(block);
                self.search(value, ty, half, default);
            }
            return;
        }
        for case in cases {
            let condition = self.is_in_case(value, ty, case);
            let (then, otherwise) = (self.label(case.label), self.builder.new_block());
            self.builder.terminate(Terminator::Branch { condition, then, otherwise });
            self.start(otherwise);
        }
        self.jump(default);
    }

    fn is_in_case(&mut self, value: Value, ty: Scalar, case: &Case) -> Value {
        let first = self.builder.constant(ty, case.first as u64);
        if case.first == case.last {
            return self.builder.op(Op::Eq, ty, &[value, first]);
        }
        let last = self.builder.constant(ty, case.last as u64);
        let bounds = [[first, value], [value, last]].map(|pair| self.builder.op(Op::Le, ty, &pair));
        self.builder.op(Op::And, Scalar::Bool, &bounds)
    }

    fn label(&mut self, label: Label) -> BlockId {
        *self.labels.entry(label).or_insert_with(|| self.builder.new_block())
    }

    pub(super) fn jump(&mut self, to: BlockId) {
        self.builder.terminate(Terminator::Jump(to));
    }

    pub(super) fn start(&mut self, block: BlockId) {
        self.builder.block = block;
        self.order.push(block);
    }

    pub(super) fn continue_in(&mut self, block: BlockId) {
        self.jump(block);
        self.start(block);
    }

    fn start_unreachable(&mut self) {
        let block = self.builder.new_block();
        self.start(block);
    }

    /// Drops the blocks that nothing reaches, and numbers the rest in the order of the source.
    pub(super) fn finish(self) -> Function {
        let (size, is_too_large) = (self.size(), self.is_too_large());
        self.numbering.size = size;
        let mut function = Function { is_too_large, ..self.builder.function };
        let mut unplaced = vec![false; function.blocks.len()];
        let mut pending = vec![BlockId(0)];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut unplaced[block.index()], true) {
                pending.extend(function.blocks[block.index()].terminator.successors());
            }
        }

        // A built-in may have added blocks of its own.
        let all = self.order.into_iter().chain((0..unplaced.len()).map(BlockId::new));
        let order: Vec<_> = all.filter(|it| std::mem::take(&mut unplaced[it.index()])).collect();
        let mut numbers = vec![BlockId(0); function.blocks.len()];
        for (number, block) in order.iter().enumerate() {
            numbers[block.index()] = BlockId::new(number);
        }

        let mut blocks: Vec<_> = function.blocks.into_iter().map(Some).collect();
        function.blocks = order.iter().filter_map(|it| blocks[it.index()].take()).collect();
        function.blocks.iter_mut().for_each(|block| block.terminator.renumber(&numbers));
        function
    }
}
