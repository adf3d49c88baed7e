//! Control-flow analyses: block order, dominators and loops.
//!
//! They work on any [`FlowGraph`], so the validator, the planner and the debugger share them.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{BlockId, Function};

crate::handles!(LoopId);

/// Blocks and the edges between them. Block 0 is the entry.
pub trait FlowGraph {
    fn block_count(&self) -> usize;

    fn successors(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId>;
}

impl FlowGraph for Function {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn successors(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId> {
        self.blocks[block.index()].terminator.successors()
    }
}

/// The blocks that the entry reaches, in reverse postorder.
pub struct Order {
    pub blocks: Vec<BlockId>,
    /// Each block's index in `blocks`; `u32::MAX` if it is not there.
    positions: Vec<u32>,
    /// Each block's incoming edges, as the source and the edge's index there.
    predecessors: Vec<SmallVec<[(BlockId, usize); 2]>>,
}

impl Order {
    pub fn of(graph: &impl FlowGraph) -> Self {
        let mut seen = vec![false; graph.block_count()];
        let mut blocks = Vec::new();
        let mut stack = vec![(BlockId(0), graph.successors(BlockId(0)))];
        seen[0] = true;
        while let Some((block, successors)) = stack.last_mut() {
            // Taking the last edge first puts `then` before `else`.
            match successors.next_back() {
                Some(next) if std::mem::replace(&mut seen[next.index()], true) => {}
                Some(next) => stack.push((next, graph.successors(next))),
                None => {
                    blocks.push(*block);
                    stack.pop();
                }
            }
        }
        blocks.reverse();
        Self::from_blocks(graph, blocks)
    }

    fn from_blocks(graph: &impl FlowGraph, blocks: Vec<BlockId>) -> Self {
        let mut positions = vec![u32::MAX; graph.block_count()];
        let mut predecessors = vec![SmallVec::new(); graph.block_count()];
        for (position, &block) in blocks.iter().enumerate() {
            positions[block.index()] = position as u32;
            for (index, next) in graph.successors(block).enumerate() {
                predecessors[next.index()].push((block, index));
            }
        }
        Self { blocks, positions, predecessors }
    }

    pub fn position(&self, block: BlockId) -> u32 {
        self.positions[block.index()]
    }

    pub fn reaches(&self, block: BlockId) -> bool {
        self.position(block) != u32::MAX
    }

    /// The edges into `block`, in the order of their sources.
    pub fn predecessors(&self, block: BlockId) -> &[(BlockId, usize)] {
        &self.predecessors[block.index()]
    }

    /// The sources of those edges.
    pub fn sources(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId> {
        self.predecessors(block).iter().map(|&(source, _)| source)
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.position(from) >= self.position(to)
    }

    /// Whether a back edge leads to `block`.
    pub fn is_header(&self, block: BlockId) -> bool {
        self.sources(block).next_back().is_some_and(|source| self.is_back_edge(source, block))
    }

    /// `header`, and the blocks that lead back to it without passing an earlier block.
    pub fn cycle_through(&self, header: BlockId) -> Vec<BlockId> {
        let mut seen: FxHashSet<_> = [header].into_iter().collect();
        let mut body = vec![header];
        let mut next = 0;
        while let Some(&block) = body.get(next) {
            next += 1;
            body.extend(self.sources(block).filter(|&source| {
                self.position(source) > self.position(header) && seen.insert(source)
            }));
        }
        body
    }
}

/// Answers dominance in constant time.
pub struct Dominators {
    /// Each block's subtree of the dominator tree, as a range of preorder numbers.
    subtrees: Vec<Range<u32>>,
}

impl Dominators {
    /// After Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm". One pass over the
    /// forward edges is enough, unless a loop has several entries.
    pub fn of(order: &Order) -> Self {
        let mut parents = forward_parents(order);
        let dominators = Self::from_parents(order, &parents);
        let is_reducible = order.blocks.iter().all(|&block| {
            let mut latches = order.sources(block).filter(|&from| order.is_back_edge(from, block));
            latches.all(|latch| dominators.dominates(block, latch))
        });
        if is_reducible {
            return dominators;
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (position, &block) in order.blocks.iter().enumerate().skip(1) {
                let sources = order.sources(block).map(|source| order.position(source) as usize);
                let parent = common_ancestor(sources.rev(), &parents, &parents);
                changed |= std::mem::replace(&mut parents[position], parent) != parent;
            }
        }
        Self::from_parents(order, &parents)
    }

