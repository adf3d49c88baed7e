//! `diff` against results recorded on devices, and captures. Live devices are in the `diff` suite.

use oclemu_capture::{Capture, Image, Recording, SavedArgument};
use oclemu_image::Layout;
use oclemu_ir::ImageKind;

use crate::support::{Folder, oclemu, repository};

const RECORDED: &str = "conformance/diff/recorded";

fn recorded(name: &str) -> Vec<u8> {
    std::fs::read(repository().join(format!("{RECORDED}/{name}.oclcap"))).unwrap()
}

fn diff(name: &str, flags: &str) -> crate::support::Output {
    oclemu(&format!("diff {RECORDED}/{name}.oclcap {flags}"))
}

#[test]
fn what_a_device_rounds_differently_is_allowed_with_its_cause() {
    let cases = [
        ("products_across_statements", "out", "contraction"),
        ("cancellation", "out", "the accuracy of cos"),
        ("iterations", "steps", "the accuracy of division"),
        ("compaction", "kept", "the order of atomics"),
        ("denormals", "out", "flushed denormals"),
        ("fast_math", "out", "fast-math options"),
        ("resample", "out", "image filtering"),
        ("children", "x", "the accuracy of tan"),
        ("nbody", "out", "the accuracy of rsqrt"),
    ];
    for (name, buffer, cause) in cases {
        let json = diff(name, "--json").exits(0).json();
        assert_eq!(json["verdict"], "allowed", "{name}");
        assert_eq!(json["buffers"][buffer]["causes"][0], cause, "{name}");
    }
}

#[test]
fn the_same_bits_are_identical() {
    diff("saxpy", "").exits(0).prints("saxpy on NVIDIA H200, as recorded: identical");
}

#[test]
fn one_wrong_element_is_found_among_allowed_ones() {
    let json = diff("one_element_after_functions", "--json").exits(1).json();
    let out = &json["buffers"]["out"];
    assert_eq!((&json["verdict"], &out["wrong"]), (&"different".into(), &1.into()));
    assert!(out["differing"].as_u64() > Some(10));
    assert_eq!(out["worst"][0]["element"], "out[77]");
    assert_eq!(json["first_divergence"]["work_item"][0], 77);
}

#[test]
fn a_wrong_node_of_a_linked_list_is_found() {
    let json = diff("linked_list", "--json").exits(1).json();
    let buffers = json["buffers"].as_object().unwrap();
    let wrong = buffers.values().filter(|buffer| buffer["verdict"] == "different");
    let elements: Vec<_> = wrong.map(|it| it["worst"][0]["element"].as_str().unwrap()).collect();
    assert!(
        matches!(elements[..], ["sum[0]", node] if node.ends_with("[0].value")),
        "{elements:?}"
    );
    assert_eq!(buffers.len(), 9);
}

#[test]
fn pointers_in_integers_must_agree_on_where_their_buffer_starts() {
    let source = "kernel void k(global ulong *out, global int *x) {
                      out[get_global_id(0)] = (ulong)&x[get_global_id(0)];
                  }";
    let folder = Folder::new();
    crate::host::exec_in(&folder, "--capture .", |device| {
        device.launch(source, &[device.buffer(0, &[0; 8]), device.buffer(0, &[0; 4])], 4);
        device.finish();
    })
    .exits(0);
    let diff = |addresses: [u64; 4]| {
        let mut capture = Capture::load(&folder.join("0001-k.oclcap")).unwrap();
        let out = addresses.map(u64::to_le_bytes).concat();
        let (device, platform, driver, varies) = Default::default();
        let results = vec![Some(out.into()), None];
        capture.recordings.push(Recording {
            device,
            platform,
            driver,
            denormals: true,
            results,
            varies,
        });
        capture.save(&folder.join("recorded.oclcap")).unwrap();
        folder.oclemu("diff recorded.oclcap --json").json()["buffers"]["out"].take()
    };
    let right = diff([0x7000, 0x7004, 0x7008, 0x700c]);
    assert_eq!([&right["verdict"], &right["causes"][0]], ["allowed", "the addresses of buffers"]);
    let shifted = diff([0x7000, 0x7004, 0x7010, 0x700c]);
    assert_eq!((&shifted["wrong"], &shifted["worst"][0]["index"]), (&1.into(), &2.into()));
    assert_eq!(diff([0; 4])["wrong"], 4);
}

