//! Traces each pointer to the variable or parameter that it comes from, if it always comes from one.

use oclemu_ir::{GlobalId, Op, Type, TypeId, VariableId};
use rustc_hash::FxHashMap;

use crate::typed::{Body, ExprId, ExprKind, Stmt, Tables};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Variable(VariableId),
    Global(GlobalId),
    /// What a parameter points to.
    Parameter(VariableId),
}

/// Where a pointer or a place leads.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub base: Base,
    /// Tells the members of a struct apart.
    pub member: u64,
    /// The type of the elements that were there before any cast.
    pub declared: TypeId,
    pub is_cast: bool,
    /// Whether it left the start of the base before it was cast.
    pub is_moved: bool,
    /// Whether compilers allow for its accesses, whatever their type.
    pub is_safe: bool,
    /// Whether it is `&x` itself, which a compiler sees through.
    pub is_direct: bool,
    /// What an access to the place needs, if it goes through a pointer.
    pub align: u64,
}

impl Origin {
    pub fn of(base: Base, ty: TypeId, tables: &Tables) -> Self {
        let (is_cast, is_moved, is_safe, is_direct) = Default::default();
        Self {
            base,
            member: 0,
            declared: element_of(ty, tables),
            is_cast,
            is_moved,
            is_safe,
            is_direct,
            align: 1,
        }
    }
}

fn element_of(mut ty: TypeId, tables: &Tables) -> TypeId {
    while let Type::Array { element, .. } = tables.types[ty] {
        ty = element;
    }
    ty
}

/// The origin of each expression that is a pointer or a place.
pub(super) fn trace(body: &Body, tables: &Tables) -> Vec<Option<Origin>> {
    Tracer::new(body, tables).trace()
}

struct Tracer<'a> {
    body: &'a Body,
    tables: &'a Tables,
    origins: Vec<Option<Origin>>,
    /// Of each pointer variable that has been assigned; nothing, if it has several.
    pointers: FxHashMap<VariableId, Option<Origin>>,
    has_assigned: bool,
}

impl<'a> Tracer<'a> {
    fn new(body: &'a Body, tables: &'a Tables) -> Self {
        let parameters = body.variables.iter().take_while(|it| it.is_parameter).enumerate();
        let pointers = parameters.filter_map(|(index, parameter)| {
            let Type::Pointer { to, .. } = tables.types[parameter.ty] else { return None };
            let variable = VariableId::new(index);
            Some((variable, Some(Origin::of(Base::Parameter(variable), to, tables))))
        });
        let (origins, pointers) = (vec![None; body.exprs.len()], pointers.collect());
        Self { body, tables, origins, pointers, has_assigned: false }
    }

    fn trace(mut self) -> Vec<Option<Origin>> {
        let initializer = |stmt: &Stmt| match stmt {
            Stmt::Initialize(variable, initializer) if self.is_pointer(*variable) => {
                Some((initializer.values.first()?.1, *variable))
            }
            _ => None,
        };
        let initialized: FxHashMap<_, _> =
            self.body.all_statements().filter_map(initializer).collect();
        // The second round sees the assignments that come later in a loop.
        for _ in 0..2 {
            for id in (0..self.body.exprs.len()).map(ExprId::new) {
                self.origins[id.index()] = self.origin(id);
                match self.body[id].kind {
                    ExprKind::Assign { place, value } => {
                        self.assign(self.variable(place), Some(value))
                    }
                    ExprKind::AddressOf(place) => self.assign(self.variable(place), None),
                    _ => {}
                }
                self.assign(initialized.get(&id).copied(), Some(id));
            }
            if !self.has_assigned {
                break;
            }
        }
        self.origins
    }

    fn variable(&self, place: ExprId) -> Option<VariableId> {
        if let ExprKind::Variable(variable) = self.body[place].kind { Some(variable) } else { None }
    }

    fn is_pointer(&self, variable: VariableId) -> bool {
        matches!(self.tables.types[self.body.variables[variable.index()].ty], Type::Pointer { .. })
    }

    #[inline]
    fn assign(&mut self, variable: Option<VariableId>, value: Option<ExprId>) {
        let Some(variable) = variable.filter(|&it| self.is_pointer(it)) else { return };
        self.has_assigned = true;
        let new = value
            .and_then(|value| self.origins[value.index()])
            .map(|it| Origin { is_direct: false, ..it });
        let known = self.pointers.entry(variable).or_insert(new);
        *known = known
            .zip(new)
            .filter(|(old, new)| (old.base, old.member) == (new.base, new.member))
            .map(|(old, new)| Origin { is_moved: old.is_moved || new.is_moved, ..old });
    }

    fn origin(&self, id: ExprId) -> Option<Origin> {
        let (types, ty) = (&self.tables.types, self.body[id].ty);
        let of = |operand: ExprId| self.origins[operand.index()];
        let moved =
            |origin: Origin| Origin { is_moved: origin.is_moved || !origin.is_cast, ..origin };
        let narrowed =
            |origin: Origin| Origin { align: origin.align.min(types.align(ty)), ..origin };
        match self.body[id].kind {
            ExprKind::Variable(variable) => {
                Some(Origin::of(Base::Variable(variable), ty, self.tables))
            }
            ExprKind::Global(global) => Some(Origin::of(Base::Global(global), ty, self.tables)),
            ExprKind::Load(place) | ExprKind::Current(place) => {
                *self.pointers.get(&self.variable(place)?)?
            }
            ExprKind::Update { value, .. } => of(value),
            ExprKind::AddressOf(place) => {
                let is_direct = !matches!(types[self.body[place].ty], Type::Array { .. });
                Some(Origin { is_direct, ..of(place)? })
            }
            ExprKind::Retype(inner) => of(inner).map(|origin| match types[ty] {
                Type::Pointer { to, .. } if element_of(to, self.tables) != origin.declared => {
                    Origin { is_cast: true, ..origin }
                }
                _ => origin,
            }),
            ExprKind::Op { op: Op::Convert(_), ref operands, .. } => of(operands[0]),
            ExprKind::Offset { pointer, .. } => {
                Some(Origin { is_direct: false, ..moved(of(pointer)?) })
            }
            ExprKind::Deref(pointer) => {
                let (origin, Type::Pointer { qualifiers, .. }) =
                    (of(pointer)?, types[self.body[pointer].ty])
                else {
                    return None;
                };
                let align = qualifiers.lowered_align.map_or(types.align(ty), u64::from);
                Some(Origin { align, is_safe: origin.is_safe || qualifiers.is_volatile, ..origin })
            }
            ExprKind::Field { base, offset } => {
                let (origin, Type::Record(record)) =
                    (narrowed(of(base)?), types[self.body[base].ty])
                else {
                    return None;
                };
                let is_safe = origin.is_safe || types.records[record.index()].is_union;
                let member = origin.member.rotate_left(20) ^ (offset + 1);
                let declared = element_of(ty, self.tables);
                Some(if origin.is_cast {
                    Origin { is_safe, ..origin }
                } else {
                    Origin { is_safe, member, declared, ..origin }
                })
            }
            ExprKind::Element { base, .. }
                if matches!(types[self.body[base].ty], Type::Array { .. }) =>
            {
                of(base).map(moved).map(narrowed)
            }
            ExprKind::Element { base, .. } | ExprKind::LanesOfPlace(base, _) => {
                Some(Origin { is_safe: true, ..of(base)? })
            }
            _ => None,
        }
    }
}
