//! The debug engine and its protocol.

#![allow(unused)]

mod grid;
pub mod number;
pub mod protocol;
mod session;

pub use session::{Host, Loaded, Session, Stdin, Target};
