//! What the checks find, as data.

use oclemu_source::Span;

macro_rules! kinds {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kind { $($variant,)* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in `--check` and in reports.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

kinds! {
    OutOfBounds "out-of-bounds",
    NullPointer "null-pointer",
    Misaligned "misaligned",
    ReadOnlyWrite "read-only-write",
    WriteOnlyRead "write-only-read",
    DataRace "data-race",
    BarrierDivergence "barrier-divergence",
    AsyncCopy "async-copy",
    Uninitialized "uninitialized",
    DivisionByZero "division-by-zero",
    SignedOverflow "signed-overflow",
    FloatToInt "float-to-int",
    Hang "hang",
    Api "api",
    Nan "nan",
    SameValueRace "same-value-race",
}

impl Kind {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }
}

/// The kinds of finding to look for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Checks(u32);

impl Checks {
    pub const NONE: Self = Self(0);
    /// What `all` means: every kind but those that must be asked for.
    pub const ALL: Self = Self(u32::MAX).without(Kind::Nan).without(Kind::SameValueRace);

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

/// One fault, however many work-items hit it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    pub span: Span,
    pub message: String,
    /// The global id of the lowest work-item that hit it.
    pub work_item: [u64; 3],
    /// How many work-items hit it.
    pub count: u64,
    /// Each function's name and the place in it, innermost first.
    pub stack: Vec<(String, Span)>,
    /// Other places that matter, such as the other access of a race.
    pub related: Vec<Note>,
    /// Advice and caveats, a sentence each.
    pub help: Vec<String>,
    pub overruns: Vec<Overrun>,
}

#[derive(Clone, Debug)]
pub struct Note {
    pub span: Span,
    pub message: String,
}

/// How far past the end of a buffer or local argument the kernel reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overrun {
    pub parameter: usize,
    /// The size that would have held every access.
    pub bytes: u64,
}
