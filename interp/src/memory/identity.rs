//! Gives each buffer of a host program one tag for its life, so that a pointer which one launch
//! leaves in memory means the same to the next.
//!
//! Tags are handed out in turn. That of a released buffer therefore stays unused for as long as
//! possible, and a pointer with it is recognised.

use std::collections::BTreeSet;
use std::ops::Range;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Tag;

/// One storage cannot use up the tags with its sub-buffers.
const MAX_WINDOWS: usize = 4096;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { issued: 0, live: BTreeSet::new() });

struct Registry {
    issued: usize,
    live: BTreeSet<Tag>,
}

impl Registry {
    fn issue(&mut self) -> Option<Tag> {
        while self.live.len() < Tag::LASTING.len() {
            let tag = Tag(Tag::LASTING.start + (self.issued % Tag::LASTING.len()) as u32);
            self.issued += 1;
            if self.live.insert(tag) {
                return Some(tag);
            }
        }
        None
    }
}

/// What has become of a buffer that a launch has a pointer to, but was not given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Absence {
    NotGiven,
    Released,
}

impl Absence {
    /// `None` if no buffer of this process has had the tag.
    pub fn of(tag: Tag) -> Option<Self> {
        let registry = REGISTRY.lock();
        let was_issued = Tag::LASTING.contains(&tag.0)
            && ((tag.0 - Tag::LASTING.start) as usize) < registry.issued;
        was_issued
            .then(|| if registry.live.contains(&tag) { Self::NotGiven } else { Self::Released })
    }
}

/// The tags of a storage's windows: the whole buffer, and each sub-buffer.
pub(super) struct Identity {
    tags: Mutex<FxHashMap<Range<usize>, Tag>>,
    /// False if the tags were restored from a capture: then it neither takes nor returns any.
    is_registered: bool,
}

impl Identity {
    pub fn new() -> Self {
        Self { tags: Mutex::default(), is_registered: true }
    }

    pub fn restored(tags: impl IntoIterator<Item = (Range<usize>, Tag)>) -> Self {
        let tags = tags.into_iter().filter(|(_, tag)| Tag::LASTING.contains(&tag.0));
        Self { tags: Mutex::new(tags.collect()), is_registered: false }
    }

    /// `None` if there are no more tags. The launch then numbers the window itself.
    pub fn tag(&self, window: Range<usize>) -> Option<Tag> {
        let mut tags = self.tags.lock();
        if self.is_registered && tags.len() < MAX_WINDOWS && !tags.contains_key(&window) {
            tags.insert(window.clone(), REGISTRY.lock().issue()?);
        }
        tags.get(&window).copied()
    }

    pub fn tags(&self) -> Vec<(Range<usize>, Tag)> {
        let mut tags = Vec::from_iter(self.tags.lock().clone());
        tags.sort_by_key(|&(_, tag)| tag);
        tags
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        for tag in self.tags.get_mut().values().filter(|_| self.is_registered) {
            REGISTRY.lock().live.remove(tag);
        }
    }
}
