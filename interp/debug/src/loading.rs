//! Making the launch that is debugged without a host.
//!
//! Trial runs size its made-up buffers. The user waits for a prompt, so at first a long kernel is
//! tried only briefly. If it overruns such a buffer later on, it is tried in full and started again.

use std::sync::Arc;
use std::time::Duration;

use oclemu_frontend::Program;
use oclemu_interp::{Finding, Launch, Options, Outcome};

use crate::protocol::Result;

const BRIEF_TRIAL: Duration = Duration::from_millis(250);

/// A launch that is ready to run, and the program that it was made from.
#[derive(Clone)]
pub struct Loaded {
    pub program: Arc<Program>,
    pub launch: Launch,
    pub options: Options,
    pub reporter: Reporter,
}

/// Gives the report on a finding, or nothing if the user has silenced it. The flag says whether
/// the user is about to see it.
pub type Reporter = Arc<dyn Fn(&Finding, bool) -> Option<String> + Send + Sync>;

/// Makes a trial run.
pub type Trial<'a> = &'a mut dyn FnMut(&Launch, &Options) -> Result<Outcome>;

/// Reads the files and makes the launch. Also gives the parameters whose arguments it has made up.
pub type Loader = Arc<dyn Fn(Trial) -> Result<(Loaded, Vec<usize>)> + Send + Sync>;

/// The made-up arguments of a launch whose last trial was cut short.
#[derive(Clone)]
pub(crate) struct Unsettled {
    pub loader: Loader,
    parameters: Vec<usize>,
}

impl Unsettled {
    pub fn is_outgrown_by(&self, finding: &Finding) -> bool {
        finding.overruns.iter().any(|overrun| self.parameters.contains(&overrun.parameter))
    }
}

pub(crate) fn load_briefly(loader: &Loader) -> Result<(Loaded, Option<Unsettled>)> {
    let mut is_settled = true;
    let (loaded, parameters) = loader(&mut |launch, options| {
        let brief = Options { timeout: Some(BRIEF_TRIAL), ..options.clone() };
        let mut outcome = oclemu_interp::run(launch, &brief)?;
        is_settled = outcome.finished;
        // The last group is the likeliest to reach furthest.
        let count = launch.range.group_count();
        if !is_settled && options.groups.is_empty() && count > 1 {
            let groups = std::iter::once(count - 1..count).collect();
            let last = Options { groups, control: Arc::default(), ..brief };
            outcome.findings.extend(oclemu_interp::run(launch, &last)?.findings);
        }
        Ok(outcome)
    })?;
    Ok((loaded, (!is_settled).then(|| Unsettled { loader: loader.clone(), parameters })))
}
