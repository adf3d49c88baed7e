//! Finds the `#if` lines that a device's preprocessor and the emulator's decide differently.
//!
//! Each conditional gets a `#define` on the line after it. A kernel that is added at the end tells
//! which of those macros the device has.

use std::path::Path;
use std::sync::Arc;

use oclemu_capture::{Arguments, Inputs, Memory, SavedArgument, Window};
use oclemu_frontend::{Files, Program, Source};
use oclemu_interp::NdRange;
use oclemu_ir::Permission;
use oclemu_report::Place;
use oclemu_source::SourceFile;

use super::flat::{RecordThenDisk, options_for};
use crate::Error;
use crate::device::{Job, Unit, Worker, units_of};

const KERNEL: &str = "oclemu_branches";
/// Conditionals past this number get no mark.
const MOST_MARKS: usize = 8192;

/// Marks each file as it is read.
struct Marker {
    files: RecordThenDisk,
    /// That of each mark.
    places: Vec<Place>,
}

impl Marker {
    fn mark(&mut self, source: &Source) -> SourceFile {
        let (mut text, mut offset, mut open) = (String::new(), 0, None);
        for line in source.file.text.split_inclusive('\n') {
            let directive = line.trim_start().strip_prefix('#').unwrap_or("").trim_start();
            if directive.starts_with("if") || directive.starts_with("elif") {
                open = open.or(Some(offset));
            }
            text += line;
            offset += line.len();
            let has_room = self.places.len() < MOST_MARKS;
            if let Some(start) = open.take_if(|_| !line.trim_end().ends_with('\\') && has_room) {
                text += &format!("\n#define OCLEMU_BRANCH_{}\n", self.places.len());
                self.places.push(place_at(source, start));
            }
        }
        SourceFile::new(source.file.name.clone(), text)
    }
}

impl Files for Marker {
    fn read(&mut self, path: &Path) -> std::io::Result<Option<SourceFile>> {
        Ok(self.files.read(path)?.map(|file| self.mark(&file.into())))
    }

    fn is_folder(&mut self, path: &Path) -> bool {
        self.files.is_folder(path)
    }

    fn header(&mut self, name: &str) -> Option<SourceFile> {
        self.files.header(name).map(|file| self.mark(&file.into()))
    }
}

/// In the file that the text came from, if that is known.
fn place_at(source: &Source, offset: usize) -> Place {
    let line_at = |offset| source.file.line_at(offset);
    let origin = source.origins.iter().rfind(|origin| origin.offset as usize <= offset);
    let matched = origin.and_then(|origin| {
        let below = line_at(offset as u32) - line_at(origin.offset);
        Some((source.matched.get(origin.file? as usize)?, origin.line + below))
    });
    let (file, line) = matched.unwrap_or((&source.file, line_at(offset as u32)));
    Place { file: file.name.clone(), line, column: 1, path: file.path.clone() }
}

/// The conditionals of `unit` that hold on one side only, leaving `__OCLEMU__` aside.
pub(super) fn disputed(
    unit: &Unit,
    worker: &mut Worker,
    device: usize,
) -> Result<Vec<Place>, Error> {
    let marker = || Marker { files: RecordThenDisk(unit.files.clone()), places: Vec::new() };
    let options = options_for(unit, true);
    let marked = |marker: &mut Marker, ending: &str| {
        let file = marker.mark(&unit.source);
        let file = SourceFile::new(file.name, format!("{}\n{ending}", file.text));
        Source { file, matched: unit.source.matched.clone(), origins: Vec::new() }
    };
    // A first pass only counts the marks.
    let mut counter = marker();
    oclemu_frontend::preprocess(&marked(&mut counter, ""), &options, &mut counter);
    let count = counter.places.len();
    let statement = |mark| format!("oclemu_taken[{mark}] = 1;");
    let body =
        (0..count).map(|it| format!("#ifdef OCLEMU_BRANCH_{it}\n{}\n#endif\n", statement(it)));
    let body: String = body.collect();
    let kernel = format!("__kernel void {KERNEL}(__global uchar *oclemu_taken) {{\n{body}}}\n");

    let (mut reader, mut recorder) = (marker(), marker());
    let ours = oclemu_frontend::preprocess(&marked(&mut reader, &kernel), &options, &mut reader);
    let program = Program::compile(marked(&mut recorder, &kernel), &options, &mut recorder);
    let (Some(ours), Some(program), 1..) = (ours.output, program.output, count) else {
        return Ok(Vec::new());
    };
    let window = Window { memory: 0, offset: 0, size: count, permission: Permission::ReadWrite };
    let job = Job {
        device,
        units: units_of(&program),
        kernel: KERNEL.into(),
        range: NdRange { dimensions: 1, global: [1; 3], local: [1; 3], offset: [0; 3] },
        inputs: Arc::new(Inputs {
            arguments: Arguments {
                memories: vec![Memory::new(vec![0; count])],
                list: vec![SavedArgument::Buffer(window)],
            },
            shared: Vec::new(),
        }),
        meanings: Vec::new(),
        needs_device_queue: false,
        has_variables: false,
    };
    let theirs = worker.run(&Arc::new(job))?.pop().flatten().unwrap_or_default();
    let ours = ours.rsplit_once(KERNEL).map_or("", |(_, kernel)| kernel);
    let is_disputed = |&(mark, _): &(usize, _)| {
        ours.contains(&format!("[{mark}]")) != (theirs.get(mark) == Some(&1))
    };
    Ok(counter.places.into_iter().enumerate().filter(is_disputed).map(|it| it.1).collect())
}
