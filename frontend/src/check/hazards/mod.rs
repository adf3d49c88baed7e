//! Warnings about code that runs here, and that another compiler may make into something else.
//!
//! These read the typed functions of a unit, each after those that it calls, so that a summary of
//! a function can stand for a call to it.

mod order;
mod origins;
mod views;

use oclemu_preprocess::BuildOptions;
use oclemu_source::{Diagnostic, Interner};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::typed::{Body, FunctionRef, Tables, deeper};

/// How many warnings of one kind a unit gives.
const MOST_ALIKE: usize = 100;

/// Reviews the functions that a unit defines.
pub(crate) fn review(
    tables: &Tables,
    names: &Interner,
    unit: usize,
    options: &BuildOptions,
) -> Vec<Diagnostic> {
    let defined = tables.definitions.iter().copied().filter(|&it| tables[it].unit == unit);
    let (kernels, others): (Vec<_>, Vec<_>) = defined.partition(|&it| tables[it].kernel.is_some());
    let mut walk = CalleesFirst { tables, seen: FxHashSet::default(), order: Vec::new() };
    kernels.into_iter().for_each(|kernel| walk.visit(kernel));
    let reached = walk.order.len();
    others.into_iter().for_each(|function| walk.visit(function));

    // Typedefs are gone, so one `may_alias` excuses the whole unit.
    let is_excused = ["may_alias", "__may_alias__"].iter().any(|name| names.get(name).is_some());
    let is_strict = !is_excused && !options.ignored.iter().any(|it| it == "-fno-strict-aliasing");
    let inlines_nothing = options.opt_disable || options.ignored.iter().any(|it| it == "-O0");
    let (mut effects, mut views) = (FxHashMap::default(), FxHashMap::default());
    let mut warnings = Vec::new();
    for (index, &(function, body)) in walk.order.iter().enumerate() {
        let summary = order::review(body, tables, &effects, &mut warnings);
        effects.insert(function, summary);
        if index < reached {
            let summary = views::review(&tables[function], body, tables, &views, &mut warnings);
            views.insert(function, summary);
            warnings.extend(missing_definition(function, tables, names, inlines_nothing));
        }
    }
    let mut counts = FxHashMap::<_, usize>::default();
    warnings.retain(|warning| {
        let count = counts.entry(warning.code).or_default();
        *count += 1;
        *count <= MOST_ALIKE && (is_strict || warning.code != Some(views::ALIASING))
    });
    warnings
}

struct CalleesFirst<'a> {
    tables: &'a Tables,
    seen: FxHashSet<FunctionRef>,
    order: Vec<(FunctionRef, &'a Body)>,
}

impl CalleesFirst<'_> {
    fn visit(&mut self, function: FunctionRef) {
        let Some(body) = self.tables[function].body.as_deref() else { return };
        if self.seen.insert(function) {
            deeper(|| body.calls.iter().for_each(|&(callee, _)| self.visit(callee)));
            self.order.push((function, body));
        }
    }
}

/// By C99, plain `inline` leaves nothing to link a call to. Drivers inline nearly every call when
/// they optimise, so this matters only where they do not.
fn missing_definition(
    function: FunctionRef,
    tables: &Tables,
    names: &Interner,
    inlines_nothing: bool,
) -> Option<Diagnostic> {
    let function = &tables[function];
    let traits = function.traits;
    let is_defined =
        traits.has_external_definition || function.is_static || function.kernel.is_some();
    let is_called = (inlines_nothing || traits.is_never_inlined) && !traits.is_always_inlined;
    (is_called && !is_defined).then(|| {
        let name = &names[function.name];
        let message =
            format!("`{name}` is only `inline`, so a call that is not inlined fails to link");
        let warning =
            Diagnostic::warning(function.span, message).with_code("inline-without-definition");
        warning.with_help("declare it `static inline`")
    })
}
