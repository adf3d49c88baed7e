//! Finds a function by its name, and reads what names such as `convert_int4_sat` spell out.

use std::fmt;
use std::sync::LazyLock;

use oclemu_ir::{Op, Rounding, Scalar};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Version;
use crate::form::{Form, NUMBERS};
use crate::table::{FAMILIES, c_math};

/// The overloads of one name.
#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    pub(crate) forms: &'static [&'static Form],
    words: Words,
    /// The one type of C's `__builtin_sqrtf` and its like.
    pub(crate) c_type: Option<Scalar>,
}

/// The choice at each pair of braces in a form's name.
type Words = [&'static str; 4];

/// What the words of a name say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spelling {
    pub scalar: Option<Scalar>,
    pub width: Option<u8>,
    pub saturate: bool,
    pub rounding: Option<Rounding>,
    pub op: Option<Op>,
}

type Forms = SmallVec<[&'static Form; 2]>;

struct Index {
    plain: FxHashMap<&'static str, Forms>,
    /// Names with braces, each with the text before its first brace.
    patterns: Vec<(&'static str, Forms)>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut plain = FxHashMap::<_, Forms>::default();
    for form in FAMILIES.iter().copied().flatten() {
        plain.entry(form.name).or_default().push(form);
    }
    let patterns = plain
        .extract_if(|name, _| name.contains('{'))
        .filter_map(|(name, forms)| Some((split_pattern(name)?.0, forms)))
        .collect();
    Index { plain, patterns }
});

impl Builtin {
    /// Finds a name of any version; [`Builtin::since`] says whether a program may use it.
    pub fn find(name: &str) -> Option<Self> {
        Self::find_plain(name).or_else(|| Self::find_pattern(name)).or_else(|| Self::find_c(name))
    }

    fn find_plain(name: &str) -> Option<Self> {
        Some(Self { forms: INDEX.plain.get(name)?, words: Words::default(), c_type: None })
    }

    fn find_pattern(name: &str) -> Option<Self> {
        INDEX.patterns.iter().filter(|(head, _)| name.starts_with(head)).find_map(|(_, forms)| {
            let mut words = Words::default();
            matches(forms[0].name, name, &mut words).then_some(Self { forms, words, c_type: None })
        })
    }

    fn find_c(name: &str) -> Option<Self> {
        let name = name.strip_prefix("__builtin_")?;
        let suffixes = [("f", Scalar::F32), ("f16", Scalar::F16), ("", Scalar::F64)];
        let (name, ty) = suffixes
            .into_iter()
            .find_map(|(suffix, ty)| Some((c_math(name.strip_suffix(suffix)?)?, ty)))?;
        Some(Self { c_type: Some(ty), ..Self::find_plain(name)? })
    }

    /// The first version that has this name.
    pub fn since(self) -> Version {
        self.forms.iter().map(|form| form.since).min().unwrap_or_default()
    }

    /// Whether only extensions have this name.
    pub fn is_extension(self) -> bool {
        self.forms.iter().all(|form| form.is_extension)
    }

    pub(crate) fn spelling(self) -> Spelling {
        let mut spelling = Spelling::default();
        for word in self.words.into_iter().filter(|word| !word.is_empty()) {
            spelling.read(word);
        }
        spelling
    }
}

impl fmt::Display for Builtin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut rest = self.forms[0].name;
        for word in self.words {
            let Some((head, _, tail)) = split_pattern(rest) else { break };
            write!(out, "{head}{word}")?;
            rest = tail;
        }
        out.write_str(rest)
    }
}

impl Spelling {
    fn read(&mut self, word: &str) {
        match word {
            "_sat" => self.saturate = true,
            "_rte" => self.rounding = Some(Rounding::NearestEven),
            "_rtz" => self.rounding = Some(Rounding::TowardZero),
            "_rtp" => self.rounding = Some(Rounding::Up),
            "_rtn" => self.rounding = Some(Rounding::Down),
            "add" | "inc" => self.op = Some(Op::Add),
            "sub" | "dec" => self.op = Some(Op::Sub),
            "mul" => self.op = Some(Op::Mul),
            "min" => self.op = Some(Op::Min),
            "max" => self.op = Some(Op::Max),
            "and" | "all" => self.op = Some(Op::And),
            "or" | "any" => self.op = Some(Op::Or),
            "xor" => self.op = Some(Op::Xor),
            "f" => self.scalar = Some(Scalar::F32),
            "h" => self.scalar = Some(Scalar::F16),
            "i" => self.scalar = Some(Scalar::I32),
            "ui" => self.scalar = Some(Scalar::U32),
            "size_t" | "uintptr_t" => self.scalar = Some(Scalar::U64),
            "ptrdiff_t" | "intptr_t" => self.scalar = Some(Scalar::I64),
            _ => {
                self.width = self.width.or(word.parse().ok());
                self.scalar = self.scalar.or(NUMBERS.iter().copied().find(|ty| ty.name() == word));
            }
        }
    }
}

/// The text before, within and after the first braces.
fn split_pattern(pattern: &str) -> Option<(&str, &str, &str)> {
    let (head, rest) = pattern.split_once('{')?;
    let (choices, tail) = rest.split_once('}')?;
    Some((head, choices, tail))
}

fn matches(pattern: &'static str, name: &str, words: &mut [&'static str]) -> bool {
    let Some((head, choices, tail)) = split_pattern(pattern) else { return pattern == name };
    let Some(name) = name.strip_prefix(head) else { return false };
    choices.split(',').any(|word| {
        words[0] = word;
        name.strip_prefix(word).is_some_and(|rest| matches(tail, rest, &mut words[1..]))
    })
}

fn expand(prefix: String, pattern: &str, names: &mut Vec<String>) {
    let Some((head, choices, tail)) = split_pattern(pattern) else {
        return names.push(prefix + pattern);
    };
    for word in choices.split(',') {
        expand(format!("{prefix}{head}{word}"), tail, names);
    }
}

/// Every function of `version`, in order, for suggestions.
pub fn names(version: Version) -> Vec<String> {
    let mut names = Vec::new();
    for forms in INDEX.plain.values().chain(INDEX.patterns.iter().map(|(_, forms)| forms)) {
        if forms.iter().any(|form| form.since <= version) {
            expand(String::new(), forms[0].name, &mut names);
        }
    }
    names.sort_unstable();
    names
}
