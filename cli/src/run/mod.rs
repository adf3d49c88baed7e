//! `oclemu run`: one launch, checked.

mod dump;
mod json;
mod save;
mod summary;
pub mod watch;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::builder::FalseyValueParser;
use oclemu_interp::{Exploration, Kind, Level, Outcome};
use oclemu_launch::Description;
use oclemu_report::{Report, counted};

use crate::launch::{LaunchArgs, Prepared};
use crate::{Status, output_files, terminal};
use summary::Before;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("file", |file| file.required(true)))]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    /// Run again with other sub-group sizes, group sizes and orders, and report what changes
    #[arg(long, help_heading = "Checks and limits")]
    #[arg(env = "OCLEMU_EXPLORE", hide_env = true, value_parser = FalseyValueParser::new())]
    explore: bool,
    /// Print the findings, the buffers and the kernel's printf output as one JSON object
    #[arg(long, help_heading = "Results")]
    json: bool,
    /// Save each buffer in this folder as NAME.npy, and each image as NAME.png too
    #[arg(long, value_name = "DIR", help_heading = "Results")]
    out: Option<PathBuf>,
    /// Write the findings to this file, as JSON, or as SARIF if its name ends in .sarif
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    #[arg(env = "OCLEMU_REPORT", hide_env = true)]
    report: Option<PathBuf>,
    /// Save all that is found in this file, for --baseline
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    #[arg(env = "OCLEMU_WRITE_BASELINE", hide_env = true)]
    write_baseline: Option<PathBuf>,
    /// Give status 1 after a warning too
    #[arg(long, help_heading = "Results")]
    #[arg(env = "OCLEMU_STRICT", hide_env = true, value_parser = FalseyValueParser::new())]
    strict: bool,
}

const EXAMPLES: &str = "\
Examples:
  oclemu run saxpy.cl --global 1024
  oclemu run saxpy.cl --global 4 --arg alpha=2.5 --arg x=3,1,4,1 --arg y=@y.npy --out results
  oclemu run launch.sim --json

The flags that `exec` has too can be set by the same variables, such as OCLEMU_CHECK.";

pub fn main(args: &Args) -> Result<Status> {
    output_files::make_folder(args.out.as_deref())?;
    save::begin(args)?;
    let description = args.launch.describe().inspect_err(|error| save::failure(args, error))?;
    let ran = description.run(|prepared| {
        save::refuse_to_overwrite_sources(args, prepared)?;
        let before = (!args.json).then(|| Before::of(prepared));
        watch::during(prepared, || {
            let explored =
                args.explore.then(|| explore(args, &description, prepared)).transpose()?;
            let start = Instant::now();
            let outcome = oclemu_interp::run(&prepared.launch, &prepared.options)?;
            Ok((outcome, (before, start.elapsed(), explored)))
        })
    });
    let (prepared, mut outcome, (before, time, explored)) =
        ran.inspect_err(|error| save::failure(args, error))?;
    if let Some(explored) = explored {
        terminal::note(format_args!("--explore: {}", explored.summary));
        explored.add_to(&mut outcome);
        // Made-up buffers need that check to grow, so it was on whether or not it was asked for.
        let is_asked_for = prepared.options.checks.has(Kind::OutOfBounds);
        outcome.findings.retain(|it| it.kind != Kind::OutOfBounds || is_asked_for);
    }
    let mut report = report_of(&prepared, &outcome);
    report.add_unused_rules(&prepared.suppressions);
    // First, as printing may block until a signal ends it, or fail.
    let saved = save::report(args, &report);
    let has_dump = prepared.inputs.iter().any(|input| input.dump.is_some());

    let printf = if args.json { &[][..] } else { &outcome.printf };
    let printed = terminal::stream(|output| output.write_all(printf));
    tell_findings(&prepared, &outcome, &report);
    printed?;
    // The output of a .sim file is what `oclgrind-kernel` would print, if that is anything.
    let is_sim_output = has_dump || (args.launch.is_sim() && !outcome.printf.is_empty());
    match before {
        Some(before) if !is_sim_output => {
            let gap =
                outcome.printf.last().map_or("", |&end| if end == b'\n' { "\n" } else { "\n\n" });
            terminal::print(
                gap.to_owned() + &summary::text(&prepared, &before, &outcome, time, &report),
            )?;
        }
        Some(_) => terminal::stream(|output| dump::write(output, &prepared))?,
        None => json::print(&prepared, &outcome, &report, time)?,
    }
    if (args.json || is_sim_output) && report.silenced() > 0 {
        terminal::note(report.tally());
    }
    saved?;
    save::buffers(args, &prepared)?;
    Ok(match status(&outcome, &report) {
        Status::Clean => Status::of_report(&report, args.strict),
        status => status,
    })
}

