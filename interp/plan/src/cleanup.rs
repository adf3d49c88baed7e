//! Removes what has no effect: dead nodes, needless parameters, empty and unreachable blocks.

use oclemu_ir::cfg::Order;
use oclemu_ir::{BlockId, Value};

use crate::TooLarge;
use crate::aliases::Aliases;
use crate::graph::{Edge, Graph};

pub fn retain_parameters(graph: &mut Graph, keep: impl Fn(Value) -> bool) {
    let mut blocks = std::mem::take(&mut graph.blocks);
    let parameters: Vec<_> =
        blocks.iter_mut().map(|block| std::mem::take(&mut block.parameters)).collect();
    for edge in blocks.iter_mut().flat_map(|block| &mut block.edges) {
        let mut parameters = parameters[edge.to.index()].iter();
        edge.arguments.retain(|_| parameters.next().is_some_and(|&parameter| keep(parameter)));
    }
    for (block, mut parameters) in blocks.iter_mut().zip(parameters) {
        parameters.retain(|&parameter| keep(parameter));
        block.parameters = parameters;
    }
    graph.blocks = blocks;
}

/// Replaces each parameter that can have only one value, in the blocks that `consider` accepts.
pub fn remove_trivial_parameters(
    graph: &mut Graph,
    order: &Order,
    consider: impl Fn(BlockId) -> bool,
) -> Result<bool, TooLarge> {
    let mut aliases = Aliases::default();
    let mut removed = 0;
    loop {
        graph.spend_on_each(1)?;
        let before = removed;
        for &block in order.blocks.iter().filter(|&&block| consider(block)) {
            removed +=
                alias_trivial_parameters(graph, block, order.predecessors(block), &mut aliases);
        }
        if removed == before {
            break;
        }
    }
    if removed > 0 {
        aliases.apply(graph);
    }
    Ok(removed > 0)
}

/// Returns how many parameters of `block` got an alias, given that only `edges` lead to it.
pub fn alias_trivial_parameters(
    graph: &Graph,
    block: BlockId,
    edges: &[(BlockId, usize)],
    aliases: &mut Aliases,
) -> usize {
    let mut count = 0;
    for (index, &parameter) in graph[block].parameters.iter().enumerate() {
        if aliases.has(parameter) {
            continue;
        }
        let arguments = edges
            .iter()
            .map(|&(source, edge)| aliases.resolve(graph[source].edges[edge].arguments[index]));
        let mut others = arguments.filter(|&argument| argument != parameter);
        if let Some(first) = others.next()
            && others.all(|other| other == first)
        {
            aliases.set(parameter, first);
            count += 1;
        }
    }
    count
}

pub fn remove_dead_values(graph: &mut Graph, order: &Order) {
    #[derive(Clone, Copy)]
    enum Source {
        None,
        Node(BlockId, u32),
        Parameter(BlockId, u32),
    }

    let mut sources = vec![Source::None; graph.value_count()];
    let mut pending = Vec::new();
    for &block in &order.blocks {
        for (index, parameter) in graph[block].parameters.iter().enumerate() {
            sources[parameter.index()] = Source::Parameter(block, index as u32);
        }
        for (index, node) in graph[block].nodes.iter().enumerate() {
            if graph.must_run(node.kind) {
                pending.extend_from_slice(&node.operands);
            } else {
                node.results
                    .iter()
                    .for_each(|result| sources[result.index()] = Source::Node(block, index as u32));
            }
        }
        pending.extend(graph[block].condition);
    }
    let mut live = vec![false; graph.value_count()];
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut live[value.index()], true) {
            continue;
        }
        match sources[value.index()] {
            Source::None => {}
            Source::Node(block, index) => {
                pending.extend_from_slice(&graph[block].nodes[index as usize].operands)
            }
            Source::Parameter(block, index) => {
                let edges = order.predecessors(block).iter();
                pending
                    .extend(edges.map(|&(source, edge)| {
                        graph[source].edges[edge].arguments[index as usize]
                    }));
            }
        }
    }
    retain_parameters(graph, |parameter| live[parameter.index()]);
    for &block in &order.blocks {
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|node| {
            graph.must_run(node.kind) || node.results.iter().any(|result| live[result.index()])
        });
        graph[block].nodes = nodes;
    }
}

/// Joins straight runs of blocks, skips empty ones, and drops those that nothing reaches.
pub fn compact_blocks(graph: &mut Graph, order: &Order) {
    for &block in &order.blocks {
        while let [Edge { to, .. }] = graph[block].edges[..]
            && order.predecessors(to).len() == 1
            && graph[to].parameters.is_empty()
        {
            let nodes = std::mem::take(&mut graph[to].nodes);
            graph[block].nodes.extend(nodes);
            graph[block].edges = std::mem::take(&mut graph[to].edges);
            graph[block].condition = graph[to].condition.take();
            graph[block].site = graph[to].site;
        }
    }
    // Headers stay apart: joining two loops would change which work-items meet at a barrier.
    for &block in order.blocks.iter().rev() {
        for index in 0..graph[block].edges.len() {
            let via = graph[block].edges[index].to;
            if let [onward] = &graph[via].edges[..]
                && graph[via].nodes.is_empty()
                && graph[via].parameters.is_empty()
                && !order.is_header(via)
                && !order.is_header(onward.to)
            {
                graph[block].edges[index] = onward.clone();
            }
        }
    }
    drop_unreachable(graph);
}

fn drop_unreachable(graph: &mut Graph) {
    let order = Order::of(graph);
    let mut blocks: Vec<_> = std::mem::take(&mut graph.blocks).into_iter().map(Some).collect();
    graph.blocks = order.blocks.iter().filter_map(|block| blocks[block.index()].take()).collect();
    for edge in graph.blocks.iter_mut().flat_map(|block| &mut block.edges) {
        edge.to = BlockId(order.position(edge.to));
    }
}
