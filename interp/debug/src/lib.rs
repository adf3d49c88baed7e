//! The debug engine and its protocol.
