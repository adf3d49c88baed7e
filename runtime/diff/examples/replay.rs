//! Times a capture on the first OpenCL device, for `conformance/bench/applications.py`.
//!
//! Each line that it prints is one run: the seconds that passed, and the processor's seconds.

#![forbid(unsafe_code)]

use std::error::Error;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use oclemu_capture::Capture;
use oclemu_diff::Replay;

/// The first run pays for compiling or planning. Others follow until one of these is reached.
const MOST_RUNS: usize = 10;
const MOST_TIME: Duration = Duration::from_millis(300);

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: replay CAPTURE")?;
    let replay = Replay::new(&Capture::load(path.as_ref())?)?;
    let mut total = Duration::ZERO;
    for run in 0..MOST_RUNS {
        let [start, end] = replay.run(|| (Instant::now(), ProcessTime::now()))?;
        let (passed, used) = (end.0 - start.0, end.1.duration_since(start.1));
        println!("{} {}", passed.as_secs_f64(), used.as_secs_f64());
        total += if run == 0 { Duration::ZERO } else { passed };
        if total > MOST_TIME {
            break;
        }
    }
    Ok(())
}
