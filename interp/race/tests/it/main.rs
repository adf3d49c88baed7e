//! Tests of the race detector through its public interface.

mod model;
mod random;
