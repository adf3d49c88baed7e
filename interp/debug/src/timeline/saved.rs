//! Saved global memory: all of it, or the pages that have been written since some moment.

use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::Storage;
use rustc_hash::FxHashMap;

use crate::protocol::Result;

const PAGE: usize = 1024;

/// A copy of some storages.
pub(crate) struct FullCopy(Vec<(Arc<Storage>, Arc<Storage>)>);

impl FullCopy {
    pub fn of(storages: &[Arc<Storage>]) -> Result<Self> {
        let mut whole = Self(Vec::new());
        storages.iter().try_for_each(|storage| whole.include(storage))?;
        Ok(whole)
    }

    pub fn include(&mut self, storage: &Arc<Storage>) -> Result<()> {
        self.0.push((storage.clone(), storage.duplicate()?));
        Ok(())
    }

    pub fn restore(&self) {
        self.0.iter().for_each(|(storage, copy)| storage.copy_from(0, copy, 0, copy.len()));
    }
}

/// What pages held before they were first written, by the address of their first byte.
#[derive(Default)]
pub(crate) struct Pages(FxHashMap<usize, Page>);

struct Page {
    storage: Arc<Storage>,
    offset: usize,
    old: Arc<Storage>,
}

impl Pages {
    /// Call it before the bytes change.
    pub fn save(&mut self, storage: &Arc<Storage>, bytes: Range<usize>) {
        for offset in (bytes.start / PAGE * PAGE..bytes.end.min(storage.len())).step_by(PAGE) {
            self.0.entry(storage.as_ptr().addr() + offset).or_insert_with(|| {
                let size = PAGE.min(storage.len() - offset);
                let old = Storage::unset(size).expect("there is memory for one page");
                old.copy_from(0, storage, offset, size);
                Page { storage: storage.clone(), offset, old }
            });
        }
    }

    /// Puts the pages back, and forgets them.
    pub fn restore(&mut self) {
        for (_, Page { storage, offset, old }) in self.0.drain() {
            storage.copy_from(offset, &old, 0, old.len());
        }
    }

    /// Takes in the pages that were saved after these.
    pub fn absorb(&mut self, later: Self) {
        for (key, page) in later.0 {
            self.0.entry(key).or_insert(page);
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * PAGE
    }
}
