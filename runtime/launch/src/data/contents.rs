//! Reading a buffer back without running out of memory, however large it is.

use anyhow::Result;
use oclemu_interp::Buffer;
use oclemu_ir::Scalar;

/// A multiple of every scalar's size.
const CHUNK: usize = 1 << 15;

pub fn chunks(buffer: &Buffer) -> impl Iterator<Item = Vec<u8>> {
    (0..buffer.size).step_by(CHUNK).map(|start| {
        let mut chunk = vec![0; CHUNK.min(buffer.size - start)];
        buffer.storage.read(buffer.offset + start, &mut chunk);
        chunk
    })
}

/// The bits of each element.
pub fn values(scalar: Scalar, buffer: &Buffer) -> impl Iterator<Item = u64> {
    chunks(buffer).flat_map(move |chunk| super::elements(scalar, &chunk).collect::<Vec<_>>())
}

pub fn copy(buffer: &Buffer) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(buffer.size)?;
    chunks(buffer).for_each(|chunk| bytes.extend(chunk));
    Ok(bytes)
}
