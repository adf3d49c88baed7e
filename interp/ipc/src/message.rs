//! Messages on a stream: a length, then postcard. Both ends are always the same release.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

const HEADER: usize = size_of::<u64>();

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; HEADER]).map_err(io::Error::other)?;
    let size = (bytes.len() - HEADER) as u64;
    bytes[..HEADER].copy_from_slice(&size.to_le_bytes());
    stream.write_all(&bytes)
}

pub fn receive<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<T> {
    let (mut size, mut bytes) = ([0; HEADER], Vec::new());
    stream.read_exact(&mut size)?;
    stream.take(u64::from_le_bytes(size)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_arrive_one_by_one_and_a_cut_one_is_an_error() {
        let mut bytes = Vec::new();
        for message in ["first", "second"] {
            send(&mut bytes, &message).unwrap();
        }
        let mut stream = &bytes[..bytes.len() - 1];
        assert_eq!(receive::<String>(&mut stream).unwrap(), "first");
        assert!(receive::<String>(&mut stream).is_err());
        assert_eq!(receive::<String>(stream).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
