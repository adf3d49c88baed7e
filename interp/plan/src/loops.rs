//! Gives loops the shape that the later passes and the executor rely on.

use oclemu_ir::cfg::{Cfg, Order};
use oclemu_ir::{BlockId, Op, Scalar};
use rustc_hash::FxHashSet;

use crate::TooLarge;
use crate::graph::{Edge, Graph, Kind, Width};

/// Gives each loop that `goto` or `switch` enters in several places a single header, which then
/// branches to the place that was meant. No such place has parameters yet.
pub fn make_reducible(graph: &mut Graph) -> Result<(), TooLarge> {
    // A loop with one entry stays so when another gets a dispatcher.
    let mut single_entry = FxHashSet::default();
    'again: loop {
        graph.spend(48 * graph.blocks.len())?;
        let order = Order::of(graph);
        for &header in &order.blocks {
            if !order.is_header(header) || single_entry.contains(&header) {
                continue;
            }
            let body = order.cycle_through(header);
            // This also pays for the later passes that visit a block once for each loop around it.
            graph.spend(body.iter().map(|&block| 48 + graph[block].size()).sum())?;
            if let Some(entries) = several_entries(graph, &order, &body) {
                add_dispatcher(graph, &order, &entries);
                continue 'again;
            }
            single_entry.insert(header);
        }
        return Ok(());
    }
}

/// `body` starts with its header.
fn several_entries(graph: &Graph, order: &Order, body: &[BlockId]) -> Option<Vec<BlockId>> {
    let header = body[0];
    let mut leading_back: FxHashSet<_> = body.iter().copied().collect();
    leading_back.remove(&header);
    let mut cycle = vec![header];
    let mut next = 0;
    while let Some(&block) = cycle.get(next) {
        next += 1;
        cycle.extend(
            graph[block].edges.iter().map(|edge| edge.to).filter(|to| leading_back.remove(to)),
        );
    }
    let members: FxHashSet<_> = cycle.iter().copied().collect();
    cycle.retain(|&block| {
        order.predecessors(block).iter().any(|(source, _)| !members.contains(source))
    });
    (cycle.len() > 1).then_some(cycle)
}

fn add_dispatcher(graph: &mut Graph, order: &Order, entries: &[BlockId]) {
    let site = graph[entries[0]].site;
    let dispatcher = graph.new_block(site);
    let choice = graph.new_parameter(dispatcher, Width::Narrow);
    let mut test = dispatcher;
    for (number, &entry) in entries.iter().enumerate() {
        let label = graph.constant(number as u64);
        for &(source, edge) in order.predecessors(entry) {
            graph[source].edges[edge] = Edge { to: dispatcher, arguments: vec![label] };
        }
        graph[test].edges.push(Edge::to(entry));
        if number + 1 < entries.len() {
            let node = graph.new_node(Kind::op(Op::Eq, Scalar::U32), &[choice, label], site);
            let next = graph.new_block(site);
            graph[test].condition = Some(node.results[0]);
            graph[test].nodes.push(node);
            graph[test].edges.push(Edge::to(next));
            test = next;
        }
    }
}

/// Gives each loop one preheader and one latch, which both end in a jump, and each edge that
/// leaves a loop a block of its own.
pub fn shape_loops(graph: &mut Graph) -> Cfg {
    let order = Order::of(graph);
    for &header in order.blocks.iter().filter(|&&block| order.is_header(block)) {
        let edges = order.predecessors(header);
        let forward =
            edges.partition_point(|&(source, _)| order.position(source) < order.position(header));
        for edges in [&edges[..forward], &edges[forward..]] {
            if !matches!(edges, [(source, _)] if graph[*source].edges.len() == 1) {
                merge_edges(graph, edges, header);
            }
        }
    }
    let cfg = Cfg::of(graph);
    let count = graph.blocks.len();
    for &block in &cfg.order.blocks {
        for index in 0..graph[block].edges.len() {
            let to = graph[block].edges[index].to;
            if cfg.loops_left(block, to).next().is_some() && cfg.order.predecessors(to).len() > 1 {
                merge_edges(graph, &[(block, index)], to);
            }
        }
    }
    if graph.blocks.len() == count { cfg } else { Cfg::of(graph) }
}

/// Leads these edges to `target` through one new block.
fn merge_edges(graph: &mut Graph, edges: &[(BlockId, usize)], target: BlockId) {
    let block = graph.new_block(graph[edges[0].0].site);
    let arguments = if let [(source, edge)] = *edges {
        std::mem::take(&mut graph[source].edges[edge].arguments)
    } else {
        let parameters = graph[target].parameters.clone();
        parameters
            .iter()
            .map(|&parameter| graph.new_parameter(block, graph.width(parameter)))
            .collect()
    };
    graph[block].edges.push(Edge { to: target, arguments });
    for &(source, edge) in edges {
        graph[source].edges[edge].to = block;
    }
}
