//! Drops the instructions that nothing needs, gives the others registers, and encodes them.
//!
//! When the registers run out, the value that is needed last goes to memory.

use iced_x86::Code::{self, *};
use iced_x86::Register::{EAX, ECX};
use smallvec::SmallVec;

use super::graph::{Form, Node};
use super::{Effect, Graph, PART, Value};
use crate::assembler::{Assembler, Condition, Label, Mem, Operand, x86, xmm, ymm};
use crate::frame::Temporaries;
use crate::fused::{FAILS, HOLDS, MASK, TAKEN};

/// The last register is left to loads and stores.
const REGISTERS: usize = 15;
pub(super) const SPARE: u8 = REGISTERS as u8;

struct Allocator<'a> {
    asm: &'a mut Assembler,
    temporaries: &'a mut Temporaries,
    nodes: &'a [Node],
    /// For each value, the effects that have yet to use it, the next one last.
    uses: Vec<SmallVec<[u32; 4]>>,
    homes: Vec<Option<Mem>>,
    held: [Option<Value>; REGISTERS],
    /// A bit for each register that the current effect needs.
    pinned: u16,
}

fn sources(nodes: &[Node], effect: &Effect) -> SmallVec<[Value; 4]> {
    match effect {
        Effect::Compute(value) => match nodes[value.0 as usize] {
            Node::Instruction { sources, .. } => sources.into_iter().flatten().collect(),
            _ => unreachable!("only an instruction is computed"),
        },
        &Effect::Save { value, .. } => [value].into_iter().collect(),
        Effect::Load(load) => load.transfer.flag().into_iter().collect(),
        Effect::Store(store) => store.transfer.flag().into_iter().collect(),
        Effect::Doubt(values) | Effect::Outcome(values) => values[..].into(),
    }
}

/// `doubt` is where the loop is left for the interpreter.
pub fn emit(graph: &Graph, asm: &mut Assembler, temporaries: &mut Temporaries, doubt: Label) {
    let (nodes, mut needed) = (&graph.nodes[..], Vec::new());
    let mut uses = vec![SmallVec::new(); nodes.len()];
    for (position, effect) in graph.effects.iter().enumerate().rev() {
        let is_used = |value: &Value| !uses[value.0 as usize].is_empty();
        let is_needed = match effect {
            Effect::Compute(value) => is_used(value),
            Effect::Load(load) => load.results.iter().any(is_used),
            _ => true,
        };
        if is_needed {
            sources(nodes, effect).iter().for_each(|it| uses[it.0 as usize].push(position as u32));
            needed.push(effect);
        }
    }
    let (homes, held) = (vec![None; nodes.len()], [None; REGISTERS]);
    let mut allocator = Allocator { asm, temporaries, nodes, uses, homes, held, pinned: 0 };
    for effect in needed.into_iter().rev() {
        allocator.effect(effect, doubt);
    }
}

