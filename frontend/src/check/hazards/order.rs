//! Expressions whose result depends on an order of evaluation that C leaves open.
//!
//! Each subexpression gets the list of the objects that it reads and writes. Where two lists are
//! unsequenced and one writes what the other touches, the order shows. Objects are known only by
//! constant offsets and one index variable from a variable or a pointer variable. So `a[i]` is
//! known to be `a[i]`, but `a[i + 1]` is not followed.

use oclemu_ir::{GlobalId, Op, Type, VariableId};
use oclemu_source::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::typed::{Body, BuiltinCall, ExprId, ExprKind, FunctionRef, Stmt, Tables, deeper};

/// The length of a list of effects, which keeps the work linear.
const MOST_EFFECTS: usize = 48;

#[derive(Clone, Copy, PartialEq)]
enum Root {
    Variable(VariableId),
    Global(GlobalId),
    /// What a pointer variable points to.
    Pointee(VariableId),
}

/// Some bytes of a root.
#[derive(Clone, Copy, PartialEq)]
struct Object {
    root: Root,
    /// A variable that is added to `start`, and its scale.
    index: Option<(VariableId, i64)>,
    start: i64,
    size: i64,
}

impl Object {
    fn part(self, offset: i64, size: u64) -> Option<Self> {
        Some(Self { start: self.start.checked_add(offset)?, size: size as i64, ..self })
    }

    fn overlaps(self, other: Self) -> bool {
        let ends_after = |a: Self, b: Self| a.start.saturating_add(a.size) > b.start;
        (self.root, self.index) == (other.root, other.index)
            && ends_after(self, other)
            && ends_after(other, self)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Effect {
    object: Object,
    is_write: bool,
    /// A write that may still be to come when the value of the expression is known.
    is_pending: bool,
    /// Whether it names a whole variable, which is all that clang follows.
    is_plain: bool,
    span: Span,
}

pub(super) type Effects = Vec<Effect>;

/// Gives the function's effects on globals, and through the parameters that it leaves unchanged.
pub(super) fn review(
    body: &Body,
    tables: &Tables,
    callees: &FxHashMap<FunctionRef, Effects>,
    warnings: &mut Vec<Diagnostic>,
) -> Effects {
    let mut review = Review { body, tables, callees, updated: Vec::new(), conflict: None };
    let (mut summary, mut changed) = (Effects::new(), FxHashSet::default());
    // For each expression, whether it writes, and whether an operand of it does.
    let mut writes: Vec<(bool, bool)> = Vec::with_capacity(body.exprs.len());
    for id in (0..body.exprs.len()).map(ExprId::new) {
        let effects = review.own_effects(id);
        let inner = body[id].kind.operands().iter().any(|operand| writes[operand.index()].0);
        let is_change = matches!(body[id].kind, ExprKind::Assign { .. } | ExprKind::Update { .. });
        let is_call = !matches!(body[id].kind, ExprKind::Current(_));
        writes
            .push((inner || is_change || (is_call && effects.iter().any(|it| it.is_write)), inner));
        for effect in effects {
            match effect.object.root {
                Root::Variable(variable) => changed.extend(effect.is_write.then_some(variable)),
                _ if effect.object.index.is_some() => {}
                Root::Pointee(variable) if !body.variables[variable.index()].is_parameter => {}
                _ => add(&mut summary, effect),
            }
        }
    }
    for stmt in body.all_statements() {
        let roots = stmt.operands();
        let is_list = matches!(stmt, Stmt::Initialize(..)) && roots.len() > 1;
        if roots.iter().any(|root| writes[root.index()].1 || (is_list && writes[root.index()].0)) {
            review.unsequenced(&roots, true);
            warnings.extend(review.conflict.take().map(|pair| review.describe(pair)));
        }
    }
    summary.retain(|it| !matches!(it.object.root, Root::Pointee(it) if changed.contains(&it)));
    summary
}

fn add(effects: &mut Effects, new: Effect) {
    let room = effects.len() < MOST_EFFECTS;
    match effects.iter_mut().find(|old| old.object == new.object && old.is_write == new.is_write) {
        Some(old) => old.is_pending |= new.is_pending,
        None => effects.extend(room.then_some(new)),
    }
}

/// The effects as they are after a sequence point.
fn settled(effects: Effects) -> Effects {
    effects.into_iter().map(|effect| Effect { is_pending: false, ..effect }).collect()
}

struct Review<'a> {
    body: &'a Body,
    tables: &'a Tables,
    callees: &'a FxHashMap<FunctionRef, Effects>,
    /// The places of the updates that are being walked.
    updated: Vec<ExprId>,
    /// The first one in a statement, with the write first.
    conflict: Option<[Effect; 2]>,
}

impl Review<'_> {
    fn effects(&mut self, id: ExprId) -> Effects {
        let kind = &self.body[id].kind;
        let (mut effects, later) = deeper(|| match *kind {
            ExprKind::Comma(first, second)
            | ExprKind::Logical { left: first, right: second, .. } => {
                (settled(self.effects(first)), self.effects(second))
            }
            ExprKind::Conditional { condition, then, otherwise } => (
                settled(self.effects(condition)),
                [self.effects(then), self.effects(otherwise)].concat(),
            ),
            ExprKind::Assign { place, value } => {
                let effects = self.unsequenced(&[place, value], true);
                self.store(effects, Some(place))
            }
            ExprKind::Update { value, .. } => {
                let effects = self.effects(value);
                let place = self.updated.pop();
                self.store(effects, place)
            }
            ExprKind::Current(place) => {
                let effects = self.effects(place);
                self.updated.push(place);
                (effects, Vec::from_iter(self.access(place, false)))
            }
            ExprKind::Call(..) | ExprKind::Builtin(_) => {
                (settled(self.unsequenced(&kind.operands(), true)), self.own_effects(id))
            }
            _ => (self.unsequenced(&kind.operands(), !self.is_symmetric(id)), self.own_effects(id)),
        });
        later.into_iter().for_each(|effect| add(&mut effects, effect));
        effects
    }

