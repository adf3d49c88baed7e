//! Decides which functions are inlined. The others become routines, which are called.
//!
//! Inlining lets constants, uniform values and private arrays pass through a call, so a kernel of
//! ordinary size is inlined whole. A larger one keeps its largest functions apart, until its code
//! is in proportion to its source.

use oclemu_ir::{Function, FunctionId, Module};

use crate::Settings;

/// The instructions that inlining may add to any kernel, beside doubling it.
const ALLOWANCE: usize = 150_000;

/// Limits on the size of an inlined function, of which the first that fits is taken. Beyond the
/// second, a call costs little beside the function's own work. The last one inlines only what is
/// called from one place, which adds nothing.
const THRESHOLDS: [usize; 5] = [usize::MAX, 1_500, 400, 100, 0];

/// For each function, whether its calls are inlined. `order` has callees before their callers.
pub fn choose(module: &Module, order: &[FunctionId], settings: &Settings) -> Vec<bool> {
    let count = module.functions.len();
    if !settings.inlines {
        return vec![false; count];
    }
    let mut calls = CallGraph {
        order,
        own_sizes: module.functions.iter().map(size).collect(),
        callees: module.functions.iter().map(|function| function.callees().collect()).collect(),
        call_sites: vec![0; count],
    };
    let mut source_size = 0;
    for &id in order.iter().rev() {
        if id == module.entry || calls.call_sites[id.index()] > 0 {
            source_size += calls.own_sizes[id.index()];
            calls.callees[id.index()].iter().for_each(|it| calls.call_sites[it.index()] += 1);
        }
    }
    let limit = (ALLOWANCE + 2 * source_size).min(Function::MAX_SIZE);
    let mut inlined = Vec::new();
    for threshold in THRESHOLDS {
        let total;
        (inlined, total) = calls.inline_up_to(threshold, module.entry);
        if total <= limit {
            break;
        }
    }
    inlined
}

struct CallGraph<'a> {
    order: &'a [FunctionId],
    own_sizes: Vec<usize>,
    /// The function of each call, by caller.
    callees: Vec<Vec<FunctionId>>,
    /// How many calls of each function the kernel reaches.
    call_sites: Vec<usize>,
}

impl CallGraph<'_> {
    /// What is inlined under this threshold, and the size of all routines together.
    fn inline_up_to(&self, threshold: usize, kernel: FunctionId) -> (Vec<bool>, usize) {
        let mut sizes = self.own_sizes.clone();
        let (mut inlined, mut total) = (vec![false; sizes.len()], 0usize);
        for id in self.order.iter().map(|id| id.index()) {
            let copied = self.callees[id].iter().filter(|callee| inlined[callee.index()]);
            sizes[id] = copied.fold(sizes[id], |sum, it| sum.saturating_add(sizes[it.index()]));
            inlined[id] =
                id != kernel.index() && (sizes[id] <= threshold || self.call_sites[id] <= 1);
            if !inlined[id] {
                total = total.saturating_add(sizes[id]);
            }
        }
        (inlined, total)
    }
}

/// Roughly the values, nodes and blocks that one copy takes.
fn size(function: &Function) -> usize {
    let without_results = function.insts().filter(|inst| inst.results.is_empty()).count();
    function.values.len() + without_results + function.blocks.len() + 2 + function.variables.len()
}
