//! The warnings about what runs here, but may not on another device.

use oclemu_arith::{Rule, Scalar};

use super::names::number;
use super::{Description, Scene};
use crate::checks::progress::Awaited;
use crate::words::work_item;

pub fn broken_rule(scene: Scene, rule: Rule, ty: Scalar, operands: [u64; 3]) -> Description {
    let (source, [a, b, _]) = (scene.source(), operands.map(|bits| number(ty, bits)));
    let (message, help) = match rule {
        Rule::Product24 => (
            format!("multiplies {a} by {b}, but each must fit in 24 bits"),
            "Some devices drop the upper bits, and others do not. Multiply with `*`.",
        ),
        Rule::Bounds => (
            format!("has the lower bound {a} above the upper bound {b}"),
            "Devices differ in what that gives. Write `min` and `max` in the order that you mean.",
        ),
        Rule::Edges => (
            format!("has the edges {a} and {b}, but the first must be the lower"),
            "For a step down, write `1 - smoothstep(low, high, x)`.",
        ),
        Rule::Magnitude => (
            format!("gets {a}, but devices are only sure to take up to {b}"),
            "Bring the argument into range first, or use the function without its prefix.",
        ),
        Rule::NotNegative => (
            format!("gets {a}, and its result for a negative number is up to the device"),
            "Test the argument first, or limit it with `fmax(x, 0)`.",
        ),
        Rule::Field => (
            format!("has a field that ends at bit {a}, but the type has {b}"),
            "Keep the sum of the offset and the count within the type's width.",
        ),
        Rule::Packet => (
            format!("uses packet {a} of a reservation that has {b}"),
            "Test the reservation with `is_valid_reserve_id`, and count its packets from 0.",
        ),
        Rule::Cluster => (
            format!("has clusters of {a}, but needs a power of two up to the sub-group size, {b}"),
            "Test `get_max_sub_group_size()` first, or require a size.",
        ),
        Rule::Uniform => (
            format!("gets {a} here and {b} in another work-item, but the sub-group must agree"),
            "To let each work-item choose its own source, use `sub_group_shuffle`.",
        ),
        Rule::Space => (
            "casts a generic pointer to an address space that it does not point into".into(),
            "A GPU then accesses other memory. Use `to_global`, `to_local` or `to_private`, which \
             give a null pointer in that case.",
        ),
        Rule::Finite => {
            let what = if ty.to_f64(operands[0]).is_nan() { "a NaN" } else { "an infinity" };
            (
                format!("has {what}, although the build options promise finite math"),
                "A compiler may assume that this never happens, and drop what would handle it. \
                 Avoid the value, or build without -cl-fast-relaxed-math and -cl-finite-math-only.",
            )
        }
    };
    Description::new(format!("`{source}` {message}")).help(help)
}

pub fn needs_progress(scene: Scene, awaited: Awaited) -> Description {
    let (by, site, place, help) = match awaited {
        Awaited::InSubGroup(by, site) => (
            by,
            site,
            "its own sub-group",
            "Where a sub-group runs in lockstep, the others stand still until this loop ends, so it \
             never does. Wait at a `barrier`; for a lock, do the work and release it inside the loop.",
        ),
        Awaited::InGroup(by, site) => (
            by,
            site,
            "its own work-group",
            "A CPU runs the work-items of a group one after another between barriers, and would \
             hang here. Wait at a `barrier`.",
        ),
        Awaited::Unstarted => {
            return Description::new("waits for a work-group that need not have started").help(
                "A device runs only so many groups at a time, and starts no more until some end. \
                 Split the work into two launches, or draw a ticket with an atomic and wait only \
                 for earlier tickets.",
            );
        }
    };
    let other = work_item(by);
    Description::new(format!("waits for {other} of {place}, which need not run meanwhile"))
        .note(scene.execution.span(site), format!("{other} ends the wait here"))
        .help(help)
}
