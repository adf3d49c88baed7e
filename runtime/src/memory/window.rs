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
use crate::HostStack;
use crate::checks::Fault;
use crate::command::Origin;
use crate::system::Pages;

/// The room on each side, in which an overrun does no harm. It is a multiple of every page size.
const MARGIN: usize = 64 << 10;
/// So many bytes on each side of a mapping hold a pattern, since they may share its pages.
const FENCE: usize = 256;
const FENCE_BYTE: u8 = 0xa5;
const MOST_RETIRED: usize = 256;

/// Those of destroyed objects, so that a stale pointer still leads to one.
static RETIRED: Mutex<VecDeque<Window>> = Mutex::new(VecDeque::new());

pub(super) struct Window {
    pages: Pages,
    /// Whether no page had been touched when it was last looked at.
    is_clean: bool,
    is_open: bool,
    is_retired: bool,
    /// The last mapping's map and unmap commands.
    last_use: Option<[Arc<Origin>; 2]>,
    /// The map command of a mapping that was still open when its object was destroyed.
    abandoned: Option<Arc<Origin>>,
    pub shared: Option<Shared>,
}

/// The window of shared virtual memory, whose address is that of the allocation.
pub(super) struct Shared {
    /// Whether it holds the allocation's only bytes, and so is open until that is freed.
    pub is_direct: bool,
    /// The size of such an allocation, until an overrun of it has been reported.
    guarded: Option<usize>,
    noun: &'static str,
    created_at: HostStack,
    pub freed_at: Option<HostStack>,
}

impl Drop for Window {
    fn drop(&mut self) {
        if self.shared.is_some() {
            super::shared::forget(self.start().address());
        }
    }
}

impl Window {
    pub fn new(size: usize) -> Option<Self> {
        let pages = Pages::new(size + 2 * MARGIN)?;
        Some(Self {
            is_clean: pages.discard(0..pages.size()),
            pages,
            is_open: false,
            is_retired: false,
            last_use: None,
            abandoned: None,
            shared: None,
        })
    }

    pub fn shared(
        size: usize,
        is_direct: bool,
        (noun, created_at): (&'static str, HostStack),
    ) -> Option<Self> {
        let mut window = Self::new(size)?;
        window.is_open = is_direct;
        let guarded = is_direct.then_some(size);
        window.shared = Some(Shared { is_direct, guarded, noun, created_at, freed_at: None });
        Some(window)
    }

    fn pointer_at(&self, offset: usize) -> HostPointer {
        // SAFETY: the pages outlast every mapping, and the storage that lies in them.
        unsafe { HostPointer::new(self.pages.start().wrapping_add(offset)) }.expect("not null")
    }

    /// Where the allocation's first byte appears.
    pub fn start(&self) -> HostPointer {
        self.pointer_at(MARGIN)
    }

    pub fn len(&self) -> usize {
        self.pages.size()
    }

    /// Offsets count from the start of the margin.
    fn block_in_pages(&self, rows: Rows) -> HostBlock {
        assert!(rows.bounds().end <= self.pages.size(), "rows outside the window");
        self.pointer_at(0).block(rows)
    }

    /// Where these rows of the allocation appear.
    pub fn block(&self, rows: Rows) -> HostBlock {
        self.block_in_pages(rows.shifted(MARGIN))
    }

    pub fn open(&mut self) {
        self.is_open = true;
    }

    pub fn close(&mut self, last_use: Option<[Arc<Origin>; 2]>) {
        self.is_clean = self.pages.discard(0..self.pages.size());
        (self.is_open, self.last_use) = (false, last_use);
    }

    /// Whether the host has touched it while it should not have.
    pub fn is_touched(&self) -> bool {
        self.is_clean && self.pages.first_touched(0..self.pages.size()).is_some()
    }

    /// For a window with no mapping open. A faulty host may go on using the pages, so they stay.
    pub fn check_closed(&mut self) -> Option<Fault> {
        if self.is_open {
            return self.check_margins();
        }
        let is_known = self.last_use.is_some() || self.abandoned.is_some() || self.shared.is_some();
        if !is_known || !self.is_touched() {
            return None;
        }
        self.is_clean = false;
        if let Some(map) = self.abandoned.as_ref().filter(|_| self.shared.is_none()) {
            let message =
                "the host uses the pointer from this call after it has released the memory object";
            let help = "keep the object for as long as the pointer is used, and unmap it then";
            return Some(
                Fault::of(Kind::MappedPointer, "after-release", map, message.into()).help(help),
            );
        }
        let Some(Shared { noun, created_at, freed_at, .. }) = &self.shared else {
            let [map, unmap] = self.last_use.as_ref()?;
            let message = "the host uses a mapped pointer after this call has unmapped it".into();
            let help =
                "a device may take the memory back at once: use the pointer first, or map again";
            return Some(
                Fault::of(Kind::MappedPointer, "after-unmap", unmap, message)
                    .with_command(map)
                    .help(help),
            );
        };
        if let Some(freed_at) = freed_at.clone().filter(|_| self.is_retired) {
            let message = format!("the host uses {noun} after this call has freed it");
            let fault = Fault::new(Kind::ReleasedObject, "shared", freed_at, message);
            return Some(fault.with_call(created_at, "it is made here"));
        }
        let message = format!("the host uses {noun} that is made here while it is not mapped");
        let help = "a device keeps it in its own memory: use clEnqueueSVMMap for a coarse-grained \
                    allocation, or copy the bytes with a command";
        let fault =
            Fault::new(Kind::MappedPointer, "not-mapped", created_at.clone(), message).help(help);
        Some(self.last_use.iter().fold(fault, |fault, [_, unmap]| fault.with_command(unmap)))
    }

    /// For shared memory that the host may touch at any time. Its margins start as zeros, and no
    /// kernel's write reaches them.
    fn check_margins(&mut self) -> Option<Fault> {
        let fences = Self::fences(&(0..self.shared.as_ref()?.guarded?));
        let is_written = |fence: Range<usize>| {
            self.block_in_pages(fence.into()).first_change(&[0; FENCE]).is_some()
        };
        let side = side_of(fences.map(is_written))?;
        let Shared { guarded, noun, created_at, .. } = self.shared.as_mut()?;
        let size = oclemu_report::counted(guarded.take()? as u64, "byte");
        let message = format!("the host writes {side} of {noun} of {size} that is made here");
        Some(Fault::new(Kind::OutOfBounds, "shared", created_at.clone(), message))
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
        let pages_after = after.end.next_multiple_of(page)..self.pages.size();
        let is_strayed = |fence: Range<usize>, pages: Range<usize>| {
            self.block_in_pages(fence.into()).first_change(&[FENCE_BYTE; FENCE]).is_some()
                || (self.is_clean && !pages.is_empty() && self.pages.first_touched(pages).is_some())
        };
        side_of([is_strayed(before, pages_before), is_strayed(after, pages_after)])
    }

    /// When its allocation is destroyed. `open` is the map command of a mapping that is still open.
    pub fn retire(mut self, open: Option<Arc<Origin>>) {
        let fault = self.check_closed();
        if self.is_open {
            self.close(None);
            self.abandoned = open;
        }
        self.is_retired = true;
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

fn side_of([is_before, is_after]: [bool; 2]) -> Option<&'static str> {
    is_after.then_some("past the end").or(is_before.then_some("before the start"))
}

pub(super) fn check_retired() {
    let faults: Vec<_> = RETIRED.lock().iter_mut().filter_map(Window::check_closed).collect();
    faults.into_iter().for_each(Fault::report);
}
