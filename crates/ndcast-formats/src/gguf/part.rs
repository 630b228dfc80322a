//! What a file says of the split model that it is a part of.

use crate::error::{Error, Result};
use crate::index::{Metadata, Value};
use crate::limits;

const NUMBER: &str = "split.no";
const COUNT: &str = "split.count";
const TENSOR_COUNT: &str = "split.tensors.count";

/// One of the files of a split GGUF model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GgufPart {
    /// From 1, as in its file's name.
    pub number: u64,
    /// How many parts there are.
    pub count: u64,
    /// That of all the parts together.
    pub tensor_count: u64,
}

impl GgufPart {
    /// The keys that describe the part and not the model.
    pub(crate) const KEYS: [&str; 3] = [NUMBER, COUNT, TENSOR_COUNT];

    /// Which part a file with this metadata is, if it is one of several. Merging parts leaves the
    /// keys in place, with a count of 0.
    pub(crate) fn of(metadata: &Metadata) -> Result<Option<Self>> {
        let get = |key| {
            let number = metadata.get(key).and_then(|text| text.parse::<u32>().ok()).map(u64::from);
            number.ok_or_else(|| Error::malformed(format_args!("{key} is not a whole number")))
        };
        if !metadata.contains_key(COUNT) || get(COUNT)? <= 1 {
            return Ok(None);
        }
        let count = get(COUNT)?;
        limits::SHARDS.check(count)?;
        Ok(Some(Self { number: get(NUMBER)? + 1, count, tensor_count: get(TENSOR_COUNT)? }))
    }

    /// The keys that say which part it is. Only the first part has any others.
    pub fn metadata(self) -> [(String, Value); 3] {
        let [number, count] = [self.number - 1, self.count].map(|it| Value::U16(it as u16));
        [(NUMBER, number), (COUNT, count), (TENSOR_COUNT, Value::I32(self.tensor_count as i32))]
            .map(|(key, value)| (key.to_owned(), value))
    }

    /// How the name of its file ends, before the extension.
    pub fn suffix(self) -> String {
        format!("-{:05}-of-{:05}", self.number, self.count)
    }
}
