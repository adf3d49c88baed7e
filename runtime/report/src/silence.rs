//! Silencing records: by a comment on the line, by a suppressions file, or by a baseline.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use oclemu_interp::{Checks, Kind};
use oclemu_source::SourceFile;

use crate::baseline::{Baseline, Fingerprint};
use crate::{Frame, Identity, Place, Record};

/// Silences the record if one of these numbered lines has a comment such as
/// `// oclemu: ignore data-race`, and tells the user of such a comment that does not apply.
pub(crate) fn apply_comments<'a>(
    record: &mut Record,
    lines: impl IntoIterator<Item = (u32, &'a str)>,
) {
    let mut other_comment = None;
    for (line, names) in lines.into_iter().filter_map(|(at, it)| Some((at, ignored_kinds(it)?))) {
        if names.is_empty() || names.iter().any(|name| record.is_named(name)) {
            record.internal.silenced_by_comment = true;
            return;
        }
        other_comment = Some(line);
    }
    let name = record.name();
    record.help.extend(
        other_comment
            .map(|line| format!("the comment on line {line} does not silence this: add `{name}`")),
    );
}

/// The words after `oclemu: ignore`, up to the punctuation that begins a reason or ends the comment.
fn ignored_kinds(line: &str) -> Option<Vec<&str>> {
    let (code, comment) = line.split_once("oclemu:")?;
    let rest = comment.trim_start().strip_prefix("ignore")?;
    // Other tools write `ignore(kind)` or `ignore: kind`. Any other words there are a reason.
    let inner = rest.trim_start_matches([' ', '\t', '(', '[', ':', '=']);
    let first = inner.split(|c: char| !c.is_alphanumeric() && c != '-').next()?;
    let rest = if Kind::from_name(first).is_some() { inner } else { rest };
    let list = rest.split(|c: char| !c.is_alphanumeric() && !"-/_, \t".contains(c)).next()?;
    let words = list.split([',', ' ', '\t']).filter(|word| !word.is_empty());
    let in_comment = code.contains("//") || code.contains("/*") || code.trim_end().ends_with('#');
    in_comment.then(|| words.take_while(|word| !word.starts_with(['-', '/'])).collect())
}

/// What the user has asked not to hear of: the rules of a suppressions file, and a baseline.
#[derive(Clone, Debug, Default)]
pub struct Suppressions {
    rules: Vec<Rule>,
    /// The indices of the rules, so that a record is compared only with those that may match it.
    by_key: HashMap<Key, Vec<usize>>,
    pub(crate) baseline: Baseline,
}

#[derive(Clone, Debug)]
struct Rule {
    /// `None` for every kind.
    kind: Option<Kind>,
    class: Option<String>,
    scope: Scope,
    text: String,
    place: Place,
}

#[derive(Clone, Debug)]
enum Scope {
    Anywhere,
    /// Anywhere in the kernel's call stack or, for a fault outside a kernel, in the host's.
    Function(String),
    /// The last components of a path.
    File(PathBuf, Option<u32>),
}

/// What a scope has in common with every record that lies in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Key {
    Anywhere,
    /// Without the arguments of a template.
    Function(String),
    /// The last component of a path, in lower case.
    File(String, Option<u32>),
}

impl Key {
    fn function(name: &str) -> Self {
        Self::Function(name.split('<').next().unwrap_or(name).into())
    }

    fn file(path: &Path, line: Option<u32>) -> Self {
        let name = path.file_name().map(|name| name.to_string_lossy().to_lowercase());
        name.map_or(Self::Anywhere, |name| Self::File(name, line))
    }

    fn of_scope(scope: &Scope) -> Self {
        match scope {
            Scope::Anywhere => Self::Anywhere,
            Scope::Function(name) => Self::function(name),
            Scope::File(path, line) => Self::file(path, *line),
        }
    }

