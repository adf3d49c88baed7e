//! Instructions that clang seldom emits. The expected values follow from the specification.

use super::assemble::{assemble, folder, kernel};
use crate::support::Folder;

/// The value of `%r` after `body`, whose instructions are separated by `;`.
fn result(body: &str, n: i32) -> i32 {
    let folder = folder(&format!("{}\nOpStore %out %r", body.replace(';', "\n")), "");
    folder.oclemu(&format!("run k.spv --global 1 --json -a n={n}")).exits(0).buffer("out")[0] as i32
}

#[test]
fn arithmetic() {
    let float = |operation: &str| {
        format!(
            "%x = OpConvertSToF %float %n; %y = OpConvertSToF %float %7;\
             %z = {operation} %float %x %y; %r = OpConvertFToS %int %z"
        )
    };
    let high = |operation: &str| {
        format!("%p = {operation} %pair %n %7; %r = OpCompositeExtract %int %p 1")
    };
    for (body, n, expected) in [
        ("%r = OpSMod %int %n %7", -9, 5),
        ("%r = OpSRem %int %n %7", -9, -2),
        (&float("OpFMod"), -9, 5),
        (&float("OpFRem"), -9, -2),
        (&high("OpIAddCarry"), -1, 1),
        (&high("OpISubBorrow"), 6, 1),
        (&high("OpUMulExtended"), -1, 6),
        (&high("OpSMulExtended"), -1, -1),
        ("%r = OpIAdd %int %n %1", i32::MAX, i32::MIN),
        ("%r = OpBitReverse %int %n", 6, 0x6000_0000),
        ("%r = OpBitFieldUExtract %int %n %4 %4", 0x1a5, 10),
        ("%r = OpBitFieldSExtract %int %n %4 %4", 0x1a5, -6),
        ("%r = OpBitFieldInsert %int %n %7 %4 %4", 0x1a5, 0x175),
        ("%r = OpSDot %int %n %n 0", 0x01ff_0203, 15),
        ("%v = OpCompositeConstruct %int2 %4 %7; %r = OpVectorExtractDynamic %int %v %n", 1, 7),
    ] {
        assert_eq!(result(body, n), expected, "{body}");
    }
}

#[test]
fn phis_of_one_block_take_their_values_together() {
    let swaps = "OpBranch %loop; %loop = OpLabel;\
        %r = OpPhi %int %4 %entry %other %loop; %other = OpPhi %int %7 %entry %r %loop;\
        %round = OpPhi %int %0 %entry %next %loop; %next = OpIAdd %int %round %1;\
        %again = OpULessThan %bool %round %n; OpBranchConditional %again %loop %end; %end = OpLabel";
    assert_eq!([0, 1, 2].map(|n| result(swaps, n)), [4, 7, 4]);
}

#[test]
fn a_switch_finds_its_case() {
    let switch = "OpSwitch %n %end -3 %a 9 %b 2 %a; %a = OpLabel; OpBranch %end; %b = OpLabel;\
        OpBranch %end; %end = OpLabel; %r = OpPhi %int %0 %entry %4 %a %7 %b";
    assert_eq!([-3, 2, 9, 5].map(|n| result(switch, n)), [4, 4, 7, 0]);
}

#[test]
fn overflow_is_a_fault_only_if_the_module_says_so() {
    folder("%r = OpIAdd %int %n %1\nOpStore %out %r", "OpDecorate %r 4469")
        .oclemu("run k.spv --global 1 -a n=2147483647")
        .exits(1)
        .says("signed-overflow");
}

#[test]
fn functions_share_a_variable_in_local_memory() {
    let more = "%local = OpTypePointer 4 %int\n%shared = OpVariable %local 4
        %getter = OpTypeFunction %pair\n%get = OpFunction %pair 0 %getter\n%start = OpLabel
        %value = OpLoad %int %shared\n%both = OpCompositeConstruct %pair %1 %value
        OpReturnValue %both\nOpFunctionEnd";
    let body = "OpStore %shared %n\n%got = OpFunctionCall %pair %get
        %r = OpCompositeExtract %int %got 1\nOpStore %out %r";
    assert_eq!(
        folder(body, more).oclemu("run k.spv --global 1 -a n=9 --json").exits(0).buffer("out"),
        [9.]
    );
}

#[test]
fn two_kernels_may_be_one_function() {
    let folder = folder("OpStore %out %7", "OpEntryPoint 6 %k \"twin\"");
    for name in ["k", "twin"] {
        let output = folder.oclemu(&format!("run k.spv --global 1 --json --kernel {name}"));
        assert_eq!(output.exits(0).buffer("out"), [7.]);
    }
}

#[test]
fn either_byte_order_is_read() {
    let mut bytes = assemble(&kernel("OpStore %out %7", ""));
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let output = Folder::new().with("k.bin", bytes).oclemu("run k.bin --global 1 --json");
    assert_eq!(output.exits(0).buffer("out"), [7.]);
}

#[test]
fn unreachable_code_and_failed_assertions_are_findings() {
    let fail = "OpName %fail \"__assert_fail\"\n%plain = OpTypeFunction %void
        %fail = OpFunction %void 0 %plain\n%start = OpLabel\nOpReturn\nOpFunctionEnd";
    for (fault, message) in [
        ("OpUnreachable", "marked as unreachable"),
        ("%v = OpFunctionCall %void %fail\nOpBranch %on", "fails an assertion"),
    ] {
        let body = format!(
            "%is_7 = OpIEqual %bool %n %7\nOpBranchConditional %is_7 %never %on
            %never = OpLabel\n{fault}\n%on = OpLabel"
        );
        let folder = folder(&body, fail);
        folder.oclemu("run k.spv --global 1 -a n=6").exits(0);
        folder.oclemu("run k.spv --global 1 -a n=7").exits(1).says("error[trap]").says(message);
    }
}

#[test]
fn an_initializer_is_a_kernel_that_the_host_must_launch() {
    let output =
        folder("OpStore %out %7", "OpExecutionMode %k 33").oclemu("run k.spv --global 1 --json");
    let output = output.exits(0).says("constructed only when the kernel `k` is launched");
    assert_eq!(output.buffer("out"), [7.]);
}

#[test]
fn a_store_to_a_bit_field_sets_it() {
    let run = |store: &str| {
        let body = format!(
            "%word = OpVariable %private 7\n{store}\n%all = OpLoad %int %word
            %r = OpBitwiseAnd %int %all %7\nOpStore %out %r"
        );
        folder(&body, "%private = OpTypePointer 7 %int\n%others = OpConstant %int -8")
            .oclemu("run k.spv --global 1 --json -a n=5")
    };
    let store = "%old = OpLoad %int %word\n%cleared = OpBitwiseAnd %int %old %others
        %new = OpBitwiseOr %int %cleared %n\n%cast = OpBitcast %private %word\nOpStore %cast %new";
    assert_eq!(run(store).exits(0).buffer("out"), [5.]);
    run("").exits(1).says("uninitialized");
}
