//! Records of what is wrong in a kernel's source: the executor's findings, and the compiler's.

use std::collections::BTreeSet;
use std::path::Path;

use oclemu_interp::{Finding, Kind, Launch};
use oclemu_source::{Diagnostic, SourceMap, Span};

use crate::baseline::Fingerprint;
use crate::place::save_source;
use crate::record::MemoryFacts;
use crate::{Frame, Identity, LaunchFacts, Place, Record, Related};
use crate::{command_line, counted, silence, work_item};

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
    /// For a host program: the launch, and its number.
    pub launch: Option<(&'a Launch, u64)>,
    /// The frames of the host's call.
    pub host: &'a [Frame],
    /// Where text that is in no file is saved, so that the record's paths open.
    pub source_folder: Option<&'a Path>,
}

impl<'a> Context<'a> {
    pub fn new(sources: &'a SourceMap, kernel: &'a str) -> Self {
        let (made_up, words, host) = (&[], &[], &[]);
        Self { sources, kernel, made_up, words, launch: None, host, source_folder: None }
    }
}

impl Identity {
    /// Costs far less than the record, which a known fault does not need again.
    pub fn of_finding(finding: &Finding, sources: &SourceMap) -> Self {
        match missing_flag(finding) {
            Some(barrier) => Self::of_spans(Finding::FENCE_FLAG, &[barrier], sources),
            None => Self::of_spans(finding.kind.name(), &guilty_spans(finding), sources),
        }
    }

    /// Text that is in no file gets a new name in each program, so its line's text stands for the
    /// name. The two sides of a race may be found in either order.
    fn of_spans(name: &str, spans: &[Span], sources: &SourceMap) -> Self {
        let site = |&span| {
            let at = sources.location(span)?;
            let file = &sources.file(at.file).path;
            let line = file.is_none().then(|| sources.line_text(at.file, at.line));
            Some(format!("{file:?}:{}:{} {line:.200?}", at.line, at.column))
        };
        Self(format!("{name} {:?}", spans.iter().map(site).collect::<BTreeSet<_>>()))
    }
}

impl Record {
    pub fn new(finding: &Finding, context: &Context) -> Self {
        let mut who = work_item(finding.work_item);
        if finding.count > 1 {
            who += &format!(" and {}", counted(finding.count - 1, "other"));
        }
        let mut diagnostic = Diagnostic::error(finding.span, &finding.message).with_label(who);
        for note in &finding.related {
            diagnostic = diagnostic.with_related(note.span, &note.message);
        }
        diagnostic.help.clone_from(&finding.help);
        let guilty = guilty_spans(finding);
        let mut record = Self::in_source(
            finding.kind,
            finding.class,
            &diagnostic,
            &guilty,
            &finding.stack,
            context,
        );
        record.internal.identity = Identity::of_finding(finding, context.sources);
        record.work_item = Some(finding.work_item);
        record.count = finding.count;
        record.kernel = Some(context.kernel.into());
        record.launches = 1;
        record.memory = finding.memory.as_ref().map(|fault| MemoryFacts {
            object: fault.object.clone(),
            object_size: fault.object_size,
            offset: fault.offset,
            size: fault.size,
        });
        record.made_up = context.made_up.to_vec();
        record.launch = context.launch.map(|(_, number)| number);
        record.facts = context.launch.map(|(launch, _)| LaunchFacts::of(launch));
        let chosen = record.launch.iter().flat_map(|it| ["--launches".into(), it.to_string()]);
        let words: Vec<_> =
            chosen.chain(finding.flags.iter().chain(context.words).cloned()).collect();
        let place = Place::of(finding.span, context.sources);
        record.debug =
            debug_command(&place, finding.work_item, &words).filter(|_| !context.words.is_empty());
        record
    }

    /// A compiler's warning, or the error that made a build fail.
    pub fn of_diagnostic(diagnostic: &Diagnostic, context: &Context) -> Self {
        let kind = if diagnostic.is_error() { Kind::FailedBuild } else { Kind::Compiler };
        Self::of_kind(kind, diagnostic, context)
    }

