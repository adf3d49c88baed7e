//! Image formats and sampling.
