//! Finds the value that a variable has at the start of a block, adding parameters where paths meet.
//!
//! After Braun and others, "Simple and Efficient Construction of Static Single Assignment Form",
//! with a work list in place of recursion. Needless parameters are left for `cleanup`.

use std::hash::Hash;

use oclemu_ir::cfg::Order;
use oclemu_ir::{BlockId, Value};
use rustc_hash::FxHashMap;

use crate::TooLarge;
use crate::graph::{Graph, Width};

pub trait Definitions {
    type Variable: Copy + Eq + Hash;

    fn width(&self, graph: &Graph, variable: Self::Variable) -> Width;

    /// The value at the end of `block`, if the block decides it. The entry block always does.
    fn at_end(&self, graph: &mut Graph, variable: Self::Variable, block: BlockId) -> Option<Value>;

    /// Whether `block` needs a parameter although one edge leads to it.
    fn needs_parameter(&self, _variable: Self::Variable, _block: BlockId) -> bool {
        false
    }
}

pub struct Reaching<'a, D: Definitions> {
    order: &'a Order,
    definitions: &'a D,
    known: FxHashMap<(D::Variable, BlockId), Value>,
    /// Parameters that still lack their arguments, by index.
    unfilled: Vec<(D::Variable, BlockId, usize)>,
}

impl<'a, D: Definitions> Reaching<'a, D> {
    pub fn new(order: &'a Order, definitions: &'a D) -> Self {
        Self { order, definitions, known: FxHashMap::default(), unfilled: Vec::new() }
    }

    pub fn at_start(
        &mut self,
        graph: &mut Graph,
        variable: D::Variable,
        block: BlockId,
    ) -> Result<Value, TooLarge> {
        let value = self.search(graph, variable, block)?;
        while let Some((variable, block, index)) = self.unfilled.pop() {
            // The weight is for the memory of the parameter and its arguments.
            graph.spend(128 + 8 * self.order.predecessors(block).len())?;
            for &(source, edge) in self.order.predecessors(block) {
                let argument = match self.definitions.at_end(graph, variable, source) {
                    Some(argument) => argument,
                    None => self.search(graph, variable, source)?,
                };
                let arguments = &mut graph[source].edges[edge].arguments;
                arguments.resize(arguments.len().max(index + 1), argument);
                arguments[index] = argument;
            }
        }
        Ok(value)
    }

    fn search(
        &mut self,
        graph: &mut Graph,
        variable: D::Variable,
        start: BlockId,
    ) -> Result<Value, TooLarge> {
        let mut block = start;
        let value = loop {
            graph.spend(4)?;
            if let Some(&value) = self.known.get(&(variable, block)) {
                break value;
            }
            match *self.order.predecessors(block) {
                [(source, _)] if !self.definitions.needs_parameter(variable, block) => {
                    if let Some(value) = self.definitions.at_end(graph, variable, source) {
                        break value;
                    }
                    block = source;
                }
                _ => {
                    self.unfilled.push((variable, block, graph[block].parameters.len()));
                    let parameter =
                        graph.new_parameter(block, self.definitions.width(graph, variable));
                    self.known.insert((variable, block), parameter);
                    break parameter;
                }
            }
        };
        if self.known.insert((variable, start), value).is_none() {
            graph.spend(64)?;
        }
        Ok(value)
    }
}
