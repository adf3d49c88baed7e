//! Kernels whose control flow takes the planner more than linear time.

use oclemu_interp::Checks;
use oclemu_interp::plan::{Settings, TooLarge, plan};

use crate::support::Trial;

/// Copies of `text`, with `#` for the number of each and `@` for the next.
fn repeated(text: &str, count: usize) -> String {
    let copy = |n: usize| text.replace('#', &n.to_string()).replace('@', &(n + 1).to_string());
    (0..count).map(copy).collect()
}

fn trial(body: &str) -> Trial {
    let source = format!(
        "kernel void k(global int *out) {{ int i = get_global_id(0), r = 0; {body} out[i] = r; }}"
    );
    Trial::new(&source, &[64], &[32])
}

/// With a small allowance in place of the real one, which takes seconds to use up.
#[test]
fn work_that_grows_with_the_square_is_counted() {
    let refusal = |body: &str| {
        let module = trial(body).launch().kernel.module().clone();
        plan(&module, Settings::typical(&module), 3 << 20).err()
    };
    let each = |text| repeated(text, 400);
    for linear in
        [each("if (out[i]) r ^= #;"), format!("switch (i) {{ {} }}", each("case #: r++;"))]
    {
        assert_eq!(refusal(&linear), None, "{linear:.80}");
    }
    for square in [
        each("while (out[#]) ") + ";",
        each("if (out[i]) goto b#; a#: r++; b#: if (out[#]) goto a#;"),
        each("int v# = 0;") + &each("if (out[i]) v# = 1;") + &each("r ^= v#;"),
        format!(
            "void *p0 = 0; {} void *p = p400; {}",
            each("void *p@ = &p#;"),
            each("p = *(void **)p;")
        ),
    ] {
        assert_eq!(refusal(&square), Some(TooLarge::Work), "{square:.80}");
    }
}

/// The planner gives up following where the lanes of each branch meet again.
#[test]
fn a_loop_with_very_many_exits_gives_each_lane_its_own_result() {
    let exits =
        repeated("if (i == k * 20 + #) break; r++;", 20) + &repeated("if (i == -@) break;", 1500);
    let trial = trial(&format!("for (int k = 0; k < 3; k++) {{ {exits} }}"));
    let (_, out) = trial.runs(Checks::NONE).next().unwrap();
    assert_eq!(out, Vec::from_iter((0..64).map(|i| i.min(60))));
}
