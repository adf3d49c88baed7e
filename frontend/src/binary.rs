//! Program binaries.
//!
//! A binary is a signature, a format version, a checksum and the program's recipe. Loading one builds
//! it again, so no release ever has to trust or understand another's intermediate code.

use crate::build::Recipe;
use crate::spirv::{self, SpirvRecipe};
use crate::{Build, Program};

const SIGNATURE: &[u8; 8] = b"oclemu\0P";
/// The version that holds OpenCL C. It is still written, so that every release reads such a binary.
const SOURCE_FORMAT: u32 = 1;
const SPIRV_FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BinaryError {
    #[error("this is not a program binary of oclemu")]
    Foreign,
    #[error("the program binary has format {0}, but this oclemu reads formats 1 to {SPIRV_FORMAT}")]
    Version(u32),
    #[error("the program binary is damaged or cut short")]
    Damaged,
    #[error("the sources in the program binary do not build:\n{0}")]
    Build(String),
}

impl Program {
    /// Every source, header, module, file name and option of the program.
    pub fn to_binary(&self) -> Vec<u8> {
        let (version, body) = match &self.spirv {
            Some(spirv) => (SPIRV_FORMAT, postcard::to_stdvec(&(self.kind(), &spirv.recipe))),
            None => (SOURCE_FORMAT, postcard::to_stdvec(self.recipe())),
        };
        let body = body.expect("a recipe holds only plain data");
        let checksum = crc32fast::hash(&body);
        [SIGNATURE, &version.to_le_bytes()[..], &checksum.to_le_bytes(), &body].concat()
    }

    /// Builds the program that [`Self::to_binary`] wrote, without touching any file.
    pub fn from_binary(bytes: &[u8]) -> Result<Self, BinaryError> {
        let rest = bytes.strip_prefix(SIGNATURE).ok_or(BinaryError::Foreign)?;
        let (version, rest) = split_word(rest)?;
        if !(SOURCE_FORMAT..=SPIRV_FORMAT).contains(&version) {
            return Err(BinaryError::Version(version));
        }
        let (checksum, body) = split_word(rest)?;
        if checksum != crc32fast::hash(body) {
            return Err(BinaryError::Damaged);
        }
        if version == SPIRV_FORMAT {
            let (kind, SpirvRecipe { modules, mut files }) =
                postcard::from_bytes(body).map_err(|_| BinaryError::Damaged)?;
            return spirv::translate(kind, modules, &mut files)
                .into_result()
                .map_err(BinaryError::Build);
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
