//! Every atomic operation, on each of the paths that an update can take.

use crate::support::Trial;

#[test]
fn each_operation_gives_what_the_lanes_would_in_turn() {
    type Rule = fn(i32, i32) -> i32;
    let cases: [(&str, Rule); 10] = [
        ("atomic_add(p, v)", i32::wrapping_add),
        ("atomic_sub(p, v)", i32::wrapping_sub),
        ("atomic_dec(p)", |old, _| old - 1),
        ("atomic_min(p, v)", i32::min),
        ("atomic_max(p, v)", i32::max),
        ("atomic_max((volatile SPACE uint *)p, (uint)v)", |a, b| (a as u32).max(b as u32) as i32),
        ("atomic_and(p, v | 85)", |old, v| old & (v | 85)),
        ("atomic_xor(p, v)", |old, v| old ^ v),
        ("atomic_xchg(p, v)", |_, v| v),
        ("atomic_cmpxchg(p, 7, v)", |old, v| if old == 7 { v } else { old }),
    ];
    let paths = [("local", "own", 3), ("global", "cells", 3), ("global", "cells", 1)];
    for ((call, rule), (space, cells, count)) in
        cases.into_iter().flat_map(|case| paths.map(|path| (case, path)))
    {
        let cell = if count == 1 { "0" } else { "i % 3" };
        let source = format!(
            "#define SPACE {space}
            kernel void k(global int *out, global int *cells) {{
                local int own[3];
                int i = get_global_id(0), v = i * 37 % 101 - 50;
                if (i < 3) own[i] = 7;
                barrier(CLK_LOCAL_MEM_FENCE);
                volatile SPACE int *p = {cells} + {cell};
                out[i] = {call};
            }}"
        );
        let earlier = |i: i32| (0..i).filter(move |other| other % count == i % count);
        let old = |i| earlier(i).fold(7, |old, other| rule(old, other * 37 % 101 - 50));
        Trial::new(&source, &[40], &[40]).with([7; 3]).gives(old);
    }
}
