//! Findings: each stops once, at its faulty line, whether stepping or a survey came upon it.

use std::sync::Arc;

use oclemu_interp::{Checks, Finding, Footprint, Kind, Level, Outcome, WorkItem};
use oclemu_source::{SourceMap, Span};

use super::Run;
use crate::catalog;
use crate::client::Client;
use crate::loading::{Reporter, Unsettled};
use crate::protocol::{self, Channel, Event, Id, Output, Reason, Trigger};

pub(super) struct Findings {
    reporter: Reporter,
    sources: Arc<SourceMap>,
    unsettled: Option<Unsettled>,
    /// Whether a step has overrun one of those buffers. That is not told.
    has_overrun: bool,
    /// Those that the user has been told of, each with its group and tick if it was a stop.
    told: Vec<(Finding, Option<(u64, u64)>)>,
    /// Those that a survey found.
    expected: Vec<Finding>,
    /// Groups in which a survey that was cut short found something.
    pub suspects: Vec<u64>,
    /// The checks with which a survey has covered the whole launch.
    pub checked_with: Option<Checks>,
    /// Whether the launch cannot run to its end.
    pub abandoned: bool,
    pub warnings: Vec<String>,
    /// What the whole launch reads and writes, for the checks of a host's commands.
    pub footprints: Vec<Footprint>,
}

impl Findings {
    pub fn new(reporter: Reporter, sources: Arc<SourceMap>, unsettled: Option<Unsettled>) -> Self {
        let (told, expected, suspects, checked_with, abandoned, warnings, footprints) =
            Default::default();
        Self {
            reporter,
            sources,
            unsettled,
            has_overrun: false,
            told,
            expected,
            suspects,
            checked_with,
            abandoned,
            warnings,
            footprints,
        }
    }

    /// A fault is known by its line, a race by both of its lines, and an unset value by its origin.
    pub fn is_same(&self, a: &Finding, b: &Finding) -> bool {
        let lines = |finding: &Finding| {
            let (own, other) = (
                self.sources.line(finding.span),
                finding.related.first().and_then(|note| self.sources.line(note.span)),
            );
            match finding.kind {
                Kind::DataRace | Kind::SameValueRace => (own.min(other), own.max(other)),
                Kind::Uninitialized => (other.or(own), None),
                _ => (own, None),
            }
        };
        a.kind == b.kind && lines(a) == lines(b)
    }

    /// Takes in what a survey found, without what its own probes did.
    pub fn expect(&mut self, found: &[Finding], checks: Checks) {
        for finding in found.iter().filter(|finding| {
            finding.kind == Kind::Hang || checks.has(finding.kind) && !is_probe(finding)
        }) {
            match self.expected.iter().position(|known| self.is_same(known, finding)) {
                Some(index) => self.expected[index] = finding.clone(),
                None => {
                    self.expected.extend((self.reporter)(finding, false).map(|_| finding.clone()))
                }
            }
        }
    }

    /// Whether it is neither known nor silenced.
    pub fn is_news(&self, finding: &Finding) -> bool {
        let mut known = self.told.iter().map(|(told, _)| told).chain(&self.expected);
        !known.any(|known| self.is_same(known, finding))
            && (self.reporter)(finding, false).is_some()
    }

    /// Whether the user would hear of it if a step came upon it.
    pub fn would_be_told(&self, finding: &Finding) -> bool {
        let is_told = self.told.iter().any(|(told, _)| self.is_same(told, finding));
        !is_probe(finding) && !is_told && (self.reporter)(finding, false).is_some()
    }

    fn outgrows(&self, finding: &Finding) -> bool {
        self.unsettled.as_ref().is_some_and(|unsettled| unsettled.is_outgrown_by(finding))
    }

    /// After `set var`, what was to come may not.
    pub fn forget_expected(&mut self) {
        (self.expected, self.checked_with, self.abandoned) = Default::default();
    }

    pub fn untold(&self) -> impl Iterator<Item = &Finding> {
        self.expected
            .iter()
            .filter(|finding| !self.told.iter().any(|(told, _)| self.is_same(told, finding)))
    }

    /// The groups in which a finding has stopped, and will again.
    pub fn stop_groups(&self) -> impl Iterator<Item = u64> {
        self.told.iter().filter_map(|(_, at)| Some(at.as_ref()?.0))
    }

    pub fn stop_ticks(&self, group: u64) -> Vec<u64> {
        self.told
            .iter()
            .filter_map(|(_, at)| at.filter(|at| at.0 == group))
            .map(|at| at.1)
            .collect()
    }

    pub fn has_race(&self) -> bool {
        self.expected.iter().any(|finding| finding.kind == Kind::DataRace)
    }

    /// A survey's findings come first, as they have the whole launch's counts.
    pub fn outcome(&self, checks: Checks) -> Outcome {
        let mut findings = self.expected.clone();
        let told = self.told.iter().map(|(finding, _)| finding);
        findings.extend(
            told.filter(|told| !self.expected.iter().any(|known| self.is_same(known, told)))
                .cloned(),
        );
        findings.retain(|finding| checks.has(finding.kind) || finding.kind == Kind::Hang);
        Outcome {
            findings,
            finished: !self.abandoned,
            warnings: self.warnings.clone(),
            footprints: self.footprints.clone(),
            ..Outcome::default()
        }
    }
}

