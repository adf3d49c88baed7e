//! Modules that are damaged or not supported.

use oclemu_frontend::{BuildOptions, MemoryFiles, Program, SpirvModule};

use super::assemble::{assemble, folder, kernel};
use crate::support::Folder;

#[test]
fn an_error_names_the_instruction() {
    let late =
        "OpBranch %b\n%a = OpLabel\n%x = OpNot %int %n\nOpBranch %b\n%b = OpLabel\nOpStore %out %x";
    for (body, message, shown) in [
        ("%r = OpDPdx %float %n", "OpDPdx is not supported", "= OpDPdx %f32 %n"),
        ("%r = OpFAdd %float %n %n", "%n has the wrong type for OpFAdd", "= OpFAdd %f32 %n %n"),
        ("OpStore %out %missing", "is used but never defined", "OpStore %out"),
        (late, "is used where it is not defined", "OpStore %out"),
        ("OpBranch %n\n%b = OpLabel", "goes to no block", "OpBranch %n"),
        ("%r = OpFunctionCall %void %k %out %n", "calls itself", "= OpFunction %void"),
    ] {
        folder(body, "").oclemu("build k.spv").refuses(message).says(shown);
    }
}

#[test]
fn a_module_of_the_wrong_kind_is_refused() {
    let build = |bytes: &[u8]| Folder::new().with("k.spv", bytes).oclemu("build k.spv");
    let (text, whole) = (kernel("", ""), assemble(&kernel("OpStore %out %7", "")));
    build(b"").refuses("magic number");
    build(&whole[..whole.len() - 12]).refuses("OpStore at byte");
    build(&assemble(&text.replace("OpMemoryModel 2", "OpMemoryModel 1"))).refuses("spir64");
    build(&assemble(&text.replace("OpEntryPoint 6", "OpEntryPoint 5"))).refuses("is a shader");
}

#[test]
fn no_changed_word_makes_the_translator_panic() {
    let samples: [&[u8]; 3] = [
        include_bytes!("samples/shapes-O0.spv"),
        include_bytes!("samples/shapes-O2.spv"),
        include_bytes!("samples/optimised.spv"),
    ];
    let rounds = std::env::var("SPIRV_MUTANTS").map_or(150, |count| count.parse().unwrap());
    let mut built = 0;
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = samples[random.usize(..samples.len())].to_vec();
        for _ in 0..random.usize(1..4) {
            let at = 4 * random.usize(5..bytes.len() / 4);
            bytes[at] = if random.bool() { bytes[at].wrapping_add(1) } else { random.u8(..) };
        }
        let module = SpirvModule::new("k.spv", bytes);
        let build =
            Program::build_spirv(module, &BuildOptions::default(), &mut MemoryFiles::default());
        build.log(false);
        for program in build.output.iter().inspect(|_| built += 1) {
            (0..program.kernels().len())
                .for_each(|it| drop(program.for_debugging(program.module(it))));
        }
    }
    assert!((1..rounds).contains(&built), "{built} of {rounds} built");
}
