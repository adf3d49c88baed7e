//! Finds children that nothing orders, of which one reads what the other writes.
//!
//! A child is compared with the last 63 that had rivals. It counts as ordered after its ancestors,
//! whatever its flags, and lines with an atomic are left out.

use std::collections::VecDeque;
use std::sync::Arc;

use oclemu_ir::{AddressSpace, InstKind, ValidModule};
use oclemu_source::Span;

use super::commands::CommandId;
use super::log::Caller;
use super::{Family, Member};
use crate::checks::Named;
use crate::{Finding, Footprint, Kind, LaunchError, Note, Options};

/// A set of launches, by their number. It forgets all but the 64 numbers up to its highest.
#[derive(Clone, Copy, Default)]
pub(super) struct Recent {
    highest: u64,
    /// Bit `n` stands for `highest - n`.
    bits: u64,
}

impl Recent {
    fn bits_below(self, highest: u64) -> u64 {
        self.bits.unbounded_shl((highest - self.highest).min(64) as u32)
    }

    pub fn join(&mut self, other: Self) {
        let highest = self.highest.max(other.highest);
        *self = Self { highest, bits: self.bits_below(highest) | other.bits_below(highest) };
    }

    fn has(self, number: u64) -> bool {
        number <= self.highest && self.bits.unbounded_shr((self.highest - number) as u32) & 1 != 0
    }
}

#[derive(Default)]
pub(super) struct Rivals {
    /// The latest comes last, and has the number `count`.
    watched: VecDeque<Watched>,
    count: u64,
    watches_current: bool,
}

struct Watched {
    number: u64,
    caller: Caller,
    module: Arc<ValidModule>,
    footprints: Vec<Footprint>,
}

/// One launch's part in a conflict.
struct Side<'a> {
    launch: &'a Watched,
    span: Span,
    verb: &'static str,
}

impl Side<'_> {
    fn is_on_line_with_atomic(&self) -> bool {
        let (sources, functions) = (&self.launch.module.sources, &self.launch.module.functions);
        let mut insts = functions.iter().flat_map(|function| function.insts());
        insts.any(|inst| {
            matches!(inst.kind, InstKind::Atomic { .. })
                && sources.line(inst.span) == sources.line(self.span)
        })
    }
}

impl Family {
    /// Has a child's accesses recorded if another has run or may run beside it.
    pub(super) fn watch_for_rivals(
        &mut self,
        command: CommandId,
        options: &mut Options,
    ) -> Result<(), LaunchError> {
        let follows = *self.commands.follows(command);
        let is_ordered = self.commands.is_alone(command)
            && self.rivals.watched.iter().all(|it| follows.has(it.number));
        self.rivals.watches_current = !is_ordered && options.checks.has(Kind::UnorderedCommands);
        if !self.rivals.watches_current {
            return Ok(());
        }
        let globals =
            self.table()?.allocations().iter().filter(|it| it.space == AddressSpace::Global);
        for (storage, _) in globals.filter_map(|it| it.storage()) {
            if !options.record.iter().chain([&self.log.0]).any(|it| Arc::ptr_eq(it, storage)) {
                options.record.push(storage.clone());
            }
        }
        Ok(())
    }

    pub(super) fn compare_with_rivals(
        &mut self,
        member: &Member,
        footprints: &[Footprint],
    ) -> Option<Finding> {
        std::mem::take(&mut self.rivals.watches_current).then_some(())?;
        let is_used = |it: &&Footprint| !it.reads.is_empty() || !it.writes.is_empty();
        self.rivals.count += 1;
        let own = Watched {
            number: self.rivals.count,
            caller: self.commands.callers(member.command).next()?,
            module: member.launch.kernel.module().clone(),
            footprints: footprints.iter().filter(is_used).cloned().collect(),
        };
        let follows = self.commands.follows(member.command);
        follows.join(Recent { highest: own.number, bits: 1 });
        let follows = *follows;
        let mut unordered = self.rivals.watched.iter().rev().filter(|it| !follows.has(it.number));
        let finding = unordered.find_map(|earlier| self.conflict(&own, earlier));
        self.rivals.watched.push_back(own);
        if self.rivals.watched.len() == u64::BITS as usize {
            self.rivals.watched.pop_front();
        }
        finding
    }

    fn conflict(&self, later: &Watched, earlier: &Watched) -> Option<Finding> {
        for own in &later.footprints {
            for other in
                earlier.footprints.iter().filter(|it| Arc::ptr_eq(&it.storage, &own.storage))
            {
                let ways = [
                    (&own.reads, &other.writes, ["reads", "writes"]),
                    (&own.writes, &other.reads, ["writes", "reads"]),
                ];
                for (ours, theirs, verbs) in ways {
                    let Some((byte, here, there)) = ours.first_shared(theirs) else { continue };
                    let sides = [
                        Side { launch: later, span: here, verb: verbs[0] },
                        Side { launch: earlier, span: there, verb: verbs[1] },
                    ];
                    if !sides.iter().any(Side::is_on_line_with_atomic) {
                        return self.word_conflict(own, byte, sides);
                    }
                }
            }
        }
        None
    }

    fn word_conflict(
        &self,
        footprint: &Footprint,
        byte: usize,
        [own, other]: [Side; 2],
    ) -> Option<Finding> {
        let table = self.table().ok()?;
        let (tag, offset) = table.allocations().iter().find_map(|allocation| {
            let (_, start) =
                allocation.storage().filter(|(it, _)| Arc::ptr_eq(it, &footprint.storage))?;
            let offset = byte as i64 - start as i64;
            allocation.holds(offset, 1).then_some((allocation.tag, offset))
        })?;
        let message = format!(
            "a child launch {} byte {offset} of {}, which another child {}, and nothing orders the two",
            own.verb,
            Named::of(table, tag).whole(),
            other.verb
        );
        let mut finding = Finding::new(Kind::UnorderedCommands, own.span, message, [0; 3]);
        finding.related = vec![
            Note { span: other.span, message: format!("the other child {} it here", other.verb) },
            self.note(other.launch.caller, "the other child was enqueued"),
        ];
        finding.help.push("Device queues are out of order. Have one child wait for the event of the other, or have only one work-item enqueue.".into());
        Some(finding)
    }
}
