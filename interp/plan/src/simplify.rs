//! Folds constants and branches, and computes each pure expression once.

use oclemu_ir::cfg::{Dominators, Order};
use oclemu_ir::{BlockId, Op, Scalar, Value};
use rustc_hash::FxHashMap;

use crate::aliases::Aliases;
use crate::expressions::{Expressions, padded};
use crate::graph::{Graph, Kind, Node};
use crate::ranges::Ranges;
use crate::{Mark, SiteId, StepKind, TooLarge, cleanup};

pub fn simplify(graph: &mut Graph) -> Result<(), TooLarge> {
    run(graph, None)
}

/// Also uses the ranges of values, which are known best once variables have been promoted.
pub fn simplify_by_ranges(graph: &mut Graph) -> Result<(), TooLarge> {
    run(graph, Some(Ranges::new(graph)))
}

fn run(graph: &mut Graph, mut ranges: Option<Ranges>) -> Result<(), TooLarge> {
    let mut order = Order::of(graph);
    cleanup::remove_trivial_parameters(graph, &order, |_| true)?;
    loop {
        graph.spend(32 * graph.blocks.len() + graph.value_count())?;
        graph.spend_on_each(24)?;
        if Simplifier::run(graph, &order, ranges.take()) {
            order = Order::of(graph);
        }
        if !cleanup::remove_trivial_parameters(graph, &order, |_| true)? {
            break;
        }
    }
    cleanup::remove_dead_values(graph, &order);
    cleanup::compact_blocks(graph, &order);
    Ok(())
}

pub struct Simplifier<'a, 'm> {
    pub graph: &'a mut Graph<'m>,
    pub expressions: Expressions,
    pub order: &'a Order,
    pub dominators: Dominators,
    pub aliases: Aliases,
    pub ranges: Option<Ranges>,
    /// The latest value of each pure expression, and its block.
    computed: FxHashMap<(Kind, [Value; 3]), (Value, BlockId)>,
    pub block: BlockId,
    site: SiteId,
}

impl<'a, 'm> Simplifier<'a, 'm> {
    /// Returns whether an edge was removed.
    fn run(graph: &'a mut Graph<'m>, order: &'a Order, ranges: Option<Ranges>) -> bool {
        let mut this = Self {
            graph,
            order,
            ranges,
            expressions: Expressions::default(),
            dominators: Dominators::of(order),
            aliases: Aliases::default(),
            computed: FxHashMap::default(),
            block: BlockId(0),
            site: SiteId(0),
        };
        // Only edges that can still be taken count, so that an unrolled loop folds in one pass.
        let mut incoming = vec![Vec::new(); this.graph.blocks.len()];
        let mut removed_edge = false;
        for &block in &order.blocks {
            if block != BlockId(0) && incoming[block.index()].is_empty() {
                continue;
            }
            if !order.is_header(block) {
                cleanup::alias_trivial_parameters(
                    this.graph,
                    block,
                    &incoming[block.index()],
                    &mut this.aliases,
                );
            }
            this.block = block;
            this.bound_parameters(&incoming[block.index()]);
            for node in std::mem::take(&mut this.graph[block].nodes) {
                this.visit(node);
            }
            removed_edge |= this.fold_branch();
            for (index, edge) in this.graph[block].edges.iter().enumerate() {
                incoming[edge.to.index()].push((block, index));
            }
        }
        this.aliases.apply(this.graph);
        removed_edge
    }

    fn visit(&mut self, mut node: Node) {
        for operand in &mut node.operands {
            *operand = self.aliases.resolve(*operand);
        }
        self.site = node.site;
        if let Some(values) = self.fold_load(&node) {
            if let Some(memory) = node.kind.memory().filter(|_| self.graph.settings.counts()) {
                let mark = Kind::Mark(Mark::TableRead(memory.bytes()));
                self.graph[self.block].nodes.push(Node::bare(mark, node.site));
            }
            return node
                .results
                .iter()
                .zip(values)
                .for_each(|(&result, value)| self.aliases.set(result, value));
        }
        if self.is_needless(&node) {
            return;
        }
        if node.kind.is_pure() {
            self.bound(&mut node);
            let first_new = Value::new(self.graph.value_count());
            if let Some(value) = self.fold(&mut node).or_else(|| self.reuse(&node)) {
                self.pass_on_range(node.results[0], value, first_new);
                return self.aliases.set(node.results[0], value);
            }
            self.expressions.record(&node);
        }
        self.graph[self.block].nodes.push(node);
    }

    fn reuse(&mut self, node: &Node) -> Option<Value> {
        if !self.graph.settings.optimizes() && matches!(node.kind, Kind::Step(StepKind::Op(..))) {
            return None;
        }
        let fresh = (node.results[0], self.block);
        let known = self.computed.entry((node.kind, padded(&node.operands))).or_insert(fresh);
        if *known != fresh && self.dominators.dominates(known.1, self.block) {
            return Some(known.0);
        }
        *known = fresh;
        None
    }

    /// Adds a pure node before the one being visited.
    pub fn emit(&mut self, kind: Kind, operands: &[Value]) -> Value {
        let node = self.graph.new_node(kind, operands, self.site);
        let result = node.results[0];
        self.visit(node);
        self.aliases.resolve(result)
    }

    fn fold_branch(&mut self) -> bool {
        let block = self.block;
        let Some(mut condition) =
            self.graph[block].condition.map(|value| self.aliases.resolve(value))
        else {
            return false;
        };
        if !self.graph.settings.optimizes() {
            return false;
        }
        while let Some((Op::Not, Scalar::Bool, [inner, ..])) = self.expressions.op(condition) {
            self.graph[block].edges.swap(0, 1);
            condition = inner;
        }
        self.graph[block].condition = Some(condition);
        if let Some(bits) = self.graph.as_constant(condition) {
            self.graph[block].edges.remove(usize::from(bits != 0));
            self.graph[block].condition = None;
        }
        // Swapped edges make the order stale too.
        true
    }
}
