//! One fault for a kernel, which every plan must then report alike.

use super::{Generator, INPUT_WORDS};

impl Generator {
    /// A statement that is undefined in some work-items. No other expression is the same as its
    /// faulty one, which an optimised plan would compute, and report, only once.
    pub(super) fn fault(&mut self) -> String {
        let (condition, value) = (self.condition(1), self.scalar(1));
        match self.random.u32(..9) {
            0 => format!("b ^= in[(uint){value} % 7 + {}];", INPUT_WORDS - 3),
            1 => format!("a[(uint){value} % 7] = 1;"),
            2 => format!("b ^= r->inner[0].s[(uint){value} % 5];"),
            3 => format!("b ^= 1009 / ((int){value} & 3);"),
            4 => format!("b ^= (int){value} + 0x7ffffff1;"),
            5 => format!("b ^= (int)((float){value} * 1e9f);"),
            6 => format!("{{ uint late; if (LOCAL_ID && {condition}) late = n; own[7] = late; }}"),
            7 => format!("{{ uint late[3]; late[1] = n; own[7] = late[(uint){value} % 3]; }}"),
            _ => format!("b ^= *(global const uint *)((global const char *)in + ({value} & 6));"),
        }
    }
}
