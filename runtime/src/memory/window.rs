//! The pages through which the host sees a mapped allocation, as it would on a device with its own
//! memory.
//!
//! They hold bytes only while a mapping is open. At other times they are discarded, and the system
//! can tell whether the host has read or written one since.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use oclemu_interp::Kind;
use oclemu_order::Rows;
use parking_lot::Mutex;

use super::{HostBlock, HostPointer};
use crate::checks::Fault;
use crate::command::Origin;
use crate::system::Pages;

/// The room on each side, in which an overrun does no harm. It is a multiple of every page size.
const MARGIN: usize = 64 << 10;
/// So many bytes on each side of a mapping hold a pattern, since they may share its pages.
const FENCE: usize = 256;
const FENCE_BYTE: u8 = 0xa5;
const MOST_RETIRED: usize = 64;

/// Those of destroyed objects, so that a stale pointer still leads to one.
static RETIRED: Mutex<VecDeque<Window>> = Mutex::new(VecDeque::new());

pub(super) struct Window {
    pages: Pages,
    /// Whether no page had been touched when it was last looked at.
    is_clean: bool,
    is_open: bool,
    /// The last mapping's map and unmap commands.
    last_use: Option<[Arc<Origin>; 2]>,
}

impl Window {
    pub fn new(size: usize) -> Option<Self> {
        let pages = Pages::new(size + 2 * MARGIN)?;
        Some(Self {
            is_clean: pages.discard(0..pages.len()),
            pages,
            is_open: false,
            last_use: None,
        })
    }

    /// Offsets count from the start of the margin.
    fn block_in_pages(&self, rows: Rows) -> HostBlock {
        assert!(rows.bounds().end <= self.pages.len(), "rows outside the window");
        // SAFETY: the rows lie in the pages, which outlast every mapping.
        unsafe { HostPointer::new(self.pages.start()) }.expect("pages are not at null").block(rows)
    }

    /// Where these rows of the allocation appear.
    pub fn block(&self, rows: Rows) -> HostBlock {
        self.block_in_pages(rows.shifted(MARGIN))
    }

    pub fn open(&mut self) {
        self.is_open = true;
    }

    pub fn close(&mut self, last_use: Option<[Arc<Origin>; 2]>) {
        self.is_clean = self.pages.discard(0..self.pages.len());
        (self.is_open, self.last_use) = (false, last_use);
    }

    /// Whether the host has touched it while it should not have.
    pub fn is_touched(&self) -> bool {
        self.is_clean && self.pages.first_touched(0..self.pages.len()).is_some()
    }

    /// For a window with no mapping open. A faulty host may go on using the pages, so they stay.
    pub fn check_closed(&mut self) -> Option<Fault> {
        let [map, unmap] = self.last_use.as_ref().filter(|_| !self.is_open && self.is_touched())?;
        self.is_clean = false;
        let message = "the host uses a mapped pointer after this call has unmapped it".into();
        let help = "a device may take the memory back at once: use the pointer first, or map again";
        Some(
            Fault::of(Kind::MappedPointer, "after-unmap", unmap, message)
                .with_command(map)
                .help(help),
        )
    }

    fn fences(bytes: &Range<usize>) -> [Range<usize>; 2] {
        let (start, end) = (MARGIN + bytes.start, MARGIN + bytes.end);
        [start - FENCE..start, end..end + FENCE]
    }

    /// Around the only mapping.
    pub fn set_fences(&self, bytes: &Range<usize>) {
        Self::fences(bytes)
            .into_iter()
            .for_each(|it| self.block_in_pages(it.into()).fill(FENCE_BYTE));
    }

    /// Says where the host has strayed outside the fences.
    pub fn check_fences(&self, bytes: &Range<usize>) -> Option<&'static str> {
        let (page, [before, after]) = (crate::system::page_size(), Self::fences(bytes));
        let pages_before = 0..before.start / page * page;
        let pages_after = after.end.next_multiple_of(page)..self.pages.len();
        let is_strayed = |fence: Range<usize>, pages: Range<usize>| {
            self.block_in_pages(fence.into()).first_change(&[FENCE_BYTE; FENCE]).is_some()
                || (self.is_clean && !pages.is_empty() && self.pages.first_touched(pages).is_some())
        };
        (is_strayed(after, pages_after).then_some("past the end"))
            .or_else(|| is_strayed(before, pages_before).then_some("before the start"))
    }

    /// When its allocation is destroyed.
    pub fn retire(mut self) {
        let fault = self.check_closed();
        if self.is_open {
            self.close(None);
        }
        let mut retired = RETIRED.lock();
        retired.push_back(self);
        let oldest = (retired.len() > MOST_RETIRED).then(|| retired.pop_front()).flatten();
        drop(retired);
        fault
            .into_iter()
            .chain(oldest.and_then(|mut it| it.check_closed()))
            .for_each(Fault::report);
    }
}

pub(super) fn check_retired() {
    let faults: Vec<_> = RETIRED.lock().iter_mut().filter_map(Window::check_closed).collect();
    faults.into_iter().for_each(Fault::report);
}
