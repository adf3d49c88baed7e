//! Records of what is wrong in a host program.

use std::collections::BTreeSet;

use oclemu_interp::Kind;
use oclemu_source::{Passage, SourceFile, Underline};

use crate::baseline::Fingerprint;
use crate::{Frame, Identity, Record, Related, silence};

/// A fault at one of the host's calls.
#[derive(Clone, Debug)]
pub struct HostFault {
    pub kind: Kind,
    /// As [`Record::class`].
    pub class: Option<String>,
    /// Faults are one if they have the same kind, cause and places. Unlike the message, the cause
    /// holds nothing that changes from call to call, such as a byte range.
    pub cause: String,
    pub message: String,
    /// The frame that stands for the call, and all the frames, innermost first.
    pub call_site: Frame,
    pub frames: Vec<Frame>,
    pub related: Vec<Related>,
    pub help: Vec<String>,
    pub launch: Option<u64>,
}

impl From<HostFault> for Record {
    fn from(fault: HostFault) -> Self {
        let HostFault { kind, cause, call_site, .. } = fault;
        let has_line = call_site.place.line > 0;
        let place = if has_line { call_site.place.clone() } else { Default::default() };
        let mut record = Self::plain(kind, place, fault.message);
        record.class = fault.class;
        record.related = fault.related;
        record.help = fault.help;
        record.launch = fault.launch;
        record.host = fault.frames;
        if !has_line && !call_site.place.file.is_empty() {
            let help =
                format!("the call is from {call_site}; compile that with -g to see its line");
            record.help.push(help);
        }
        let others = record.related.iter().map(|related| related.place.to_string());
        let places: BTreeSet<_> = others.chain([call_site.place.to_string()]).collect();
        let function = if has_line { "" } else { &call_site.function };
        record.internal.identity = Identity(format!("{kind} {cause} {function} {places:?}"));

        let file = record.place.path.as_deref().and_then(|path| SourceFile::read(path).ok());
        let line = file.as_ref().and_then(|file| file.line(record.place.line));
        record.internal.fingerprint = Fingerprint::in_host(&record, &cause, &call_site, line);
        if let Some(line) = line {
            let range = line.len() - line.trim_start().len()..line.trim_end().len();
            record.internal.excerpt.passages.extend((!range.is_empty()).then(|| Passage {
                file: record.place.file.clone(),
                first_line: record.place.line,
                text: line.into(),
                underlines: vec![Underline { range, is_primary: true, label: None }],
            }));
            silence::apply_comments(&mut record, [(call_site.place.line, line)]);
        }
        record
    }
}
