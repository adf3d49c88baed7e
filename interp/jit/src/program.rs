//! Finished code, and how it is entered.

use std::ops::Range;

use memmap2::{Mmap, MmapMut};
use oclemu_lanes::{Chunk, Isa, MAX_CHUNKS};
use oclemu_plan::Register;

use crate::control::{Compiler, Reason};
use crate::frame::Header;
use crate::{Frame, Source, Window};

/// Whether this processor can run the code.
pub fn is_available() -> bool {
    Isa::available().into_iter().any(Isa::has_avx2)
}

/// Steps that are entered only at the first.
pub struct Segment {
    pub steps: Range<u32>,
    /// The registers whose earlier values it uses.
    pub reads: Box<[Register]>,
    pub(crate) position: u32,
}

pub struct Program {
    code: Mmap,
    constants: usize,
    segments: Vec<Segment>,
    /// For each step, the index of the segment that starts there and of its window, or `NONE`.
    entries: Vec<u32>,
    windows: Vec<u32>,
    window_count: u32,
    frame_bytes: usize,
}

pub(crate) const NONE: u32 = u32::MAX;

/// The state that code runs on.
pub struct Entry<'a> {
    pub file: *mut u8,
    /// The active lanes. There is at least one.
    pub chunks: &'a [Chunk],
    pub copies: &'a [u32; MAX_CHUNKS],
    /// No segment that starts outside these steps is entered, apart from the first.
    pub steps: Range<u32>,
    pub fuel: &'a mut u32,
    pub iterations: &'a mut u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The interpreter must run this step.
    Step(u32),
    /// The active lanes go to this step, which is outside those that may be entered.
    Jump(u32),
    /// The branch at this step parts the lanes, as [`Frame::taken`] says.
    Split(u32),
    /// In the segment that starts at `step`, the lanes before `lane` have run all but a final branch.
    /// The other lanes have run nothing, and no uniform register has changed.
    Partial { step: u32, lane: u32 },
}

impl Program {
    /// Fails if the system gives no executable memory.
    pub fn compile(source: Source) -> std::io::Result<Self> {
        let mut compiler = Compiler::new(source);
        let segments = compiler.compile();
        let mut entries = vec![NONE; source.plan.steps.len()];
        for (segment, index) in segments.iter().zip(0..) {
            entries[segment.steps.start as usize] = index;
        }
        let (bytes, constants) = compiler.asm.finish();
        let mut memory = MmapMut::map_anon(bytes.len())?;
        memory.copy_from_slice(&bytes);
        Ok(Self {
            code: memory.make_exec()?,
            constants,
            segments,
            entries,
            window_count: compiler.windows.iter().filter(|&&index| index != NONE).count() as u32,
            windows: compiler.windows,
            frame_bytes: compiler.temporaries.frame_bytes,
        })
    }

    /// All its windows are empty.
    pub fn frame(&self) -> Frame {
        Frame::new(self.frame_bytes, self.window_count)
    }

    #[inline(always)]
    pub fn segment_at(&self, step: u32) -> Option<&Segment> {
        self.segments.get(self.entries[step as usize] as usize)
    }

    /// The start of the segment that has this step, or else the step.
    pub fn segment_start(&self, step: u32) -> u32 {
        let next = self.segments.partition_point(|segment| segment.steps.end <= step);
        self.segments.get(next).map_or(step, |segment| segment.steps.start.min(step))
    }

    /// Whether a step is a compiled access.
    #[inline(always)]
    pub fn has_window(&self, step: u32) -> bool {
        self.windows[step as usize] != NONE
    }

    pub fn set_window(&self, frame: &mut Frame, step: u32, window: Window) {
        frame.set_window(self.windows[step as usize], window);
    }

    /// # Safety
    /// The code must be [available](is_available), and its plan one that the verifier accepts. The
    /// segment and the frame are this program's. The file has the source's layout and all the
    /// chunks. Each window is memory that is there to use, and lies as its step's route says.
    #[inline(always)]
    pub unsafe fn run(&self, segment: &Segment, frame: &mut Frame, entry: Entry) -> Exit {
        let (header, chunks) = (frame.as_ptr(), entry.chunks.as_ptr_range());
        // SAFETY: by the caller's promise.
        let code = unsafe {
            ((*header).chunks, (*header).chunks_end) = (chunks.start, chunks.end);
            (*header).copies = entry.copies;
            ((*header).floor, (*header).limit) = (entry.steps.start, entry.steps.end);
            ((*header).fuel, (*header).iterations) = (*entry.fuel, *entry.iterations);
            self.enter(entry.file, header, segment.position)
        };
        let header = frame.header();
        (*entry.fuel, *entry.iterations) = (header.fuel, header.iterations);
        match Reason::decode(code) {
            (Reason::Step, step) => Exit::Step(step),
            (Reason::Jump, step) => Exit::Jump(step),
            (Reason::Split, step) => Exit::Split(step),
            (Reason::Partial, step) => Exit::Partial { step, lane: header.lane },
        }
    }

    #[inline(always)]
    unsafe fn enter(&self, file: *mut u8, header: *mut Header, position: u32) -> u32 {
        #[cfg(target_arch = "x86_64")]
        type Start = unsafe extern "sysv64" fn(*mut u8, *mut Header, *const u8, *const u8) -> u32;
        #[cfg(not(target_arch = "x86_64"))]
        type Start = unsafe extern "C" fn(*mut u8, *mut Header, *const u8, *const u8) -> u32;

        let code = self.code.as_ptr();
        // SAFETY: the code starts with such a function, which jumps to its last argument.
        unsafe {
            let start = std::mem::transmute::<*const u8, Start>(code);
            start(file, header, code.add(self.constants), code.add(position as usize))
        }
    }
}
