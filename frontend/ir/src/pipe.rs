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

fn word(header: &[u8], offset: u64) -> Option<u64> {
    header.get(offset as usize..)?.first_chunk().copied().map(u64::from_le_bytes)
}

/// How many packets have been reserved and not committed, in a pipe that no kernel is using.
pub fn reserved(header: &[u8; HEADER_BYTES]) -> i64 {
    let [capacity, room, filled] = [CAPACITY, ROOM, FILLED].map(|it| word(header, it).unwrap_or(0));
    capacity.wrapping_sub(room).wrapping_sub(filled) as i64
}

/// The packets that wait in a pipe.
pub struct Packets {
    pub count: u64,
    pub capacity: u64,
    first: u64,
    packet_size: u64,
}

impl Packets {
    /// `None` unless `header` is that of a pipe of `size` bytes.
    pub fn of(header: &[u8], size: u64) -> Option<Self> {
        let word = |offset| word(header, offset);
        let (capacity, packet_size) = (word(CAPACITY)?, word(PACKET_SIZE)?);
        let ring = capacity.checked_mul(packet_size).filter(|&bytes| bytes > 0)?;
        (size.checked_sub(HEADER_BYTES as u64)? >= ring).then_some(())?;
        let count = ((word(FILLED)? as i64).max(0) as u64).min(capacity);
        Some(Self { count, capacity, first: word(READ)? % capacity, packet_size })
    }

    /// Where each lies in the pipe, the oldest first.
    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        let slots = (self.first..self.first + self.count).map(|index| index % self.capacity);
        slots.map(|slot| HEADER_BYTES as u64 + slot * self.packet_size)
    }
}
