//! The frames of a Python host, whose native frames are only those of its interpreter.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Function, MAX_DEPTH, ScriptFrame, is_users_file};
use crate::{boundary, system};

/// Each frame takes time, and a test runner has dozens outside the user's own.
const MAX_FRAMES_OUTSIDE_THE_CALL: usize = 8;
const MAX_KNOWN_FUNCTIONS: usize = 1 << 14;

/// By their code objects, to each of which a reference is held. The flag is for the user's own.
static FUNCTIONS: LazyLock<Mutex<FxHashMap<usize, (Function, bool)>>> =
    LazyLock::new(Mutex::default);

type Object = *mut c_void;

macro_rules! interpreter {
    ($($name:ident: fn($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        /// Functions of CPython's public interface.
        #[allow(non_snake_case)]
        struct Interpreter { $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)* }

        impl Interpreter {
            fn find() -> Option<Self> {
                let process = system::library_with(c"Py_IsInitialized")?;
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
    PyGILState_Check: fn() -> c_int;
    PyInterpreterState_Main: fn() -> Object;
    PyInterpreterState_ThreadHead: fn(Object) -> Object;
    PyThreadState_Next: fn(Object) -> Object;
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

/// Innermost first; empty unless this thread is running Python.
///
/// It needs the interpreter's lock. A library that has let go of that may hold a lock of its own,
/// for which the thread that now has the interpreter's is waiting. So beside other Python threads,
/// the lock is taken only if the caller `is_of_binding`.
pub fn frames(is_of_binding: impl FnOnce() -> bool) -> Vec<ScriptFrame> {
    static INTERPRETER: LazyLock<Option<Interpreter>> = LazyLock::new(Interpreter::find);
    let Some(python) = INTERPRETER.as_ref() else { return Vec::new() };
    // SAFETY: objects are touched only under the lock, and only this thread's state without it.
    unsafe {
        if (python.Py_IsInitialized)() == 0 {
            return Vec::new();
        }
        let thread = (python.PyGILState_GetThisThreadState)();
        let is_alone = || {
            (python.PyInterpreterState_ThreadHead)((python.PyInterpreterState_Main)()) == thread
                && (python.PyThreadState_Next)(thread).is_null()
        };
        if thread.is_null() || !((python.PyGILState_Check)() == 1 || is_alone() || is_of_binding())
        {
            return Vec::new();
        }
        // Python forks with the lock held, and may run any finaliser here.
        boundary::call_host(|| {
            let lock = (python.PyGILState_Ensure)();
            let frames = python.frames();
            (python.PyGILState_Release)(lock);
            frames
        })
    }
}

impl Interpreter {
    /// # Safety
    /// The lock must be held.
    unsafe fn frames(&self) -> Vec<ScriptFrame> {
        let (mut frames, mut depth) = (Vec::new(), MAX_DEPTH);
        // SAFETY: by the caller's promise. Each new reference is released once.
        unsafe {
            let mut frame = (self.PyEval_GetFrame)();
            (self.Py_IncRef)(frame);
            while !frame.is_null() && frames.len() < depth {
                let (function, is_users) = self.function((self.PyFrame_GetCode)(frame));
                frames.push((function, (self.PyFrame_GetLineNumber)(frame).max(0) as u32));
                if is_users {
                    depth = depth.min(frames.len() + MAX_FRAMES_OUTSIDE_THE_CALL);
                }
                let caller = (self.PyFrame_GetBack)(frame);
                (self.Py_DecRef)(std::mem::replace(&mut frame, caller));
            }
            (self.Py_DecRef)(frame);
        }
        frames
    }

    /// # Safety
    /// The lock must be held, and `code` must be a reference to a code object, which this takes.
    unsafe fn function(&self, code: Object) -> (Function, bool) {
        static UNKNOWN: LazyLock<(String, std::path::PathBuf)> =
            LazyLock::new(|| (String::new(), "<unknown>".into()));
        let known = {
            let functions = FUNCTIONS.lock();
            let is_full = functions.len() >= MAX_KNOWN_FUNCTIONS;
            functions.get(&code.addr()).copied().or(is_full.then(|| (Function(&UNKNOWN), false)))
        };
        // SAFETY: by the caller's promise. Every code object has these two strings.
        let (name, file) = unsafe {
            if let Some(known) = known {
                (self.Py_DecRef)(code);
                return known;
            }
            (self.text(code, c"co_name"), self.text(code, c"co_filename"))
        };
        let is_users = is_users_file(&file);
        let function = (Function(Box::leak(Box::new((name, file.into())))), is_users);
        *FUNCTIONS.lock().entry(code.addr()).or_insert(function)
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
