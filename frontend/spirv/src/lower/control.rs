//! Blocks, phis and terminators.
//!
//! Constants go to a prologue, and the reachable blocks of the SPIR-V function follow in their own
//! order. A phi is a hidden variable, which each predecessor stores before it jumps.

use std::ops::Range;

use oclemu_ir::cfg::{Dominators, FlowGraph, Order};
use oclemu_ir::{self as ir, BlockId, Function, Scalar, Terminator, Value};
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::memory::Pointee;
use super::{Lowerer, Optimised};
use crate::annotations::Set;
use crate::binary::{Binary, Id, Instruction, number};
use crate::error::{Result, ensure, error};
use crate::link::Unit;

/// The blocks of a SPIR-V function, after an empty one.
struct Graph {
    blocks: Vec<Block>,
}

#[derive(Default)]
struct Block {
    label: Id,
    /// Those after the label, of which the last is the terminator.
    instructions: Range<usize>,
    successors: Vec<BlockId>,
}

impl FlowGraph for Graph {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn successors(&self, block: BlockId) -> impl DoubleEndedIterator<Item = BlockId> {
        self.blocks[block.index()].successors.iter().copied()
    }
}

/// The value and the label of each case of an `OpSwitch`.
pub fn switch_cases<'a>(
    binary: &Binary,
    inst: &Instruction<'a>,
) -> impl Iterator<Item = (u64, Id)> + use<'a> {
    let ty = binary.definition(inst.operands[0]).and_then(|it| binary.definition(it.ty));
    let words = if ty.is_some_and(|it| it.operands.first() == Some(&64)) { 2 } else { 1 };
    inst.rest(2).chunks_exact(words + 1).map(move |case| (number(&case[..words]), case[words]))
}

/// The labels that an instruction may go to, if it ends a block.
pub(super) fn targets(binary: &Binary, inst: &Instruction) -> Option<Vec<Id>> {
    Some(match inst.op {
        Op::Branch => inst.operands[..1].to_vec(),
        Op::BranchConditional => inst.operands[1..3].to_vec(),
        Op::Switch => switch_cases(binary, inst).map(|it| it.1).chain([inst.operands[1]]).collect(),
        Op::Return | Op::ReturnValue | Op::Unreachable => Vec::new(),
        _ => return None,
    })
}

impl Graph {
    fn of(unit: &Unit, function: Range<usize>) -> Result<Self> {
        let mut blocks = vec![Block { successors: vec![BlockId(1)], ..Block::default() }];
        let (mut labels, mut exits, mut open) = (FxHashMap::default(), Vec::new(), None);
        for inst in unit.binary.range(function) {
            match (inst.op, targets(unit.binary, &inst), open) {
                (Op::Label, _, None) => open = Some(inst),
                (Op::Label, _, Some(_)) => break,
                (_, Some(targets), Some(label)) => {
                    labels.insert(label.id, BlockId::new(blocks.len()));
                    let instructions = label.index + 1..inst.index + 1;
                    blocks.push(Block { label: label.id, instructions, ..Block::default() });
                    exits.push((inst, targets));
                    open = None;
                }
                (Op::Function | Op::FunctionParameter, ..) | (.., Some(_)) => {}
                _ if unit.annotations.is_description(&inst) => {}
                _ => return Err(error!("this instruction is in no block").at(unit.line(&inst))),
            }
        }
        if let Some(label) = open {
            return Err(error!(
                "this block does not end in a branch or a return that is supported"
            )
            .at(unit.line(&label)));
        }
        ensure!(blocks.len() > 1, "the function has no body");
        for (block, (exit, targets)) in blocks[1..].iter_mut().zip(exits) {
            let find = |label: &Id| labels.get(label).copied();
            let successors: Option<Vec<_>> = targets.iter().map(find).collect();
            block.successors = successors.ok_or_else(|| {
                error!("this goes to no block of its function").at(unit.line(&exit))
            })?;
            block.successors.sort_unstable();
            block.successors.dedup();
        }
        Ok(Self { blocks })
    }
}

