//! Finds data races by the memory model.
