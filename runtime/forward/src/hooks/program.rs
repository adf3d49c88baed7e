//! Programs: their sources, their builds and their binaries.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::Arc;

use oclemu_runtime::Platform;
use opencl_sys::*;

use super::{list, text};
use crate::binaries;
use crate::code::{self, Code, Origin, Recipe};
use crate::driver::Handle;
use crate::objects::{self, Program};

type Notify = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

fn adopt(program: cl_program, origin: impl FnOnce() -> Origin) -> cl_program {
    if !program.is_null() {
        let origin = origin();
        let code = if let Origin::Made(code) = &origin { Some(code.clone()) } else { None };
        let site = crate::checks::site();
        objects::lock().programs.insert(Handle::of(program), site, Program { origin, code });
    }
    program
}

fn binary_sizes(program: cl_program) -> Vec<u8> {
    ask!(bytes clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES))
}

fn origin_of(program: cl_program) -> Option<Origin> {
    objects::lock().programs.get(Handle::of(program)).map(|it| it.origin.clone())
}

fn code_of(program: cl_program) -> Option<Arc<Code>> {
    objects::lock().programs.get(Handle::of(program))?.code.clone()
}

/// The program's options, followed by those of `-I`, `-D` and `--build-options`.
unsafe fn with_users_options(options: *const c_char) -> CString {
    let own = if options.is_null() { c"" } else { CStr::from_ptr(options) };
    match Platform::get().settings.build.text() {
        added if added.is_empty() => own.into(),
        added => {
            CString::new([own.to_bytes(), b" ", added.as_bytes()].concat()).unwrap_or(own.into())
        }
    }
}

/// Has the driver build or compile a program, and notes what the emulator needs to do the same.
unsafe fn build(
    program: cl_program,
    options: &CStr,
    headers: Option<Vec<(String, Arc<[u8]>)>>,
    on_device: impl FnOnce() -> cl_int,
) -> cl_int {
    // A program that still has kernels cannot be built again.
    super::references::empty_quarantine();
    let (options, is_object) =
        (crate::system::text_from_host(options.to_bytes()), headers.is_some());
    let (reads_headers, recipe) = match origin_of(program) {
        Some(Origin::Source(text)) => (
            code::reads_headers(&text, &options),
            Recipe::Source { text: text.to_vec().into(), options, is_object },
        ),
        Some(Origin::Spirv(bytes, constants)) => {
            (false, Recipe::Spirv { bytes, constants, options, is_object })
        }
        Some(Origin::Made(_)) | None => return on_device(),
    };
    let code = Code::new(recipe);
    // The driver's callback may make kernels before the call returns.
    let earlier = objects::lock()
        .programs
        .get(Handle::of(program))
        .and_then(|it| it.code.replace(code.clone()));
    let status = std::thread::scope(|scope| {
        if reads_headers {
            scope.spawn(|| code.build_with(&headers.unwrap_or_default()));
        }
        on_device()
    });
    if status == CL_INVALID_OPERATION {
        objects::lock()
            .programs
            .get(Handle::of(program))
            .into_iter()
            .for_each(|it| it.code = earlier.clone());
    }
    status
}

/// Gives the hook for `clCreateProgramWithILKHR`, which is the same call by another way.
pub(super) unsafe fn hook_il_creator(own: *mut c_void) -> *mut c_void {
    type Creator =
        unsafe extern "C" fn(cl_context, *const c_void, usize, *mut cl_int) -> cl_program;
    static OWN: std::sync::OnceLock<Creator> = std::sync::OnceLock::new();
    unsafe extern "C" fn hook(
        context: cl_context,
        il: *const c_void,
        length: usize,
        code: *mut cl_int,
    ) -> cl_program {
        adopt(OWN.wait()(context, il, length, code), || {
            Origin::Spirv(list(il.cast::<u8>(), length).into(), Default::default())
        })
    }
    OWN.get_or_init(|| std::mem::transmute::<*mut c_void, Creator>(own));
    hook as _
}