impl Allocator<'_> {
    fn effect(&mut self, effect: &Effect, doubt: Label) {
        let sources = sources(self.nodes, effect);
        self.pinned = 0;
        for &source in &sources {
            self.pinned |= self.find(source).map_or(0, |number| 1 << number);
        }
        match effect {
            &Effect::Compute(value) => return self.compute(value, &sources),
            &Effect::Save { to, value, stays } => {
                let from = self.in_register(value);
                x86!(self.asm, VEX_Vmovups_ymmm256_ymm, to, ymm(from));
                if stays {
                    self.homes[value.0 as usize] = Some(to);
                }
            }
            Effect::Load(load) => {
                let flag = sources.first().map(|&flag| self.in_register(flag));
                let results: SmallVec<[u8; 4]> =
                    load.results.iter().map(|&it| self.take(it)).collect();
                load.emit(self.asm, flag, &results);
                load.results.iter().for_each(|&result| self.free_if_dead(result));
            }
            Effect::Store(store) => {
                let flag = sources.first().map(|&flag| self.in_register(flag));
                store.emit(self.asm, flag);
            }
            Effect::Doubt(values) => {
                self.sign_bits(values);
                self.asm.jump_if(Condition::NotEqual, doubt);
            }
            Effect::Outcome(values) => {
                self.sign_bits(values);
                let is_whole_chunk = values.len() == 4;
                if is_whole_chunk {
                    x86!(self.asm, Mov_rm32_r32, Mem::at(TAKEN, 0), EAX);
                } else {
                    x86!(self.asm, Mov_rm16_r16, Mem::at(TAKEN, 0), iced_x86::Register::AX);
                }
                x86!(self.asm, Or_r32_rm32, HOLDS, EAX);
                x86!(self.asm, Xor_r32_rm32, EAX, MASK);
                if !is_whole_chunk {
                    x86!(self.asm, Movzx_r32_rm16, EAX, iced_x86::Register::AX);
                }
                x86!(self.asm, Or_r32_rm32, FAILS, EAX);
            }
        }
        self.release(&sources);
    }

    /// Sets `eax` and the flags to the sign bits of the active lanes.
    fn sign_bits(&mut self, parts: &[Value]) {
        for (part, &value) in parts.iter().enumerate() {
            let value = self.in_register(value);
            x86!(self.asm, VEX_Vmovmskps_r32_ymm, if part == 0 { EAX } else { ECX }, ymm(value));
            if part > 0 {
                x86!(self.asm, Shl_rm32_imm8, ECX, (PART * part) as i32);
                x86!(self.asm, Or_r32_rm32, EAX, ECX);
            }
        }
        x86!(self.asm, And_r32_rm32, EAX, MASK);
    }

    fn compute(&mut self, value: Value, sources: &[Value]) {
        let Node::Instruction { code, form, immediate, .. } = self.nodes[value.0 as usize] else {
            unreachable!("only an instruction is computed")
        };
        let mut ordered = SmallVec::<[Value; 4]>::from(sources);
        let may_swap = matches!(form, Form::Binary { commutes: true } | Form::MulAdd { .. });
        if may_swap && self.find(sources[0]).is_none() && self.home(sources[0]).is_some() {
            ordered.swap(0, 1);
        }
        if let Form::MulAdd { is_wide } = form {
            return self.multiply_and_add(code, is_wide, value, &ordered);
        }
        let mut operands = SmallVec::<[Operand; 4]>::new();
        for (index, &source) in ordered.iter().enumerate() {
            let (may_be_memory, is_half) = match form {
                Form::Unary | Form::Narrow => (true, false),
                Form::Widen => (true, true),
                Form::Shift | Form::Extract => (false, false),
                _ => (index == 1, index == 1 && form == Form::Insert),
            };
            let memory = self.worth_leaving(source).filter(|_| may_be_memory);
            operands.push(memory.map_or_else(
                || (if is_half { xmm } else { ymm })(self.in_register(source)).into(),
                Operand::Mem,
            ));
        }
        self.release(sources);
        let is_half = matches!(form, Form::Narrow | Form::Extract);
        operands.insert(0, (if is_half { xmm } else { ymm })(self.take(value)).into());
        operands.extend(immediate.map(|byte| Operand::Imm(byte.into())));
        self.asm.emit(code, &operands);
    }

    /// The instruction overwrites a source, so it takes one that is needed no more.
    fn multiply_and_add(&mut self, code: Code, is_wide: bool, value: Value, sources: &[Value]) {
        let &[a, b, addend] = sources else { unreachable!("it has three sources") };
        let first = self.in_register(a);
        let operand = |this: &mut Self, value| {
            let memory = this.worth_leaving(value);
            memory.map_or_else(|| ymm(this.in_register(value)).into(), Operand::Mem)
        };
        let is_last = |this: &Self, value: Value| {
            this.uses[value.0 as usize].len() == sources.iter().filter(|&&it| it == value).count()
        };
        let result = if is_last(self, a) && !(is_last(self, addend) && self.find(addend).is_some())
        {
            let code = if is_wide {
                VEX_Vfmadd213pd_ymm_ymm_ymmm256
            } else {
                VEX_Vfmadd213ps_ymm_ymm_ymmm256
            };
            let (second, addend) = (self.in_register(b), operand(self, addend));
            x86!(self.asm, { code }, ymm(first), ymm(second), addend);
            first
        } else {
            let (second, mut sum) = (operand(self, b), self.in_register(addend));
            if !is_last(self, addend) {
                let copy = self.take(value);
                x86!(self.asm, VEX_Vmovaps_ymm_ymmm256, ymm(copy), ymm(sum));
                sum = copy;
            }
            x86!(self.asm, { code }, ymm(sum), ymm(first), second);
            sum
        };
        self.release(sources);
        self.held[usize::from(result)] = Some(value);
    }

    fn find(&self, value: Value) -> Option<u8> {
        self.held.iter().position(|&held| held == Some(value)).map(|number| number as u8)
    }

    /// Where all of a vector is in memory.
    fn home(&mut self, value: Value) -> Option<Mem> {
        match self.nodes[value.0 as usize] {
            Node::Constant(words) => Some(self.asm.constant(words)),
            Node::Stored(place) => Some(place),
            _ => self.homes[value.0 as usize],
        }
    }

    /// The memory of a value that is in no register, unless a free one would spare a later load.
    fn worth_leaving(&mut self, value: Value) -> Option<Mem> {
        let free = self.held.iter().filter(|held| held.is_none()).count();
        let is_worth_loading = self.uses[value.0 as usize].len() > 1 && free > 3;
        if self.find(value).is_some() || is_worth_loading { None } else { self.home(value) }
    }

    fn in_register(&mut self, value: Value) -> u8 {
        if let Some(number) = self.find(value) {
            return number;
        }
        let number = self.take(value);
        match (self.nodes[value.0 as usize], ymm(number)) {
            (Node::Constant([0, 0, 0, 0, 0, 0, 0, 0]), to) => {
                x86!(self.asm, VEX_Vpxor_ymm_ymm_ymmm256, to, to, to)
            }
            (Node::Broadcast(8, from), to) => x86!(self.asm, VEX_Vbroadcastsd_ymm_m64, to, from),
            (Node::Broadcast(_, from), to) => x86!(self.asm, VEX_Vbroadcastss_ymm_m32, to, from),
            (_, to) => {
                let from = self.home(value).expect("a value is in a register or in memory");
                x86!(self.asm, VEX_Vmovups_ymm_ymmm256, to, from);
            }
        }
        number
    }

    /// Finds a register for a value, and pins it.
    fn take(&mut self, value: Value) -> u8 {
        let next_use = |&number: &usize| match self.held[number] {
            None => u32::MAX,
            Some(held) => self.uses[held.0 as usize].last().copied().unwrap_or(u32::MAX - 1),
        };
        let unpinned = (0..REGISTERS).filter(|number| self.pinned >> number & 1 == 0);
        let number = unpinned.max_by_key(next_use).expect("no effect needs all the registers");
        if let Some(evicted) = self.held[number].replace(value)
            && !matches!(self.nodes[evicted.0 as usize], Node::Broadcast(..))
            && self.home(evicted).is_none()
        {
            let home = self.temporaries.take(32);
            x86!(self.asm, VEX_Vmovups_ymmm256_ymm, home, ymm(number as u8));
            self.homes[evicted.0 as usize] = Some(home);
        }
        self.pinned |= 1 << number;
        number as u8
    }

    fn release(&mut self, sources: &[Value]) {
        for &source in sources {
            self.uses[source.0 as usize].pop();
            self.free_if_dead(source);
        }
    }

    fn free_if_dead(&mut self, value: Value) {
        if let Some(number) = self.find(value).filter(|_| self.uses[value.0 as usize].is_empty()) {
            self.held[usize::from(number)] = None;
            self.pinned &= !(1 << number);
        }
    }
}
