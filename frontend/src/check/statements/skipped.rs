//! Variables whose declaration a `goto` or a `case` can jump over.
//!
//! A declaration makes its variable unset. Where it can be skipped, the variable must not keep its
//! value from the last iteration of a loop, so each iteration declares it first.

use oclemu_ir::VariableId;

use crate::typed::Stmt;

/// Variables are numbered in the order of the source, so `first` is the first of a stretch of code.
#[derive(Default)]
pub(super) struct Skipped {
    /// Those in scope that no label has followed yet, in ascending order.
    in_scope: Vec<VariableId>,
    skippable: Vec<VariableId>,
}

impl Skipped {
    pub fn note_declarations(&mut self, stmts: &[Stmt]) {
        self.in_scope.extend(stmts.iter().filter_map(|stmt| match stmt {
            Stmt::Declare(variable, _) => Some(variable),
            _ => None,
        }));
    }

    /// For a label that jumps reach from before the variable `first`.
    pub fn note_label(&mut self, first: usize) {
        let skipped = self.in_scope.split_off(self.position_of(first));
        self.skippable.extend(skipped);
    }

    pub fn end_block(&mut self, first: usize) {
        self.in_scope.truncate(self.position_of(first));
    }

    /// Gives the variables that each iteration must declare.
    pub fn end_loop(&mut self, first: usize) -> Vec<VariableId> {
        self.skippable.extract_if(.., |variable| variable.index() >= first).collect()
    }

    fn position_of(&self, first: usize) -> usize {
        self.in_scope.partition_point(|variable| variable.index() < first)
    }
}
