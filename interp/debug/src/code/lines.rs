//! Tells the statements that enter a line, each of which is one stop, from the inner ones.
//!
//! A statement that can follow both its own line and another, as the test of a `while` does, is
//! put under a test of a hidden variable that holds the last line.

use oclemu_ir::cfg::Order;
use oclemu_ir::{
    BlockId, Builder, Function, Inst, InstKind, Op, Rewrite, Scalar, ScopeId, TypeId, Values,
};
use oclemu_source::{FileId, SourceMap, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::Edit;

/// An instruction, or a block's terminator.
type Position = (BlockId, usize);
type Line = Option<(FileId, u32)>;

/// Marks the scope of a statement that never enters its line.
const INNER: u32 = 1 << 31;

/// The statement's true scope, if it is an inner one.
pub(super) fn inner_scope(marked: ScopeId) -> Option<ScopeId> {
    (marked.0 & INNER != 0).then_some(ScopeId(marked.0 & !INNER))
}

fn is_statement(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Statement(_))
}

pub(super) fn keep_entries(mut function: Function, sources: &SourceMap, uint: TypeId) -> Function {
    let order = Order::of(&function);
    start_with_statement(&mut function, &order);
    let visits = visits(&function, &order, sources);

    let (mut inner, mut tested) = (FxHashSet::default(), FxHashSet::default());
    let mut recorded = FxHashSet::default();
    for &block in &order.blocks {
        for (nth, &(index, line)) in visits[block.index()].iter().enumerate() {
            let before = match nth.checked_sub(1).map(|nth| visits[block.index()][nth]) {
                Some((index, line)) => vec![((block, index), line)],
                None => last_visits(block, &order, &visits),
            };
            match before.iter().filter(|visit| visit.1 == line).count() {
                0 => {}
                same if same == before.len() => drop(inner.insert((block, index))),
                _ => {
                    tested.insert((block, index));
                    recorded.extend(before.iter().map(|visit| visit.0));
                }
            }
        }
    }

    let mut builder = Builder::resume(function);
    let last_line = builder.hidden_variable(uint, 4);
    let mut numbers = FxHashMap::default();
    for &block in &order.blocks {
        let lines: FxHashMap<_, _> = visits[block.index()].iter().copied().collect();
        builder.rewrite(block, |builder: &mut Builder, index, inst| {
            let Some(line) = lines.get(&index) else {
                return inst.into_iter().for_each(|inst| builder.push(inst));
            };
            let next = numbers.len() as u32;
            let number = *numbers.entry(*line).or_insert(next);
            match inst {
                Some(inst @ Inst { kind: InstKind::Statement(scope), .. })
                    if inner.contains(&(block, index)) =>
                {
                    let kind = InstKind::Statement(ScopeId(scope.0 | INNER));
                    builder.push(Inst { kind, ..inst });
                }
                Some(inst) if tested.contains(&(block, index)) => {
                    let operands =
                        [builder.get(last_line), builder.constant(Scalar::U32, number.into())];
                    let differs = builder.op(Op::Ne, Scalar::U32, &operands);
                    builder.when(differs, |builder| builder.push(inst));
                }
                Some(inst) => builder.push(inst),
                None => {}
            }
            if recorded.contains(&(block, index)) {
                builder.set_constant(last_line, number);
            }
        });
    }
    builder.function
}

/// Gives the entry block a statement, so that the function's first stop is in no loop.
fn start_with_statement(function: &mut Function, order: &Order) {
    if function.blocks[0].insts.iter().any(is_statement) {
        return;
    }
    let mut insts = order.blocks.iter().flat_map(|block| &function.blocks[block.index()].insts);
    let first = insts.find(|inst| is_statement(inst)).cloned().unwrap_or(Inst {
        kind: InstKind::Statement(Default::default()),
        operands: Values::new(),
        results: Values::new(),
        span: function.span,
    });
    function.blocks[0].insts.push(first);
}

/// For each block, where it visits a line: at each statement, and at a jump that closes a loop.
fn visits(function: &Function, order: &Order, sources: &SourceMap) -> Vec<Vec<(usize, Line)>> {
    let of_block = |(id, block): (usize, &oclemu_ir::Block)| {
        let statements = block.insts.iter().enumerate().filter(|(_, inst)| is_statement(inst));
        let repeats = matches!(block.terminator,
            oclemu_ir::Terminator::Jump(to) if order.is_back_edge(BlockId::new(id), to));
        let jump = (repeats && block.span != Span::NONE).then_some((block.insts.len(), block.span));
        let spans = statements.map(|(index, inst)| (index, inst.span));
        let mut visits: Vec<_> = spans.map(|(index, span)| (index, sources.line(span))).collect();
        // Where the loop starts with a statement of that line, the statement is the visit.
        let jump = jump.map(|(index, span)| (index, sources.line(span)));
        visits.extend(jump.filter(|&(_, line)| first_line_after(function, block, sources) != line));
        visits
    };
    function.blocks.iter().enumerate().map(of_block).collect()
}

/// The line of the first statement that a jump leads to.
fn first_line_after(function: &Function, block: &oclemu_ir::Block, sources: &SourceMap) -> Line {
    let next = |block: &&oclemu_ir::Block| match block.terminator {
        oclemu_ir::Terminator::Jump(to) => Some(&function.blocks[to.index()]),
        _ => None,
    };
    let chain = std::iter::successors(next(&block), next).take(8);
    sources.line(chain.flat_map(|block| &block.insts).find(|inst| is_statement(inst))?.span)
}

/// The visits that can come just before `block`.
fn last_visits(
    block: BlockId,
    order: &Order,
    visits: &[Vec<(usize, Line)>],
) -> Vec<(Position, Line)> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending = Vec::from_iter(order.sources(block));
    while let Some(block) = pending.pop() {
        match visits[block.index()].last() {
            _ if !seen.insert(block) => {}
            Some(&(index, line)) => found.push(((block, index), line)),
            None => pending.extend(order.sources(block)),
        }
    }
    found
}
