//! The shadow of a storage that all groups share: pages made on first use, each with its own lock.

use std::sync::OnceLock;

use parking_lot::{Mutex, MutexGuard};

use crate::claims::Claims;
use crate::growth;
use crate::page::{PAGE_SIZE, Page};
use crate::probe::Pages;

const CHUNK_PAGES: u64 = 64;

type Chunk = OnceLock<Box<[Mutex<Page>]>>;

pub(crate) struct Shadow {
    pub claims: Claims,
    pages: u64,
    chunks: OnceLock<Box<[Chunk]>>,
}

impl Shadow {
    pub fn new(size: u64) -> Self {
        Self { claims: Claims::new(size), pages: size.div_ceil(PAGE_SIZE), chunks: OnceLock::new() }
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { shadow: self, held: None }
    }

    fn page(&self, index: u64) -> &Mutex<Page> {
        let chunks = self.chunks.get_or_init(|| {
            (0..self.pages.div_ceil(CHUNK_PAGES)).map(|_| OnceLock::new()).collect()
        });
        let pages = chunks[(index / CHUNK_PAGES) as usize].get_or_init(|| {
            let count = self.pages.min(CHUNK_PAGES) as usize;
            growth::note(count * size_of::<Mutex<Page>>());
            (0..count).map(|_| Mutex::new(Page::new(false))).collect()
        });
        &pages[(index % CHUNK_PAGES) as usize]
    }
}

/// Holds the lock of the page that was last asked for, and never two at once.
pub(crate) struct Cursor<'a> {
    shadow: &'a Shadow,
    held: Option<(u64, MutexGuard<'a, Page>)>,
}

impl Pages for Cursor<'_> {
    #[inline]
    fn page(&mut self, _: u32, index: u64) -> &mut Page {
        self.held.take_if(|(held, _)| *held != index);
        &mut self.held.get_or_insert_with(|| (index, self.shadow.page(index).lock())).1
    }
}
