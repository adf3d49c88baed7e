//! Tests of the race detector through its public interface.

mod atomics;
mod model;
mod random;
mod shortcuts;
