//! The kinds of finding and warning, and the sets of them that `--check` names.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// It breaks the specification, or gives results that differ between devices. The status is 1.
    Finding,
    /// It is legal or widely tolerated, yet fails somewhere. Only `--strict` changes the status.
    Warning,
}

macro_rules! kinds {
    ($($variant:ident $name:literal $level:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Kind { $(#[serde(rename = $name)] $variant,)* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in `--check` and in reports.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub const fn level(self) -> Level {
                match self { $(Self::$variant => Level::$level,)* }
            }
        }
    };
}

kinds! {
    // In a kernel.
    OutOfBounds "out-of-bounds" Finding,
    NullPointer "null-pointer" Finding,
    Misaligned "misaligned" Finding,
    ReadOnlyWrite "read-only-write" Finding,
    WriteOnlyRead "write-only-read" Finding,
    UseAfterFree "use-after-free" Finding,
    UnlistedMemory "unlisted-memory" Finding,
    DataRace "data-race" Finding,
    BarrierDivergence "barrier-divergence" Finding,
    AsyncCopy "async-copy" Finding,
    DeviceEnqueue "device-enqueue" Finding,
    Uninitialized "uninitialized" Finding,
    DivisionByZero "division-by-zero" Finding,
    SignedOverflow "signed-overflow" Finding,
    FloatToInt "float-to-int" Finding,
    Trap "trap" Finding,
    Hang "hang" Finding,
    Nan "nan" Finding,
    SameValueRace "same-value-race" Finding,

    // What runs here, but may not on another device.
    Domain "domain" Warning,
    FiniteMath "finite-math" Warning,
    Progress "progress" Warning,
    Printf "printf" Warning,
    DeviceLimit "device-limit" Warning,
    UnstableResult "unstable-result" Finding,
    UnstableOrder "unstable-order" Warning,

    // In a host program.
    Api "api" Finding,
    DeviceFailure "device-failure" Finding,
    UnorderedCommands "unordered-commands" Finding,
    InFlight "in-flight" Finding,
    LentMemory "lent-memory" Finding,
    MappedPointer "mapped-pointer" Finding,
    ReleasedObject "released-object" Finding,
    UndefinedImageUse "undefined-image-use" Finding,
    StaleRead "stale-read" Warning,
    MissingFlush "missing-flush" Warning,
    EarlyProfiling "early-profiling" Warning,
    LongWait "long-wait" Warning,
    Interrupted "interrupted" Warning,
    SharedKernel "shared-kernel" Warning,
    UnwrittenRead "unwritten-read" Warning,
    DataLayout "data-layout" Warning,
    ToleratedCall "tolerated-call" Warning,

    // From builds, failed calls and the report itself.
    Compiler "compiler" Warning,
    FailedBuild "failed-build" Warning,
    FailedCall "failed-call" Warning,
    UnusedSuppression "unused-suppression" Warning,
}

impl Kind {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.name())
    }
}

/// The kinds to look for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Checks(u64);

const _: () = assert!(Kind::ALL.len() <= u64::BITS as usize);

impl Checks {
    pub const NONE: Self = Self(0);
    /// What `all` means: every kind but those that must be asked for.
    pub const ALL: Self = Self(u64::MAX).without(Kind::Nan).without(Kind::SameValueRace);

    pub const fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u32 != 0
    }

    pub const fn with(self, kind: Kind) -> Self {
        Self(self.0 | 1 << kind as u32)
    }

    pub const fn without(self, kind: Kind) -> Self {
        Self(self.0 & !(1 << kind as u32))
    }
}

impl Default for Checks {
    fn default() -> Self {
        Self::ALL
    }
}

impl std::str::FromStr for Checks {
    type Err = String;

    /// Reads a list such as `out-of-bounds,data-race` or `all,-signed-overflow`.
    fn from_str(list: &str) -> Result<Self, String> {
        let kind = |name: &str| {
            Kind::from_name(name).ok_or_else(|| {
                let names: Vec<_> = Kind::ALL.iter().map(|kind| kind.name()).collect();
                format!("no check is named `{name}`; choose from all, none, {}", names.join(", "))
            })
        };
        let start = if list.starts_with('-') { Self::ALL } else { Self::NONE };
        list.split(',').map(str::trim).try_fold(start, |checks, word| match word {
            "all" => Ok(Self(checks.0 | Self::ALL.0)),
            "none" => Ok(Self::NONE),
            _ => match word.strip_prefix('-') {
                Some(name) => Ok(checks.without(kind(name)?)),
                None => Ok(checks.with(kind(word)?)),
            },
        })
    }
}
