//! Seeded mutations of every kind of file that a launch reads. None may crash or hang the binary.
//!
//! For a long run: `OCLEMU_FUZZ_CASES=100000 OCLEMU_FUZZ_SEED=2 cargo test --release fuzz`.

use fastrand::Rng;
use oclemu_capture::Capture;
use oclemu_frontend::{BuildOptions, Disk, Program, Source};
use oclemu_interp::{Argument, Buffer, Kernel, Launch, NdRange, ProgramMemory, Storage};

use crate::support::{Folder, npy, png};

const KERNELS: &str = "typedef struct { char c; float3 v; } Odd;
kernel void numbers(global float *x) { x[0] += 1; }
kernel void records(global Odd *x) { x->c = 1; }
kernel void picture(read_only image2d_t x, global float4 *out) { *out = read_imagef(x, (int2)0); }
kernel void all(global int *a, constant float2 *b, local long *c, Odd d, global void *e) { *c = *a = b->x + d.c; }";

const SIM: &str = "k.cl all\n2 1 1\n1 1 1 # sizes\n<size=8 hex range=1:1:2 dump>\n<size=8 dump> 1.5 -2e3\n\
                   <size=8>\n<size=32 ushort fill=-1>\n<null>\n";

/// Pieces that mean something to one reader or another.
const PIECES: &str = "0 -1 9 4294967296 18446744073709551615 1e308 1e-320 nan 0x < > = : , ; \" ' # ( ) [ ] \n \r \t \
                      \u{2212} \u{feff} é size= fill= range= null noinit ro long double True '>f8' '<c8' '|V0' '|O'";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// How many cases a test tries, which is `usual` but for a long run.
pub fn cases(usual: u64) -> usize {
    setting("OCLEMU_FUZZ_CASES", usual) as usize
}

pub fn random() -> Rng {
    Rng::with_seed(setting("OCLEMU_FUZZ_SEED", 1))
}

pub fn mutate(sample: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.usize(1..=3) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(..4));
        let replacement = match rng.u8(..5) {
            0 => Vec::new(),
            1 => (start..end).map(|_| rng.u8(..)).collect(),
            2 => bytes[start..end].iter().map(|byte| byte ^ 1 << rng.u8(..8)).collect(),
            3 => bytes[rng.usize(..=start)..end].to_vec(),
            _ => rng.choice(PIECES.split(' ').collect::<Vec<_>>()).unwrap().into(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

/// Runs each of `lines` in turn on mutants of `sample`, which `wrap` turns into the file `name`.
fn fuzz(name: &str, sample: &[u8], wrap: impl Fn(Vec<u8>) -> Vec<u8>, lines: &[&str]) {
    let run = |folder: &Folder, line| folder.oclemu(&format!("run {line} --timeout 1 --out out"));
    let mut folder = Folder::new().with("k.cl", KERNELS).with(name, wrap(sample.into()));
    run(&folder, lines[0]).exits(0);
    let mut rng = random();
    for line in lines.iter().cycle().take(cases(20)) {
        let mutant = wrap(mutate(sample, &mut rng));
        folder = folder.with(name, &mutant);
        let output = run(&folder, line);
        let is_orderly =
            matches!(output.status, Some(0..=2)) && !output.stderr.contains("panicked");
        assert!(is_orderly, "{line}, on b\"{}\": {output:#?}", mutant.escape_ascii());
    }
}

fn fuzz_data(name: &str, sample: &[u8], wrap: impl Fn(Vec<u8>) -> Vec<u8>, kernels: [&str; 3]) {
    let lines = kernels.map(|kernel| format!("k.cl --global 1 --kernel {kernel} --arg x=@{name}"));
    fuzz(name, sample, wrap, &lines.each_ref().map(String::as_str));
}

#[test]
fn sim_files() {
    fuzz("k.sim", SIM.as_bytes(), |bytes| bytes, &["k.sim"]);
}

#[test]
fn tables() {
    let sample = b"title\nx;y;z;w\n1;2,5;3;4\n\n\"5\";6e1;7;8 # end\n";
    fuzz_data("x.csv", sample, |bytes| bytes, ["numbers", "picture", "records"]);
}

#[test]
fn arrays() {
    let wrap = |text: Vec<u8>| {
        let text = String::from_utf8_lossy(&text);
        let (descr, shape) = text.split_once('/').unwrap_or((&text, "()"));
        npy(descr, "True", shape, &[1; 64])
    };
    fuzz_data("x.npy", b"'>f2'/(2, 4, 4)", wrap, ["numbers", "picture", "records"]);
    fuzz_data("x.npy", b"[('c', '|i1', (16,)), ('v', '>f4', (2, 2))]/(2,)", wrap, ["records"; 3]);
}

#[test]
fn pictures() {
    let sample = png(2, 2, png::ColorType::Rgb, &[7; 12]);
    fuzz_data("x.png", &sample, |bytes| bytes, ["picture", "numbers", "records"]);
}

/// The length and the checksum are made right again, so that mutants get past them.
#[test]
fn captures() {
    let sample = capture();
    let (head, body) = (&sample[..12], &sample[24..]);
    let wrap = |body: Vec<u8>| {
        let (length, checksum) = (body.len() as u64, crc32fast::hash(&body));
        [head, &length.to_le_bytes(), &checksum.to_le_bytes(), &body].concat()
    };
    fuzz("k.oclcap", body, wrap, &["k.oclcap"]);
}

fn capture() -> Vec<u8> {
    let source = Source::from_text(
        "k.cl",
        "kernel void k(global int *x, local int *y, int n) { *x = *y = n; }",
    );
    let program =
        Program::build(source, &BuildOptions::default(), &mut Disk).into_result().unwrap();
    let launch = Launch {
        kernel: Kernel::new(program.module(0), ProgramMemory::fresh()),
        range: NdRange { dimensions: 1, global: [1; 3], local: [1; 3], offset: [0; 3] },
        arguments: vec![
            Argument::Buffer(Buffer::whole(Storage::zeroed(8).unwrap())),
            Argument::Local(4),
            Argument::Value(vec![1; 4]),
        ],
    };
    let mut bytes = Vec::new();
    Capture::new(&program, &launch, 32).write(&mut bytes).unwrap();
    bytes
}
