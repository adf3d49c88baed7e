//! The syntax tree of OpenCL C and its parser.

pub mod ast;
