//! The addresses of a host program's buffers. A pointer that one launch has stored leads to its buffer
//! in a capture of the next only if that buffer gets the same address again.

use std::ops::Range;

use oclemu_interp::{Pointer, Storage, Tag};
use serde::{Deserialize, Serialize};

use crate::{Capture, SavedArgument};

/// The tag of each buffer or sub-buffer in one memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Addresses(Vec<(Range<usize>, u32)>);

impl Addresses {
    pub fn of(storage: &Storage) -> Self {
        Self(storage.addresses().into_iter().map(|(window, tag)| (window, tag.0)).collect())
    }

    pub fn restore(&self, storage: &Storage) {
        storage.set_addresses(self.0.iter().map(|(window, tag)| (window.clone(), Tag(*tag))));
    }
}

impl Capture {
    /// Whether the launch starts with pointers to its buffers, which an earlier launch has stored.
    pub fn has_stored_pointers(&self) -> bool {
        self.arguments.memories.iter().any(|memory| !memory.addresses.0.is_empty())
    }

    /// Most launches start with no such pointer, and so need no newer format.
    pub(crate) fn drop_needless_addresses(&mut self) {
        let memories = &self.arguments.memories;
        let windows = memories.iter().flat_map(|memory| &memory.addresses.0);
        let mut sizes: Vec<_> = windows.map(|(window, tag)| (*tag, window.len() as u64)).collect();
        sizes.sort_unstable();
        let (Some(&(lowest, _)), Some(&(highest, _))) = (sizes.first(), sizes.last()) else {
            return;
        };
        let is_pointer = |word: &[u8; 8]| {
            let pointer = Pointer(u64::from_le_bytes(*word));
            (lowest..=highest).contains(&pointer.tag().0)
                && sizes
                    .binary_search_by_key(&pointer.tag().0, |&(tag, _)| tag)
                    .is_ok_and(|index| pointer.offset() as u64 <= sizes[index].1)
        };
        let values = self.arguments.list.iter().filter_map(|argument| match argument {
            SavedArgument::Value(bytes) => Some(bytes),
            _ => None,
        });
        let variables = self.variables.iter().map(|(_, bytes)| bytes);
        let mut inputs = memories.iter().map(|memory| &memory.bytes).chain(values).chain(variables);
        if !inputs.any(|bytes| bytes.as_chunks().0.iter().any(is_pointer)) {
            self.arguments.memories.iter_mut().for_each(|memory| memory.addresses.0.clear());
        }
    }
}
