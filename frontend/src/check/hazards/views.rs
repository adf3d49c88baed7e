//! Memory that is viewed as another type: the aliasing rules, and alignment.
//!
//! The aliasing warning follows what clang's optimiser assumes: only scalars wider than a byte are
//! told apart, and signs, vectors, unions and `volatile` are safe.

use oclemu_ir::{AddressSpace, Op, Scalar, Type, TypeId, VariableId};
use oclemu_source::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::origins::{Base, Origin, trace};
use crate::typed::{Body, BuiltinCall, ExprId, ExprKind, Function, FunctionRef, Stmt, Tables};

pub(super) const ALIASING: &str = "strict-aliasing";

/// One kind of access to a base.
#[derive(Clone, Copy)]
struct View {
    ty: Scalar,
    is_write: bool,
    is_cast: bool,
    span: Span,
}

/// What a function does through a parameter.
#[derive(Clone, Default)]
pub(super) struct Use {
    views: Vec<View>,
    align: u64,
}

pub(super) type Uses = FxHashMap<VariableId, Use>;

pub(super) fn review(
    function: &Function,
    body: &Body,
    tables: &Tables,
    callees: &FxHashMap<FunctionRef, Uses>,
    warnings: &mut Vec<Diagnostic>,
) -> Uses {
    let mut review = Review {
        body,
        tables,
        is_kernel: function.kernel.is_some(),
        origins: trace(body, tables),
        barriers: 0,
        views: FxHashMap::default(),
        reported: FxHashSet::default(),
        aligned: FxHashSet::default(),
        uses: Uses::default(),
        warnings,
    };
    for stmt in body.all_statements() {
        if let &Stmt::Initialize(variable, _) = stmt {
            let origin =
                Origin::of(Base::Variable(variable), body.variables[variable.index()].ty, tables);
            review.view_as(origin, origin.declared, true, body.variables[variable.index()].span);
        }
    }
    (0..body.exprs.len()).map(ExprId::new).for_each(|id| review.visit(id, callees));
    review.uses
}

struct Review<'a> {
    body: &'a Body,
    tables: &'a Tables,
    is_kernel: bool,
    origins: Vec<Option<Origin>>,
    /// How many have been passed. No access to shared memory moves across one.
    barriers: usize,
    /// By base, member and the barriers before them.
    views: FxHashMap<(Base, u64, usize), Vec<View>>,
    reported: FxHashSet<Base>,
    /// The bases whose alignment has been reported, or that the code tests for itself.
    aligned: FxHashSet<Base>,
    uses: Uses,
    warnings: &'a mut Vec<Diagnostic>,
}

