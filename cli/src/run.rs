//! `oclemu run`: one launch, checked.

use anyhow::Result;

use crate::Status;
use crate::launch::LaunchArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
}

pub fn main(args: &Args) -> Result<Status> {
    args.launch.prepare().map(|_| Status::Clean)
}
