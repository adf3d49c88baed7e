//! Build options and the preprocessor.
