//! How a C argument reaches an entry point's body, and how the trace shows it.

use oclemu_runtime::names;
use opencl_sys::*;

use crate::call::Call;

pub trait Show {
    fn show(&self) -> String;
}

pub trait Parameter: Show {
    type Decoded<'a>;

    fn decode<'a>(self, name: &'static str, call: &'a Call) -> Self::Decoded<'a>;
}

pub fn decode<'a, T: Parameter>(raw: T, name: &'static str, call: &'a Call) -> T::Decoded<'a> {
    call.show(name, || raw.show());
    raw.decode(name, call)
}

/// A pointer or a handle, with the name by which errors and the trace know it.
#[derive(Clone, Copy)]
pub struct Named<'a, T> {
    pub raw: T,
    pub name: &'static str,
    pub call: &'a Call,
}

impl<'a, T> Named<'a, T> {
    /// Something that was found through this argument.
    pub fn with<U>(&self, raw: U) -> Named<'a, U> {
        Named { raw, name: self.name, call: self.call }
    }

    pub fn shown_as(&self, text: impl FnOnce() -> String) {
        self.call.show(self.name, text);
    }
}

/// Parameters that reach the body as [`Named`].
pub trait Pointer: Show {}

impl<T: Pointer> Parameter for T {
    type Decoded<'a> = Named<'a, T>;

    fn decode<'a>(self, name: &'static str, call: &'a Call) -> Named<'a, T> {
        Named { raw: self, name, call }
    }
}

/// Parameters that reach the body as plain values.
macro_rules! plain {
    ($($type:ty => $decoded:ty: |$raw:ident| $decode:expr, $show:expr;)*) => {$(
        impl Parameter for $type {
            type Decoded<'a> = $decoded;

            fn decode(self, _: &'static str, _: &Call) -> $decoded {
                let $raw = self;
                $decode
            }
        }

        impl Show for $type {
            fn show(&self) -> String {
                let $raw = self;
                $show
            }
        }
    )*};
}

macro_rules! newtypes {
    ($($name:ident($inner:ty)),*) => {$(
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(pub $inner);
    )*};
}

newtypes! {
    Bool(cl_bool), Constant(cl_uint), DeviceTypes(cl_device_type), MapFlags(cl_map_flags),
    MemoryFlags(cl_mem_flags), QueueFlags(cl_command_queue_properties)
}

plain! {
    u8 => u8: |raw| raw, format!("{raw:02x}");
    i32 => i32: |raw| raw, raw.to_string();
    u32 => u32: |raw| raw, raw.to_string();
    u64 => u64: |raw| raw, raw.to_string();
    isize => isize: |raw| raw, raw.to_string();
    usize => usize: |raw| raw, raw.to_string();
    Bool => bool: |raw| raw.0 != CL_FALSE, (raw.0 != CL_FALSE).to_string();
    Constant => cl_uint: |raw| raw.0, names::CONSTANTS.of(raw.0);
    DeviceTypes => u64: |raw| raw.0, names::DEVICE_TYPES.of_bits(raw.0);
    MapFlags => u64: |raw| raw.0, names::MAP_FLAGS.of_bits(raw.0);
    MemoryFlags => u64: |raw| raw.0, names::MEMORY_FLAGS.of_bits(raw.0);
    QueueFlags => u64: |raw| raw.0, names::QUEUE_FLAGS.of_bits(raw.0);
}

/// A function of the host's, which may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Callback<F>(pub Option<F>);

impl<F> Pointer for Callback<F> {}

impl<F> Show for Callback<F> {
    fn show(&self) -> String {
        if self.0.is_some() { "a function" } else { "null" }.into()
    }
}

impl Show for () {
    fn show(&self) -> String {
        names::ERRORS.of(CL_SUCCESS)
    }
}

impl<T: Show> Show for [T] {
    fn show(&self) -> String {
        const SHOWN: usize = 16;
        let rest = (self.len() > SHOWN).then(|| "...".into());
        let items: Vec<_> = self.iter().take(SHOWN).map(T::show).chain(rest).collect();
        format!("[{}]", items.join(", "))
    }
}

impl Show for cl_image_format {
    fn show(&self) -> String {
        [Constant(self.image_channel_order), Constant(self.image_channel_data_type)].show()
    }
}

impl Show for cl_image_desc {
    fn show(&self) -> String {
        let size = [self.image_width, self.image_height, self.image_depth].show();
        let pitches = [self.image_row_pitch, self.image_slice_pitch].show();
        let (kind, layers) = (Constant(self.image_type).show(), self.image_array_size);
        format!("{{{kind}, size {size}, {layers} layers, pitches {pitches}}}")
    }
}
