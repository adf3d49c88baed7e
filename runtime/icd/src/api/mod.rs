//! The entry points, a module for each kind of object.

pub mod absent;
pub mod buffer;
pub mod context;
pub mod event;
pub mod image;
pub mod kernel;
pub mod platform;
pub mod program;
pub mod queue;
pub mod shared;

use self::prelude::*;

mod prelude {
    pub use std::sync::Arc;

    pub use oclemu_runtime::boundary::call_host;
    pub use oclemu_runtime::device::LogicalDevice;
    pub use oclemu_runtime::{
        Context, Error, Event, Info, Memory, Properties, Queue, Result, Submission, ensure,
    };
    pub use opencl_sys::*;

    pub use crate::handle::{DeviceId, Handle, PlatformId};
    pub use crate::parameter::{
        Bool, Callback, Constant, DeviceTypes, MapFlags, MemoryFlags, Named, QueueFlags, Show,
    };
    pub use crate::pointer::{Data, In, Opaque, Out, PropertyList, Text};
}

/// Hands over the answer to a query.
pub fn answer(
    info: Info,
    room: usize,
    value: Named<Out<u8>>,
    size_ret: Named<Out<usize>>,
) -> Result<()> {
    let bytes = match info {
        Info::Bytes(bytes) => bytes,
        Info::Objects(ids) => {
            let addresses = ids.into_iter().map(|id| id.map_or(0, crate::handle::address_of));
            addresses.flat_map(usize::to_ne_bytes).collect()
        }
    };
    let size = bytes.len();
    if !value.is_null() {
        ensure!(
            size <= room,
            CL_INVALID_VALUE,
            "`param_value_size` is {room}, but {size} is needed"
        );
        value.raw.write(&bytes);
        value.shown_as(|| format!("-> {}", show_bytes(&bytes)));
    }
    size_ret.set(size);
    Ok(())
}

/// Bytes of unknown type, as the text or the number that they most likely are.
fn show_bytes(bytes: &[u8]) -> String {
    match bytes {
        [text @ .., 0] if text.len() > 1 && text.iter().all(|&it| it >= b' ' || it == b'\n') => {
            format!("{:?}", String::from_utf8_lossy(&text[..text.len().min(80)]))
        }
        _ => show_number(bytes),
    }
}

fn show_number(bytes: &[u8]) -> String {
    match (bytes.try_into(), bytes.try_into()) {
        (Ok(word), _) => i32::from_ne_bytes(word).show(),
        (_, Ok(word)) => u64::from_ne_bytes(word).show(),
        _ => bytes.show(),
    }
}

pub fn submission(
    queue: Named<Handle<Queue>>,
    command_type: cl_command_type,
    count: cl_uint,
    wait_list: Named<In<Handle<Event>>>,
) -> Result<Submission> {
    let queue = queue.get()?;
    let wait_list = wait_list.list(count).and_then(|handles| wait_list.objects(handles));
    let wait_list = wait_list.map_err(|error| error.with_code(CL_INVALID_EVENT_WAIT_LIST))?;
    Submission::new(queue, command_type, wait_list)
}
