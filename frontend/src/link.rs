//! Joins declarations to definitions across units, and checks what the kernels reach.

use oclemu_ir::{Scalar, Type, TypeId, Types};
use oclemu_source::{Diagnostic, Interner, Span, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ProgramKind;
use crate::typed::{Function, FunctionRef, Tables, VOID};

/// How many calls may be in progress at once.
const DEEPEST_CALL: usize = 1024;

pub(crate) fn link(tables: &mut Tables, names: &Interner, kind: ProgramKind) -> Vec<Diagnostic> {
    let mut errors = resolve_functions(tables, names);
    if kind == ProgramKind::Executable && errors.is_empty() {
        errors.extend(reached_by_kernels(tables, names).err().map(|error| *error));
        for (global, state) in tables.globals.iter().zip(&tables.global_states) {
            if let (Some(span), false) = (state.first_use, state.is_defined) {
                errors.push(undefined(&global.name, span, global.span));
            }
        }
    }
    errors
}

fn undefined(name: &str, used: Span, declared: Span) -> Diagnostic {
    let error = Diagnostic::error(used, format!("`{name}` is used but never defined"));
    error.with_related(declared, "declared here")
}

fn resolve_functions(tables: &mut Tables, names: &Interner) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    let mut exported: FxHashMap<Symbol, Vec<FunctionRef>> = FxHashMap::default();
    for &id in tables.definitions.iter().filter(|&&id| !tables[id].is_static) {
        let (function, others) = (&tables[id], exported.entry(tables[id].name).or_default());
        let mut rivals = others.iter().map(|&other| &tables[other]);
        let is_rival = |other: &&Function| {
            other.unit != function.unit
                && !other.is_inline
                && is_same(function, other, &tables.types)
        };
        if let Some(other) = rivals.find(is_rival).filter(|_| !function.is_inline) {
            let message = format!("`{}` is defined more than once", &names[function.name]);
            errors.push(
                Diagnostic::error(function.span, message).with_related(other.span, "also here"),
            );
        }
        others.push(id);
    }

    for index in 0..tables.functions.len() {
        let function = &tables.functions[index];
        let others =
            exported.get(&function.name).filter(|_| function.body.is_none() && !function.is_static);
        let found =
            others.into_iter().flatten().find(|&&it| is_same(function, &tables[it], &tables.types));
        let Some(&found) = found else { continue };
        if !have_same_shape(function, &tables[found], &tables.types) {
            let message = format!(
                "this declaration of `{}` does not match its definition",
                &names[function.name]
            );
            errors.push(
                Diagnostic::error(function.span, message)
                    .with_related(tables[found].span, "defined here"),
            );
        }
        tables.functions[index].definition = Some(found);
    }
    errors
}

/// Whether two functions of one name are one. Within a unit, that is so if one is declared in a block.
fn is_same(a: &Function, b: &Function, types: &Types) -> bool {
    let names = |function: &Function| {
        function.parameters.iter().map(|&ty| types.name(ty)).collect::<Vec<_>>()
    };
    !(a.is_overloadable || b.is_overloadable) || names(a) == names(b)
}

/// Each unit has struct types of its own, so this goes by how the arguments are passed.
fn have_same_shape(a: &Function, b: &Function, types: &Types) -> bool {
    let shape = |&ty: &TypeId| {
        let space = if let Type::Pointer { space, .. } = types[ty] { Some(space) } else { None };
        let values = types.values(ty).map(|(it, count)| (it.is_float(), it == Scalar::Bool, count));
        (values, types.size(ty), space, ty == VOID)
    };
    shape(&a.returns) == shape(&b.returns)
        && a.parameters.iter().map(shape).eq(b.parameters.iter().map(shape))
}

pub(crate) fn reached_by_kernels(
    tables: &Tables,
    names: &Interner,
) -> Result<FxHashSet<FunctionRef>, Box<Diagnostic>> {
    let kernels = tables.definitions.iter().filter(|&&id| tables[id].kernel.is_some());
    reached(tables, names, kernels.map(|&id| (id, tables[id].span)))
}

/// The definitions that some calls lead to, unless one is missing or calls itself. A block that is
/// enqueued is reached too, but starts a new chain of calls.
pub(crate) fn reached(
    tables: &Tables,
    names: &Interner,
    calls: impl Iterator<Item = (FunctionRef, Span)>,
) -> Result<FxHashSet<FunctionRef>, Box<Diagnostic>> {
    let (path, heights, enqueued) = Default::default();
    let mut walk = Walk { tables, names, path, heights, enqueued };
    for (function, span) in calls {
        walk.visit(function, span)?;
    }
    while let Some((block, span)) = walk.enqueued.pop() {
        walk.visit(block, span)?;
    }
    Ok(walk.heights.into_keys().collect())
}

struct Walk<'a> {
    tables: &'a Tables,
    names: &'a Interner,
    path: Vec<FunctionRef>,
    /// For each function that is done, the longest chain of calls that starts with it.
    heights: FxHashMap<FunctionRef, usize>,
    enqueued: Vec<(FunctionRef, Span)>,
}

impl Walk<'_> {
    fn visit(&mut self, declared: FunctionRef, call: Span) -> Result<usize, Box<Diagnostic>> {
        let Function { name, span, definition, .. } = self.tables[declared];
        let function = definition.ok_or_else(|| undefined(&self.names[name], call, span))?;
        let known = self.heights.get(&function).copied();
        if self.path.len() + known.unwrap_or(1) > DEEPEST_CALL {
            return Err(Diagnostic::error(
                call,
                format!("calls are nested past the limit of {DEEPEST_CALL}"),
            )
            .into());
        }
        if let Some(height) = known {
            return Ok(height);
        }
        if let Some(start) = self.path.iter().position(|&caller| caller == function) {
            let cycle = self.path[start..].iter().chain([&function]);
            let cycle: Vec<_> = cycle.map(|&it| &self.names[self.tables[it].name]).collect();
            let error = Diagnostic::error(call, "recursion is not allowed in OpenCL C");
            return Err(error.with_note(format!("the calls go {}", cycle.join(" -> "))).into());
        }

        if let Some(span) = self.tables[function].body.as_ref().and_then(|body| body.assembly) {
            let error = Diagnostic::error(span, "inline assembly is not supported");
            return Err(error.with_code(oclemu_syntax::UNSUPPORTED).into());
        }

        for &index in self.tables[function].body.iter().flat_map(|body| &body.device_calls) {
            let call = &self.tables.device_calls[index];
            self.enqueued.extend(call.block.map(|block| (block.function, call.span)));
        }
        self.path.push(function);
        let mut height = 1;
        for &(callee, call) in self.tables[function].body.iter().flat_map(|body| &body.calls) {
            height = height.max(1 + crate::typed::deeper(|| self.visit(callee, call))?);
        }
        self.path.pop();
        self.heights.insert(function, height);
        Ok(height)
    }
}