/// What the blocks of one function share.
struct Flow<'a> {
    /// The IR block of each label that is reached.
    starts: FxHashMap<Id, BlockId>,
    /// The address of each phi's variable.
    phis: FxHashMap<Id, Value>,
    /// By the label of a predecessor: each phi that it feeds, and with what.
    moves: FxHashMap<Id, Vec<(Instruction<'a>, Id)>>,
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn body(&mut self, id: Id, has_lines: bool) -> Result<()> {
        let unit = self.unit;
        let range = unit.annotations.functions.get(&id).cloned();
        let range =
            range.ok_or_else(|| error!("{} is no whole function", unit.listing.name(id)))?;
        let blame = unit.line(&unit.binary.instruction(range.start));
        let graph = Graph::of(unit, range.clone()).map_err(|error| error.at(blame))?;
        let order = Order::of(&graph);
        self.optimised = Optimised::of(unit, range.clone());
        self.variables.is_listed = !has_lines;
        self.receive_parameters(range).map_err(|error| error.at(blame))?;
        self.dominators = Some(Dominators::of(&order));

        let reached = (1..graph.blocks.len()).filter(|&it| order.reaches(BlockId::new(it)));
        let reached: Vec<_> = reached.map(|it| &graph.blocks[it]).collect();
        let mut flow = Flow {
            starts: FxHashMap::default(),
            phis: FxHashMap::default(),
            moves: FxHashMap::default(),
        };
        for block in &reached {
            for phi in unit.binary.range(block.instructions.clone()).filter(|it| it.op == Op::Phi) {
                self.declare_phi(phi, &mut flow).map_err(|error| error.at(unit.line(&phi)))?;
            }
        }
        flow.starts = reached.iter().map(|block| (block.label, self.builder.new_block())).collect();
        self.builder.terminate(Terminator::Jump(flow.starts[&reached[0].label]));
        for &block in &order.blocks[1..] {
            self.block = block;
            self.translate_block(&graph.blocks[block.index()], &flow)?;
        }
        join_prologue(&mut self.builder.function);
        Ok(())
    }

    fn declare_phi(&mut self, phi: Instruction<'a>, flow: &mut Flow<'a>) -> Result<()> {
        let ty = self.result_type(&phi)?;
        let address = self.in_prologue(|this| this.hidden(ty))?;
        flow.phis.insert(phi.id, address);
        for pair in phi.operands.chunks_exact(2) {
            flow.moves.entry(pair[1]).or_default().push((phi, pair[0]));
        }
        Ok(())
    }

    fn translate_block(&mut self, block: &Block, flow: &Flow<'a>) -> Result<()> {
        let unit = self.unit;
        self.builder.block = flow.starts[&block.label];
        self.variables.last_stop = None;
        for inst in unit.binary.range(block.instructions.clone()) {
            if unit.annotations.is_description(&inst) {
                if let Some(Set::Debug(_)) = unit.annotations.set_of(&inst) {
                    self.describe_variable(&inst);
                }
                continue;
            }
            self.arrive_at(&inst);
            let translated = match inst.op {
                _ if self.is_deferred(inst.id) => Ok(()),
                Op::Phi => self.phi(&inst, flow),
                _ if inst.index + 1 == block.instructions.end => {
                    self.terminator(&inst, block.label, flow)
                }
                _ => self.instruction(&inst),
            };
            translated.map_err(|error| error.at(unit.line(&inst)))?;
            self.name_result(&inst);
        }
        Ok(())
    }

    fn phi(&mut self, inst: &Instruction, flow: &Flow) -> Result<()> {
        let values = self.load_hidden(flow.phis[&inst.id], self.result_type(inst)?);
        self.define(inst, values, Pointee::default())
    }

    fn terminator(&mut self, inst: &Instruction, label: Id, flow: &Flow<'a>) -> Result<()> {
        for &(phi, id) in flow.moves.get(&label).into_iter().flatten() {
            let (ty, blame) = (self.result_type(&phi)?, self.unit.line(&phi));
            let values = self.value(id).map_err(|error| error.at(blame))?.values;
            if !self.fits(&values, ty) {
                return Err(
                    error!("{} has the wrong type for OpPhi", self.unit.listing.name(id)).at(blame)
                );
            }
            self.store_hidden(flow.phis[&phi.id], ty, &values);
        }
        let start = |index: usize| flow.starts[&inst.operands[index]];
        let terminator = match inst.op {
            Op::Branch => Terminator::Jump(start(0)),
            Op::BranchConditional => match self.numbers(inst, 0)? {
                (Scalar::Bool, values) if values.len() == 1 => {
                    branch(values[0], start(1), start(2))
                }
                _ => return Err(self.wrong_type(inst, 0)),
            },
            Op::Switch => {
                let ty = self.numbers(inst, 0)?.0.unsigned();
                let selector = self.integer(inst, 0, ty)?;
                let cases = switch_cases(self.unit.binary, inst);
                let mut cases: Vec<_> =
                    cases.map(|(value, to)| (value & ty.mask(), flow.starts[&to])).collect();
                cases.sort_unstable();
                self.search(selector, ty, &cases, start(1));
                return Ok(());
            }
            _ => Terminator::Return(self.returned(inst)?),
        };
        self.builder.terminate(terminator);
        Ok(())
    }

    /// A binary search among the cases of a switch, which are in ascending order.
    fn search(&mut self, selector: Value, ty: Scalar, cases: &[(u64, BlockId)], default: BlockId) {
        let terminator = match *cases {
            [] => Terminator::Jump(default),
            [(value, then)] => branch(self.op_with(ir::Op::Eq, ty, selector, value), then, default),
            _ => {
                let (low, high) = cases.split_at(cases.len() / 2);
                let (is_low, here) =
                    (self.op_with(ir::Op::Lt, ty, selector, high[0].0), self.builder.block);
                let [then, otherwise] = [low, high].map(|half| {
                    let start = self.builder.new_block();
                    self.builder.block = start;
                    self.search(selector, ty, half, default);
                    start
                });
                self.builder.block = here;
                branch(is_low, then, otherwise)
            }
        };
        self.builder.terminate(terminator);
    }
}

fn branch(condition: Value, then: BlockId, otherwise: BlockId) -> Terminator {
    if then == otherwise {
        Terminator::Jump(then)
    } else {
        Terminator::Branch { condition, then, otherwise }
    }
}

/// Joins the prologue and the blocks that only it leads to. A debugger's first stop in a function is
/// in block 0, and must come after the parameters have been stored.
fn join_prologue(function: &mut Function) {
    let mut entries = vec![0u32; function.blocks.len()];
    for next in function.blocks.iter().flat_map(|block| block.terminator.successors()) {
        entries[next.index()] += 1;
    }
    let mut blocks: Vec<_> = std::mem::take(&mut function.blocks).into_iter().map(Some).collect();
    let Some(mut first) = blocks[0].take() else { return };
    while let Terminator::Jump(to) = first.terminator
        && let Some(next) = blocks[to.index()].take_if(|_| entries[to.index()] == 1)
    {
        first.insts.extend(next.insts);
        (first.terminator, first.span) = (next.terminator, next.span);
    }
    blocks[0] = Some(first);
    let mut numbers = Vec::new();
    for block in blocks {
        numbers.push(BlockId::new(function.blocks.len()));
        function.blocks.extend(block);
    }
    function.blocks.iter_mut().for_each(|block| block.terminator.renumber(&numbers));
}
