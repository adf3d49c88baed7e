//! `oclemu build`: compiles a file and runs nothing.

use anyhow::Result;

use crate::Status;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: &Args) -> Result<Status> {
    todo!()
}