    fn of_record(record: &Record) -> BTreeSet<Self> {
        let Place { file, path, line, .. } = &record.place;
        let paths = path.as_deref().into_iter().chain([Path::new(file)]);
        let files = paths.flat_map(|path| [None, Some(*line)].map(|line| Self::file(path, line)));
        let frames = record.stack.iter().chain(&record.host).map(|frame| &frame.function);
        let functions = frames.chain(&record.kernel).map(|name| Self::function(name));
        files.chain(functions).chain([Self::Anywhere]).collect()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SuppressionsError {
    #[error("cannot read {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error("{0}: {1}")]
    Rule(Place, String),
    #[error("{0}")]
    Baseline(String),
}

impl Suppressions {
    /// `rules` is a file with a rule on each line: a kind or `*`, then `FILE`, `FILE:LINE`,
    /// `FUNCTION()` or `*`.
    pub fn read(rules: Option<&Path>, baseline: Option<&Path>) -> Result<Self, SuppressionsError> {
        let read = |path: &Path| {
            SourceFile::read(path)
                .map_err(|error| SuppressionsError::Unreadable(path.display().to_string(), error))
        };
        let mut this = rules.map_or(Ok(Self::default()), |path| Self::parse(&read(path)?))?;
        if let Some(path) = baseline {
            let parsed = Baseline::parse(&read(path)?.text, path);
            this.baseline = parsed.map_err(SuppressionsError::Baseline)?;
        }
        Ok(this)
    }

    pub(crate) fn parse(file: &SourceFile) -> Result<Self, SuppressionsError> {
        let rules = file.text.lines().zip(1..).filter_map(|(text, line)| {
            let text = text.split('#').next().map(str::trim).filter(|text| !text.is_empty())?;
            let place = Place { file: file.name.clone(), line, column: 0, path: file.path.clone() };
            Some(Rule::parse(text, &place).map_err(|cause| SuppressionsError::Rule(place, cause)))
        });
        let mut this = Self { rules: rules.collect::<Result<_, _>>()?, ..Self::default() };
        for (index, rule) in this.rules.iter().enumerate() {
            this.by_key.entry(Key::of_scope(&rule.scope)).or_default().push(index);
        }
        Ok(this)
    }

    /// The line of each rule that silences the record.
    pub(crate) fn matching(&self, record: &Record) -> impl Iterator<Item = u32> {
        self.candidates(record).filter(|rule| rule.matches(record)).map(|rule| rule.place.line)
    }

    fn candidates(&self, record: &Record) -> impl Iterator<Item = &Rule> {
        let indices = Key::of_record(record).into_iter().filter_map(|key| self.by_key.get(&key));
        indices.flatten().map(|&index| &self.rules[index])
    }

    pub(crate) fn unused(&self, used: &BTreeSet<u32>, checks: Checks) -> Vec<Record> {
        let could_match = |rule: &&Rule| match rule.kind {
            Some(kind) => kind != Kind::UnusedSuppression && checks.has(kind),
            None => checks != Checks::NONE,
        };
        let rules = self.rules.iter().filter(could_match);
        rules.filter(|rule| !used.contains(&rule.place.line)).map(Rule::warning).collect()
    }
}

/// A template's name stands for all of its instances.
fn names_function(name: &str, function: &str) -> bool {
    let rest = function.strip_prefix(name);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('<'))
}

impl Rule {
    fn parse(text: &str, place: &Place) -> Result<Self, String> {
        let (name, scope) = text
            .split_once(char::is_whitespace)
            .ok_or("expected a kind or *, then FILE, FILE:LINE, FUNCTION() or *")?;
        let (kind, class) = name.split_once('/').map_or((name, None), |(a, b)| (a, Some(b.into())));
        let unknown = || format!("no kind of finding is named `{kind}`");
        let kind = (kind != "*").then(|| Kind::from_name(kind).ok_or_else(unknown)).transpose()?;
        let scope = scope.trim();
        let scope = match (scope.strip_suffix("()"), scope.rsplit_once(':')) {
            _ if scope == "*" => Scope::Anywhere,
            (Some(function), _) => Scope::Function(function.into()),
            // The colon may be that of a drive.
            (_, Some((file, line))) if !line.starts_with(['\\', '/']) => {
                let line = line.parse().map_err(|_| format!("`{line}` is not a line number"))?;
                Scope::File(file.into(), Some(line))
            }
            _ => Scope::File(scope.into(), None),
        };
        Ok(Self { kind, class, scope, text: text.into(), place: place.clone() })
    }

    fn matches(&self, record: &Record) -> bool {
        let in_scope = match &self.scope {
            Scope::Anywhere => true,
            Scope::Function(name) => {
                let frames = if record.kernel.is_some() { &record.stack } else { &record.host };
                record.kernel.as_ref() == Some(name)
                    || frames.iter().any(|frame| names_function(name, &frame.function))
            }
            Scope::File(file, line) => {
                let Place { file: name, path, line: at, .. } = &record.place;
                let is_named = |path: &Path| oclemu_source::path_ends_with(path, file);
                line.is_none_or(|line| line == *at)
                    && (is_named(name.as_ref()) || path.as_deref().is_some_and(is_named))
            }
        };
        in_scope
            && self.kind.is_none_or(|kind| kind == record.kind)
            && (self.class.is_none() || self.class == record.class)
    }

    fn warning(&self) -> Record {
        let message = format!("the rule `{}` at {} matched nothing", self.text, self.place);
        let mut record = Record::plain(Kind::UnusedSuppression, self.place.clone(), message);
        record.help.push("remove it if the fault is fixed, or correct it if the code moved".into());
        record.internal.identity = Identity(format!("{} {}", record.kind, self.place));
        let frame = Frame { function: String::new(), place: self.place.clone() };
        record.internal.fingerprint = Fingerprint::in_host(&record, &self.text, &frame, None);
        record
    }
}

#[test]
fn a_record_is_compared_only_with_the_rules_for_its_place() {
    let rules = (1..1000).map(|n| format!("* k.cl:{n}\n* other{n}.cl\n* function{n}()\n"));
    let file = SourceFile::new("rules", String::from_iter(rules));
    let suppressions = Suppressions::parse(&file).unwrap();
    let place = Place { file: "src/k.cl".into(), line: 2, column: 1, path: None };
    let record = Record::plain(Kind::Hang, place, String::new());
    assert_eq!(suppressions.candidates(&record).count(), 1);
    assert_eq!(Vec::from_iter(suppressions.matching(&record)), [4]);
}
