//! Launches a kernel whose first parameter is `global int *out`, in every way that we can run it.

use std::sync::Arc;

use oclemu_frontend::{BuildOptions, Disk, Program, Source};
use oclemu_interp::{
    Argument, Buffer, Checks, Execution, Kernel, Kind, Launch, NdRange, Observer, Options, Outcome,
    ProgramMemory, Purpose, Storage, run_observed,
};

pub struct Trial {
    kernel: Arc<Kernel>,
    range: NdRange,
    outputs: usize,
    others: Vec<Vec<i32>>,
}

struct Idle;

impl Observer for Idle {}

pub fn storage_of(values: impl IntoIterator<Item = i32>) -> Arc<Storage> {
    Storage::from_bytes(&Vec::from_iter(values.into_iter().flat_map(i32::to_le_bytes))).unwrap()
}

pub fn ints(storage: &Arc<Storage>) -> Vec<i32> {
    let bytes = Buffer::whole(storage.clone()).to_vec();
    bytes.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes)).collect()
}

impl Trial {
    /// `out` has one element for each work-item.
    pub fn new(source: &str, global: &[u64], local: &[u64]) -> Self {
        let options = BuildOptions::parse("-cl-std=CL3.0").unwrap();
        let build = Program::build(Source::from_text("test.cl", source), &options, &mut Disk);
        let log = build.log(false);
        let program = build.output.expect(&log);
        let kernel = Kernel::new(program.module(0), ProgramMemory::fresh());
        let [global_size, local_size] = [global, local]
            .map(|sizes| std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)));
        let range = NdRange {
            dimensions: global.len() as u32,
            global: global_size,
            local: local_size,
            offset: [0; 3],
        };
        Self { kernel, range, outputs: global.iter().product::<u64>() as usize, others: Vec::new() }
    }

    /// Adds a `global int *` argument.
    pub fn with(mut self, values: impl IntoIterator<Item = i32>) -> Self {
        self.others.push(values.into_iter().collect());
        self
    }

    pub fn launch(&self) -> Launch {
        let buffer =
            |values: &Vec<i32>| Argument::Buffer(Buffer::whole(storage_of(values.clone())));
        let arguments =
            [&vec![0; self.outputs]].into_iter().chain(&self.others).map(buffer).collect();
        Launch { kernel: self.kernel.clone(), range: self.range, arguments }
    }

    /// The outcome and `out`, for each plan and number of threads.
    pub fn runs(&self, checks: Checks) -> impl Iterator<Item = (Outcome, Vec<i32>)> {
        let count = Purpose::Count { warp: 16 };
        [(Purpose::Run, 1), (Purpose::Run, 2), (count, 1), (Purpose::Debug, 2)].into_iter().map(
            move |(purpose, threads)| {
                let (launch, options) =
                    (self.launch(), Options { checks, threads, ..Options::default() });
                let outcome = match purpose {
                    Purpose::Run => oclemu_interp::run(&launch, &options).unwrap(),
                    _ => {
                        run_observed(&Execution::new(&launch, &options, purpose).unwrap(), &|| Idle)
                            .unwrap()
                    }
                };
                let Argument::Buffer(out) = &launch.arguments[0] else { unreachable!() };
                (outcome, ints(&out.storage))
            },
        )
    }

    /// Asserts that there is no finding, and that `out[i]` is `expected(i)`.
    #[track_caller]
    pub fn gives(&self, expected: impl Fn(i32) -> i32) {
        self.gives_with(&[], expected);
    }

    /// As `gives`, with exactly these warnings when the checks are on.
    #[track_caller]
    pub fn gives_with(&self, warnings: &[Kind], expected: impl Fn(i32) -> i32) {
        let expected: Vec<_> = (0..self.outputs as i32).map(expected).collect();
        for (checks, warnings) in [(Checks::ALL, warnings), (Checks::NONE, &[])] {
            for (outcome, out) in self.runs(checks) {
                let kinds: Vec<_> = outcome.findings.iter().map(|finding| finding.kind).collect();
                assert!(outcome.finished && kinds == warnings, "{outcome:#?}");
                assert_eq!(out, expected);
            }
        }
    }
}
