//! Replaces values by others, with one pass over the graph for all of them.

use oclemu_ir::Value;

use crate::graph::{Block, Graph};

/// Values that stand for others, until the graph is rewritten.
#[derive(Default)]
pub struct Aliases(Vec<Option<Value>>);

impl Aliases {
    pub fn set(&mut self, value: Value, target: Value) {
        if self.0.len() <= value.index() {
            self.0.resize(value.index() + 1, None);
        }
        self.0[value.index()] = Some(target);
    }

    pub fn has(&self, value: Value) -> bool {
        self.get(value).is_some()
    }

    fn get(&self, value: Value) -> Option<Value> {
        self.0.get(value.index()).copied().flatten()
    }

    pub fn resolve(&mut self, value: Value) -> Value {
        let mut root = value;
        while let Some(next) = self.get(root) {
            root = next;
        }
        let mut link = value;
        while let Some(next) = self.get(link) {
            self.0[link.index()] = Some(root);
            link = next;
        }
        root
    }

    /// Rewrites every use, and removes the parameters that have an alias.
    pub fn apply(mut self, graph: &mut Graph) {
        crate::cleanup::retain_parameters(graph, |parameter| !self.has(parameter));
        for value in graph.blocks.iter_mut().flat_map(Block::uses_mut) {
            *value = self.resolve(*value);
        }
    }
}
