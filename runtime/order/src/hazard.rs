//! The ways in which two commands that nothing orders can disturb each other.

/// It is named from the side of the command that was enqueued later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hazard {
    pub earlier_writes: bool,
    pub later_writes: bool,
}

impl Hazard {
    pub const ALL: [Self; 3] = [
        Self { earlier_writes: true, later_writes: false },
        Self { earlier_writes: true, later_writes: true },
        Self { earlier_writes: false, later_writes: true },
    ];

    /// The class of its finding.
    pub fn class(self) -> &'static str {
        match (self.earlier_writes, self.later_writes) {
            (_, false) => "read-after-write",
            (true, true) => "write-after-write",
            (false, true) => "write-after-read",
        }
    }

    /// What the earlier command does, and what the later one does.
    pub fn verbs(self) -> [&'static str; 2] {
        [self.earlier_writes, self.later_writes].map(|it| if it { "writes" } else { "reads" })
    }
}
