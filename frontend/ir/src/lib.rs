//! Types and the intermediate representation.
