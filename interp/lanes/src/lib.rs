//! The loops that apply one operation to many work-items.
//!
//! A batch's lanes are cut into chunks of 32, and each loop visits only the chunks that have an
//! active lane. Every loop is compiled once for each instruction set, from one plain definition.

mod arithmetic;
mod cells;
mod eight;
mod isa;
mod mask;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pattern;
mod quads;
mod register;
mod threaded;
mod transfer;
mod warp;

pub use arithmetic::{OpLoop, TestLoop, op_loop, scalar_branch, scalar_op, test_loop};
pub use cells::{CellMap, Cells, Distinct};
pub use isa::Isa;
pub use mask::{Active, CHUNK, Chunk, MAX_CHUNKS, MAX_LANES, Mask};
pub use pattern::{AnalyzeLoop, Pattern, analyze_loop, pack_distances};
pub use quads::{QuadTransfer, gather_quads, quad_loops};
pub use register::{MoveLoop, Operands, Reg, move_loop};
pub use threaded::{Handler, ThreadedOp};
pub use transfer::{Addressing, Copies, Transfer, transfer_loops};
pub use warp::{Occupancy, Warps};

#[cfg(test)]
mod tests;
