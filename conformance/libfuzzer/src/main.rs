//! Every fuzzing target in one binary; `OCLEMU_FUZZ_TARGET` chooses. `run.py` starts it in a
//! scratch folder that holds the programs that `.sim` files and debugger sessions name.
//!
//! An error is a right answer to bad input. A fault is a panic, a time-out or too much memory.

#![no_main]

mod launch;
mod mutate;
mod mutate_spirv;
#[path = "../../../interp/debug/src/gdb/record.rs"]
#[allow(dead_code)]
mod record;

use std::sync::LazyLock;
use std::time::Duration;

use libfuzzer_sys::Corpus;
use oclemu::in_process;
use oclemu_capture::Capture;
use oclemu_frontend::{BuildOptions, MemoryFiles, Program, Source, SpirvModule};

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("OCLEMU_FUZZ_TARGET").unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> Corpus {
    match TARGET.as_str() {
        "preprocessor" => preprocessor(input),
        "typing" => drop(kernel(input)),
        // Texts with errors reach so much code that they would crowd out those that run.
        "run" => return kernel(input).map_or(Corpus::Reject, |_| Corpus::Keep),
        "sim" => sim(input),
        "binary" => binary(input),
        "spirv" => spirv(input),
        "capture" => capture(input),
        "debugger" => debugger(input),
        "data" => data(input),
        "device" => with_file("toml", input, |file| run_types(&["--imitate", file])),
        "silence" => silence(input),
        "matching" => matching(input),
        "gdb" => drop(record::parse(input)),
        "samples" => samples(input),
        other => panic!("no target is named `{other}`"),
    }
    Corpus::Keep
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, room: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mutant = if *TARGET == "spirv" && random.u8(..8) > 0 {
        mutate_spirv::module(&data[..size], &mut random)
    } else {
        let by_words = *TARGET == "run" || *TARGET == "typing" && random.bool();
        let text = str::from_utf8(&data[..size]).ok().filter(|_| by_words);
        text.and_then(|text| mutate::source(text, &mut random)).map(String::into_bytes)
    };
    match mutant.filter(|it| it.len() <= room) {
        Some(mutant) => {
            data[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, room),
    }
});

/// The input is a line of build options, a source and, after a form feed, the header `h.h`.
fn unit(input: &[u8]) -> Option<(Source, BuildOptions, MemoryFiles)> {
    let mut lines = input.splitn(2, |&byte| byte == b'\n');
    let options = BuildOptions::parse(&String::from_utf8_lossy(lines.next()?)).ok()?;
    let texts = lines.next()?.split(|&byte| byte == b'\x0c');
    let files = ["k.cl", "h.h"].into_iter().zip(texts.clone()).collect();
    Some((Source::from_text("k.cl", { texts }.next()?), options, files))
}

fn preprocessor(input: &[u8]) {
    if let Some((source, options, mut files)) = unit(input) {
        oclemu_frontend::preprocess(&source, &options, &mut files).log(false);
    }
}

fn build(input: &[u8]) -> Option<Program> {
    let (source, options, mut files) = unit(input)?;
    let build = Program::build(source, &options, &mut files);
    build.log(false);
    build.output
}

/// The first byte chooses the range, and the rest is a [`unit`].
fn kernel(input: &[u8]) -> Option<Program> {
    let (&range, input) = input.split_first()?;
    build(input).inspect(|program| launch::compare_plans(program, range))
}

/// The input is the body of a program binary.
fn binary(body: &[u8]) {
    let binary = [b"oclemu\0P\x01\0\0\0", &crc32fast::hash(body).to_le_bytes()[..], body].concat();
    Program::from_binary(&binary).iter().for_each(|program| launch::compare_plans(program, 0));
}

/// The input is a SPIR-V module. It may leave values undefined, so its plans need not agree.
fn spirv(bytes: &[u8]) {
    let module = SpirvModule::new("k.spv", bytes);
    let build = Program::build_spirv(module, &BuildOptions::default(), &mut MemoryFiles::default());
    build.log(false);
    if let Some(program) = build.output.filter(|program| !program.kernels().is_empty()) {
        program.for_debugging(program.module(0));
        run_file("spv", bytes, &["--global=4", "--kernel", &program.kernels()[0].name]);
    }
}

/// The input is the body of a capture, whose first field is a binary with a checksum of its own.
fn capture(body: &[u8]) {
    let mut body = body.to_vec();
    if let Ok((binary, rest)) = postcard::take_from_bytes::<&[u8]>(&body)
        && let Some(checksum) = binary.get(16..).map(crc32fast::hash)
    {
        let start = body.len() - rest.len() - binary.len();
        body[start + 12..start + 16].copy_from_slice(&checksum.to_le_bytes());
    }
    let (length, checksum) = (body.len() as u64, crc32fast::hash(&body));
    let head = [&b"oclemu\0C\x01\0\0\0"[..], &length.to_le_bytes(), &checksum.to_le_bytes()];
    run_file("oclcap", &[head.concat(), body].concat(), &[]);
}

