//! Seeded random sessions.

use fastrand::Rng;

use super::{CALLS, FAULTS, REDUCE, folder, session_in};

const MOVES: &str = "step|next|next 3|finish|until|continue|reverse-step|reverse-next|reverse-next 4|\
    reverse-finish|reverse-continue|item #|break ?|tbreak ? item #|break ? if get_global_id(0) % 7 == 5|\
    watch out[#]|delete|why out[#]|why -go out[#]|across get_local_id(0) launch";

fn pick(random: &mut Rng, choices: &str) -> String {
    let choice = random.choice(choices.split('|').collect::<Vec<_>>()).unwrap();
    choice.replace('#', &random.u32(0..16).to_string()).replace('?', &random.u32(3..28).to_string())
}

#[test]
fn moving_in_any_order_ends_with_the_results_of_run() {
    let folder = folder();
    for (seed, launch) in (0..).zip([CALLS, REDUCE]) {
        let expected = folder.oclemu(&format!("run {launch} --json")).json();
        let values = expected["buffers"]["out"].as_array().unwrap();
        let values: Vec<_> = values.iter().map(ToString::to_string).collect();
        for round in 0..8 {
            let mut random = Rng::with_seed(100 * seed + round);
            let moves: Vec<_> = (0..40).map(|_| pick(&mut random, MOVES)).collect();
            let commands =
                format!("start; {}; delete; continue; print out[0]@16", moves.join("; "));
            let text = session_in(&folder, launch, &commands);
            assert!(text.ends_with(&format!(" = {{{}}}\n", values.join(", "))), "{text}");
            let mut printed: Vec<_> =
                text.lines().filter(|line| line.starts_with("item ")).collect();
            let mut once: Vec<_> = expected["printf"].as_str().unwrap().lines().collect();
            printed.sort_unstable();
            once.sort_unstable();
            assert_eq!(printed, once, "{text}");
        }
    }
}

#[test]
fn no_command_crashes() {
    const COMMANDS: &str = "break|tbreak|dprintf|watch|rwatch|catch|condition|ignore|enable|delete|clear|start|\
        continue|step|next|finish|until|advance|rs|rn|rc|item|why|kill|print|print|p/x|p/c|across|set|set var|\
        display|printf|ptype|x/3|x/9s|gmem|list|bt|frame|up|down|info|help";
    const WORDS: &str = "|||#|?|-1|0|4294967295|18446744073709551615|i|in|out[#]|x[#]|b|b.p|*|&|@|=|+|(|)|[|]|,|\
        \"%d\"|\"|'|$|$$|$9|if|item|group|launch|..|:|calls.cl:?|twice|sum(i)|locals|items|é|/|{|}|(float4)|(global int *)";
    let folder = folder();
    for seed in 0..8 {
        let mut random = Rng::with_seed(seed);
        let mut command = |index: usize| {
            let words: Vec<_> = (0..random.u32(0..4)).map(|_| pick(&mut random, WORDS)).collect();
            let name =
                if index.is_multiple_of(40) { "start".into() } else { pick(&mut random, COMMANDS) };
            if name == "start" { name } else { format!("{name} {}", words.join(" ")) }
        };
        let commands: Vec<_> = (0..300).map(&mut command).collect();
        let launch = if seed % 4 == 3 { format!("{FAULTS} tile") } else { CALLS.into() };
        let text = session_in(&folder, &launch, &format!("{}; echo alive", commands.join("; ")));
        assert!(text.ends_with("alive"), "{text}");
    }
}
