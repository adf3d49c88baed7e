//! Refuses a launch whose range or arguments do not fit its kernel.

use oclemu_ir::{AddressSpace, Module, Type, TypeId, Types};

use crate::{Argument, Buffer, Launch, LaunchError, NdRange};

pub(crate) fn validate(launch: &Launch) -> Result<(), LaunchError> {
    check_range(&launch.range, launch.kernel.module())?;
    check_arguments(launch)
}

fn check_range(range: &NdRange, module: &Module) -> Result<(), LaunchError> {
    let show = |sizes: [u64; 3]| {
        sizes[..range.dimensions.clamp(1, 3) as usize]
            .iter()
            .map(u64::to_string)
            .collect::<Vec<_>>()
            .join(",")
    };
    let product =
        |sizes: [u64; 3]| sizes.iter().fold(1u64, |product, &size| product.saturating_mul(size));
    let lazily = |sizes| std::fmt::from_fn(move |out| out.write_str(&show(sizes)));
    let (global, local, kernel) = (lazily(range.global), lazily(range.local), &module.kernel);
    if range.global.contains(&0) || range.local.contains(&0) {
        return Err(LaunchError::Invalid(format!(
            "the global size {global} and the group size {local} must not have a zero"
        )));
    }
    if product(range.local) > NdRange::MAX_GROUP_SIZE {
        return Err(LaunchError::Limit(format!(
            "a group of size {local} has more than {} work-items, which is the limit",
            NdRange::MAX_GROUP_SIZE
        )));
    }
    if product(range.global) > NdRange::MAX_WORK_ITEMS {
        return Err(LaunchError::Limit(format!(
            "a launch of size {global} has more than 2^{} work-items, which is the limit",
            NdRange::MAX_WORK_ITEMS.ilog2()
        )));
    }
    if (0..3).any(|axis| range.offset[axis].checked_add(range.global[axis]).is_none()) {
        return Err(LaunchError::Invalid(format!(
            "the offset {} plus the global size {global} does not fit a size_t",
            show(range.offset)
        )));
    }
    if let Some(required) = kernel.required_group_size.filter(|&required| required != range.local) {
        return Err(LaunchError::Invalid(format!(
            "kernel `{}` requires the group size {}, not {local}",
            kernel.name,
            required.map(|size| size.to_string()).join(",")
        )));
    }
    if kernel.uniform_groups
        && (0..3).any(|axis| !range.global[axis].is_multiple_of(range.local[axis]))
    {
        return Err(LaunchError::Invalid(format!(
            "the group size {local} does not divide the global size {global}; only -cl-std=CL2.0 and CL3.0 allow that"
        )));
    }
    Ok(())
}

fn check_arguments(launch: &Launch) -> Result<(), LaunchError> {
    let Module { kernel, types, .. } = &***launch.kernel.module();
    if launch.arguments.len() != kernel.parameters.len() {
        return Err(LaunchError::Invalid(format!(
            "kernel `{}` takes {} arguments, not {}",
            kernel.name,
            kernel.parameters.len(),
            launch.arguments.len()
        )));
    }
    for (parameter, argument) in kernel.parameters.iter().zip(&launch.arguments) {
        if !fits(types, parameter.ty, argument) {
            return Err(LaunchError::Invalid(format!(
                "the argument for `{}` does not fit its type, {}",
                parameter.name,
                types.name(parameter.ty)
            )));
        }
    }
    Ok(())
}

fn fits(types: &Types, ty: TypeId, argument: &Argument) -> bool {
    let is_inside = |buffer: &Buffer| {
        buffer.offset.checked_add(buffer.size).is_some_and(|end| end <= buffer.storage.len())
    };
    match (types[ty], argument) {
        (Type::Pointer { space: AddressSpace::Local, .. }, _) => {
            matches!(argument, Argument::Local(_))
        }
        (Type::Pointer { .. }, Argument::Buffer(buffer)) => is_inside(buffer),
        (Type::Pointer { .. }, Argument::Null) => true,
        (Type::Pointer { .. }, Argument::Value(address)) => address.len() == 8,
        (Type::Image(kind, _), Argument::Image(buffer, layout)) => {
            layout.kind.without_depth() == kind.without_depth()
                && is_inside(buffer)
                && layout.format.is_supported()
        }
        (Type::Pointer { .. } | Type::Image(..), _) => false,
        (_, Argument::Value(bytes)) => bytes.len() as u64 == types.size(ty),
        _ => false,
    }
}
