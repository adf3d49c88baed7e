//! A kernel's code, rewritten so that it can be stepped.
//!
//! Every `Statement` of the rewritten module is a [`StopPoint`], and holds its number in place of a
//! scope: there is one where a line is entered, and one on each side of a call. Hidden variables
//! keep what each call returned, and count the iterations of each loop.

mod edit;
mod effects;
mod lines;
pub(crate) mod printf;
pub(crate) mod probe;
pub(crate) mod resume;

use std::sync::{Arc, OnceLock};

use oclemu_frontend::{Expression, Program, Stop};
use oclemu_ir::cfg::Order;
use oclemu_ir::{
    AddressSpace, BlockId, Builder, Function, FunctionId, Inst, InstKind, Module, Op, Rewrite,
    Scalar, ScopeId, Type, TypeId, Types, ValidModule, VariableId,
};
use oclemu_source::{FileId, Span};
use rustc_hash::FxHashMap;

pub(crate) use effects::changes_memory;

use edit::{Edit, access};

use crate::protocol::Result;

oclemu_ir::handles!(StopPointId);

pub(crate) type Line = (FileId, u32);

/// A place in a function where a work-item can be seen.
#[derive(Clone, Debug)]
pub(crate) struct StopPoint {
    pub role: Role,
    pub function: FunctionId,
    pub span: Span,
    pub scope: ScopeId,
    /// The loops around it, outermost first.
    pub loops: Arc<[Loop]>,
    /// Where a probe goes: before this instruction of this block.
    anchor: (BlockId, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Loop {
    pub function: FunctionId,
    header: BlockId,
    /// The number of the present iteration, from 0.
    pub counter: VariableId,
    /// A variable that is written first thing in each iteration, so that a group can pause there.
    pub marker: VariableId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// `first` marks where the function starts.
    Line {
        first: bool,
    },
    /// A statement that follows another on its line.
    Inner,
    BeforeCall,
    /// With the variable that holds the result. For a struct, it holds a pointer to it.
    AfterCall(Option<(VariableId, TypeId)>),
    /// An instruction within a line, which is no `Statement`.
    Within,
}

pub(crate) struct Code {
    pub program: Arc<Program>,
    /// As the front end made it. Its functions and variables keep their ids in `module`.
    pub original: Arc<ValidModule>,
    pub module: Arc<ValidModule>,
    pub stop_points: Vec<StopPoint>,
    /// Whether it uses the result of an atomic on memory that other groups can reach.
    pub reads_shared_atomics: bool,
    by_span: FxHashMap<(FunctionId, Span), StopPointId>,
    /// Where each function starts.
    pub firsts: Vec<StopPointId>,
    by_line: OnceLock<FxHashMap<Option<Line>, Vec<StopPointId>>>,
}

impl std::ops::Index<StopPointId> for Code {
    type Output = StopPoint;

    fn index(&self, id: StopPointId) -> &StopPoint {
        &self.stop_points[id.index()]
    }
}

impl Code {
    pub fn new(program: Arc<Program>, original: Arc<ValidModule>) -> Self {
        let mut module = Module::clone(&original);
        let types = Arc::make_mut(&mut module.types);
        let (uint, ulong) =
            (types.intern(Type::Scalar(Scalar::U32)), types.intern(Type::Scalar(Scalar::U64)));
        let mut code = Self {
            program,
            reads_shared_atomics: original.functions.iter().any(Function::uses_shared_atomics),
            module: original.clone(),
            original,
            stop_points: Vec::new(),
            by_span: FxHashMap::default(),
            firsts: Vec::new(),
            by_line: OnceLock::new(),
        };
        for (id, slot) in module.functions.iter_mut().enumerate() {
            let scopes = scopes_by_span(slot);
            let mut builder =
                Builder::resume(lines::keep_entries(std::mem::take(slot), &module.sources, uint));
            let id = FunctionId::new(id);
            let loops = count_iterations(&mut builder, id, uint);
            Marker { code: &mut code, id, scopes, ulong }.mark(&mut builder, &loops, &module.types);
            *slot = builder.function;
        }
        Self { module: module.expect_valid(), ..code }
    }

    /// Where a function starts.
    pub fn first(&self, function: FunctionId) -> StopPointId {
        self.firsts[function.index()]
    }

    /// The stop point of the instructions with this span. That of a call is the one before it.
    pub fn stop_point_at(&self, function: FunctionId, span: Span) -> Option<StopPointId> {
        self.by_span.get(&(function, span)).copied()
    }

    /// All the stop points on the line where a span starts.
    pub fn on_line_of(&self, span: Span) -> &[StopPointId] {
        let line = |span| self.original.sources.line(span);
        let by_line = self.by_line.get_or_init(|| {
            let mut by_line = FxHashMap::<_, Vec<_>>::default();
            for (id, stop_point) in (0..).map(StopPointId).zip(&self.stop_points) {
                by_line.entry(line(stop_point.span)).or_default().push(id);
            }
            by_line
        });
        by_line.get(&line(span)).map_or(&[], Vec::as_slice)
    }

    pub fn lines(&self) -> impl Iterator<Item = (StopPointId, &StopPoint)> {
        let stop_points = (0..).map(StopPointId).zip(&self.stop_points);
        stop_points.filter(|(_, stop_point)| matches!(stop_point.role, Role::Line { .. }))
    }

    pub fn function(&self, stop_point: StopPointId) -> &Function {
        &self.original.functions[self[stop_point].function.index()]
    }

    pub fn stop(&self, stop_point: StopPointId) -> Stop<'_> {
        let StopPoint { function, scope, span, .. } = self[stop_point];
        Stop { module: &self.original, function, scope, at: span }
    }

    pub fn compile(&self, stop_point: StopPointId, text: &str) -> Result<Expression> {
        Ok(self.program.compile_expression(self.stop(stop_point), text).map_err(in_gdbs_words)?)
    }
}

fn in_gdbs_words(message: String) -> String {
    let undeclared = message.strip_prefix("use of undeclared identifier `");
    match undeclared.and_then(|rest| rest.split_once('`')) {
        Some((name, "")) => format!("No symbol \"{name}\" in current context."),
        Some((name, hint)) => {
            let hint = sentence(hint.trim_start_matches([';', ',', ':', ' ']).into());
            format!("No symbol \"{name}\" in current context. {hint}")
        }
        None => sentence(message),
    }
}

/// A message with a capital and a full stop.
pub(crate) fn sentence(message: String) -> String {
    let mut letters = message.chars();
    let first: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    let stop = if message.ends_with(['.', '?']) { "" } else { "." };
    format!("{first}{}{stop}", letters.as_str())
}

/// The scope of each instruction is that of the statement before it.
fn scopes_by_span(function: &Function) -> FxHashMap<Span, ScopeId> {
    let order = Order::of(function);
    let (mut scopes, mut at_end) = (FxHashMap::default(), vec![None; function.blocks.len()]);
    for &id in &order.blocks {
        let inherited = order.sources(id).rev().find_map(|block| at_end[block.index()]);
        let (block, mut scope) = (&function.blocks[id.index()], inherited.unwrap_or_default());
        for inst in &block.insts {
            if let InstKind::Statement(own) = inst.kind {
                scope = own;
            }
            scopes.entry(inst.span).or_insert(scope);
        }
        scopes.entry(block.span).or_insert(scope);
        at_end[id.index()] = Some(scope);
    }
    scopes
}

/// Adds a counter and a marker to each loop, and gives the loops around each block.
fn count_iterations(builder: &mut Builder, function: FunctionId, uint: TypeId) -> Vec<Vec<Loop>> {
    let order = Order::of(&builder.function);
    let mut around = vec![Vec::new(); builder.function.blocks.len()];
    for &header in order.blocks.iter().filter(|&&block| order.is_header(block)) {
        let [counter, marker] = [(); 2].map(|()| builder.hidden_variable(uint, 4));
        let found = Loop { function, header, counter, marker };
        order.cycle_through(header).iter().for_each(|block| around[block.index()].push(found));
        builder.rewrite(header, |builder, index, inst| {
            if index == 0 {
                builder.set_constant(marker, 0);
            }
            inst.into_iter().for_each(|inst| builder.push(inst));
        });
        for source in order.sources(header) {
            builder.block = source;
            if order.is_back_edge(source, header) {
                let operands = [builder.get(counter), builder.constant(Scalar::U32, 1)];
                let next = builder.op(Op::Add, Scalar::U32, &operands);
                builder.set(counter, next);
            } else {
                builder.set_constant(counter, 0);
            }
        }
    }
    around
}

/// Lists the stop points of one function, and puts a `Statement` on each side of its calls.
struct Marker<'a> {
    code: &'a mut Code,
    id: FunctionId,
    scopes: FxHashMap<Span, ScopeId>,
    ulong: TypeId,
}