impl Review<'_> {
    fn visit(&mut self, id: ExprId, callees: &FxHashMap<FunctionRef, Uses>) {
        let span = self.body[id].span;
        match self.body[id].kind {
            ExprKind::Load(place) => self.access(place, false),
            ExprKind::Assign { place, .. } | ExprKind::Current(place) => self.access(place, true),
            ExprKind::Op { op: Op::And | Op::Rem, ref operands, .. } => {
                self.aligned.extend(self.origins[operands[0].index()].map(|origin| origin.base));
            }
            ExprKind::Builtin(ref builtin) => self.builtin(builtin, span),
            ExprKind::Call(function, ref arguments) => {
                for (index, argument) in arguments.iter().enumerate() {
                    let used =
                        callees.get(&function).and_then(|uses| uses.get(&VariableId::new(index)));
                    let Some((origin, used)) = self.origins[argument.index()].zip(used) else {
                        continue;
                    };
                    let span = self.body[*argument].span;
                    self.demand_alignment(origin.base, used.align, span);
                    for &view in &used.views {
                        let is_cast = origin.is_cast || view.is_cast;
                        self.add_view(
                            Origin { is_direct: false, ..origin },
                            View { is_cast, span, ..view },
                        );
                    }
                }
            }
            _ => {}
        }
    }

    fn builtin(&mut self, builtin: &BuiltinCall, span: Span) {
        self.barriers += usize::from(builtin.call.is_barrier());
        for &argument in &builtin.arguments {
            if let Type::Pointer { to, .. } = self.tables.types[self.body[argument].ty]
                && let Some(origin) = self.origins[argument.index()]
                && !builtin.call.is_variadic()
            {
                self.demand_alignment(origin.base, self.tables.types.align(to), span);
            }
        }
    }

    fn access(&mut self, place: ExprId, is_write: bool) {
        let (Some(origin), span) = (self.origins[place.index()], self.body[place].span) else {
            return;
        };
        self.demand_alignment(origin.base, origin.align, span);
        self.view_as(origin, self.body[place].ty, is_write, span);
    }

    fn view_as(&mut self, origin: Origin, ty: TypeId, is_write: bool, span: Span) {
        if let Type::Scalar(ty) = self.tables.types[ty]
            && ty.bytes() > 1
        {
            self.add_view(origin, View { ty, is_write, is_cast: origin.is_cast, span });
        }
    }

    fn add_view(&mut self, origin: Origin, new: View) {
        let is_private = self.space(origin.base) == AddressSpace::Private;
        let is_typed =
            matches!(self.tables.types[origin.declared], Type::Scalar(it) if it.bytes() > 1);
        // A buffer is often cut into parts of different types, which do not overlap.
        let may_be_a_part = new.is_cast && origin.is_moved && !(is_private && is_typed);
        if origin.is_safe || (origin.is_direct && new.is_cast) || may_be_a_part {
            return;
        }
        let class = |view: &View| (view.ty.is_float(), view.ty.bytes());
        let remember = |views: &mut Vec<View>| {
            let is_known = |old: &View| {
                (class(old), old.is_write, old.is_cast) == (class(&new), new.is_write, new.is_cast)
            };
            if !views.iter().any(is_known) {
                views.push(new);
            }
        };
        if let (Base::Parameter(parameter), 0) = (origin.base, origin.member) {
            remember(&mut self.uses.entry(parameter).or_default().views);
        }
        let barriers = if is_private { 0 } else { self.barriers };
        let views = self.views.entry((origin.base, origin.member, barriers)).or_default();
        let clashes = |old: &&View| {
            // What one call does to its argument has been reported in the function that it calls.
            class(old) != class(&new)
                && (old.is_write || new.is_write)
                && (old.is_cast || new.is_cast)
                && old.span != new.span
        };
        let old = views.iter().find(clashes).copied();
        remember(views);
        if let Some(old) = old.filter(|_| self.reported.insert(origin.base)) {
            let [cast, other] = if new.is_cast { [new, old] } else { [old, new] };
            let access = |view: View| {
                format!(
                    "{} as `{}`",
                    if view.is_write { "written" } else { "read" },
                    view.ty.name()
                )
            };
            let message = format!(
                "{} is {} and {}, which an optimiser takes to be different memory",
                self.name(origin.base),
                access(cast),
                access(other)
            );
            let warning = Diagnostic::warning(cast.span, message)
                .with_code(ALIASING)
                .with_related(other.span, access(other));
            self.warnings
                .push(warning.with_help("use a union, or one type with `as_type` or shifts"));
        }
    }

    fn demand_alignment(&mut self, base: Base, align: u64, span: Span) {
        let (promised, declaration) = match base {
            _ if self.aligned.contains(&base) => return,
            Base::Variable(it) => {
                (self.body.variables[it.index()].align, self.body.variables[it.index()].span)
            }
            Base::Global(it) => {
                (self.tables.globals[it.index()].align, self.tables.globals[it.index()].span)
            }
            Base::Parameter(parameter) => {
                let used = self.uses.entry(parameter).or_default();
                used.align = used.align.max(align);
                let variable = &self.body.variables[parameter.index()];
                // A buffer starts on a wide boundary, but local memory need only suit its type.
                match self.tables.types[variable.ty] {
                    Type::Pointer { to, space: AddressSpace::Local, .. }
                        if self.is_kernel && self.tables.types.size(to) > 0 =>
                    {
                        (self.tables.types.align(to), variable.span)
                    }
                    _ => return,
                }
            }
        };
        if align > promised {
            self.aligned.insert(base);
            let message = format!(
                "this needs an alignment of {align} bytes, but {} is only sure to have {promised}",
                self.name(base)
            );
            let help = match base {
                Base::Parameter(_) => "declare the parameter as a pointer to the wider type".into(),
                _ => format!("declare it with `__attribute__((aligned({align})))`"),
            };
            let warning = Diagnostic::warning(span, message).with_code("weak-alignment");
            self.warnings.push(warning.with_related(declaration, "declared here").with_help(help));
        }
    }

    fn space(&self, base: Base) -> AddressSpace {
        match base {
            Base::Variable(variable) => self.body.variables[variable.index()].space,
            Base::Global(global) => self.tables.globals[global.index()].space,
            Base::Parameter(parameter) => {
                match self.tables.types[self.body.variables[parameter.index()].ty] {
                    Type::Pointer { space, .. } => space,
                    _ => AddressSpace::Private,
                }
            }
        }
    }

    fn name(&self, base: Base) -> String {
        match base {
            Base::Variable(variable) => format!("`{}`", self.body.variables[variable.index()].name),
            Base::Global(global) if self.tables.globals[global.index()].name.is_empty() => {
                "the literal".into()
            }
            Base::Global(global) => format!("`{}`", self.tables.globals[global.index()].name),
            Base::Parameter(parameter) => {
                format!("the memory at `{}`", self.body.variables[parameter.index()].name)
            }
        }
    }
}
