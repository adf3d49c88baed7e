//! Splits each address into a base, one index and a constant, with as much as possible uniform.
//!
//! The executor then finds the allocation once for the batch. How the index is spread over the
//! lanes is worked out by a `Pattern` node, which accesses share and loops hoist like any other.

use oclemu_ir::{Op, Scalar, Value};

use crate::divergence::{self, Divergence};
use crate::expressions::Expressions;
use crate::graph::{Graph, Kind, Node};
use crate::loops::shape_loops;
use crate::{Effects, Memory, SiteId, StepKind, TooLarge};

/// `value * scale`, with the value extended from `ty`.
#[derive(Clone, Copy)]
struct Term {
    value: Value,
    ty: Scalar,
    scale: i64,
}

/// Longer chains of offsets are left as they are, to keep planning linear.
const MAX_TERMS: usize = 8;

pub fn choose_addressing(graph: &mut Graph, effects: &Effects) -> Result<(), TooLarge> {
    // Loops are not closed yet, so this is a guess for values that leave one. Only speed suffers.
    let cfg = shape_loops(graph);
    let divergence = divergence::analyze(graph, &cfg, effects)?;
    let expressions = Expressions::of(graph);
    let mut splitter =
        AddressSplitter { graph, divergence, expressions, nodes: Vec::new(), site: SiteId(0) };
    for &block in &cfg.order.blocks {
        for node in std::mem::take(&mut splitter.graph[block].nodes) {
            splitter.rewrite(node);
        }
        splitter.graph[block].nodes = std::mem::take(&mut splitter.nodes);
    }
    Ok(())
}

pub struct AddressSplitter<'a, 'm> {
    pub graph: &'a mut Graph<'m>,
    pub divergence: Divergence,
    pub expressions: Expressions,
    nodes: Vec<Node>,
    site: SiteId,
}

impl AddressSplitter<'_, '_> {
    fn rewrite(&mut self, mut node: Node) {
        self.site = node.site;
        match node.kind {
            Kind::Offset { index, scale } => {
                node.operands[1] = self.bytes(Term { value: node.operands[1], ty: index, scale });
                node.kind = Kind::Step(StepKind::Address(Op::Add, Scalar::U64));
            }
            Kind::Step(StepKind::Memory(mut memory)) => {
                let address = self.split(node.operands[0], &mut memory);
                node.operands[..Memory::FIRST_VALUE].copy_from_slice(&address);
                node.kind = Kind::Step(StepKind::Memory(memory));
            }
            Kind::Step(StepKind::CheckSubscript { index, .. })
                if self.divergence.varies(node.operands[0]) =>
            {
                node.operands[1] =
                    self.emit(StepKind::Pattern { index, unit: 1 }, &[node.operands[0]]);
            }
            _ => {}
        }
        self.nodes.push(node);
    }

    /// Returns the base, index, addend and pattern, and sets the rest in `memory`.
    fn split(&mut self, pointer: Value, memory: &mut Memory) -> [Value; Memory::FIRST_VALUE] {
        let mut terms = Vec::new();
        let mut root = pointer;
        while let Some((Kind::Offset { index, scale }, [base, value, _])) =
            self.expressions.get(root)
            && terms.len() < MAX_TERMS
        {
            self.expand(Term { value, ty: index, scale }, &mut terms);
            root = base;
        }
        terms.push(Term { value: root, ty: Scalar::I64, scale: 1 });
        terms.reverse();
        terms.retain(|term| {
            let constant = self.graph.as_constant(term.value);
            let bytes = constant.map_or(0, |bits| term.ty.extend(bits).wrapping_mul(term.scale));
            memory.displacement = memory.displacement.wrapping_add(bytes);
            constant.is_none()
        });
        let (mut indices, mut uniform): (Vec<Term>, Vec<Term>) =
            terms.iter().partition(|term| self.divergence.varies(term.value));
        if indices.is_empty() && uniform.len() > 1 {
            indices.extend(uniform.pop());
        }
        let term = match indices[..] {
            [term] if term.scale > 0 => term,
            _ => Term { value: self.sum(&indices), ty: Scalar::I64, scale: 1 },
        };
        (memory.index, memory.scale) = (term.ty, term.scale);
        let (base, zero) = (self.sum(&uniform), self.graph.constant(0));
        if !self.divergence.varies(term.value) {
            return [base, term.value, zero, zero];
        }
        let (addend, index) = self.separate(term.value, term.ty);
        // Wrapping sums are alike for both signs, so the two can share a pattern.
        let kind = StepKind::Pattern {
            index: Scalar::integer(term.ty.bytes(), true),
            unit: memory.unit(),
        };
        [base, index, addend.unwrap_or(zero), self.emit(kind, &[index])]
    }

    /// Takes the uniform part out of a 64-bit index, and looks through casts that widen.
    fn expand(&mut self, mut term: Term, terms: &mut Vec<Term>) {
        if self.graph.settings.optimizes() && term.ty.bytes() == 8 {
            if self.divergence.varies(term.value) {
                let (uniform, varying) = self.separate(term.value, term.ty);
                terms.extend(uniform.map(|value| Term { value, ..term }));
                term.value = varying;
            }
            if let Some((value, ty, _)) = self.expressions.integer_cast(term.value)
                && ty.bytes() == 4
            {
                term = Term { value, ty, ..term };
            }
        }
        terms.push(term);
    }

    fn sum(&mut self, terms: &[Term]) -> Value {
        let parts: Vec<_> = terms.iter().map(|&term| self.bytes(term)).collect();
        let sum = parts
            .into_iter()
            .reduce(|a, b| self.emit(StepKind::Address(Op::Add, Scalar::U64), &[a, b]));
        sum.unwrap_or_else(|| self.graph.constant(0))
    }

    fn bytes(&mut self, Term { mut value, ty, scale }: Term) -> Value {
        if let Some(bits) = self.graph.as_constant(value) {
            return self.graph.constant(ty.extend(bits).wrapping_mul(scale) as u64);
        }
        if ty.bytes() < 8 {
            value = self.emit(StepKind::Address(Op::cast(Scalar::U64), ty), &[value]);
        }
        let (op, factor) = match scale as u64 {
            1 => return value,
            scale if scale.is_power_of_two() => (Op::Shl, scale.trailing_zeros().into()),
            scale => (Op::Mul, scale),
        };
        let factor = self.graph.constant(factor);
        self.emit(StepKind::Address(op, Scalar::U64), &[value, factor])
    }

    pub fn emit(&mut self, kind: StepKind, operands: &[Value]) -> Value {
        let node = self.graph.new_node(Kind::Step(kind), operands, self.site);
        let result = node.results[0];
        self.divergence
            .add(result, operands.iter().any(|&operand| self.divergence.varies(operand)));
        self.expressions.record(&node);
        self.nodes.push(node);
        result
    }
}
