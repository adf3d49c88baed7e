//! Kernels that stress the planner and the executor, with results worked out in Rust.

mod atomics;
mod calls;
mod control_flow;
mod footprints;
mod identity;
mod images;
mod limits;
mod memory;
mod plans;
mod ranges;
mod support;
mod waiting;
