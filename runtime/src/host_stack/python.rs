//! The frames of a Python host, whose native frames are only those of its interpreter.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

use libloading::os::unix::Library;

use super::{HostFrame, MAX_DEPTH};

type Object = *mut c_void;

macro_rules! interpreter {
    ($($name:ident: fn($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        /// Functions of CPython's stable interface.
        #[allow(non_snake_case)]
        struct Interpreter { $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)* }

        impl Interpreter {
            fn find() -> Option<Self> {
                let process = Library::this();
                // SAFETY: the types are those in `Python.h`, and an interpreter is never unloaded.
                unsafe { Some(Self { $($name: *process.get(stringify!($name)).ok()?,)* }) }
            }
        }
    };
}

interpreter! {
    Py_IsInitialized: fn() -> c_int;
    Py_IncRef: fn(Object);
    Py_DecRef: fn(Object);
    PyGILState_GetThisThreadState: fn() -> Object;
    PyGILState_Ensure: fn() -> c_int;
    PyGILState_Release: fn(c_int);
    PyEval_GetFrame: fn() -> Object;
    PyFrame_GetBack: fn(Object) -> Object;
    PyFrame_GetCode: fn(Object) -> Object;
    PyFrame_GetLineNumber: fn(Object) -> c_int;
    PyObject_GetAttrString: fn(Object, *const c_char) -> Object;
    PyUnicode_AsEncodedString: fn(Object, *const c_char, *const c_char) -> Object;
    PyBytes_AsString: fn(Object) -> *const c_char;
}

/// Innermost first; empty unless this thread is running Python. It takes the interpreter's lock,
/// so the caller must hold no lock that another call could need.
pub fn frames() -> Vec<HostFrame> {
    static INTERPRETER: LazyLock<Option<Interpreter>> = LazyLock::new(Interpreter::find);
    let Some(python) = INTERPRETER.as_ref() else { return Vec::new() };
    let mut frames = Vec::new();
    // SAFETY: objects are touched only under the lock, and each new reference is released once.
    unsafe {
        if (python.Py_IsInitialized)() == 0 || (python.PyGILState_GetThisThreadState)().is_null() {
            return frames;
        }
        let lock = (python.PyGILState_Ensure)();
        let mut frame = (python.PyEval_GetFrame)();
        (python.Py_IncRef)(frame);
        while !frame.is_null() && frames.len() < MAX_DEPTH {
            frames.push(python.describe(frame));
            let caller = (python.PyFrame_GetBack)(frame);
            (python.Py_DecRef)(std::mem::replace(&mut frame, caller));
        }
        (python.Py_DecRef)(frame);
        (python.PyGILState_Release)(lock);
    }
    frames
}

impl Interpreter {
    /// # Safety
    /// The lock must be held, and `frame` must be a frame object.
    unsafe fn describe(&self, frame: Object) -> HostFrame {
        // SAFETY: by the caller's promise. Every code object has these two strings.
        unsafe {
            let code = (self.PyFrame_GetCode)(frame);
            let (function, file) = (self.text(code, c"co_name"), self.text(code, c"co_filename"));
            (self.Py_DecRef)(code);
            let line = (self.PyFrame_GetLineNumber)(frame).max(0) as u32;
            HostFrame { function, module: "python".into(), place: Some((file.into(), line)) }
        }
    }

    /// # Safety
    /// The lock must be held, and `object` must have a string with this name.
    unsafe fn text(&self, object: Object, name: &CStr) -> String {
        // SAFETY: by the caller's promise. The bytes are copied before they are released.
        unsafe {
            let string = (self.PyObject_GetAttrString)(object, name.as_ptr());
            if string.is_null() {
                return String::new();
            }
            let bytes =
                (self.PyUnicode_AsEncodedString)(string, c"utf-8".as_ptr(), c"replace".as_ptr());
            let text = (!bytes.is_null()).then(|| CStr::from_ptr((self.PyBytes_AsString)(bytes)));
            let text = text.unwrap_or_default().to_string_lossy().into_owned();
            (self.Py_DecRef)(bytes);
            (self.Py_DecRef)(string);
            text
        }
    }
}
