//! Every built-in function, a module for each family.
//!
//! In a body, `e` is the [`Emitter`](crate::emit::Emitter) and `a` holds the arguments. What is
//! defined to wrap is computed at an unsigned type, because signed overflow is a finding.

mod amd;
mod atomic;
mod bits;
mod checked;
mod clang;
mod collective;
mod common;
mod convert;
mod dot_product;
mod enqueue;
mod geometric;
mod image;
mod integer;
mod intel;
mod math;
mod memory;
mod pipe;
mod relational;
mod sub_group;
mod work_item;

pub use math::c_math;

use crate::form::Form;

pub static FAMILIES: &[&[Form]] = &[
    amd::FORMS,
    atomic::FORMS,
    atomic::CLANG_FORMS,
    bits::FORMS,
    checked::FORMS,
    clang::FORMS,
    collective::FORMS,
    common::FORMS,
    convert::FORMS,
    geometric::FORMS,
    dot_product::FORMS,
    enqueue::FORMS,
    image::FORMS,
    integer::FORMS,
    intel::FORMS,
    math::FORMS,
    memory::FORMS,
    pipe::FORMS,
    relational::FORMS,
    sub_group::FORMS,
    work_item::FORMS,
];
