//! SPIR-V: samples that clang made (`samples/make.sh`), and modules that are assembled here.

mod assemble;
mod damaged;
mod host;
mod instructions;

use crate::support::{Output, repository, run_in};

const SHAPES: &str = "--global 4 -a sides=2,3,4,5,6 -a parts=2";
/// The last has `NonSemantic.Shader.DebugInfo.100` in place of `OpenCL.DebugInfo.100`.
const LEVELS: [&str; 3] = ["O0", "O2", "nonsemantic"];

fn samples() -> std::path::PathBuf {
    repository().join("cli/tests/it/spirv/samples")
}

fn in_samples(line: &str, input: &str) -> Output {
    run_in(&samples(), line, input)
}

/// The function and the line of each frame of the only finding.
fn stack(output: &Output) -> Vec<(String, u64)> {
    let findings = output.json()["findings"].take();
    let [finding] = &findings.as_array().unwrap()[..] else { panic!("{output:#?}") };
    let frame = |it: &serde_json::Value| {
        (it["function"].as_str().unwrap().into(), it["line"].as_u64().unwrap())
    };
    finding["stack"].as_array().unwrap().iter().map(frame).collect()
}

#[test]
fn cxx_gives_the_same_values_at_each_level() {
    for level in LEVELS {
        let output = in_samples(&format!("run shapes-{level}.spv {SHAPES} --json"), "").exits(0);
        assert_eq!(output.buffer("out"), [3., 6., 10., 15.]);
    }
    let line = "run shapes-bare.spv --global 4 -a arg0=2,3,4,5,6 -a arg2=2 --json";
    assert_eq!(in_samples(line, "").exits(0).buffer("arg1"), [3., 6., 10., 15.]);
}

#[test]
fn a_finding_has_its_source_line_and_its_calls_even_if_they_were_inlined() {
    for level in LEVELS {
        let line =
            format!("run shapes-{level}.spv --global 4 -a sides=2,3,4,5,6 -a parts=0 --json");
        let output = in_samples(&line, "").exits(1).says("`total / parts` divides by zero");
        assert_eq!(stack(&output), [("share".into(), 11), ("areas".into(), 18)]);
    }
}

#[test]
fn a_finding_in_a_library_is_on_the_users_line() {
    for level in LEVELS {
        let line = format!("run shapes-{level}.spv --global 4 -a sides=2,3,4,5 -a parts=1 --json");
        let output = in_samples(&line, "").exits(1).says("--> shapes.clcpp:17");
        let stack = stack(&output);
        assert!(stack[0].0.starts_with("View<") && stack[0].0.ends_with(">::get"), "{stack:?}");
        assert_eq!((stack[0].1, stack[1].1), (4, 17));
    }
}

#[test]
fn a_suppression_names_a_template_without_its_arguments() {
    for (rule, status) in [("View()", 0), ("Vie()", 1)] {
        let folder = crate::support::Folder::new().with("rules", format!("out-of-bounds {rule}"));
        let flags =
            format!("-a sides=2,3,4,5 -a parts=1 --suppressions {:?}", folder.join("rules"));
        in_samples(&format!("run shapes-O2.spv --global 4 {flags}"), "").exits(status);
    }
}

#[test]
fn without_lines_a_finding_lies_in_the_listing() {
    let line = "run shapes-bare.spv --global 4 -a arg0=2,3,4,5,6 -a arg2=0";
    in_samples(line, "").exits(1).says("shapes-bare.spvasm:").says("= OpSDiv %i32");
    in_samples("build -E shapes-bare.spv", "").exits(0).prints("%areas = OpFunction %void");
}

#[test]
fn optimised_code_gives_no_false_finding() {
    let run = |flags: &str| {
        in_samples(&format!("run optimised.spv --global 4 --local 4 --json --kernel {flags}"), "")
    };
    let guarded = run("guarded -a in=1,2,2000000000,3 -a real=1,2,3,1e20").exits(0);
    assert_eq!(guarded.buffer("out"), [1001., 2002., 2., 2998.]);
    run("padded").exits(0);
    run("three").exits(0);
    assert_eq!(run("own_slot -a step=0").exits(0).buffer("out"), [5., 1., 1., 1.]);
    assert_eq!(run("hoisted -a counts=5,0,0,0").exits(0).buffer("out"), [10., 0., 0., 0.]);
    // Here the source does read another work-item's slot.
    run("own_slot -a step=1").exits(1).says("data-race");
}

#[test]
fn the_debugger_shows_cxx_variables_and_steps_over_libraries() {
    let commands = "break 17\nrun\nstep\nstep\nprint width + 1\nbacktrace\n\
                    break share\ncontinue\nprint total\n";
    in_samples(&format!("debug shapes-O0.spv {SHAPES} --item 1"), commands)
        .prints("Box<int>::area () at shapes.clcpp:6")
        .prints("$1 = 4")
        .prints("$2 = 12");
}

#[test]
fn the_debugger_shows_inlined_calls() {
    in_samples(
        &format!("debug shapes-O2.spv {SHAPES} --item 1"),
        "break 11\nrun\nbacktrace\nprint parts\n",
    )
    .prints("share () at shapes.clcpp:11")
    .prints("areas () at shapes.clcpp:18")
    .prints("$1 = 2");
}

#[test]
fn a_listing_can_be_stepped() {
    let folder =
        assemble::folder("%sum = OpIAdd %int %n %n\nOpStore %out %sum", "OpName %sum \"sum\"");
    let commands = "start\nnext\nprint %sum + 1\n";
    let output = folder.oclemu_with_input("debug k.spv --global 1 -a n=21", commands);
    output.prints("%sum = OpIAdd %i32 %n %n").prints("OpStore %out %sum").prints("$1 = 43");
}
