//! Pointers that outlive a launch: those of buffers, and those of shared virtual memory.

use std::sync::Arc;

use oclemu_interp::{Argument, Buffer, Kind, Options, Outcome, SharedAllocation, Storage};
use oclemu_ir::Permission;

use crate::support::{Trial, ints, storage_of};

fn run(source: &str, items: u64, arguments: Vec<Argument>, options: &Options) -> Outcome {
    let mut launch = Trial::new(source, &[items], &[items]).launch();
    launch.arguments = arguments;
    oclemu_interp::run(&launch, options).unwrap()
}

fn run_on(source: &str, storages: &[&Arc<Storage>]) -> Outcome {
    let arguments = storages.iter().map(|&it| Argument::Buffer(Buffer::whole(it.clone())));
    run(source, 1, arguments.collect(), &Options::default())
}

fn memory_object() -> Arc<Storage> {
    let storage = Storage::for_memory_object(8).unwrap();
    storage.write(0, &[0; 8]);
    storage
}

#[track_caller]
fn assert_finds(outcome: &Outcome, kind: Kind, words: &str) {
    let [finding] = &outcome.findings[..] else { panic!("{outcome:#?}") };
    assert!(finding.kind == kind && finding.message.contains(words), "{finding:#?}");
}

const KEEP: &str = "kernel void k(global ulong *slot, global int *a) { *slot = (ulong)(a + 1); }";

#[test]
fn a_kept_pointer_leads_to_its_buffer_in_a_later_launch() {
    let [slot, a, b] = [(); 3].map(|()| memory_object());
    run_on(KEEP, &[&slot, &a]);
    let outcome = run_on(
        "kernel void k(global ulong *slot, global int *b, global int *a) { *(global int *)*slot = 7; }",
        &[&slot, &b, &a],
    );
    assert!(outcome.findings.is_empty(), "{outcome:#?}");
    assert_eq!((ints(&a), ints(&b)), (vec![0, 7], vec![0, 0]));
}

#[test]
fn a_kept_pointer_to_an_absent_buffer_is_a_finding_and_reaches_nothing() {
    let [slot, a, b] = [(); 3].map(|()| memory_object());
    run_on(KEEP, &[&slot, &a]);
    let source = "kernel void k(global ulong *slot, global int *b) { *(global int *)*slot = 7; }";
    assert_finds(&run_on(source, &[&slot, &b]), Kind::UnlistedMemory, "was not given");
    drop(a);
    assert_finds(&run_on(source, &[&slot, &b]), Kind::UseAfterFree, "has been released");
    assert_eq!(ints(&b), [0, 0]);
}

#[test]
fn memory_that_is_lent_for_reading_is_never_written() {
    static TABLE: [u8; 4] = [1, 0, 0, 0];
    // SAFETY: the table is static.
    let table = unsafe { Storage::from_host_read_only(TABLE.as_ptr().cast_mut(), 4) };
    let outcome = run_on("kernel void k(global int *table) { *table = 2; }", &[&table]);
    assert_finds(&outcome, Kind::ReadOnlyWrite, "read-only");
    assert_eq!(ints(&table), [1]);
}

/// Three nodes of a list, a gigabyte apart, with the values 1, 2 and 3.
fn list() -> Options {
    let address = |index: u64| 0x7f00_0000_0000 + (index << 30);
    let node = |index| {
        let next = if index < 2 { address(index + 1) } else { 0 };
        SharedAllocation {
            address: address(index),
            size: 16,
            storage: Some(storage_of([next as i32, (next >> 32) as i32, index as i32 + 1, 0])),
            permission: Permission::ReadWrite,
            is_listed: true,
        }
    };
    Options { shared: (0..3).map(node).collect(), ..Options::default() }
}

fn walk(options: &Options, items: u64, body: &str) -> (Outcome, Vec<i32>) {
    let source = format!(
        "typedef struct N {{ global struct N *next; int value, spare; }} N;
         kernel void k(global int *out, global N *head) {{
             int i = get_global_id(0);
             for (global N *n = i % 2 ? head->next : head; n; n = n->next) {{ {body}; }}
         }}"
    );
    let out = storage_of(vec![0; items as usize]);
    let head = Argument::Value(options.shared[0].address.to_le_bytes().into());
    (
        run(&source, items, vec![Argument::Buffer(Buffer::whole(out.clone())), head], options),
        ints(&out),
    )
}

#[test]
fn pointers_that_the_host_wrote_are_followed() {
    for items in [1, 40] {
        let (outcome, sums) = walk(&list(), items, "out[i] += n->value");
        assert!(outcome.findings.is_empty(), "{outcome:#?}");
        assert_eq!(sums, Vec::from_iter((0..items as i32).map(|i| 6 - i % 2)));
    }
    let options = list();
    walk(&options, 1, "n->spare = (ulong)n >> 30 & 3");
    let spare = |node: &SharedAllocation| ints(node.storage.as_ref().unwrap())[3];
    assert_eq!(Vec::from_iter(options.shared.iter().map(spare)), [0, 1, 2]);
}

#[test]
fn faults_in_shared_memory_are_told_apart() {
    let sum = "out[i] += n->value";
    let overrun = walk(&list(), 1, "if (!n->next) out[i] = n[1].value").0;
    assert_finds(&overrun, Kind::OutOfBounds, "byte 24 of the shared allocation at 0x7f0080000000");
    assert_finds(&walk(&list(), 2, "n->spare = i").0, Kind::DataRace, "the shared allocation");

    let mut options = list();
    options.shared[2].is_listed = false;
    let (outcome, sums) = walk(&options, 1, sum);
    assert_finds(&outcome, Kind::UnlistedMemory, "was not told of");
    assert_eq!(sums, [6]);

    options.shared[2].storage = None;
    assert_finds(&walk(&options, 1, sum).0, Kind::UseAfterFree, "has been freed");
    options.shared.pop();
    assert_finds(&walk(&options, 1, sum).0, Kind::OutOfBounds, "leads to no object");
}