impl Run {
    /// The user's checks, and the one for NaN if anything stops for that.
    pub(super) fn checks(&self, client: &Client) -> Checks {
        let is_listed =
            client.settings.stop_on.iter().flatten().any(|kind| kind == Kind::Nan.name());
        let checks = self.machine.options.checks;
        if is_listed || catchpoint(client, Kind::Nan).is_some() {
            checks.with(Kind::Nan)
        } else {
            checks
        }
    }

    /// Whether the kernel overruns a made-up buffer that a longer trial might have grown.
    pub fn has_outgrown_buffers(&self) -> bool {
        let findings = &self.findings;
        findings.has_overrun || findings.expected.iter().any(|it| findings.outgrows(it))
    }

    pub(super) fn work_item_of(&self, finding: &Finding) -> Option<WorkItem> {
        self.work_item(Id(finding.work_item)).ok()
    }

    pub(super) fn is_wanted(&self, client: &Client, finding: &Finding) -> bool {
        finding.kind == Kind::Hang || self.checks(client).has(finding.kind)
    }

    pub fn stops_for(client: &Client, kind: Kind) -> bool {
        let is_listed = match &client.settings.stop_on {
            Some(kinds) => kinds.iter().any(|name| name == kind.name()),
            None => kind.level() == Level::Finding,
        };
        is_listed || catchpoint(client, kind).is_some()
    }

    /// Nothing if a catchpoint's count lets it pass.
    pub fn reason_for(client: &mut Client, kind: Kind, message: String) -> Option<Reason> {
        Some(match catchpoint(client, kind) {
            Some(id) => Reason::Caught { id: client.hit(id)?.id, what: kind.name().into() },
            None => Reason::Finding { kind, message },
        })
    }

    /// Reports a finding of the present tick, unless it was reported at another.
    pub(super) fn meet(&mut self, client: &mut Client, finding: &Finding) -> Option<Reason> {
        let group = self.timeline.current().filter(|_| self.is_wanted(client, finding))?;
        let work_item =
            self.work_item_of(finding).filter(|work_item| work_item.group == group.index);
        let here = Some((group.index, group.tick()))
            .filter(|_| work_item.is_some() && Self::stops_for(client, finding.kind));
        match self.findings.told.iter().find(|(told, _)| self.findings.is_same(told, finding)) {
            Some((_, at)) if *at != here || here.is_none() => return None,
            _ => self.tell(client, finding, here)?,
        }
        self.findings.abandoned |= finding.kind == Kind::Hang;
        let work_item = work_item.filter(|_| here.is_some())?;
        let reason = Self::reason_for(client, finding.kind, finding.message.clone())?;
        self.look_at(client, work_item);
        Some(reason)
    }

    /// Whether a finding stopped at the present tick before.
    pub(super) fn stopped_here(&self) -> Option<&Finding> {
        let here = self.timeline.current().map(|group| (group.index, group.tick()));
        self.findings
            .told
            .iter()
            .find(|(_, at)| at.is_some() && *at == here)
            .map(|(finding, _)| finding)
    }

    /// Gives nothing if the finding is silenced.
    pub(super) fn tell(
        &mut self,
        client: &Client,
        finding: &Finding,
        at: Option<(u64, u64)>,
    ) -> Option<()> {
        if self.findings.outgrows(finding) {
            self.findings.has_overrun = true;
            return None;
        }
        let text = (self.findings.reporter)(finding, true)?;
        self.show(client, finding, text);
        if !self.findings.told.iter().any(|(told, _)| self.findings.is_same(told, finding)) {
            self.findings.told.push((finding.clone(), at));
        }
        Some(())
    }

    pub fn show(&mut self, client: &Client, finding: &Finding, text: String) {
        self.flush(client);
        let place = |span| catalog::place(&self.code().original.sources, span);
        let (kind, message) = (finding.kind, finding.message.clone());
        // A NaN that only a catchpoint asked about is no fault.
        if kind == Kind::Nan && !self.machine.options.checks.has(Kind::Nan) {
            let text = crate::code::sentence(message) + "\n";
            client.output(Channel::Notice, text, place(finding.span));
        } else {
            let notes = finding.related.iter();
            let related = notes.filter_map(|it| Some((place(it.span)?, it.message.clone())));
            let details = protocol::Finding { kind, message, related: related.collect() };
            let output = Output::new(Channel::Finding, text, place(finding.span));
            client.event(Event::Output(Output { finding: Some(Box::new(details)), ..output }));
        }
    }
}

/// Whether code that the debugger has added is at fault.
fn is_probe(finding: &Finding) -> bool {
    let other = finding.related.first().filter(|_| finding.kind == Kind::DataRace);
    finding.span == Span::NONE || other.is_some_and(|note| note.span == Span::NONE)
}

/// The catchpoint that stops for this kind.
fn catchpoint(client: &Client, kind: Kind) -> Option<u32> {
    let is_for_it = |trigger: &Trigger| match trigger {
        Trigger::Nan => kind == Kind::Nan,
        Trigger::Warning => kind.level() == Level::Warning,
        _ => false,
    };
    client.breakpoints.enabled().find(|found| is_for_it(&found.spec.trigger)).map(|found| found.id)
}
