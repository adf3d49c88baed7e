//! Loops that are long enough for the debugger to skip most of their iterations.

use super::session_in;
use crate::support::Folder;

const TURNS: u32 = 40_000;
const KERNELS: &str = "typedef struct { uint sum; uint *table; } State;
void churn(State *state, uint n) {
    for (uint turn = 0; turn < n; turn++) {
        state->sum = state->sum * 3 + turn;
        state->table[turn % 4]++;
    }
}
kernel void calls(global uint *out, uint n) {
    uint id = get_global_id(0), table[4] = {0, 0, 0, 0}, never;
    State state = {id, table};
    if (id != 1)
        churn(&state, n + 4000 * id);
    out[id] = state.sum;
}
kernel void ring(global uint *out, uint n) {
    local uint cells[4];
    uint id = get_local_id(0), x = id, first = 42;
    for (uint turn = 0; turn < n; turn++) {
        cells[id] = x;
        barrier(CLK_LOCAL_MEM_FENCE);
        x = cells[(id + 1) % 4] * 3 + turn;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] += 1;
    }
    out[get_global_id(0)] ^= x + first;
}
kernel void late(global uint *out, uint n) {
    for (uint turn = 0; turn < n; turn++) {
        if (turn == n / 2)
            printf(\"half way at %u\\n\", turn);
        out[turn == n - 5000 ? 8 : 0] = turn;
    }
    out[1] = 1;
}";

fn debug(kernel: &str, global: u32, turns: u32, commands: &str) -> String {
    let launch = format!("k.cl -k {kernel} --global {global} -a out=zeros:8 -a n={turns}");
    let local = if global > 1 { " --local 4" } else { "" };
    session_in(&Folder::new().with("k.cl", KERNELS), &(launch + local), commands)
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("`{part}` is missing from:\n{text}")).1
    });
}

fn churned(id: u32, turns: u32) -> u32 {
    (0..turns).fold(id, |sum, turn| sum.wrapping_mul(3).wrapping_add(turn))
}

fn ring(turns: u32) -> [u32; 4] {
    let turn =
        |x: [u32; 4], turn| [1, 2, 3, 0].map(|next| x[next].wrapping_mul(3).wrapping_add(turn));
    (0..turns).fold([0, 1, 2, 3], turn)
}

#[test]
fn variables_behind_pointers_come_through() {
    let text = debug(
        "calls",
        4,
        TURNS,
        "break 12 item 2; run; next; print table; print never; c; p out[0]@4",
    );
    let [a, c, d] = [0, 2, 3].map(|id| churned(id, TURNS + 4000 * id));
    let results = format!("{{{a}, 1, {c}, {d}}}");
    assert_in_order(&text, &["{12000, 12000, 12000, 12000}", "<unset>", "normally", &results]);
}

#[test]
fn a_condition_stops_in_its_iteration_and_a_change_there_counts() {
    let text = debug(
        "calls",
        1,
        TURNS,
        "break 4 if turn == 30000; run; print state->sum; set var state->sum = 0; c; print out[0]",
    );
    let rest = (30_000..TURNS).fold(0_u32, |sum, turn| sum.wrapping_mul(3).wrapping_add(turn));
    assert_in_order(&text, &[&format!("= {}\n", churned(0, 30_000)), &format!("= {rest}\n")]);
}

#[test]
fn a_skipped_iteration_can_be_gone_back_to() {
    let text = debug(
        "ring",
        8,
        10_000,
        "break 25 item 5; run; print x; break 21 if turn == 4000 && id == 1; rc; print x; \
         print out[5]; delete 2; continue; print x; delete; continue; print out[5]",
    );
    let (middle, end) = (ring(4000)[1], ring(10_000)[1]);
    let values =
        [end, middle, 4000, end, 10_000 ^ end.wrapping_add(42)].map(|it| format!("= {it}\n"));
    assert_in_order(&text, &values.each_ref().map(String::as_str));
    assert!(!text.contains("data-race"), "{text}");
}

#[test]
fn output_and_findings_on_the_way_come_in_their_turn() {
    let text = debug("late", 1, TURNS, "break 33; run; print turn; continue; print out[0]");
    assert_in_order(
        &text,
        &["half way at 20000", "out-of-bounds", "= 35000", "Breakpoint 1", "= 39999"],
    );
    assert_eq!(text.matches("half way at 20000").count(), 1, "{text}");
}
