//! The table of built-in functions.
