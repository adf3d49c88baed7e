//! The order, dominators and loops of the graph's blocks.

use oclemu_ir::BlockId;

use crate::graph::Graph;

oclemu_ir::handles!(LoopId);

/// The blocks that the entry reaches, in reverse postorder.
pub struct Order {
    pub blocks: Vec<BlockId>,
    /// Each block's index in `blocks`; `u32::MAX` if it is not there.
    positions: Vec<u32>,
    /// Each block's incoming edges, as the source and the edge's index there.
    predecessors: Vec<Vec<(BlockId, usize)>>,
}

impl Order {
    pub fn of(graph: &Graph) -> Self {
        let mut seen = vec![false; graph.blocks.len()];
        let mut blocks = Vec::new();
        let mut stack = vec![(BlockId(0), graph.blocks[0].edges.len())];
        seen[0] = true;
        // Taking the last edge first puts `then` before `else`.
        while let Some((block, edges_left)) = stack.last_mut() {
            if *edges_left == 0 {
                blocks.push(*block);
                stack.pop();
                continue;
            }
            *edges_left -= 1;
            let next = graph[*block].edges[*edges_left].to;
            if !std::mem::replace(&mut seen[next.index()], true) {
                stack.push((next, graph[next].edges.len()));
            }
        }
        blocks.reverse();
        Self::from_blocks(graph, blocks)
    }

    fn from_blocks(graph: &Graph, blocks: Vec<BlockId>) -> Self {
        let mut positions = vec![u32::MAX; graph.blocks.len()];
        let mut predecessors = vec![Vec::new(); graph.blocks.len()];
        for (position, &block) in blocks.iter().enumerate() {
            positions[block.index()] = position as u32;
            for (index, edge) in graph[block].edges.iter().enumerate() {
                predecessors[edge.to.index()].push((block, index));
            }
        }
        Self { blocks, positions, predecessors }
    }

    pub fn position(&self, block: BlockId) -> u32 {
        self.positions[block.index()]
    }

    /// In the order of their sources.
    pub fn predecessors(&self, block: BlockId) -> &[(BlockId, usize)] {
        &self.predecessors[block.index()]
    }

    /// Whether an edge leads back to `block`.
    pub fn is_header(&self, block: BlockId) -> bool {
        let last = self.predecessors(block).last();
        last.is_some_and(|&(source, _)| self.position(source) >= self.position(block))
    }

    /// `header`, and the blocks that lead back to it without passing an earlier block.
    pub fn cycle_through(&self, header: BlockId) -> Vec<BlockId> {
        let mut seen: rustc_hash::FxHashSet<_> = [header].into_iter().collect();
        let mut body = vec![header];
        let mut next = 0;
        while let Some(&block) = body.get(next) {
            next += 1;
            let sources = self.predecessors(block).iter().map(|&(source, _)| source);
            body.extend(sources.filter(|&source| {
                self.position(source) > self.position(header) && seen.insert(source)
            }));
        }
        body
    }
}

/// Answers dominance in constant time, for a graph without irreducible loops.
pub struct Dominators {
    /// Each block's subtree of the dominator tree, as a range of preorder numbers.
    subtrees: Vec<std::ops::Range<u32>>,
}

impl Dominators {
    pub fn of(order: &Order) -> Self {
        let count = order.blocks.len();
        // Each block also has a shortcut to a further ancestor, after Myers, "An applicative
        // random-access stack", so that climbing takes logarithmic time.
        let [mut parents, mut shortcuts, mut depths] = [(); 3].map(|()| vec![0; count]);
        for (position, &block) in order.blocks.iter().enumerate().skip(1) {
            let sources = order
                .predecessors(block)
                .iter()
                .map(|&(source, _)| order.position(source) as usize);
            let common =
                sources.filter(|&source| source < position).rev().reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = (a.max(b), a.min(b));
                        a = if shortcuts[a] > b { shortcuts[a] } else { parents[a] };
                    }
                    a
                });
            let parent = common.unwrap_or_default();
            let (near, far) = (shortcuts[parent], shortcuts[shortcuts[parent]]);
            let is_even = depths[parent] + depths[far] == 2 * depths[near];
            (parents[position], depths[position]) = (parent, depths[parent] + 1);
            shortcuts[position] = if is_even { far } else { parent };
        }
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

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.subtrees[above.index()].contains(&self.subtrees[below.index()].start)
    }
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
    pub fn of(graph: &Graph) -> Self {
        let order = Order::of(graph);
        let mut loops = Vec::new();
        let mut innermost = vec![None; graph.blocks.len()];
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
            let mut path: smallvec::SmallVec<[u32; 4]> =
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

    /// The one block that enters a shaped loop.
    pub fn preheader(&self, id: LoopId) -> BlockId {
        self.order.predecessors(self.loops[id.index()].header)[0].0
    }

    /// The block that defines each value; none for a fixed one.
    pub fn defining_blocks(&self, graph: &Graph) -> Vec<Option<BlockId>> {
        let mut blocks = vec![None; graph.value_count()];
        for &block in &self.order.blocks {
            graph[block].definitions().for_each(|value| blocks[value.index()] = Some(block));
        }
        blocks
    }
}