hooks! {
    fn clCreateProgramWithSource(
        context: cl_context, count: cl_uint, strings: *mut *const c_char, lengths: *const usize,
        code: *mut cl_int,
    ) -> cl_program {
        let part = |(index, &start): (usize, &*const c_char)| match list(lengths, count).get(index) {
            Some(&length @ 1..) => list(start.cast::<u8>(), length),
            _ => CStr::from_ptr(start).to_bytes(),
        };
        adopt(create!(clCreateProgramWithSource(context, count, strings, lengths; code)), || {
            Origin::Source(Vec::from_iter(list(strings, count).iter().enumerate().map(part)).concat().into())
        })
    }

    fn clCreateProgramWithBinary(
        context: cl_context, count: cl_uint, devices: *const cl_device_id, lengths: *const usize,
        binaries: *mut *const u8, statuses: *mut cl_int, code: *mut cl_int,
    ) -> cl_program {
        let program = create!(clCreateProgramWithBinary(context, count, devices, lengths, binaries, statuses; code));
        adopt(program, || Origin::Made(binaries::code_of(list(*binaries, *lengths))))
    }

    fn clCreateProgramWithIL(context: cl_context, il: *const c_void, length: usize, code: *mut cl_int) -> cl_program {
        adopt(create!(clCreateProgramWithIL(context, il, length; code)), || {
            Origin::Spirv(list(il.cast::<u8>(), length).into(), Default::default())
        })
    }

    fn clSetProgramSpecializationConstant(program: cl_program, id: cl_uint, size: usize, value: *const c_void) -> cl_int {
        let code = forward!(clSetProgramSpecializationConstant(program, id, size, value));
        if code == CL_SUCCESS
            && let Some(Program { origin: Origin::Spirv(_, constants), .. }) = objects::lock().programs.get(Handle::of(program))
        {
            constants.insert(id, list(value.cast::<u8>(), size).into());
        }
        code
    }

    fn clBuildProgram(
        program: cl_program, count: cl_uint, devices: *const cl_device_id, options: *const c_char,
        notify: Notify, data: *mut c_void,
    ) -> cl_int {
        let options = with_users_options(options);
        build(program, &options, None, || {
            forward!(clBuildProgram(program, count, devices, options.as_ptr(), notify, data))
        })
    }

    fn clCompileProgram(
        program: cl_program, count: cl_uint, devices: *const cl_device_id, options: *const c_char,
        header_count: cl_uint, headers: *const cl_program, names: *mut *const c_char,
        notify: Notify, data: *mut c_void,
    ) -> cl_int {
        let options = with_users_options(options);
        let header = |(&name, &header): (&*const c_char, &cl_program)| match origin_of(header)? {
            Origin::Source(source) => Some((text(name), source)),
            _ => None,
        };
        let given = list(names, header_count).iter().zip(list(headers, header_count));
        build(program, &options, Some(given.filter_map(header).collect()), || forward!(clCompileProgram(
            program, count, devices, options.as_ptr(), header_count, headers, names, notify, data
        )))
    }

    fn clLinkProgram(
        context: cl_context, count: cl_uint, devices: *const cl_device_id, options: *const c_char,
        input_count: cl_uint, inputs: *const cl_program, notify: Notify, data: *mut c_void,
        code: *mut cl_int,
    ) -> cl_program {
        let recipe = |&input: &cl_program| match code_of(input) {
            Some(code) => code.recipe(),
            None => Recipe::Missing("a part of its program was not made from source".into()),
        };
        let recipes = list(inputs, input_count).iter().map(recipe).collect();
        let linked = Code::new(Recipe::Linked { inputs: recipes, options: text(options) });
        let program = create!(clLinkProgram(context, count, devices, options, input_count, inputs, notify, data; code));
        adopt(program, || Origin::Made(linked))
    }

    fn clGetProgramInfo(
        program: cl_program, name: cl_program_info, room: usize, value: *mut c_void, size: *mut usize,
    ) -> cl_int {
        let status = real!(clGetProgramInfo(program, name, room, value, size));
        if (status, name) == (CL_SUCCESS, CL_PROGRAM_BINARIES) && let Some(code) = code_of(program) {
            let sizes = binary_sizes(program);
            let starts = list(value.cast::<*const u8>(), room / size_of::<usize>());
            for (&start, size) in starts.iter().zip(sizes.as_chunks().0) {
                if let binary @ [_, ..] = list(start, usize::from_ne_bytes(*size)) {
                    binaries::note(binary, &code);
                }
            }
        }
        status
    }
}
