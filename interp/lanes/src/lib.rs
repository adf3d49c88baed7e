//! The loops that apply one operation to many work-items.
