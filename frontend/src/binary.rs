//! Program binaries.
//!
//! A binary is a signature, a format version, a checksum and the program's [`Recipe`]. Loading one
//! builds it again, so no release ever has to trust or understand another's intermediate code.

use crate::build::Recipe;
use crate::{Build, Program};

const SIGNATURE: &[u8; 8] = b"oclemu\0P";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BinaryError {
    #[error("this is not a program binary of oclemu")]
    Foreign,
    #[error("the program binary has format {0}, but this oclemu reads format {FORMAT_VERSION}")]
    Version(u32),
    #[error("the program binary is damaged or cut short")]
    Damaged,
    #[error("the sources in the program binary do not build:\n{0}")]
    Build(String),
}

impl Program {
    /// Every source, header, file name and option of the program.
    pub fn to_binary(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(self.recipe()).expect("a recipe holds only plain data");
        let checksum = crc32fast::hash(&body);
        [SIGNATURE, &FORMAT_VERSION.to_le_bytes()[..], &checksum.to_le_bytes(), &body].concat()
    }

    /// Builds the program that [`Self::to_binary`] wrote, without touching any file.
    pub fn from_binary(bytes: &[u8]) -> Result<Self, BinaryError> {
        let rest = bytes.strip_prefix(SIGNATURE).ok_or(BinaryError::Foreign)?;
        let (version, rest) = split_word(rest)?;
        if version != FORMAT_VERSION {
            return Err(BinaryError::Version(version));
        }
        let (checksum, body) = split_word(rest)?;
        if checksum != crc32fast::hash(body) {
            return Err(BinaryError::Damaged);
        }
        let recipe: Recipe = postcard::from_bytes(body).map_err(|_| BinaryError::Damaged)?;
        if recipe.units.is_empty() {
            return Err(BinaryError::Damaged);
        }
        Build::repeat(recipe).into_result().map_err(BinaryError::Build)
    }
}

fn split_word(bytes: &[u8]) -> Result<(u32, &[u8]), BinaryError> {
    let (word, rest) = bytes.split_first_chunk().ok_or(BinaryError::Damaged)?;
    Ok((u32::from_le_bytes(*word), rest))
}
