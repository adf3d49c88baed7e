//! Turns a kernel into one flat, optimised function.
