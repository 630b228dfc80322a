//! MindSpore's `.ckpt`: a run of protobuf entries, each a name and a tensor or a slice of one.

mod protobuf;
mod read;
mod slices;
mod write;

pub(crate) struct MindSpore;

// The fields' keys: a field's number times eight, plus its wire type.
const FILE_ENTRY: u8 = 0x0a;
const ENTRY_NAME: u8 = 0x0a;
const ENTRY_TENSOR: u8 = 0x12;
const ENTRY_MAP: u8 = 0x1a;
const TENSOR_DIM: u8 = 0x08;
const TENSOR_PACKED_DIMS: u8 = 0x0a;
const TENSOR_TYPE: u8 = 0x12;
const TENSOR_CONTENT: u8 = 0x1a;

/// A file's type tag, such as `Float32`, is MindSpore's name for the type without this.
const TYPE_PREFIX: &str = "kNumberType";
