//! Arguments as plain data. Those that share memory in the launch share it here.

use std::ops::Range;
use std::sync::Arc;

use oclemu_image::{Format, Layout};
use oclemu_interp::{Argument, Buffer, LaunchError, Storage};
use oclemu_ir::{ImageKind, Permission};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::addresses::Addresses;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Arguments {
    pub memories: Vec<Memory>,
    pub list: Vec<SavedArgument>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub bytes: ByteBuf,
    /// The bytes that something has written.
    set: Vec<Range<usize>>,
    /// Empty unless the launch starts with pointers to its buffers. Format 4 has them after the rest.
    #[serde(skip)]
    pub(crate) addresses: Addresses,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SavedArgument {
    Value(ByteBuf),
    Buffer(Window),
    Null,
    Local(u64),
    Image(Window, Image),
}

/// The part of a memory that an argument reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub memory: usize,
    pub offset: usize,
    pub size: usize,
    #[serde(with = "SavedPermission")]
    pub permission: Permission,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image(#[serde(with = "SavedLayout")] pub Layout);

// These fix the format, whatever becomes of the order in the types that they mirror.

#[derive(Serialize, Deserialize)]
#[serde(remote = "Permission")]
pub(crate) enum SavedPermission {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Layout")]
struct SavedLayout {
    #[serde(with = "SavedKind")]
    kind: ImageKind,
    #[serde(with = "SavedFormat")]
    format: Format,
    size: [usize; 3],
    pitch: [usize; 3],
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ImageKind")]
enum SavedKind {
    D1,
    D1Array,
    D1Buffer,
    D2,
    D2Array,
    D3,
    D2Depth,
    D2ArrayDepth,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Format")]
struct SavedFormat {
    order: u32,
    channel_type: u32,
}

impl Memory {
    /// A memory of which every byte is set.
    pub fn new(bytes: Vec<u8>) -> Self {
        let set = std::iter::once(0..bytes.len()).collect();
        Self { set, bytes: bytes.into(), addresses: Addresses::default() }
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.set.iter().all(|range| self.bytes.get(range.clone()).is_some())
    }

    pub(crate) fn save(storage: &Arc<Storage>) -> Self {
        let bytes = Buffer::whole(storage.clone()).to_vec().into();
        Self { bytes, set: storage.set_ranges(), addresses: Addresses::of(storage) }
    }

    pub(crate) fn restore(&self) -> Result<Arc<Storage>, LaunchError> {
        let storage = Storage::unset(self.bytes.len())?;
        self.addresses.restore(&storage);
        self.set.iter().for_each(|range| storage.write(range.start, &self.bytes[range.clone()]));
        Ok(storage)
    }
}

impl Window {
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.size
    }
}

impl SavedArgument {
    pub fn window(&self) -> Option<Window> {
        match *self {
            Self::Buffer(window) | Self::Image(window, _) => Some(window),
            _ => None,
        }
    }
}

impl Arguments {
    pub(crate) fn save(arguments: &[Argument]) -> Self {
        let mut storages: Vec<Arc<Storage>> = Vec::new();
        let mut window = |Buffer { storage, offset, size, permission }: Buffer| {
            let known = storages.iter().position(|other| Arc::ptr_eq(other, &storage));
            let memory = known.unwrap_or(storages.len());
            storages.extend(known.is_none().then_some(storage));
            Window { memory, offset, size, permission }
        };
        let saved = |argument| match argument {
            Argument::Value(bytes) => SavedArgument::Value(bytes.into()),
            Argument::Buffer(buffer) => SavedArgument::Buffer(window(buffer)),
            Argument::Null => SavedArgument::Null,
            Argument::Local(size) => SavedArgument::Local(size),
            Argument::Image(buffer, layout) => SavedArgument::Image(window(buffer), Image(layout)),
        };
        let list = arguments.iter().cloned().map(saved).collect();
        Self { list, memories: storages.iter().map(Memory::save).collect() }
    }

    /// The arguments, over fresh copies of the memories.
    pub fn restore(&self) -> Result<Vec<Argument>, LaunchError> {
        Ok(self.over(&self.storages()?))
    }

    pub(crate) fn storages(&self) -> Result<Vec<Arc<Storage>>, LaunchError> {
        self.memories.iter().map(Memory::restore).collect()
    }

    pub(crate) fn over(&self, storages: &[Arc<Storage>]) -> Vec<Argument> {
        let buffer = |Window { memory, offset, size, permission }| Buffer {
            storage: storages[memory].clone(),
            offset,
            size,
            permission,
        };
        let restored = |argument: &SavedArgument| match *argument {
            SavedArgument::Value(ref bytes) => Argument::Value(bytes.to_vec()),
            SavedArgument::Buffer(window) => Argument::Buffer(buffer(window)),
            SavedArgument::Null => Argument::Null,
            SavedArgument::Local(size) => Argument::Local(size),
            SavedArgument::Image(window, Image(layout)) => Argument::Image(buffer(window), layout),
        };
        self.list.iter().map(restored).collect()
    }

    pub(crate) fn validate(&self) -> Result<(), &'static str> {
        let inside = |window: Window| {
            let rest =
                self.memories.get(window.memory).and_then(|it| it.bytes.get(window.offset..));
            rest.is_some_and(|rest| window.size <= rest.len())
        };
        let windows = || self.list.iter().filter_map(SavedArgument::window);
        if !self.memories.iter().all(Memory::is_valid) || !windows().all(inside) {
            return Err("an argument lies outside its memory");
        }
        // Saving the restored arguments must give these memories again, as recordings go by them.
        let used = windows().try_fold(0, |used, Window { memory, .. }| {
            (memory <= used).then_some(used.max(memory + 1))
        });
        if used != Some(self.memories.len()) {
            return Err("its memories are not those of its arguments");
        }
        let is_possible = |argument: &SavedArgument| match argument {
            SavedArgument::Image(window, Image(layout)) => {
                image_end(layout).is_some_and(|end| end <= window.size)
            }
            _ => true,
        };
        self.list.iter().all(is_possible).then_some(()).ok_or("an image's layout is impossible")
    }
}

/// The offset just past an image's last pixel, if its layout is a possible one.
fn image_end(layout: &Layout) -> Option<usize> {
    let pixel = layout.format.pixel_size().filter(|_| layout.format.is_supported())?;
    let axes = layout.kind.rank();
    if layout.pitch[0] != pixel || layout.size[axes..].iter().any(|&size| size != 1) {
        return None;
    }
    (0..3).try_fold(pixel, |end, axis| {
        let steps = layout.size[axis].checked_sub(1)?;
        (steps == 0 || layout.pitch[axis] >= end).then_some(())?;
        end.checked_add(steps.checked_mul(layout.pitch[axis])?)
    })
}