    fn from_parents(order: &Order, parents: &[usize]) -> Self {
        let count = parents.len();
        let mut sizes = vec![1u32; count];
        for position in (1..count).rev() {
            sizes[parents[position]] += sizes[position];
        }
        let mut subtrees = vec![0..0; order.positions.len()];
        let mut next_child = vec![1; count];
        subtrees[0] = 0..sizes[0];
        for position in 1..count {
            let start = next_child[parents[position]];
            next_child[parents[position]] += sizes[position];
            next_child[position] = start + 1;
            subtrees[order.blocks[position].index()] = start..start + sizes[position];
        }
        Self { subtrees }
    }

    /// Every block dominates itself.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.subtrees[above.index()].contains(&self.subtrees[below.index()].start)
    }
}

/// The immediate dominator of each position if back edges are ignored.
fn forward_parents(order: &Order) -> Vec<usize> {
    // Each block also has a shortcut to a further ancestor, after Myers, "An applicative
    // random-access stack", so that climbing takes logarithmic time.
    let [mut parents, mut shortcuts, mut depths] = [(); 3].map(|()| vec![0; order.blocks.len()]);
    for (position, &block) in order.blocks.iter().enumerate().skip(1) {
        let sources = order.sources(block).map(|source| order.position(source) as usize);
        let earlier = sources.rev().filter(|&source| source < position);
        let parent = common_ancestor(earlier, &parents, &shortcuts);
        let (near, far) = (shortcuts[parent], shortcuts[shortcuts[parent]]);
        let is_even = depths[parent] + depths[far] == 2 * depths[near];
        (parents[position], depths[position]) = (parent, depths[parent] + 1);
        shortcuts[position] = if is_even { far } else { parent };
    }
    parents
}

fn common_ancestor(
    positions: impl Iterator<Item = usize>,
    parents: &[usize],
    shortcuts: &[usize],
) -> usize {
    let common = positions.reduce(|mut a, mut b| {
        while a != b {
            (a, b) = (a.max(b), a.min(b));
            a = if shortcuts[a] > b { shortcuts[a] } else { parents[a] };
        }
        a
    });
    common.unwrap_or_default()
}

pub struct Loop {
    pub header: BlockId,
    /// The last block.
    pub latch: BlockId,
    pub parent: Option<LoopId>,
}

/// An order in which each loop's blocks stand together, and those loops, outer ones first.
pub struct Cfg {
    pub order: Order,
    pub loops: Vec<Loop>,
    innermost: Vec<Option<LoopId>>,
}

impl Cfg {
    /// Every loop must have a single entry.
    pub fn of(graph: &impl FlowGraph) -> Self {
        let order = Order::of(graph);
        let mut loops = Vec::new();
        let mut innermost = vec![None; graph.block_count()];
        for &header in order.blocks.iter().filter(|&&block| order.is_header(block)) {
            let id = LoopId::new(loops.len());
            loops.push(Loop { header, latch: header, parent: innermost[header.index()] });
            for block in order.cycle_through(header) {
                innermost[block.index()] = Some(id);
            }
        }

        let mut blocks = order.blocks.clone();
        blocks.sort_by_cached_key(|&block| {
            let around =
                std::iter::successors(innermost[block.index()], |id| loops[id.index()].parent);
            let mut path: SmallVec<[u32; 4]> =
                around.map(|id| order.position(loops[id.index()].header)).collect();
            path.reverse();
            path.push(order.position(block));
            path
        });
        for &block in &blocks {
            let mut around = innermost[block.index()];
            while let Some(id) = around {
                loops[id.index()].latch = block;
                around = loops[id.index()].parent;
            }
        }
        Self { order: Order::from_blocks(graph, blocks), loops, innermost }
    }

    pub fn loop_ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + use<> {
        (0..self.loops.len()).map(LoopId::new)
    }

    pub fn loop_of(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block.index()]
    }

    /// Innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.loop_of(block), |id| self.loops[id.index()].parent)
    }

    /// The loops that an edge leaves, innermost first.
    pub fn loops_left(&self, from: BlockId, to: BlockId) -> impl Iterator<Item = LoopId> {
        self.loops_around(from).take_while(move |&id| !self.contains(id, to))
    }

    pub fn body(&self, id: LoopId) -> &[BlockId] {
        let Loop { header, latch, .. } = self.loops[id.index()];
        &self.order.blocks
            [self.order.position(header) as usize..=self.order.position(latch) as usize]
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        let Loop { header, latch, .. } = self.loops[id.index()];
        (self.order.position(header)..=self.order.position(latch))
            .contains(&self.order.position(block))
    }

    /// The first block that enters a loop: its preheader, once it has one.
    pub fn preheader(&self, id: LoopId) -> BlockId {
        self.order.predecessors(self.loops[id.index()].header)[0].0
    }
}
