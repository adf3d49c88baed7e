//! Runs what compiles, on small made-up arguments, and holds the plans against each other.

use std::time::Duration;

use oclemu_frontend::Program;
use oclemu_image::{Format, Layout};
use oclemu_interp::{
    Argument, Buffer, Checks, Execution, Kernel, Launch, NdRange, Observer, Options, Outcome,
    ProgramMemory, Purpose, Storage,
};
use oclemu_ir::{AddressSpace, ImageKind, Type};

/// Global and local sizes. Only the last is large enough for the plan that unrolls loops, and few
/// of its groups run.
const RANGES: [([u64; 3], [u64; 3]); 5] = [
    ([1, 1, 1], [1, 1, 1]),
    ([32, 1, 1], [16, 1, 1]),
    ([4, 4, 2], [2, 2, 1]),
    ([48, 1, 1], [48, 1, 1]),
    ([2048, 1, 1], [4, 1, 1]),
];
const BUFFER_SIZE: u64 = 256;

struct Idle;

impl Observer for Idle {}

/// Where the debugger's plan finishes without a finding, the optimised ones must give its results.
pub fn compare_plans(program: &Program, range: u8) {
    program.functions();
    for kernel in 0..program.kernels().len().min(2) {
        let run = |purpose, checks| run(&made_up(program, kernel, range)?, purpose, checks);
        let Some((outcome, expected)) = run(Purpose::Debug, Checks::ALL) else { continue };
        let is_defined = outcome.finished && outcome.findings.is_empty();
        for (purpose, checks) in [
            (Purpose::Run, Checks::ALL),
            (Purpose::Run, Checks::NONE),
            (Purpose::Count { warp: 16 }, Checks::NONE),
        ] {
            let Some((outcome, results)) = run(purpose, checks) else { continue };
            if is_defined && outcome.finished {
                assert!(results == expected, "{purpose:?} with {checks:?} gives other results");
            }
        }
    }
}

/// The outcome, and what was printed and left in the buffers.
fn run(launch: &Launch, purpose: Purpose, checks: Checks) -> Option<(Outcome, Vec<Vec<u8>>)> {
    let timeout = Some(Duration::from_millis(10));
    let groups = std::iter::once(0..launch.range.groups().iter().product::<u64>().min(8)).collect();
    let options = Options { checks, timeout, groups, threads: 1, ..Options::default() };
    let outcome = match purpose {
        Purpose::Run => oclemu_interp::run(launch, &options),
        _ => oclemu_interp::run_with_children(launch, &options, &|launch, options| {
            oclemu_interp::run_observed(&Execution::new(launch, options, purpose)?, &|| Idle)
        }),
    };
    let outcome = outcome.ok()?;
    let buffers = launch.arguments.iter().filter_map(|argument| match argument {
        Argument::Buffer(buffer) | Argument::Image(buffer, _) => Some(buffer.to_vec()),
        _ => None,
    });
    let results = buffers.chain([outcome.printf.clone()]).collect();
    Some((outcome, results))
}

pub fn made_up(program: &Program, kernel: usize, range: u8) -> Option<Launch> {
    program.kernels().get(kernel)?;
    let module = program.module(kernel);
    let (global, local) = RANGES[usize::from(range) % RANGES.len()];
    // Small words, which also serve as indices and as the bounds of loops.
    let words = |size: u64| -> Vec<u8> {
        (0_u32..).flat_map(|at| ((at * 7 + 3) % 16).to_le_bytes()).take(size as usize).collect()
    };
    let buffer = || Buffer::whole(Storage::from_bytes(&words(BUFFER_SIZE)).unwrap());
    let argument = |ty| match module.types[ty] {
        Type::Pointer { space: AddressSpace::Local, .. } => Some(Argument::Local(BUFFER_SIZE)),
        Type::Pointer { .. } => Some(Argument::Buffer(buffer())),
        Type::Image(kind, _) => {
            let size = match kind {
                ImageKind::D1 | ImageKind::D1Buffer => [4, 1, 1],
                ImageKind::D1Array | ImageKind::D2 | ImageKind::D2Depth => [4, 2, 1],
                ImageKind::D2Array | ImageKind::D2ArrayDepth | ImageKind::D3 => [4, 2, 2],
            };
            let format = Format::supported().take(usize::from(range) + 1).last()?;
            let pixel = format.pixel_size()?;
            let layout = Layout { kind, format, size, pitch: [pixel, 4 * pixel, 8 * pixel] };
            Some(Argument::Image(buffer(), layout))
        }
        _ => Some(module.types.size(ty)).filter(|&it| it <= 4096).map(words).map(Argument::Value),
    };
    let arguments = module.kernel.parameters.iter().map(|it| argument(it.ty));
    let arguments = arguments.collect::<Option<_>>()?;
    let range = NdRange { dimensions: 3, global, local, offset: [0; 3] };
    Some(Launch { kernel: Kernel::new(module, ProgramMemory::fresh()), range, arguments })
}
