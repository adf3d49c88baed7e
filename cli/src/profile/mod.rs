//! `oclemu profile`: where the work and the memory traffic of a launch or a host program go.

mod advice;
mod charts;
mod device_times;
mod figures;
mod html;
mod json;
mod lcov;
mod ranking;
mod record;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oclemu_profile::{Model, Profile};

use self::record::Recorded;
pub use self::record::Recording;
use crate::launch::Target;
use crate::{Status, output_files, terminal};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print the profile as one JSON object; a host program's own output goes to standard error
    #[arg(long, help_heading = "Results")]
    json: bool,
    /// For a host program, print every line that ran, and not only a ranked page
    #[arg(long, help_heading = "Results", conflicts_with = "json")]
    full: bool,
    /// Write a page with the annotated source, the findings and a heat map of each buffer
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    html: Option<PathBuf>,
    /// Write line, branch and function coverage as an lcov tracefile
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    lcov: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model of a GPU")]
struct ModelFlags {
    /// The work-items that run in lockstep
    #[arg(long, value_name = "N", default_value_t = Model::default().warp)]
    #[arg(value_parser = power_of_two::<{ Model::MAX_WARP }>)]
    warp: u32,
    /// The bytes of global memory that are fetched together
    #[arg(long, value_name = "BYTES", default_value_t = Model::default().segment)]
    #[arg(value_parser = power_of_two::<{ Model::MAX_SEGMENT }>)]
    segment: u32,
    /// The banks of local memory, of 4 bytes each
    #[arg(long, value_name = "N", default_value_t = Model::default().banks)]
    #[arg(value_parser = power_of_two::<{ Model::MAX_BANKS }>)]
    banks: u32,
}

fn power_of_two<const MOST: u32>(text: &str) -> Result<u32, String> {
    let number =
        text.parse().ok().filter(|&number: &u32| number.is_power_of_two() && number <= MOST);
    number.ok_or_else(|| format!("it must be a power of two, up to {MOST}"))
}

const EXAMPLES: &str = "\
Examples:
  oclemu profile transpose.cl --global 256,256 --local 16,16
  oclemu profile launch.sim --warp 64 --html profile.html
  oclemu profile --lcov kernels.info -- python test_kernels.py";

pub fn main(args: &Args) -> Result<Status> {
    args.target.check_outputs(&args.outputs())?;
    args.outputs()
        .iter()
        .try_for_each(|(_, path)| output_files::check_writable(path.as_deref()))?;
    let Recorded { profile, report, printf, status, device_times } =
        match args.target.host_program()? {
            Some(program) => record::host_program(args, program)?,
            None => record::launch(args)?,
        };
    let advice = advice::best_three(&profile);
    let timed = device_times::table(&device_times);
    if args.json {
        let mut object = json::of(&profile, &advice, &report, &printf);
        device_times::add_to(&mut object, &device_times);
        terminal::print_json(&object)?;
    } else {
        terminal::stream(|output| output.write_all(&printf))?;
        terminal::print(text::Alone(&timed))?;
        terminal::print(text(&profile, args.full || args.target.program.is_empty()))?;
    }
    if let Some(path) = &args.html {
        write_file(path, html::page(&profile, &advice, &report, &timed))?;
    }
    if let Some(path) = &args.lcov {
        lcov::write(path, &profile)?;
    }
    Ok(status)
}

/// The profile as the terminal shows it; nothing if no kernel ran. Unless `full`, one that would
/// be longer than a page is ranked.
pub fn text(profile: &Profile, full: bool) -> String {
    const PAGE_LINES: usize = 60;
    if profile.kernels.is_empty() {
        return String::new();
    }
    let advice = &advice::best_three(profile);
    let [whole, ranked] = [false, true].map(|is_ranked| text::Text { profile, advice, is_ranked });
    let whole = whole.to_string();
    if full || whole.lines().count() <= PAGE_LINES { whole } else { ranked.to_string() }
}

impl Args {
    fn outputs(&self) -> [output_files::Output<'_>; 2] {
        [("--html", &self.html), ("--lcov", &self.lcov)]
    }
}

impl ModelFlags {
    fn model(&self) -> Model {
        Model { warp: self.warp, segment: self.segment, banks: self.banks }
    }
}

fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    std::fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}
