//! The one definition of each scalar operation.
