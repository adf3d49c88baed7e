//! A finding that needs no source map.

use std::fmt;
use std::path::PathBuf;

use oclemu_interp::{Finding, Kind};
use oclemu_source::{SourceMap, Span};
use serde::{Deserialize, Serialize};

use crate::{command_line, silence, text};

/// What a finding's launch adds to it.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub sources: &'a SourceMap,
    pub kernel: &'a str,
    /// The names of the arguments that were made up.
    pub made_up: &'a [String],
    /// What follows `oclemu debug` to repeat the launch: a launch's words, or any flags and then
    /// `--` and a host program. Without words, no command is offered.
    pub words: &'a [String],
}

/// A place in a file. Lines and columns count from 1, and are 0 when unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// The canonical path, for a file on disk.
    pub path: Option<PathBuf>,
}

impl Place {
    pub fn of(span: Span, sources: &SourceMap) -> Self {
        sources.location(span).map_or_else(Self::default, |at| {
            let file = sources.file(at.file);
            Self {
                file: file.name.clone(),
                line: at.line,
                column: at.column,
                path: file.path.clone(),
            }
        })
    }
}

/// The file, and the line if it is known.
impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            0 => out.write_str(&self.file),
            line => write!(out, "{}:{line}", self.file),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Related {
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    #[serde(flatten)]
    pub place: Place,
}

/// One fault. Its serde form is for JSON, and holds more than [`Report::json`](crate::Report::json).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub kind: String,
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    /// The lowest work-item that hit it in its first launch; `None` for a host program's fault.
    pub work_item: Option<[u64; 3]>,
    /// How many work-items hit it, or how many calls, over all launches.
    pub count: u64,
    pub related: Vec<Related>,
    /// The kernel in which it was first found, and how many launches hit it.
    pub kernel: Option<String>,
    pub launches: u64,
    /// Innermost first.
    pub stack: Vec<Frame>,
    pub help: Vec<String>,
    pub made_up: Vec<String>,
    /// The command that opens the debugger there.
    pub debug: Option<String>,
    pub(crate) internal: Internal,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Internal {
    /// Equal for the records of one fault.
    pub identity: String,
    pub silenced_by_comment: bool,
    /// The whole finding as it was first found, in colour.
    pub text: String,
}

impl Record {
    pub fn new(finding: &Finding, context: &Context) -> Self {
        let place_of = |span| Place::of(span, context.sources);
        let place = place_of(finding.span);
        let related = finding.related.iter();
        let stack = finding.stack.iter();
        let mut record = Self {
            kind: finding.kind.name().into(),
            message: finding.message.clone(),
            work_item: Some(finding.work_item),
            count: finding.count,
            related: related
                .map(|note| Related { place: place_of(note.span), message: note.message.clone() })
                .collect(),
            kernel: Some(context.kernel.into()),
            launches: 1,
            stack: stack
                .map(|(name, span)| Frame { function: name.clone(), place: place_of(*span) })
                .collect(),
            help: finding.help.clone(),
            made_up: context.made_up.to_vec(),
            debug: debug_command(&place, finding.work_item, context.words),
            place,
            internal: Internal::default(),
        };
        let silenced = silence::by_comment(finding, context.sources);
        record.help.extend(silenced.clone().err());
        record.internal = Internal {
            identity: identity(finding, context.sources),
            silenced_by_comment: silenced == Ok(true),
            text: text::of_kernel(&record, finding, context.sources),
        };
        record
    }

    /// A host program's misuse of the OpenCL API. Records with the same `cause` (such as the
    /// function and its error code) and the same place in the host's source are one fault.
    pub fn api(cause: &str, message: String, place: Option<Place>, help: Vec<String>) -> Self {
        let place = place.unwrap_or_default();
        let identity = format!("api {cause} {place}");
        let kind = Kind::Api.name().into();
        let mut record = Self { kind, place, message, count: 1, help, ..Self::default() };
        record.internal =
            Internal { identity, silenced_by_comment: false, text: text::of_host(&record) };
        record
    }

    /// The finding as a person reads it, ending in an empty line.
    pub fn text(&self, colour: bool) -> String {
        let text = &self.internal.text;
        if colour { text.clone() } else { anstream::adapter::strip_str(text).to_string() }
    }
}

/// Text that is in no file gets a new name in each program, so its line's text stands for the name.
/// The two sides of a race may be found in either order.
fn identity(finding: &Finding, sources: &SourceMap) -> String {
    let site = |span| {
        let at = sources.location(span)?;
        let file = &sources.file(at.file).path;
        let line = file.is_none().then(|| sources.line_text(at.file, at.line));
        Some(format!("{file:?}:{}:{} {line:.200?}", at.line, at.column))
    };
    let mut sites: Vec<_> = guilty_spans(finding).map(site).collect();
    sites.sort();
    sites.dedup();
    format!("{} {sites:?}", finding.kind.name())
}

/// The places that make the fault: one, or for a race two.
pub(crate) fn guilty_spans(finding: &Finding) -> impl Iterator<Item = Span> {
    let is_race = matches!(finding.kind, Kind::DataRace | Kind::SameValueRace);
    let other = finding.related.first().filter(|_| is_race).map(|note| note.span);
    [finding.span].into_iter().chain(other)
}

/// The command that opens the debugger at a place. `words` are as in [`Context`].
pub fn debug_command(place: &Place, work_item: [u64; 3], words: &[String]) -> Option<String> {
    if words.is_empty() {
        return None;
    }
    let [x, y, z] = work_item;
    let mut stop = vec!["--item".into(), format!("{x},{y},{z}")];
    if place.line > 0 {
        stop.extend(["--break".into(), place.to_string()]);
    }
    let (flags, program) = words.split_at(words.iter().take_while(|&word| word != "--").count());
    Some(format!("oclemu debug {}", command_line(flags.iter().chain(&stop).chain(program))))
}
