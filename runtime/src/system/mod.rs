//! What the runtime needs of the operating system. Where a system cannot tell something, the check
//! that would use it sees nothing.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;
#[cfg(target_os = "linux")]
mod watchpoint;

#[cfg(target_os = "linux")]
pub(crate) use self::{linux::*, watchpoint::Watchpoint};
#[cfg(not(target_os = "linux"))]
pub(crate) use other::*;
