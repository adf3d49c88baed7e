//! Finds an image that one launch is given twice, or together with the buffer under it.
//!
//! A device reads images through a cache that its own writes do not update.

use std::sync::Arc;

use oclemu_interp::Kind;
use oclemu_ir::{AddressSpace, Module, Permission, Type};

use super::Fault;
use crate::Memory;
use crate::command::{Origin, Usage};

type Given<'a> = (usize, &'a Arc<Memory>);

/// The pairs of arguments that share bytes, of which one or both are images.
pub fn pairs(memories: &[Option<Arc<Memory>>]) -> Vec<[Given<'_>; 2]> {
    let given = || memories.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?)));
    let images = given().filter(|(_, memory)| memory.layout.is_some());
    let pairs = images.flat_map(|image| given().map(move |other| [image, other]));
    let is_alias = |[(at, image), (other_at, other)]: &[Given; 2]| {
        (other.layout.is_none() || at < other_at)
            && Arc::ptr_eq(&image.allocation, &other.allocation)
            && image.range.start.max(other.range.start) < image.range.end.min(other.range.end)
    };
    pairs.filter(is_alias).collect()
}

fn access(module: &Module, parameter: usize) -> Permission {
    match module.types[module.kernel.parameters[parameter].ty] {
        Type::Image(_, access) => access,
        Type::Pointer { space: AddressSpace::Constant, .. } => Permission::ReadOnly,
        Type::Pointer { qualifiers, .. } if qualifiers.is_const => Permission::ReadOnly,
        _ => Permission::ReadWrite,
    }
}

pub(crate) fn check(origin: &Arc<Origin>, module: &Module, pairs: &[[Given; 2]], usages: &[Usage]) {
    for &[(first, image), (second, other)] in pairs {
        let accesses = [first, second].map(|parameter| access(module, parameter));
        let Some(usage) = usages.iter().find(|it| it.is_of(&image.allocation)) else { continue };
        // Atlases and rings that use different parts of one image are tolerated everywhere.
        let Some((_, [read, write])) = usage.reads.first_shared(&usage.writes) else { continue };
        // A buffer's own update in place says nothing about the image beside it.
        let is_mixed = match accesses {
            [Permission::ReadOnly, Permission::ReadWrite] => {
                other.layout.is_some() || read != write
            }
            [ours, theirs] => ours != theirs,
        };
        if is_mixed {
            let [first, second] = [first, second].map(|at| &module.kernel.parameters[at].name);
            let message = format!(
                "{origin} is given the same pixels as `{first}` and as `{second}`, and both reads \
                 and writes them"
            );
            Fault::of(Kind::UndefinedImageUse, "input-and-output", origin, message)
                .with_access(origin, read, "reads")
                .with_access(origin, write, "writes")
                .help("write to a second image, or pass it once, as `read_write`")
                .report();
        }
    }
}
