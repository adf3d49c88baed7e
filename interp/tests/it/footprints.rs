//! What a launch says that it read and wrote.

use oclemu_interp::{Argument, Checks, Footprint, Options};

use crate::support::Trial;

/// Those of `out` and `in`, which have 4,096 elements, and the line of a span.
fn footprints(
    body: &str,
    items: u64,
    checks: Checks,
) -> (Vec<Footprint>, impl Fn(oclemu_source::Span) -> u32 + use<>) {
    let source = format!(
        "kernel void k(global int *unused, global int *out, global int *in) {{ int i = get_global_id(0);\n{body} }}"
    );
    let launch =
        Trial::new(&source, &[items], &[items.min(64)]).with(0..4096).with(0..4096).launch();
    let storage = |argument: &Argument| match argument {
        Argument::Buffer(buffer) => buffer.storage.clone(),
        _ => unreachable!(),
    };
    let record = launch.arguments[1..].iter().map(storage).collect();
    let outcome =
        oclemu_interp::run(&launch, &Options { checks, record, ..Options::default() }).unwrap();
    (outcome.footprints, move |span| launch.kernel.module().sources.line(span).unwrap().1)
}

#[test]
fn a_footprint_has_exactly_the_bytes_that_were_touched() {
    type Elements = fn(usize) -> bool;
    let cases: [(&str, u64, Elements, Elements); 5] = [
        ("out[i] = in[i + 1];", 2048, |at| at < 2048, |at| (1..2049).contains(&at)),
        (
            "if (i % 3) out[2 * i] = in[4095 - i];",
            128,
            |at| at < 256 && at % 2 == 0 && at % 6 != 0,
            |at| at > 3967 && (4095 - at) % 3 != 0,
        ),
        (
            "for (int j = 0; j < 500; j++) out[7] += in[j % 50 * 3];",
            1,
            |at| at == 7,
            |at| at < 150 && at % 3 == 0,
        ),
        (
            "int s = 0; for (int j = 0; j < 99; j++) s += in[i + j / 90 * 200]; out[i + 4090] = s;",
            64,
            |at| at >= 4090,
            |at| at < 64 || (200..264).contains(&at),
        ),
        ("atomic_add(out + i / 8, in[0]);", 64, |at| at < 8, |at| at == 0),
    ];
    for ((body, items, written, read), checks) in
        cases.into_iter().flat_map(|case| [(case, Checks::ALL), (case, Checks::NONE)])
    {
        let (all, _) = footprints(body, items, checks);
        let bytes = |elements: Elements| (0..4 * 4096).filter(move |byte| elements(byte / 4));
        assert!(all[0].writes.ranges().flatten().eq(bytes(written)), "{body}");
        assert!(all[1].reads.ranges().flatten().eq(bytes(read)), "{body}");
        assert!(all[1].writes.is_empty());
    }
}

#[test]
fn interleaved_launches_share_no_byte_and_each_byte_has_its_line() {
    let (even, line) = footprints("out[4 * i] = 1;\nout[4 * i + 2] = 2;", 1024, Checks::ALL);
    let (odd, _) = footprints("out[2 * i + 1] = out[10];", 1024, Checks::ALL);
    assert_eq!(even[0].writes.first_shared(&odd[0].writes), None);
    let (offset, write, _) = even[0].writes.first_shared(&odd[0].reads).unwrap();
    let (_, first_write) = even[0].writes.first_in(13..99).unwrap();
    assert_eq!((offset, line(write) - line(first_write)), (40, 1));
}
