//! Silencing findings: by a comment on the line, or by a suppressions file.

use std::path::{Path, PathBuf};

use oclemu_interp::{Finding, Kind};
use oclemu_source::{SourceFile, SourceMap};

use crate::record::guilty_spans;
use crate::{Place, Record};

/// Whether a guilty line, or the macro or call that it came through, has a comment such as
/// `// oclemu: ignore data-race`. An error tells the user of such a comment that does not apply.
pub(crate) fn by_comment(finding: &Finding, sources: &SourceMap) -> Result<bool, String> {
    let macros = sources.macro_chain(finding.span).into_iter().map(|step| step.definition);
    let calls = finding.stack.iter().map(|&(_, span)| span);
    let mut verdict = Ok(false);
    for span in guilty_spans(finding).chain(macros).chain(calls) {
        let Some((file, line)) = sources.line(span) else { continue };
        let Some(kinds) = sources.line_text(file, line).and_then(ignored_kinds) else { continue };
        let name = finding.kind.name();
        if kinds.is_empty() || kinds.contains(&name) {
            return Ok(true);
        }
        verdict = Err(format!("the comment on line {line} does not silence this: add `{name}`"));
    }
    verdict
}

/// The words after `oclemu: ignore`, up to the punctuation that begins a reason or ends the comment.
fn ignored_kinds(line: &str) -> Option<Vec<&str>> {
    let (code, comment) = line.split_once("oclemu:")?;
    let rest = comment.trim_start().strip_prefix("ignore")?;
    let list = rest.split(|c: char| !c.is_alphabetic() && !"-, \t".contains(c)).next()?;
    let words = list.split([',', ' ', '\t']).filter(|word| !word.is_empty());
    let in_comment = code.contains("//") || code.contains("/*");
    in_comment.then(|| words.take_while(|word| !word.starts_with('-')).collect())
}

/// The rules of a suppressions file.
#[derive(Clone, Debug, Default)]
pub struct Suppressions(Vec<Rule>);

#[derive(Clone, Debug)]
struct Rule {
    /// `None` for every kind.
    kind: Option<Kind>,
    scope: Scope,
}

#[derive(Clone, Debug)]
enum Scope {
    Anywhere,
    /// Anywhere in the call stack.
    Function(String),
    /// The last components of a path.
    File(PathBuf, Option<u32>),
}

#[derive(Debug, thiserror::Error)]
pub enum SuppressionsError {
    #[error("cannot read {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error("{file}:{line}: {cause}")]
    Rule { file: String, line: usize, cause: String },
}

impl Suppressions {
    /// Reads a file with a rule on each line: a kind or `*`, then `FILE`, `FILE:LINE`,
    /// `FUNCTION()` or `*`.
    pub fn read(path: &Path) -> Result<Self, SuppressionsError> {
        let unreadable = |error| SuppressionsError::Unreadable(path.display().to_string(), error);
        Self::parse(&SourceFile::read(path).map_err(unreadable)?)
    }

    pub(crate) fn parse(file: &SourceFile) -> Result<Self, SuppressionsError> {
        let rules = file.text.lines().zip(1..).filter_map(|(text, line)| {
            let text = text.split('#').next().map(str::trim).filter(|text| !text.is_empty())?;
            let error = |cause| SuppressionsError::Rule { file: file.name.clone(), line, cause };
            Some(Rule::parse(text).map_err(error))
        });
        rules.collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn silence(&self, record: &Record) -> bool {
        record.internal.silenced_by_comment || self.0.iter().any(|rule| rule.matches(record))
    }
}

impl Rule {
    fn parse(text: &str) -> Result<Self, String> {
        let (kind, scope) = text
            .split_once(char::is_whitespace)
            .ok_or("expected a kind or *, then FILE, FILE:LINE, FUNCTION() or *")?;
        let unknown = || format!("no kind of finding is named `{kind}`");
        let kind = (kind != "*").then(|| Kind::from_name(kind).ok_or_else(unknown)).transpose()?;
        let scope = scope.trim();
        let scope = match (scope.strip_suffix("()"), scope.rsplit_once(':')) {
            _ if scope == "*" => Scope::Anywhere,
            (Some(function), _) => Scope::Function(function.into()),
            (_, Some((file, line))) => {
                let line = line.parse().map_err(|_| format!("`{line}` is not a line number"))?;
                Scope::File(file.into(), Some(line))
            }
            _ => Scope::File(scope.into(), None),
        };
        Ok(Self { kind, scope })
    }

    fn matches(&self, record: &Record) -> bool {
        let in_scope = match &self.scope {
            Scope::Anywhere => true,
            Scope::Function(name) => {
                record.kernel.as_ref() == Some(name)
                    || record.stack.iter().any(|frame| frame.function == *name)
            }
            Scope::File(file, line) => {
                let Place { file: name, path, line: at, .. } = &record.place;
                let named = Path::new(name).ends_with(file)
                    || path.as_ref().is_some_and(|path| path.ends_with(file));
                named && line.is_none_or(|line| line == *at)
            }
        };
        in_scope && self.kind.is_none_or(|kind| kind.name() == record.kind)
    }
}
