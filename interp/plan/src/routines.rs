//! Takes each routine through the passes, callers first, so that it knows how it is called.

use oclemu_ir::cfg::Cfg;
use oclemu_ir::{FunctionId, Value};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::divergence::{self, Divergence};
use crate::graph::Graph;
use crate::simplify::{simplify, simplify_by_ranges};
use crate::translate::Translator;
use crate::{
    Effects, Input, PlanParts, TooLarge, address, hoist, inlining, lcssa, loops, sroa, unroll,
};

/// A routine that is ready for registers.
pub struct Lowered<'m> {
    pub graph: Graph<'m>,
    pub cfg: Cfg,
    pub divergence: Divergence,
}

/// What all calls so far have in common, for each parameter of each routine.
struct Arguments<T>(FxHashMap<FunctionId, Vec<T>>);

impl<T: Copy> Arguments<T> {
    fn add_calls(&mut self, graph: &Graph, fact: impl Fn(Value) -> T, meet: impl Fn(T, T) -> T) {
        for (callee, arguments) in graph.calls() {
            let facts = arguments.iter().map(|&argument| fact(argument));
            let known = self.0.entry(callee).or_insert_with(|| facts.clone().collect());
            known.iter_mut().zip(facts).for_each(|(known, fact)| *known = meet(*known, fact));
        }
    }
}

/// The graph of the kernel, and of each routine that it still calls once optimised, callers first.
///
/// A parameter that every call gives the same constant or address is replaced by that. Large
/// programs hand their buffers down through every call, and this makes those arguments free.
pub fn optimize<'m>(
    context: &'m Context<'m>,
    parts: &mut PlanParts,
) -> Result<Vec<Graph<'m>>, TooLarge> {
    let module = context.module;
    let order = module.callees_first().expect("a valid module has no recursion");
    let mut translator =
        Translator::new(context, inlining::choose(module, &order, &context.settings));
    let count = module.functions[module.entry.index()].parameters.len() as u32;
    let given = (0..count).map(|index| Some(Input::Argument(index))).collect();
    let mut constants = Arguments([(module.entry, given)].into_iter().collect());
    let mut graphs = Vec::new();
    for &function in order.iter().rev() {
        let Some(arguments) = constants.0.remove(&function) else { continue };
        let mut graph = translator.translate(function, &arguments, parts);
        loops::make_reducible(&mut graph)?;
        simplify_to_fixpoint(&mut graph, parts)?;
        while context.settings.unrolls() && unroll::unroll(&mut graph)? {
            simplify_to_fixpoint(&mut graph, parts)?;
        }
        if context.settings.optimizes() {
            simplify_by_ranges(&mut graph)?;
        }
        let constant =
            |value| graph.as_launch_constant(value).filter(|_| graph.settings.optimizes());
        constants.add_calls(&graph, constant, |a, b| a.filter(|_| a == b));
        graphs.push(graph);
    }
    Ok(graphs)
}

/// Promoting a pointer can reveal that what it points to may be promoted too.
fn simplify_to_fixpoint(graph: &mut Graph, parts: &PlanParts) -> Result<(), TooLarge> {
    simplify(graph)?;
    while graph.settings.optimizes() && sroa::promote(graph, parts)? {
        simplify(graph)?;
    }
    Ok(())
}

/// Chooses addresses, hoists, and finds the uniform values. A parameter is uniform if the argument
/// of every call is.
pub fn lower<'m>(graphs: Vec<Graph<'m>>, effects: &Effects) -> Result<Vec<Lowered<'m>>, TooLarge> {
    let mut varying = Arguments(FxHashMap::default());
    let lower_one = |mut graph: Graph<'m>| {
        let varies = varying.0.remove(&graph.function).unwrap_or_default();
        let parameters = graph.parameters.iter().zip(varies);
        graph.varying_parameters =
            parameters.filter_map(|(it, varies)| it.filter(|_| varies)).collect();
        address::choose_addressing(&mut graph, effects)?;
        simplify(&mut graph)?;
        let cfg = loops::shape_loops(&mut graph);
        if graph.settings.optimizes() {
            if graph.is_kernel() {
                hoist::hoist_out_of_batch(&mut graph, &cfg, effects)?;
            }
            hoist::hoist_out_of_loops(&mut graph, &cfg);
        }
        lcssa::close_loops(&mut graph, &cfg)?;
        let divergence = divergence::analyze(&graph, &cfg, effects)?;
        varying.add_calls(&graph, |value| divergence.varies(value), |a, b| a || b);
        Ok(Lowered { graph, cfg, divergence })
    };
    graphs.into_iter().map(lower_one).collect()
}
