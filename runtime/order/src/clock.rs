//! Happens-before between commands, by vector clocks.
//!
//! The commands are split into *chains*, in each of which every command follows the one before. A
//! clock says how many commands of each chain lie in a command's past. The host is one agent, since
//! its threads synchronise in ways that OpenCL does not see: what one has waited for, all know.

use std::sync::Arc;

/// Past this many, unordered commands share a chain, and so count as ordered.
const MAX_CHAINS: usize = 256;

/// A set of commands that have ended. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<Arc<[u64]>>);

/// A command that has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    chain: usize,
    /// From 1.
    position: u64,
}

impl Clock {
    fn chains(&self) -> &[u64] {
        self.0.as_deref().unwrap_or_default()
    }

    fn at(&self, chain: usize) -> u64 {
        self.chains().get(chain).copied().unwrap_or(0)
    }

    pub fn has(&self, stamp: Stamp) -> bool {
        self.at(stamp.chain) >= stamp.position
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.chains().iter().enumerate().all(|(chain, &count)| self.at(chain) >= count)
    }

    pub fn join(&mut self, other: &Self) {
        if self.includes(other) {
            return;
        }
        *self = if other.includes(self) {
            other.clone()
        } else {
            let chains = 0..self.chains().len().max(other.chains().len());
            Self(Some(chains.map(|chain| self.at(chain).max(other.at(chain))).collect()))
        };
    }

    fn add(&mut self, stamp: Stamp) {
        let count = |chain| if chain == stamp.chain { stamp.position } else { self.at(chain) };
        self.0 = Some((0..self.chains().len().max(stamp.chain + 1)).map(count).collect());
    }
}

#[derive(Debug, Default)]
pub struct Order {
    /// The length of each chain.
    chains: Vec<u64>,
    next_shared_chain: usize,
    host: Clock,
    settled: Clock,
    unended: usize,
}

impl Order {
    pub const fn new() -> Self {
        let (host, settled) = (Clock(None), Clock(None));
        Self { chains: Vec::new(), next_shared_chain: 0, host, settled, unended: 0 }
    }

    /// The first clock of a new command. Join to it that of each command that it waits for.
    pub fn enqueue(&mut self) -> Clock {
        if self.unended == 0 {
            self.settled = self.host.clone();
        }
        self.unended += 1;
        self.host.clone()
    }

    /// Ends a command, and adds it to its own clock.
    pub fn end(&mut self, clock: &mut Clock) -> Stamp {
        self.unended = self.unended.saturating_sub(1);
        let followed = (0..self.chains.len()).find(|&chain| clock.at(chain) == self.chains[chain]);
        let chain = followed.unwrap_or_else(|| {
            if self.chains.len() < MAX_CHAINS {
                self.chains.push(0);
                return self.chains.len() - 1;
            }
            self.next_shared_chain = (self.next_shared_chain + 1) % MAX_CHAINS;
            self.next_shared_chain
        });
        self.chains[chain] += 1;
        let stamp = Stamp { chain, position: self.chains[chain] };
        clock.add(stamp);
        stamp
    }

    /// The host has learnt that these commands have ended.
    pub fn observe(&mut self, clock: &Clock) {
        self.host.join(clock);
    }

    /// Every command that has ended.
    pub fn ended(&self) -> Clock {
        Clock(Some(self.chains.as_slice().into()))
    }

    /// The commands that the host knows to have ended.
    pub fn host(&self) -> &Clock {
        &self.host
    }

    /// Commands that all others are sure to follow, so that they can be forgotten.
    pub fn settled(&self) -> &Clock {
        &self.settled
    }

    /// Whether any two commands so far have been unordered.
    pub fn has_forked(&self) -> bool {
        self.chains.len() > 1
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn clocks_agree_with_reachability() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..50 {
            let (mut order, mut known) = (Order::new(), BTreeSet::new());
            let mut commands: Vec<(Stamp, Clock, BTreeSet<usize>)> = Vec::new();
            for index in 0..60 {
                let (mut clock, mut past) = (order.enqueue(), known.clone());
                for _ in 0..rng.usize(..3).min(index) {
                    let (_, theirs, their_past) = &commands[rng.usize(..index)];
                    clock.join(theirs);
                    past.extend(their_past);
                }
                for (earlier, (stamp, ..)) in commands.iter().enumerate() {
                    assert_eq!(clock.has(*stamp), past.contains(&earlier));
                }
                past.insert(index);
                commands.push((order.end(&mut clock), clock, past));
                if rng.usize(..8) == 0 {
                    let (_, clock, past) = &commands[rng.usize(..=index)];
                    order.observe(clock);
                    known.extend(past);
                }
            }
        }
    }

    #[test]
    fn unordered_commands_take_no_more_room_past_the_limit() {
        let mut order = Order::new();
        for _ in 0..10 * MAX_CHAINS {
            let mut clock = order.enqueue();
            order.end(&mut clock);
        }
        assert_eq!(order.chains.len(), MAX_CHAINS);
    }
}
