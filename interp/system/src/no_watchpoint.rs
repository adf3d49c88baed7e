//! Only Linux lets a process watch an address without a debugger.

pub enum Watchpoint {}

impl Watchpoint {
    pub fn new(_thread: u32, _address: usize) -> Option<Self> {
        None
    }

    pub fn into_hits(self) -> Vec<usize> {
        match self {}
    }
}