/// Without a slash, a `.sim` file can name no program outside the scratch folder.
fn sim(input: &[u8]) {
    if !input.contains(&b'/') {
        run_file("sim", input, &[]);
    }
}

/// The first byte chooses a parameter and a format. The rest is a file, or the text of `--arg`.
fn data(input: &[u8]) {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let name = ["floats", "chars", "records", "image", "record"][usize::from(choice / 5) % 5];
    let run_with = |value: &str| run(&["data.cl", "--global=2", &format!("--arg={name}={value}")]);
    match ["csv", "npy", "png", "bin"].get(usize::from(choice % 5)) {
        Some(extension) => with_file(extension, bytes, |file| run_with(&format!("@{file}"))),
        None if bytes.contains(&b'/') => {}
        None => run_with(&String::from_utf8_lossy(bytes)),
    }
}

/// The input is a baseline if it starts as one, and else a file of suppressions.
fn silence(input: &[u8]) {
    let flag = if input.starts_with(b"{") { "--baseline" } else { "--suppressions" };
    with_file("txt", input, |file| run_types(&["--arg=out=zeros:3", flag, file]));
}

/// The input is the text that a host gives and, after a form feed, the text of a file nearby.
fn matching(input: &[u8]) {
    let mut texts = input.splitn(2, |&byte| byte == b'\x0c');
    let text = texts.next().unwrap_or_default();
    let folder = std::env::current_dir().unwrap().join(std::process::id().to_string());
    std::fs::create_dir_all(&folder).unwrap();
    let nearby = texts.next().unwrap_or(text);
    let file = folder.join(["k.cl", "host.c", "host.py"][nearby.len() % 3]);
    std::fs::write(&file, nearby).unwrap();
    let options = BuildOptions::default();
    let source = oclemu_matching::Matcher::default().locate(text, &options, &folder);
    oclemu_frontend::preprocess(&source, &options, &mut MemoryFiles::default()).log(false);
    std::fs::remove_file(file).unwrap();
}

fn with_file(extension: &str, bytes: &[u8], body: impl FnOnce(&str)) {
    let name = format!("{}.{extension}", std::process::id());
    std::fs::write(&name, bytes).unwrap();
    body(&name);
    std::fs::remove_file(name).unwrap();
}

fn run(words: &[&str]) {
    let _ = in_process::run(&[words, &["--threads=1", "--timeout=0.02"]].concat());
}

fn run_types(flags: &[&str]) {
    run(&[&["types.cl", "--global=2,2", "--local=2,2"], flags].concat());
}

fn run_file(extension: &str, bytes: &[u8], flags: &[&str]) {
    with_file(extension, bytes, |file| {
        run(&[&[file, "--json"][..1 + bytes.len() % 2], flags].concat());
    });
}

const SESSIONS: [&str; 6] = [
    "calls.cl --global=16 --local=4 --arg=in=range:16 --arg=out=zeros:16",
    "reduce.cl --global=32 --local=8 --arg=in=range:32 --arg=out=zeros:4 --arg=scratch=8",
    "types.cl --global=4,4 --local=2,2 --arg=out=zeros:16",
    "faults.cl --global=8 --local=4 --arg=x=zeros:16 --kernel=tile",
    "faults.cl --global=8 --local=4 --arg=x=zeros:16 --kernel=early",
    "faults.cl --global=8 --local=4 --arg=x=zeros:16 --kernel=ticket",
];

/// The first byte chooses the launch, and the rest is typed at its first line.
fn debugger(input: &[u8]) {
    let Some((&session, text)) = input.split_first() else { return };
    let words: Vec<_> = SESSIONS[usize::from(session) % SESSIONS.len()].split(' ').collect();
    let text = String::from_utf8_lossy(text);
    // `save`, `dump` and `source`, however shortened, must stay in the scratch folder.
    let may_leave =
        |line: &str| line.contains('/') && ["sa", "du", "so"].iter().any(|it| line.contains(it));
    let lines = ["start"].into_iter().chain(text.lines().filter(|line| !may_leave(line)));
    in_process::debug(&words, &lines.collect::<Vec<_>>(), Duration::from_millis(50)).unwrap();
}

/// No target: it turns an input for [`kernel`] into one for [`binary`] and one for [`capture`].
fn samples(input: &[u8]) {
    let Some(program) = input.get(1..).and_then(build) else { return };
    let save = |target: &str, body: &[u8]| {
        std::fs::write(format!("../corpus/{target}/{:08x}", crc32fast::hash(body)), body).unwrap();
    };
    save("binary", &program.to_binary()[16..]);
    if let Some(launch) = launch::made_up(&program, 0, input[0]) {
        let mut bytes = Vec::new();
        Capture::new(&program, &launch, 32).write(&mut bytes).unwrap();
        save("capture", &bytes[24..]);
    }
}
