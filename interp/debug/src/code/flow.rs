//! The order and the loops of a function's blocks.

use oclemu_ir::{BlockId, Function, Terminator};
use rustc_hash::FxHashSet;

pub(super) struct Flow {
    /// The blocks that the entry reaches, in reverse postorder.
    pub order: Vec<BlockId>,
    positions: Vec<usize>,
    predecessors: Vec<Vec<BlockId>>,
}

fn successors(function: &Function, block: BlockId) -> Vec<BlockId> {
    match function.blocks[block.index()].terminator {
        Terminator::Jump(to) => vec![to],
        Terminator::Branch { then, otherwise, .. } => vec![then, otherwise],
        Terminator::Return(_) => Vec::new(),
    }
}

impl Flow {
    pub fn of(function: &Function) -> Self {
        let count = function.blocks.len();
        let (mut order, mut predecessors) = (Vec::new(), vec![Vec::new(); count]);
        let mut stack = vec![(BlockId(0), successors(function, BlockId(0)))];
        while let Some((block, pending)) = stack.last_mut() {
            let Some(next) = pending.pop() else {
                order.push(*block);
                stack.pop();
                continue;
            };
            predecessors[next.index()].push(*block);
            if predecessors[next.index()].len() == 1 {
                stack.push((next, successors(function, next)));
            }
        }
        order.reverse();
        let mut positions = vec![usize::MAX; count];
        order.iter().enumerate().for_each(|(position, block)| positions[block.index()] = position);
        Self { order, positions, predecessors }
    }

    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    pub fn leads_back(&self, from: BlockId, to: BlockId) -> bool {
        self.positions[from.index()] >= self.positions[to.index()]
    }

    /// The blocks of the loop that `header` starts; none if it starts none.
    pub fn loop_body(&self, header: BlockId) -> FxHashSet<BlockId> {
        let mut body = FxHashSet::default();
        let mut pending = self.predecessors(header).to_vec();
        while let Some(block) = pending.pop() {
            if self.leads_back(block, header) && body.insert(block) && block != header {
                pending.extend(self.predecessors(block));
            }
        }
        body
    }
}
