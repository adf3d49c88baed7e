//! Captures, real devices and the comparison with them.
