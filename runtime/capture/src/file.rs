//! A capture's bytes: a signature, a version, the body's length and checksum, and the body.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use crate::{Capture, CaptureError};

pub const EXTENSION: &str = "oclcap";
pub(crate) const VERSION: u32 = 4;
const SIGNATURE: &[u8; 8] = b"oclemu\0C";
const HEADER_SIZE: u64 = 24;

/// Whether a file is named like a capture, or starts like one.
pub fn is_capture(path: &Path) -> bool {
    let starts_like_one = || {
        let mut start = [0; SIGNATURE.len()];
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *SIGNATURE
    };
    path.extension().is_some_and(|it| it == EXTENSION) || path.is_file() && starts_like_one()
}

/// Saves a host program's launch in the folder `target`, and gives the file's path. If `target` is
/// an [`Inbox`](crate::Inbox), the launch goes there instead.
pub fn deliver(capture: &Capture, number: u64, target: &Path) -> std::io::Result<Option<PathBuf>> {
    if crate::Inbox::is_at(target) {
        return crate::inbox::offer(capture, number, target).map(|()| None);
    }
    let path = target.join(format!("{number:04}-{:.48}.{EXTENSION}", capture.kernel));
    capture.save(&path).map(|()| Some(path))
}

impl Capture {
    pub fn load(path: &Path) -> Result<Self, CaptureError> {
        let mut file = File::open(path)?;
        let capture = Self::read(&mut file)?;
        match file.read(&mut [0])? {
            0 => Ok(capture),
            _ => Err(CaptureError::Damaged("other bytes follow its end")),
        }
    }

    /// Writes the file whole or not at all, so that a failure leaves an older one as it was.
    pub fn save(&self, path: &Path) -> std::io::Result<()> {
        // A link, a pipe or a device must be written to, not replaced.
        if path.symlink_metadata().is_ok_and(|file| !file.is_file()) {
            return self.write(&mut File::create(path)?);
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        self.write(&mut file)?;
        file.persist(path)?;
        Ok(())
    }

    /// Reads one capture, and nothing past its end.
    pub fn read(input: &mut impl Read) -> Result<Self, CaptureError> {
        let mut header = Vec::new();
        input.take(HEADER_SIZE).read_to_end(&mut header)?;
        if header.iter().zip(SIGNATURE).any(|(byte, expected)| byte != expected) {
            return Err(CaptureError::Foreign);
        }
        let (version, length, checksum) =
            parse_header(&header).ok_or(CaptureError::Truncated(header.len() as u64))?;
        if !(1..=VERSION).contains(&version) {
            return Err(CaptureError::Version(version));
        }
        let mut body = Vec::new();
        let found = input.take(length).read_to_end(&mut body)? as u64;
        if found < length {
            return Err(CaptureError::Truncated(HEADER_SIZE + found));
        }
        if crc32fast::hash(&body) != checksum {
            return Err(CaptureError::Damaged("its checksum is wrong"));
        }
        let undecodable = |_| CaptureError::Damaged("its contents cannot be decoded");
        let (mut capture, mut rest): (Self, _) =
            postcard::take_from_bytes(&body).map_err(undecodable)?;
        if version > 1 {
            (capture.shared, rest) = postcard::take_from_bytes(rest).map_err(undecodable)?;
        }
        if version > 3 {
            let all: Vec<_> = postcard::from_bytes(rest).map_err(undecodable)?;
            for (memory, addresses) in capture.arguments.memories.iter_mut().zip(all) {
                memory.addresses = addresses;
            }
        }
        capture.validate().map_err(CaptureError::Damaged)?;
        Ok(capture)
    }

    pub fn write(&self, output: &mut impl Write) -> std::io::Result<()> {
        // The oldest format that will do, so that earlier releases open what they can run.
        let has_shared_results = !self.recordings.is_empty() && self.listed().next().is_some();
        let (version, body) = match &self.shared[..] {
            shared if self.has_stored_pointers() => {
                let addresses = self.arguments.memories.iter().map(|memory| &memory.addresses);
                (4, postcard::to_stdvec(&(self, shared, Vec::from_iter(addresses))))
            }
            [] => (1_u32, postcard::to_stdvec(self)),
            shared => {
                (if has_shared_results { 3 } else { 2 }, postcard::to_stdvec(&(self, shared)))
            }
        };
        let body = body.map_err(std::io::Error::other)?;
        let (length, checksum) = (body.len() as u64, crc32fast::hash(&body));
        let header = [
            &SIGNATURE[..],
            &version.to_le_bytes(),
            &length.to_le_bytes(),
            &checksum.to_le_bytes(),
        ];
        output.write_all(&header.concat())?;
        output.write_all(&body)
    }
}

fn parse_header(header: &[u8]) -> Option<(u32, u64, u32)> {
    let (version, rest) = header.strip_prefix(SIGNATURE)?.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let checksum = rest.first_chunk()?;
    Some((u32::from_le_bytes(*version), u64::from_le_bytes(*length), u32::from_le_bytes(*checksum)))
}