    fn unsequenced(&mut self, operands: &[ExprId], order_shows: bool) -> Effects {
        let mut all = Effects::new();
        for &operand in operands {
            let effects = self.effects(operand);
            for &new in effects.iter().filter(|it| order_shows || it.is_plain) {
                self.look_for_conflict(&all, new, |old| old.is_write || new.is_write);
            }
            effects.into_iter().for_each(|effect| add(&mut all, effect));
        }
        all
    }

    /// A store comes after the values of its operands, but not after their own stores.
    fn store(&mut self, operands: Effects, place: Option<ExprId>) -> (Effects, Effects) {
        let store = place.and_then(|place| self.access(place, true));
        store.inspect(|&store| self.look_for_conflict(&operands, store, |old| old.is_pending));
        (operands, Vec::from_iter(store))
    }

    fn look_for_conflict(
        &mut self,
        earlier: &[Effect],
        new: Effect,
        counts: impl Fn(&Effect) -> bool,
    ) {
        let old = earlier.iter().find(|old| old.object.overlaps(new.object) && counts(old));
        let pair = old.map(|&old| if old.is_write { [old, new] } else { [new, old] });
        self.conflict = self.conflict.or(pair);
    }

    /// Whether it is like `next(&state) + next(&state)`, which is the same in any order.
    fn is_symmetric(&self, id: ExprId) -> bool {
        let ExprKind::Op { op: op @ (Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor), .. } =
            self.body[id].kind
        else {
            return false;
        };
        let (mut terms, mut callee) = (vec![id], None);
        for _ in 0..MOST_EFFECTS {
            let Some(term) = terms.pop() else { return true };
            match self.body[term].kind {
                ExprKind::Op { op: inner, ref operands, .. }
                    if inner == op || matches!(inner, Op::Convert(_)) =>
                {
                    terms.extend(operands);
                }
                ExprKind::Call(function, _) if *callee.get_or_insert(function) == function => {}
                ExprKind::Const(_) => {}
                _ => break,
            }
        }
        false
    }

    /// What an expression does apart from its operands.
    fn own_effects(&self, id: ExprId) -> Effects {
        let span = self.body[id].span;
        match self.body[id].kind {
            ExprKind::Load(place) => Vec::from_iter(self.access(place, false)),
            ExprKind::Assign { place, .. } | ExprKind::Current(place) => {
                Vec::from_iter(self.access(place, true))
            }
            ExprKind::Call(function, ref arguments) => {
                let translate = |&effect: &Effect| {
                    let Object { root, start, size, .. } = effect.object;
                    let object = match root {
                        Root::Pointee(parameter) => {
                            self.pointee(arguments[parameter.index()])?.part(start, size as u64)?
                        }
                        _ => effect.object,
                    };
                    Some(Effect { object, is_pending: false, is_plain: false, span, ..effect })
                };
                self.callees.get(&function).into_iter().flatten().filter_map(translate).collect()
            }
            ExprKind::Builtin(ref builtin) => self.written_by(builtin, span),
            _ => Effects::new(),
        }
    }