fn explore(args: &Args, description: &Description, prepared: &Prepared) -> Result<Exploration> {
    let (launch, flags) = (&prepared.launch, &args.launch);
    let local = |[x, y, z]: [u64; 3], _| {
        ["--local".into(), format!("{x},{y},{z}").trim_end_matches(",1").into()]
    };
    let is_source = !flags.is_sim() && !oclemu_capture::is_capture(&description.file);
    let flag = (is_source && flags.local.is_none()).then_some(local as fn(_, _) -> _);
    let freedom =
        description.device.freedom(&launch.range, flags.run.sub_group_size.is_none(), flag);
    Ok(oclemu_interp::explore(launch, &prepared.options, &freedom)?)
}

pub fn report_of(prepared: &Prepared, outcome: &Outcome) -> Report {
    let mut report = prepared.report(&outcome.findings);
    report.cut_short = (!outcome.finished).then(|| "the launch did not finish".into());
    report
}

/// Also gives the warnings, and says why the launch ended if it did so early.
pub fn tell_findings(prepared: &Prepared, outcome: &Outcome, report: &Report) {
    // The compiler's warnings were told before the launch began.
    let records = report.records().filter(|record| record.kind != Kind::Compiler);
    records.for_each(|record| terminal::eprint(record.text(true)));
    outcome.warnings.iter().for_each(terminal::warn);
    let count = outcome.findings.iter().filter(|it| it.kind.level() == Level::Finding).count();
    if count >= prepared.options.max_findings {
        let findings = counted(count as u64, "finding");
        terminal::warn(format_args!(
            "stopped looking after {findings}; --max-findings sets this limit"
        ));
    } else if !outcome.finished {
        explain_early_end(prepared, outcome);
    }
}

pub fn status(outcome: &Outcome, report: &Report) -> Status {
    let found = !report.findings().is_empty();
    if watch::was_interrupted() || !(outcome.finished || found) {
        return Status::cut_short();
    }
    Status::found_if(found)
}

/// Says why the launch stopped and, unless a `hang` finding does so, where its work-items were.
fn explain_early_end(prepared: &Prepared, outcome: &Outcome) {
    const MAX_LINES: usize = 10;
    let cause = if watch::was_interrupted() {
        "interrupted"
    } else if outcome.findings.iter().any(|it| it.kind == Kind::Hang) && outcome.positions.len() < 2
    {
        return;
    } else {
        "the launch did not finish"
    };
    let sources = &prepared.module().sources;
    let mut text = format!("{cause}, so the buffers are incomplete");
    for position in outcome.positions.iter().take(MAX_LINES) {
        let Some((file, line)) = sources.line(position.span) else { continue };
        let [x, y, z] = position.work_item;
        text += &format!(
            "\n  {} from ({x},{y},{z}) at {}:{line}: {:.100}",
            counted(position.count, "work-item"),
            sources.file(file).name,
            sources.line_text(file, line).unwrap_or_default().trim()
        );
    }
    if outcome.positions.len() > MAX_LINES {
        text += &format!("\n  and others at {} more places", outcome.positions.len() - MAX_LINES);
    }
    terminal::warn(text);
}
