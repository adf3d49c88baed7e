//! What surrounds every entry point, and the macros that declare each family of them.
//!
//! Each entry point has a type of the same name, by which the dispatch table checks its signature.

use std::cell::RefCell;

use oclemu_runtime::names::ERRORS;
use oclemu_runtime::{Platform, Result, boundary, catch_panic};

use crate::parameter::Show;

/// A host's thread may have little stack, and naming the frames of a failed call takes a lot.
const STACK_NEEDED: usize = 192 << 10;

/// One API call. With `--trace`, it collects the arguments as they are decoded.
pub struct Call {
    arguments: Option<RefCell<Vec<(&'static str, String)>>>,
}

impl Call {
    /// Sets how the trace shows an argument.
    pub fn show(&self, name: &'static str, text: impl FnOnce() -> String) {
        let Some(mut arguments) = self.arguments.as_ref().map(RefCell::borrow_mut) else { return };
        match arguments.iter_mut().find(|argument| argument.0 == name) {
            Some(argument) => argument.1 = text(),
            None => arguments.push((name, text())),
        }
    }

    fn trace<T: Show>(self, name: &str, result: &Result<T>) {
        let Some(arguments) = self.arguments.map(RefCell::into_inner) else { return };
        let arguments: Vec<_> =
            arguments.iter().map(|(it, text)| format!("{it}: {text}")).collect();
        let result = result.as_ref().map_or_else(|error| ERRORS.of(error.code), T::show);
        Platform::get().output.note(format_args!("{name}({}) = {result}", arguments.join(", ")));
    }

    /// Gives the error's code, once it has been explained. No panic leaves this function.
    pub fn perform<T: Show>(
        name: &'static str,
        body: impl FnOnce(&Self) -> Result<T>,
    ) -> std::result::Result<T, i32> {
        let guarded = || {
            let platform = Platform::get();
            let call = Self { arguments: platform.settings.host.trace.then(RefCell::default) };
            let result = catch_panic(|| platform.enter(name).and_then(|()| body(&call)));
            call.trace(name, &result);
            result.inspect_err(|error| platform.explain(name, error))
        };
        let on_enough_stack = || stacker::maybe_grow(STACK_NEEDED, 8 * STACK_NEEDED, guarded);
        boundary::enter(|| catch_panic(on_enough_stack)).map_err(|error| error.code)
    }
}

/// Runs `$body` as the call `$name`, with each parameter decoded.
macro_rules! perform {
    ($name:ident($($parameter:ident),*) $body:block) => {
        $crate::call::Call::perform(stringify!($name), |_call| {
            $(
                let $parameter =
                    $crate::parameter::decode($parameter, stringify!($parameter), _call);
                let _ = &$parameter;
            )*
            $body
        })
    };
}

/// Declares an entry point, its type, and the function that is exported under its name.
macro_rules! entry_point {
    (fn $name:ident($($parameter:ident: $type:ty),* $(,)?) -> $result:ty $body:block) => {
        pub type $name = extern "C" fn($($type),*) -> $result;

        pub extern "C" fn $name($($parameter: $type),*) -> $result $body

        const _: () = {
            #[cfg_attr(not(target_os = "macos"), unsafe(export_name = stringify!($name)))]
            #[cfg_attr(target_os = "macos", unsafe(export_name = concat!("oclemu_", stringify!($name))))]
            extern "C" fn exported($($parameter: $type),*) -> $result {
                static TARGET: $crate::export::Target = $crate::export::Target::of(stringify!($name));
                // SAFETY: that is the type of the entry point with this name.
                unsafe { TARGET.or::<$name>($name)($($parameter),*) }
            }
        };
    };
}

/// Entry points that return a pointer or nothing, and have no way to say why they failed.
macro_rules! unchecked_calls {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) -> $made:ty $body:block)*) => {$(
        entry_point!(fn $name($($parameter: $type),*) -> $made {
            perform!($name($($parameter),*) $body).unwrap_or_default()
        });
    )*};
}

/// Entry points that return a status. The body gives a `Result<()>`.
macro_rules! calls {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        entry_point!(fn $name($($parameter: $type),*) -> cl_int {
            perform!($name($($parameter),*) $body).map_or_else(|code| code, |()| CL_SUCCESS)
        });
    )*};
}

/// Entry points that return a pointer, and end with `errcode_ret`.
macro_rules! creators {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) -> $made:ty $body:block)*) => {$(
        entry_point!(fn $name($($parameter: $type,)* errcode_ret: Out<cl_int>) -> $made {
            let result = perform!($name($($parameter),*) $body);
            errcode_ret.write(&[result.err().unwrap_or(CL_SUCCESS)]);
            result.unwrap_or_default()
        });
    )*};
}

/// Entry points that end with the three parameters of a query. The body gives a `Result<Info>`.
macro_rules! queries {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {calls! {$(
        fn $name(
            $($parameter: $type,)*
            param_value_size: usize, param_value: Out<u8>, param_value_size_ret: Out<usize>,
        ) {
            let info: Result<Info> = $body;
            $crate::api::answer(info?, param_value_size, param_value, param_value_size_ret)
        }
    )*}};
}

/// Entry points that start with a queue and end with a wait list and an event. The body names a
/// `Submission`, and gives the `Result` of enqueueing it.
macro_rules! commands {
    ($(
        fn $name:ident($($parameter:ident: $type:ty),* $(,)?) as $command:ident
        |$submission:ident| $body:block
    )*) => {calls! {$(
        fn $name(
            command_queue: Handle<Queue>, $($parameter: $type,)*
            num_events: cl_uint, event_wait_list: In<Handle<Event>>, event: Out<Handle<Event>>,
        ) {
            let $submission =
                $crate::api::submission(command_queue, $command, num_events, event_wait_list)?;
            let enqueued: Result<Arc<Event>> = $body;
            event.publish(&enqueued?)
        }
    )*}};
}

/// The calls that retain and release an object.
macro_rules! reference_counts {
    ($retain:ident, $release:ident, $parameter:ident: $type:ty) => {
        calls! {
            fn $retain($parameter: Handle<$type>) {
                $parameter.get().map(|it| oclemu_runtime::object::retain(&it))
            }

            fn $release($parameter: Handle<$type>) {
                oclemu_runtime::object::release(&$parameter.get()?)
            }
        }
    };
}
