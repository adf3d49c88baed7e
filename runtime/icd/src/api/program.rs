//! Programs.

use oclemu_runtime::Program;

use super::prelude::*;

type BuildCallback = Callback<extern "C" fn(Handle<Program>, Opaque)>;

/// Runs a build, and calls the host back if the build got as far as starting.
fn notifying(
    program: Handle<Program>,
    callback: Named<BuildCallback>,
    user_data: Named<Opaque>,
    build: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let callback = callback.optional(user_data)?;
    let built = build();
    let failures = [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE, CL_LINK_PROGRAM_FAILURE];
    let has_started = built.as_ref().err().is_none_or(|error| failures.contains(&error.code));
    if let Some(callback) = callback.filter(|_| has_started) {
        call_host(|| callback(program, user_data.raw));
    }
    built
}

creators! {
    fn clCreateProgramWithSource(
        context: Handle<Context>, count: cl_uint, strings: In<Text>, lengths: In<usize>,
    ) -> Handle<Program> {
        let (context, texts) = (context.get()?, strings.non_empty_list(count)?);
        let lengths = lengths.optional(texts.len()).unwrap_or_else(|| vec![0; texts.len()]);
        let read = |(text, length)| strings.with::<Text>(text).bytes(length);
        let texts = texts.into_iter().zip(lengths).map(read).collect::<Result<_>>()?;
        Handle::publish(&Program::with_source(context, texts))
    }

    fn clCreateProgramWithIL(context: Handle<Context>, il: Text, length: usize) -> Handle<Program> {
        let context = context.get()?;
        ensure!(length > 0, CL_INVALID_VALUE, "`length` is 0");
        Handle::publish(&Program::with_il(context, il.bytes(length)?)?)
    }

    fn clCreateProgramWithBinary(
        context: Handle<Context>, num_devices: cl_uint, device_list: In<DeviceId>,
        lengths: In<usize>, binaries: In<Text>, binary_status: Out<cl_int>,
    ) -> Handle<Program> {
        let context = context.get()?;
        let devices = device_list.non_empty(num_devices)?;
        let given = binaries.required(devices.len())?.into_iter().zip(lengths.required(devices.len())?);
        let read = |(index, (binary, length))| {
            ensure!(length > 0, CL_INVALID_VALUE, "`lengths[{index}]` is 0");
            binaries.with::<Text>(binary).bytes(length)
        };
        let binaries = given.enumerate().map(read).collect::<Result<Vec<_>>>();
        let program = binaries.and_then(|it| Program::with_binaries(context, &devices, &it));
        let status = program.as_ref().err().map_or(CL_SUCCESS, |error| error.code);
        binary_status.set_some(&vec![status; num_devices as usize], num_devices)?;
        Handle::publish(&program?)
    }
}

reference_counts!(clRetainProgram, clReleaseProgram, program: Program);

calls! {
    fn clBuildProgram(
        program: Handle<Program>, num_devices: cl_uint, device_list: In<DeviceId>, options: Text,
        pfn_notify: BuildCallback, user_data: Opaque,
    ) {
        let object = program.get()?;
        let devices = device_list.get(num_devices)?;
        notifying(program.raw, pfn_notify, user_data, || object.build(&devices, &options.or_empty()))
    }

    fn clCompileProgram(
        program: Handle<Program>, num_devices: cl_uint, device_list: In<DeviceId>, options: Text,
        num_headers: cl_uint, input_headers: In<Handle<Program>>, header_names: In<Text>,
        pfn_notify: BuildCallback, user_data: Opaque,
    ) {
        let object = program.get()?;
        let devices = device_list.get(num_devices)?;
        let (handles, names) = (input_headers.list(num_headers)?, header_names.list(num_headers)?);
        let header = |(name, header)| Ok((header_names.with::<Text>(name).required()?, header));
        let headers = names.into_iter().zip(input_headers.objects(handles)?).map(header);
        let headers = headers.collect::<Result<Vec<_>>>()?;
        let compile = || object.compile(&devices, &options.or_empty(), &headers);
        notifying(program.raw, pfn_notify, user_data, compile)
    }

    fn clSetProgramSpecializationConstant(
        program: Handle<Program>, spec_id: cl_uint, spec_size: usize, spec_value: In<u8>,
    ) {
        program.get()?.specialize(spec_id, spec_size, || spec_value.required(spec_size))
    }

    fn clGetProgramInfo(
        program: Handle<Program>, param_name: Constant, param_value_size: usize,
        param_value: Out<u8>, param_value_size_ret: Out<usize>,
    ) {
        let (program, room) = (program.get()?, param_value_size);
        if param_name != CL_PROGRAM_BINARIES {
            let info = program.info(param_name)?;
            return super::answer(info, room, param_value, param_value_size_ret);
        }
        let size = program.devices() * size_of::<Out<u8>>();
        if !param_value.is_null() {
            ensure!(room >= size, CL_INVALID_VALUE, "`param_value_size` is less than {size}");
            let targets = param_value.as_input::<Out<u8>>().required(program.devices())?;
            targets.into_iter().zip(program.binaries()).for_each(|(to, binary)| to.write(&binary));
        }
        param_value_size_ret.set(size);
        Ok(())
    }
}

queries! {
    fn clGetProgramBuildInfo(program: Handle<Program>, device: DeviceId, param_name: Constant) {
        program.get()?.build_info(device.get()?, param_name)
    }
}

entry_point! {
    // A link that fails still returns its program, for the sake of the log.
    fn clLinkProgram(
        context: Handle<Context>, num_devices: cl_uint, device_list: In<DeviceId>, options: Text,
        num_inputs: cl_uint, input_programs: In<Handle<Program>>, pfn_notify: BuildCallback,
        user_data: Opaque, errcode_ret: Out<cl_int>,
    ) -> Handle<Program> {
        let mut handle = Handle::default();
        let result = perform!(clLinkProgram(
            context, num_devices, device_list, options, num_inputs, input_programs, pfn_notify,
            user_data
        ) {
            let context = context.get()?;
            let devices = device_list.get(num_devices)?;
            pfn_notify.optional(user_data)?;
            let inputs = input_programs.objects(input_programs.non_empty_list(num_inputs)?)?;
            let (program, linked) =
                Program::link(context, &devices, &options.or_empty(), &inputs)?;
            handle = Handle::publish(&program)?;
            notifying(handle, pfn_notify, user_data, || linked).map(|()| handle)
        });
        errcode_ret.write(&[result.err().unwrap_or(CL_SUCCESS)]);
        handle
    }
}
