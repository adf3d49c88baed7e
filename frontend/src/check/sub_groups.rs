//! Finds the kernels that exchange data within Intel's sub-groups without knowing their size.

use oclemu_source::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use crate::typed::{Body, ExprKind, FunctionRef};

/// What one function's own calls show.
#[derive(Clone, Copy, Default)]
struct Calls {
    first_exchange: Option<Span>,
    asks_for_size: bool,
}

impl Calls {
    fn of(body: &Body) -> Self {
        let mut calls = Self::default();
        for expr in &body.exprs {
            let ExprKind::Builtin(builtin) = &expr.kind else { continue };
            let name = builtin.call.builtin.to_string();
            calls.asks_for_size |= name.ends_with("_sub_group_size");
            if name.starts_with("intel_sub_group_") {
                calls.first_exchange.get_or_insert(expr.span);
            }
        }
        calls
    }
}

impl Checker<'_> {
    pub(super) fn review_sub_group_sizes(&mut self) {
        if !self.uses_intel_sub_groups {
            return;
        }
        let own = self.tables.definitions.iter().filter(|&&it| self.tables[it].unit == self.unit);
        let own: Vec<_> = own.copied().collect();
        let calls_of = |&id: &FunctionRef| Some((id, Calls::of(self.tables[id].body.as_ref()?)));
        let calls: FxHashMap<_, _> = own.iter().filter_map(calls_of).collect();
        for id in own {
            let kernel = self.tables[id].kernel.as_ref();
            let is_open = kernel.is_some_and(|it| it.required_sub_group_size.is_none());
            let exchange = is_open.then(|| self.blind_exchange(id, &calls)).flatten();
            if let (Some(exchange), Some(kernel)) =
                (exchange, &mut self.tables.functions[id.index()].kernel)
            {
                kernel.assumes_sub_group_size = true;
                let message = format!(
                    "`{}` exchanges data within sub-groups, but neither requires their size nor asks for it",
                    kernel.name
                );
                let warning = Diagnostic::warning(kernel.span, message)
                    .with_code("assumed-sub-group-size")
                    .with_related(exchange, "the result of this call depends on the size")
                    .with_help("Intel's compilers choose 8, 16 or 32; add `__attribute__((intel_reqd_sub_group_size(N)))`");
                self.add_warning(warning);
            }
        }
    }

    /// An exchange that a kernel reaches, unless it also reaches a query of the size.
    fn blind_exchange(
        &self,
        kernel: FunctionRef,
        calls: &FxHashMap<FunctionRef, Calls>,
    ) -> Option<Span> {
        let (mut to_visit, mut seen) = (vec![kernel], FxHashSet::default());
        let mut exchange = None;
        while let Some(function) = to_visit.pop() {
            let own = calls.get(&function).copied().unwrap_or_default();
            (!own.asks_for_size).then_some(())?;
            exchange = exchange.or(own.first_exchange);
            let callees = self.tables[function].body.iter().flat_map(|body| &body.calls);
            to_visit.extend(callees.map(|&(callee, _)| callee).filter(|&it| seen.insert(it)));
        }
        exchange
    }
}
