//! The loops that apply one operation to many work-items.
//!
//! A batch's lanes are cut into chunks of 32, and each loop visits only the chunks that have an
//! active lane. Every loop is compiled once for each instruction set, from one plain definition.

mod arithmetic;
mod isa;
mod mask;
mod pattern;
mod register;
mod transfer;

pub use arithmetic::{OpLoop, ScalarOp, TestLoop, op_loop, scalar_op, test_loop};
pub use isa::Isa;
pub use mask::{Active, CHUNK, Chunk, MAX_CHUNKS, MAX_LANES, Mask};
pub use pattern::{AnalyzeLoop, Pattern, analyze_loop};
pub use register::{MoveLoop, Operands, Place, move_loop};
pub use transfer::{Spread, Transfer, Walk, transfer_loops};
