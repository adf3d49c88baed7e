//! How a pipe lies in global memory: a header, then a ring of packets.

/// Offsets in the header, of `ulong`s.
pub const PACKET_SIZE: u64 = 0;
pub const CAPACITY: u64 = 8;
/// How many packets can be reserved for writing, and for reading. A reservation that fails makes
/// one negative for a moment.
pub const ROOM: u64 = 16;
pub const FILLED: u64 = 24;
/// How many packets have ever been reserved for writing, and for reading.
pub const WRITTEN: u64 = 32;
pub const READ: u64 = 40;

/// It suits the alignment of every packet.
pub const HEADER_BYTES: usize = 128;

/// The header of an empty pipe.
pub fn header(packet_size: u32, capacity: u32) -> [u8; HEADER_BYTES] {
    let mut header = [0; HEADER_BYTES];
    for (offset, value) in [(PACKET_SIZE, packet_size), (CAPACITY, capacity), (ROOM, capacity)] {
        header[offset as usize..][..4].copy_from_slice(&value.to_le_bytes());
    }
    header
}
