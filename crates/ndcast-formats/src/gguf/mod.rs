//! GGUF, the format of llama.cpp: metadata, a list of tensors, and then their data.

mod fields;
mod metadata;
mod part;
mod tensors;
mod write;

use self::fields::{Fields, MAGIC};
pub use self::part::GgufPart;
use super::{ReadOptions, Reader};
use crate::bytes::Source;
use crate::error::Result;
use crate::index::Index;
use crate::limits;

pub(crate) struct Gguf;

impl Reader for Gguf {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        head.starts_with(MAGIC)
    }

    fn read(&self, source: &Source<'_>, _: &ReadOptions) -> Result<Index> {
        let mut fields = Fields::new(source)?;
        let mut index = Index { version: Some(fields.version.to_string()), ..Index::default() };
        let tensor_count = fields.count_within(limits::TENSORS)?;
        metadata::read(&mut fields, &mut index)?;
        tensors::read(fields, tensor_count, &mut index)?;
        Ok(index)
    }
}