#[test]
fn a_wrong_member_is_named() {
    diff("struct_member", "").exits(1).prints("particles[3].mass").prints("work-item (3,0,0)");
}

#[test]
fn an_order_of_atomics_excuses_no_other_value() {
    let json = diff("one_value_of_a_compaction", "--json").exits(1).json();
    assert_eq!(json["buffers"]["kept"]["verdict"], "different");
    assert_eq!(json["buffers"]["count"]["verdict"], "identical");
}

#[test]
fn a_missing_barrier_is_the_cause_of_its_difference() {
    let json = diff("missing_barrier", "--json").exits(1).json();
    assert_eq!(json["verdict"], "different");
    assert_eq!(json["explained_by"][0], "data-race");
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_keeps_what_the_emulator_has_found() {
    let mut capture = Capture::read(&mut &recorded("missing_barrier")[..]).unwrap();
    capture.range.global[0] = 1 << 32;
    let folder = Folder::new();
    capture.save(&folder.join("k.oclcap")).unwrap();
    let output = crate::run::interrupt(&folder, "diff k.oclcap --threads 1", "TERM");
    output.exits(143).says("error[data-race]").says("interrupted");
}

#[test]
fn a_tolerance_replaces_the_judgement() {
    diff("one_element_after_functions", "--rtol 1e-3").exits(0).prints("the given tolerance");
    diff("cancellation", "--ulp 4").exits(1).prints("different");
    diff("cancellation", "--atol 1").exits(0);
    diff("cancellation", "--rtol=-1").refuses("zero or more");
}

#[test]
fn out_draws_the_buffers_that_differ() {
    let folder = Folder::new().with("k.oclcap", recorded("struct_member"));
    folder.oclemu("diff k.oclcap --out maps").exits(1);
    assert!(std::fs::read(folder.join("maps/particles.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn a_capture_runs_without_its_files() {
    let folder = Folder::new().with("launch", recorded("one_value_of_a_compaction"));
    // The kernel keeps the multiples of three below 512.
    assert_eq!(folder.oclemu("run launch --json").exits(0).json()["buffers"]["count"][0], 171);
}

#[test]
fn a_spoiled_capture_says_what_is_wrong() {
    let good = recorded("saxpy");
    let changed = |at: usize| [&good[..at], &[!good[at]], &good[at + 1..]].concat();
    let cases = [
        (Vec::new(), "truncated"),
        (good[..10].to_vec(), "truncated"),
        (good[..good.len() - 1].to_vec(), "truncated"),
        (changed(0), "not a capture"),
        (changed(8), "format 254"),
        (changed(19), "truncated"),
        (changed(good.len() / 2), "checksum"),
        ([&good[..], b"\n"].concat(), "other bytes follow"),
    ];
    for (bytes, message) in cases {
        let folder = Folder::new().with("bad.oclcap", bytes);
        folder.oclemu("diff bad.oclcap").refuses(message).says("bad.oclcap");
    }
}

#[test]
fn a_capture_that_contradicts_itself_is_refused_despite_its_checksum() {
    fn image(capture: &mut Capture) -> &mut Layout {
        let layout = capture.arguments.list.iter_mut().find_map(|argument| match argument {
            SavedArgument::Image(_, Image(layout)) => Some(layout),
            _ => None,
        });
        layout.unwrap()
    }
    type Spoil = fn(&mut Capture);
    let cases: [(Spoil, _); _] = [
        (|it| (image(it).size[0], image(it).pitch[0]) = (1, 0), "an image's layout"),
        (|it| image(it).kind = ImageKind::D1, "an image's layout"),
        (|it| it.range.global[2] = 2, "its range"),
        (|it| it.arguments.list.reverse(), "its memories"),
    ];
    for (spoil, message) in cases {
        let (folder, mut capture) =
            (Folder::new(), Capture::read(&mut &recorded("resample")[..]).unwrap());
        spoil(&mut capture);
        capture.save(&folder.join("bad.oclcap")).unwrap();
        folder.oclemu("diff bad.oclcap").refuses("damaged").says(message);
    }
}