impl Marker<'_> {
    fn mark(&mut self, builder: &mut Builder, loops: &[Vec<Loop>], types: &Types) {
        for block in Order::of(&builder.function).blocks {
            let loops: Arc<[_]> = loops[block.index()].as_slice().into();
            let end_span = builder.function.blocks[block.index()].span;
            builder.rewrite(block, |builder, _, inst| match inst {
                Some(Inst { kind: InstKind::Statement(scope), span, .. }) => {
                    if let Some(scope) = lines::inner_scope(scope) {
                        let stop_point = self.statement(builder, Role::Inner, span, &loops);
                        self.code.stop_points[stop_point.index()].scope = scope;
                        return;
                    }
                    let first = self.code.firsts.len() == self.id.index();
                    let stop_point = self.statement(builder, Role::Line { first }, span, &loops);
                    self.code.stop_points[stop_point.index()].scope = scope;
                    self.code.firsts.extend(first.then_some(stop_point));
                }
                Some(call @ Inst { kind: InstKind::Call(callee), span, .. }) => {
                    let before = self.statement(builder, Role::BeforeCall, span, &loops);
                    self.code.by_span.insert((self.id, span), before);
                    let returned = self.keep_result(builder, call, callee, types);
                    self.statement(builder, Role::AfterCall(returned), span, &loops);
                }
                Some(inst) => {
                    let span = inst.span;
                    builder.push(inst);
                    self.within(builder, span, &loops);
                }
                None => self.within(builder, end_span, &loops),
            });
        }
    }

    fn stop_point(
        &mut self,
        builder: &Builder,
        role: Role,
        span: Span,
        loops: &Arc<[Loop]>,
    ) -> StopPoint {
        let anchor = (builder.block, builder.function.blocks[builder.block.index()].insts.len());
        let scope = self.scopes.get(&span).copied().unwrap_or_default();
        StopPoint { role, function: self.id, span, scope, loops: loops.clone(), anchor }
    }

    fn statement(
        &mut self,
        builder: &mut Builder,
        role: Role,
        span: Span,
        loops: &Arc<[Loop]>,
    ) -> StopPointId {
        let id = StopPointId::new(self.code.stop_points.len());
        let stop_point = self.stop_point(builder, role, span, loops);
        self.code.stop_points.push(stop_point);
        builder.span = span;
        builder.emit(InstKind::Statement(ScopeId(id.0)), &[], &[]);
        builder.span = Span::NONE;
        id
    }

    /// Notes the place after the last instruction with this span.
    fn within(&mut self, builder: &Builder, span: Span, loops: &Arc<[Loop]>) {
        if span == Span::NONE {
            return;
        }
        let stop_point = self.stop_point(builder, Role::Within, span, loops);
        let Code { stop_points, by_span, .. } = self.code;
        let id = *by_span.entry((self.id, span)).or_insert(StopPointId::new(stop_points.len()));
        match stop_points.get_mut(id.index()) {
            Some(known) if known.role == Role::Within && known.anchor.0 == stop_point.anchor.0 => {
                *known = stop_point
            }
            Some(_) => {}
            None => stop_points.push(stop_point),
        }
    }

    fn keep_result(
        &self,
        builder: &mut Builder,
        call: Inst,
        callee: FunctionId,
        types: &Types,
    ) -> Option<(VariableId, TypeId)> {
        let returns = self.code.original.functions[callee.index()].returns;
        let (ty, values) = match types[returns] {
            Type::Record(_) => (self.ulong, call.operands[..1].to_vec()),
            _ => (returns, call.results.to_vec()),
        };
        builder.push(call);
        let (scalar, _) = types.values(ty)?;
        let variable = builder.hidden_variable(ty, types.align(ty));
        let address = builder.address(variable);
        builder.store(access(scalar, AddressSpace::Private), address, &values);
        Some((variable, returns))
    }
}