    /// The second result of a function such as `sincos`, or the object of an atomic.
    fn written_by(&self, builtin: &BuiltinCall, span: Span) -> Effects {
        let types = &self.tables.types;
        let write = |&argument: &ExprId| {
            let Type::Pointer { to, qualifiers, .. } = types[self.body[argument].ty] else {
                return None;
            };
            (!qualifiers.is_const && !matches!(types[to], Type::Atomic(_))).then_some(())?;
            let object = self.pointee(argument)?.part(0, types.size(to))?;
            Some(Effect { object, is_write: true, is_pending: false, is_plain: false, span })
        };
        let may_write =
            types.values(builtin.call.returns).is_some() && !builtin.call.only_tests_pointer();
        builtin.arguments.iter().filter(|_| may_write).filter_map(write).collect()
    }

    fn access(&self, place: ExprId, is_write: bool) -> Option<Effect> {
        let is_plain = matches!(self.body[place].kind, ExprKind::Variable(_) | ExprKind::Global(_));
        let (object, span) = (self.object(place)?, self.body[place].span);
        Some(Effect { object, is_write, is_pending: is_write, is_plain, span })
    }

    fn object(&self, place: ExprId) -> Option<Object> {
        let (types, ty) = (&self.tables.types, self.body[place].ty);
        let size = types.size(ty);
        let whole = |root| Some(Object { root, index: None, start: 0, size: size as i64 });
        deeper(|| match self.body[place].kind {
            ExprKind::Variable(variable) => whole(Root::Variable(variable)),
            ExprKind::Global(global) => whole(Root::Global(global)),
            ExprKind::Deref(pointer) => self.pointee(pointer)?.part(0, size),
            ExprKind::Field { base, offset } => self.object(base)?.part(offset as i64, size),
            ExprKind::Element { base, index, .. } => {
                self.indexed(self.object(base)?, index, size as i64)?.part(0, size)
            }
            ExprKind::LanesOfPlace(base, lanes) if matches!(types[ty], Type::Scalar(_)) => {
                self.object(base)?.part(i64::from(lanes[0]) * size as i64, size)
            }
            _ => None,
        })
    }

    /// Where a pointer points, as an object of no size.
    fn pointee(&self, pointer: ExprId) -> Option<Object> {
        deeper(|| match self.body[pointer].kind {
            ExprKind::AddressOf(place) => self.object(place)?.part(0, 0),
            ExprKind::Retype(inner) => self.pointee(inner),
            ExprKind::Offset { pointer, index, scale } => {
                self.indexed(self.pointee(pointer)?, index, scale)
            }
            ExprKind::Load(place) => match self.body[place].kind {
                ExprKind::Variable(variable) => {
                    Some(Object { root: Root::Pointee(variable), index: None, start: 0, size: 0 })
                }
                _ => None,
            },
            _ => None,
        })
    }

    /// Where an element of an object starts.
    fn indexed(&self, object: Object, index: ExprId, scale: i64) -> Option<Object> {
        match self.body[index].kind {
            ExprKind::Const(bits) => {
                let (ty, _) = self.tables.types.values(self.body[index].ty)?;
                object.part(ty.extend(bits).checked_mul(scale)?, 0)
            }
            ExprKind::Load(place) if object.index.is_none() => match self.body[place].kind {
                ExprKind::Variable(variable) => {
                    Some(Object { index: Some((variable, scale)), size: 0, ..object })
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn describe(&self, [write, other]: [Effect; 2]) -> Diagnostic {
        let name = match write.object.root {
            Root::Variable(variable) => format!("`{}`", self.body.variables[variable.index()].name),
            Root::Global(global) => format!("`{}`", self.tables.globals[global.index()].name),
            Root::Pointee(variable) => {
                format!("what `{}` points to", self.body.variables[variable.index()].name)
            }
        };
        let (again, label) = if other.is_write {
            ("twice", "and changed here")
        } else {
            ("and read", "and read here")
        };
        let code =
            if write.is_plain && other.is_plain { "unsequenced" } else { "evaluation-order" };
        let message = format!(
            "{name} is changed {again} in one expression, in an order that compilers choose"
        );
        let warning =
            Diagnostic::warning(write.span, message).with_code(code).with_label("changed here");
        warning.with_related(other.span, label).with_help("give each step a statement of its own")
    }
}
