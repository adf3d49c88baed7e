//! Turns a [`Description`] into a launch that is ready to run, and reads and writes [`data`] files.
//!
//! A description becomes a draft, which holds a recipe for each argument. A draft can be made into
//! a fresh [`Prepared`] launch any number of times, which is how made-up buffers grow: run, see how
//! far the kernel reached, and start again.

#![forbid(unsafe_code)]

mod capture;
mod columns;
mod compile;
pub mod data;
mod description;
mod draft;
mod element;
mod file;
mod fill;
mod grow;
mod image;
mod limits;
mod made_up;
mod range;
mod sim;
mod triple;
mod value;
mod view;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use oclemu_frontend::Program;
use oclemu_interp::{Argument, Buffer, Finding, Launch, NamedAllocation, Options, Outcome};
use oclemu_ir::{Module, Scalar};
use oclemu_report::{Context, Record, Report, Suppressions};

pub use compile::{BuildFailure, compile_with, signature};
pub use description::{Description, Notice, Tell};
use draft::Draft;
pub use draft::has_extension;
pub use element::Element;
pub use image::sampler_words;
pub use triple::Triple;
pub use view::ArgumentView;

impl Description {
    /// Prepares the launch and has `execute` run it, again from the start whenever a made-up buffer
    /// must grow. Gives what the last call returned.
    pub fn run<T>(
        &self,
        mut execute: impl FnMut(&Prepared) -> Result<(Outcome, T)>,
    ) -> Result<(Prepared, Outcome, T)> {
        match capture::open(self)? {
            Some(prepared) => execute(&prepared).map(|(outcome, extra)| (prepared, outcome, extra)),
            None => Draft::new(self)?.run(execute),
        }
    }
}

pub struct Prepared {
    pub program: Arc<Program>,
    pub launch: Launch,
    pub options: Options,
    pub suppressions: Suppressions,
    /// One for each parameter.
    pub inputs: Vec<Input>,
    /// As their pointers were before the launch.
    pub shared: Vec<NamedAllocation>,
    /// What follows `oclemu debug` to make this launch again.
    pub words: Vec<String>,
    /// The warnings of the build, which the user has been told.
    built: Report,
    source_folder: Option<PathBuf>,
}

/// What is known of an argument beyond its bytes.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    /// The type in which its contents are shown: the one that the launch names, else the
    /// parameter's scalar type, else bytes.
    pub element: Scalar,
    /// How many of those make one of what the parameter points to, or one pixel.
    pub width: u64,
    pub made_up: bool,
    /// Where its contents came from, such as `random` or `data.npy`; empty if they were listed.
    pub origin: String,
    /// Whether it is a buffer or an image whose bytes are known to start as zeros, set or not.
    pub starts_as_zeros: bool,
    /// Set if a `.sim` file asks to see it after the launch.
    pub dump: Option<Radix>,
}

impl Input {
    fn new(name: &str, element: &Element) -> Self {
        let (name, (element, width)) = (name.into(), element.shown_as());
        Self {
            name,
            element,
            width,
            made_up: false,
            origin: String::new(),
            starts_as_zeros: false,
            dump: None,
        }
    }

    /// The bytes of one of what the parameter points to.
    pub fn element_size(&self) -> u64 {
        self.width * u64::from(self.element.bytes())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Radix {
    Decimal,
    Hex,
}

impl Prepared {
    pub fn module(&self) -> &Module {
        self.launch.kernel.module()
    }

    /// Each buffer and image, with its parameter's index.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Input, &Buffer)> {
        let arguments = self.inputs.iter().zip(&self.launch.arguments).enumerate();
        arguments.filter_map(|(index, (input, argument))| match argument {
            Argument::Buffer(buffer) | Argument::Image(buffer, _) => Some((index, input, buffer)),
            _ => None,
        })
    }

    /// The names of the arguments that were made up.
    pub fn made_up(&self) -> Vec<String> {
        self.inputs.iter().filter(|input| input.made_up).map(|input| input.name.clone()).collect()
    }

    /// The warnings of the build and the findings of the launch, without those that the user has silenced.
    pub fn report(&self, findings: &[Finding]) -> Report {
        let made_up = self.made_up();
        let context = Context {
            made_up: &made_up,
            words: &self.words,
            source_folder: self.source_folder.as_deref(),
            ..Context::new(&self.module().sources, &self.module().kernel.name)
        };
        let mut report = self.built.clone();
        report.launches = 1;
        (report.has_gaps, report.checks) = (!self.options.groups.is_empty(), self.options.checks);
        for finding in findings {
            report.add(Record::new(finding, &context), &self.suppressions);
        }
        report
    }
}
