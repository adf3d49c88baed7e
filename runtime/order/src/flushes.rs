//! Which commands have been flushed. A driver need not start the others, however long it is left.

use rustc_hash::FxHashMap;

/// A command, by its queue and its place there, which counts from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticket {
    pub queue: u64,
    pub sequence: u64,
}

/// `Note` is what the caller wants back about a command that was not flushed.
#[derive(Debug)]
pub struct Flushes<Note>(FxHashMap<u64, Queue<Note>>);

#[derive(Debug)]
struct Queue<Note> {
    enqueued: u64,
    flushed: u64,
    /// For each other queue, the first unflushed command there that one here waits for.
    needs: Vec<Need<Note>>,
}

#[derive(Debug)]
struct Need<Note> {
    waiter: u64,
    awaited: Ticket,
    note: Note,
}

impl<Note> Default for Flushes<Note> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<Note> Flushes<Note> {
    pub fn enqueue(&mut self, queue: u64) -> Ticket {
        let new = || Queue { enqueued: 0, flushed: 0, needs: Vec::new() };
        let state = self.0.entry(queue).or_insert_with(new);
        state.enqueued += 1;
        Ticket { queue, sequence: state.enqueued }
    }

    /// Gives the last command, which the flush covers.
    pub fn flush(&mut self, queue: u64) -> Ticket {
        let flush = |state: &mut Queue<Note>| {
            state.flushed = state.enqueued;
            state.enqueued
        };
        Ticket { queue, sequence: self.0.get_mut(&queue).map_or(0, flush) }
    }

    /// For a queue that is gone.
    pub fn forget(&mut self, queue: u64) {
        self.0.remove(&queue);
    }

    pub fn is_flushed(&self, ticket: Ticket) -> bool {
        self.0.get(&ticket.queue).is_none_or(|state| state.flushed >= ticket.sequence)
    }

    /// `waiter` has `awaited` in its wait list.
    pub fn depend(&mut self, waiter: Ticket, awaited: Ticket, note: impl FnOnce() -> Note) {
        if waiter.queue == awaited.queue || self.is_flushed(awaited) {
            return;
        }
        let Some(state) = self.0.get_mut(&waiter.queue) else { return };
        let mut needs = std::mem::take(&mut state.needs);
        needs.retain(|need| !self.is_flushed(need.awaited));
        if needs.iter().all(|need| need.awaited.queue != awaited.queue) {
            needs.push(Need { waiter: waiter.sequence, awaited, note: note() });
        }
        self.0.entry(waiter.queue).and_modify(|state| state.needs = needs);
    }

    /// An unflushed command of another queue, without which this one cannot end.
    pub fn missing_for(&self, ticket: Ticket) -> Option<(Ticket, &Note)> {
        let (mut to_visit, mut visited) = (Vec::new(), Vec::new());
        let mut next = Some(ticket);
        while let Some(ticket) = next {
            let needs = self.0.get(&ticket.queue).map_or(&[][..], |state| &state.needs);
            for need in needs.iter().filter(|need| need.waiter <= ticket.sequence) {
                if !self.is_flushed(need.awaited) {
                    return Some((need.awaited, &need.note));
                }
                if !visited.contains(&need.awaited) {
                    visited.push(need.awaited);
                    to_visit.push(need.awaited);
                }
            }
            next = to_visit.pop();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_needs_every_queue_on_its_way_flushed() {
        let mut flushes = Flushes::default();
        let [first, second, before, third] = [1, 2, 3, 3].map(|queue| flushes.enqueue(queue));
        flushes.depend(second, first, || "first");
        flushes.depend(third, second, || "second");
        assert_eq!(flushes.missing_for(before), None);
        assert_eq!(flushes.missing_for(third), Some((second, &"second")));
        flushes.flush(2);
        assert_eq!(flushes.missing_for(third), Some((first, &"first")));
        flushes.flush(1);
        assert_eq!(flushes.missing_for(third), None);
    }
}
