//! Oclgrind's flags that have no namesake here. Those that have one are its aliases.

use anyhow::{Result, ensure};
use oclemu_interp::Kind;
use oclemu_runtime::Settings;

use crate::terminal;

#[derive(clap::Args)]
#[command(next_help_heading = "Oclgrind's flags")]
pub struct OclgrindFlags {
    /// Add data-race to --check; it is on by default
    #[arg(long)]
    data_races: bool,
    /// Add uninitialized to --check; it is on by default
    #[arg(long)]
    uninitialized: bool,
    /// Add api to --check; it is on by default
    #[arg(long)]
    check_api: bool,
    /// Add same-value-race to --check
    #[arg(long)]
    uniform_writes: bool,
    /// Show at the end what `oclemu profile` would
    #[arg(long)]
    pub inst_counts: bool,
    // These have no counterpart, and are known only so that the answer can say so.
    #[arg(long, hide = true)]
    dump_spir: bool,
    #[arg(long, hide = true)]
    plugins: Option<String>,
    #[arg(long, hide = true)]
    disable_pch: bool,
    #[arg(long, hide = true)]
    pch_dir: Option<String>,
}

impl OclgrindFlags {
    pub fn apply(&self, settings: &mut Settings) -> Result<()> {
        ensure!(
            !self.dump_spir,
            "--dump-spir: oclemu makes no SPIR; --capture DIR saves each launch with its sources"
        );
        ensure!(
            self.plugins.is_none(),
            "--plugins: oclemu loads none; --report FILE gives the findings as JSON or SARIF"
        );
        if self.disable_pch || self.pch_dir.is_some() {
            terminal::warn("--disable-pch and --pch-dir have no effect: no header is precompiled");
        }
        let flags = [
            (self.data_races, Kind::DataRace),
            (self.uninitialized, Kind::Uninitialized),
            (self.check_api, Kind::Api),
            (self.uniform_writes, Kind::SameValueRace),
        ];
        for (_, kind) in flags.into_iter().filter(|&(is_given, _)| is_given) {
            settings.run.include(kind);
        }
        Ok(())
    }
}
