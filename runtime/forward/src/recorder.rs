//! Keeps the inputs of a running launch where they outlive the process.
//!
//! A driver can end the process in ways that no handler sees. So under `--trigger failure` the
//! inputs are read straight into a mapped file. Its header describes the launch while that runs,
//! and the command line looks for such headers once the program has ended.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::MmapMut;
use oclemu_capture::{Arguments, Capture, Memory, SavedArgument};
use oclemu_frontend::Program;
use oclemu_interp::{Kernel, Launch, NdRange, ProgramMemory};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::code::Built;
use crate::driver;

/// The length of the description, or zero, and then the description.
const HEADER_SIZE: usize = 64 << 10;
const PREFIX: &str = "inputs-";

/// A launch, but for its program and the contents of its memories.
#[derive(Serialize, Deserialize)]
pub struct Description {
    pub number: u64,
    pub kernel: Arc<str>,
    pub range: NdRange,
    pub sub_group_size: u32,
    pub list: Vec<SavedArgument>,
    /// Where each lies in the block.
    pub memories: Vec<Range<usize>>,
}

impl Description {
    /// The launch, over copies of the memories in `block`.
    pub fn launch(&self, kernel: Arc<Kernel>, block: &[u8]) -> Result<Launch, String> {
        let memories = self.memories.iter().map(|it| Memory::new(block[it.clone()].to_vec()));
        let saved = Arguments { memories: memories.collect(), list: self.list.clone() };
        let arguments = saved.restore().map_err(|error| error.to_string())?;
        Ok(Launch { kernel, range: self.range, arguments })
    }
}

/// Room for a launch's memories.
pub struct Block {
    map: MmapMut,
    file: Option<File>,
}

/// A watched program needs the same blocks at each launch, and new pages are slow.
static SPARE: Mutex<Vec<Block>> = Mutex::new(Vec::new());

impl Block {
    /// Only a `lasting` block can be [armed](Self::arm).
    pub fn new(size: usize, lasting: bool) -> io::Result<Self> {
        let spare = SPARE.lock().extract_if(.., |it| it.file.is_some() == lasting).next();
        let file = match spare {
            Some(block) if block.map.len() >= HEADER_SIZE + size => return Ok(block),
            Some(Self { file, .. }) => file,
            None if lasting => {
                let folder = &driver::get().request.folder;
                Some(tempfile::Builder::new().prefix(PREFIX).tempfile_in(folder)?.keep()?.0)
            }
            None => None,
        };
        let Some(mut file) = file else {
            return Ok(Self { map: MmapMut::map_anon(HEADER_SIZE + size)?, file });
        };
        // The file has no holes, so a full disk is an error here, and no signal later.
        let missing = ((HEADER_SIZE + size) as u64).saturating_sub(file.metadata()?.len());
        io::copy(&mut io::repeat(0).take(missing), &mut file)?;
        // SAFETY: the file is in a private folder, and no other process writes it.
        Ok(Self { map: unsafe { MmapMut::map_mut(&file)? }, file: Some(file) })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.map[HEADER_SIZE..]
    }

    /// Keeps the block for a later launch.
    pub fn spare(self) {
        const MOST_SPARE: usize = 8;
        let mut spare = SPARE.lock();
        if spare.len() < MOST_SPARE || self.file.is_some() {
            spare.push(self);
        }
    }

    /// From now until [`Self::disarm`], the end of the process leaves this launch behind.
    pub fn arm(&mut self, launch: &Description, built: &Built) -> io::Result<()> {
        let program = built.file.get_or_init(|| save(&built.program).map_err(|it| it.to_string()));
        let program = program.as_ref().map_err(|cause| io::Error::other(cause.clone()))?;
        let (length, rest) = self.map[..HEADER_SIZE].split_at_mut(size_of::<u64>());
        let written = postcard::to_slice(&(program, launch), rest).map_err(io::Error::other)?;
        length.copy_from_slice(&(written.len() as u64).to_le_bytes());
        Ok(())
    }

    pub fn disarm(&mut self) {
        self.map[..size_of::<u64>()].fill(0);
    }
}

/// Gives the file, which is named by its contents.
fn save(program: &Program) -> io::Result<PathBuf> {
    let (folder, binary) = (&driver::get().request.folder, program.to_binary());
    let path = folder.join(format!("program-{:016x}", rustc_hash::FxBuildHasher.hash_one(&binary)));
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&binary)?;
    file.persist(&path)?;
    Ok(path)
}

/// A launch that was running on the device when its process ended.
pub struct Interrupted {
    pub number: u64,
    pub capture: Capture,
}

/// Those that the program's processes have left in the request's folder, in order.
pub fn interrupted(folder: &Path) -> io::Result<Vec<Interrupted>> {
    let mut all = Vec::new();
    for path in crate::files_named(folder, PREFIX)? {
        all.extend(recover(File::open(path)?)?);
    }
    all.sort_by_key(|it| it.number);
    Ok(all)
}

fn recover(mut file: File) -> io::Result<Option<Interrupted>> {
    let (mut header, mut block) = (Vec::new(), Vec::new());
    (&file).take(HEADER_SIZE as u64).read_to_end(&mut header)?;
    let armed = header.split_first_chunk::<8>().filter(|(length, _)| **length != [0; 8]);
    let Some((_, description)) = armed else { return Ok(None) };
    let (program, description): (PathBuf, Description) =
        postcard::from_bytes(description).map_err(io::Error::other)?;
    file.read_to_end(&mut block)?;
    let program = fs::read(program)?;
    let program = Program::from_binary(&program).map_err(io::Error::other)?;
    let index = program.find_kernel(&description.kernel).ok_or(io::ErrorKind::InvalidData)?;
    let kernel = Kernel::new(program.module(index), ProgramMemory::fresh());
    let launch = description.launch(kernel, &block).map_err(io::Error::other)?;
    let capture = Capture::new(&program, &launch, description.sub_group_size);
    Ok(Some(Interrupted { number: description.number, capture }))
}
