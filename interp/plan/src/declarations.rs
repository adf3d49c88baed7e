//! Every call starts with its variables unset, as the IR promises.
//!
//! Most variables reach a `Declare` before any use, and need nothing more. The others have none,
//! or a `goto` or a `case` can jump over it.

use oclemu_ir::cfg::{Dominators, Order};
use oclemu_ir::{Function, InstKind, VariableId};

use crate::Settings;

/// The variables that must be made unset when `function` is entered.
pub fn needed_at_entry(function: &Function, settings: &Settings) -> Vec<VariableId> {
    let variables = (0..).map(VariableId).zip(&function.variables);
    let candidates = variables.filter(|(_, variable)| variable.starts_unset());
    let skipped = used_without_declaration(function);
    // A debugger can look at a named variable before its declaration is reached.
    let is_shown = |name: &str| settings.statements && !name.is_empty();
    let needed =
        candidates.filter(|(id, variable)| skipped[id.index()] || is_shown(&variable.name));
    needed.map(|(id, _)| id).collect()
}

/// For each variable, whether some path takes its address without having declared it.
fn used_without_declaration(function: &Function) -> Vec<bool> {
    let order = Order::of(function);
    let dominators = Dominators::of(&order);
    let mut declarations = vec![None; function.variables.len()];
    let mut skipped = vec![false; function.variables.len()];
    for &block in &order.blocks {
        for inst in &function.blocks[block.index()].insts {
            match inst.kind {
                InstKind::Declare(id) => _ = declarations[id.index()].get_or_insert(block),
                InstKind::VariableAddress(id) => {
                    let declaration = declarations[id.index()];
                    skipped[id.index()] |=
                        declaration.is_none_or(|home| !dominators.dominates(home, block));
                }
                _ => {}
            }
        }
    }
    skipped
}
