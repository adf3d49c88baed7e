//! Counts operations and memory traffic.
