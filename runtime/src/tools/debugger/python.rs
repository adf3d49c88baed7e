//! Looks into the frames of a Python host, by running `frames.py` in its interpreter.

use std::cell::Cell;
use std::ffi::CString;

use oclemu_debug::Question;
use oclemu_debug::protocol::{Frame, Result, Variable};
use serde_json::json;

thread_local! {
    static IS_ASKING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running an expression of the user's, inside another OpenCL call.
pub fn is_asking() -> bool {
    IS_ASKING.get()
}

pub fn ask(frame: &Frame, twins: usize, question: &Question) -> Result<Vec<Variable>> {
    let line = frame.place.as_ref().map(|place| place.line);
    let request =
        json!({"function": frame.function, "line": line, "twins": twins, "question": question});
    // A JSON string is a Python string too.
    let (module, request) = (json!(include_str!("frames.py")), json!(request.to_string()));
    let code =
        format!("(lambda names: (exec({module}, names), names['answer']({request}))[1])({{}})");
    IS_ASKING.set(true);
    let answer = CString::new(code).ok().and_then(|code| interpreter::evaluate(&code));
    IS_ASKING.set(false);
    let answer = answer.and_then(|text| serde_json::from_slice(&text).ok());
    answer.ok_or("Python gave no answer.")?
}

mod interpreter {
    use std::ffi::{CStr, c_char, c_int, c_void};

    type Object = *mut c_void;

    /// Calls a function of the process, or returns `None` from the caller if there is none.
    macro_rules! call {
        ($name:ident($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {
            crate::system::library_with(c"Py_IsInitialized")?
                .get::<unsafe extern "C" fn($($type),*) $(-> $result)?>(stringify!($name))
                .ok()?($($argument),*)
        };
    }

    /// The value of an expression that gives `bytes`, or nothing if it raises an exception.
    pub fn evaluate(code: &CStr) -> Option<Vec<u8>> {
        const EVAL_INPUT: c_int = 258;
        // SAFETY: the types are those in `Python.h`. This thread has Python's frames, so the
        // interpreter runs. Objects are touched only under its lock, and each is released once.
        unsafe {
            let lock = call!(PyGILState_Ensure() -> c_int);
            let names = call!(PyDict_New() -> Object);
            let value = call!(PyRun_String(
                code.as_ptr() => *const c_char, EVAL_INPUT => c_int, names => Object, names => Object
            ) -> Object);
            let mut bytes = None;
            if value.is_null() {
                call!(PyErr_Clear());
            } else {
                let start = call!(PyBytes_AsString(value => Object) -> *const c_char);
                bytes = Some(CStr::from_ptr(start).to_bytes().to_vec());
            }
            call!(Py_DecRef(value => Object));
            call!(Py_DecRef(names => Object));
            call!(PyGILState_Release(lock => c_int));
            bytes
        }
    }

    /// Does nothing, and gives `None`, unless this thread holds the interpreter's lock.
    pub fn unlocked(wait: &mut dyn FnMut()) -> Option<()> {
        // SAFETY: the types are those in `Python.h`. The lock is given up only if it is held, and
        // is taken again before the thread returns to Python.
        unsafe {
            if call!(Py_IsInitialized() -> c_int) == 0 || call!(PyGILState_Check() -> c_int) == 0 {
                return None;
            }
            let state = call!(PyEval_SaveThread() -> Object);
            wait();
            call!(PyEval_RestoreThread(state => Object));
        }
        Some(())
    }
}

/// debugpy answers the editor from a thread of Python's, which needs the interpreter's lock.
pub fn without_lock(wait: &mut dyn FnMut()) {
    interpreter::unlocked(wait).unwrap_or_else(wait)
}