    /// A diagnostic of something other than the compiler. Its code is its class.
    pub fn of_kind(kind: Kind, diagnostic: &Diagnostic, context: &Context) -> Self {
        let guilty = [diagnostic.span];
        let mut record = Self::in_source(kind, diagnostic.code, diagnostic, &guilty, &[], context);
        let cause = format!("{kind} {}", diagnostic.message);
        record.internal.identity = Identity::of_spans(&cause, &guilty, context.sources);
        record
    }

    fn in_source(
        kind: Kind,
        class: Option<&str>,
        diagnostic: &Diagnostic,
        guilty: &[Span],
        stack: &[(String, Span)],
        context: &Context,
    ) -> Self {
        let sources = context.sources;
        let place_of = |span| Place::of(span, sources);
        let mut record = Self::plain(kind, place_of(diagnostic.span), diagnostic.message.clone());
        record.class = class.map(String::from);
        record.related = (diagnostic.related.iter())
            .map(|label| Related { place: place_of(label.span), message: label.message.clone() })
            .collect();
        record.stack = (stack.iter())
            .map(|(name, span)| Frame { function: name.clone(), place: place_of(*span) })
            .collect();
        record.help.clone_from(&diagnostic.help);
        record.host = context.host.to_vec();
        record.internal.notes.clone_from(&diagnostic.notes);
        record.internal.excerpt = diagnostic.excerpt(sources);
        record.internal.fingerprint = Fingerprint::in_source(&record, guilty, sources);

        let macros = sources.macro_chain(diagnostic.span).into_iter().map(|step| step.definition);
        let calls = stack.iter().map(|&(_, span)| span);
        let spans = guilty.iter().copied().chain(macros).chain(calls);
        let lines = spans.filter_map(|span| {
            let (file, line) = sources.line(span)?;
            Some((line, sources.line_text(file, line)?))
        });
        silence::apply_comments(&mut record, lines);
        if let Some(folder) = context.source_folder {
            record.save_sources(sources, folder);
        }
        record
    }

    /// Gives a file to each of its places that has none. Generated text is then named by its path.
    fn save_sources(&mut self, sources: &SourceMap, folder: &Path) {
        let has_no_file = |path: Option<&Path>| !path.is_some_and(Path::exists);
        for (_, file) in sources.files().filter(|(_, file)| !file.text.is_empty()) {
            let related = self.related.iter_mut().map(|related| &mut related.place);
            let frames = self.stack.iter_mut().map(|frame| &mut frame.place);
            let places = [&mut self.place].into_iter().chain(related).chain(frames);
            let places: Vec<_> =
                places.filter(|place| place.file == file.name && place.path == file.path).collect();
            if places.is_empty() || !has_no_file(file.path.as_deref()) {
                continue;
            }
            let path = match save_source(file, folder) {
                Ok(path) => path,
                Err(error) => {
                    let (name, folder) = (&file.name, folder.display());
                    self.internal.notes.push(format!("cannot save {name} in {folder}: {error}"));
                    continue;
                }
            };
            let name = match file.path {
                Some(_) => file.name.clone(),
                None => path.display().to_string(),
            };
            for place in places {
                (place.file, place.path) = (name.clone(), Some(path.clone()));
            }
            let passages = self.internal.excerpt.passages.iter_mut();
            passages.filter(|it| it.file == file.name).for_each(|it| it.file.clone_from(&name));
        }
    }
}

/// The places that make the fault: one, or for a race two.
fn guilty_spans(finding: &Finding) -> Vec<Span> {
    let is_race = matches!(finding.kind, Kind::DataRace | Kind::SameValueRace);
    let other = finding.related.first().filter(|_| is_race).map(|note| note.span);
    [finding.span].into_iter().chain(other).chain(missing_flag(finding)).collect()
}

/// The barrier, if the finding is a race that only lacks a flag on it.
fn missing_flag(finding: &Finding) -> Option<Span> {
    finding.related.get(1).filter(|_| finding.class == Some(Finding::FENCE_FLAG)).map(|it| it.span)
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
