//! Formats the arguments of printf.
