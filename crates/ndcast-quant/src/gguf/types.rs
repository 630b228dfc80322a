//! The table of tensor types.

use core::fmt;
use core::hash::{Hash, Hasher};

use ndcast_dtype::DType;

use super::blocks::{self, DOUBLED_FP4, NON_LINEAR};
use super::book_blocks;
use super::chunk::Chunk;
use super::encodings::{self, Encoding};
use super::fused;
use super::unpacked::Unpacked;

/// A type that a GGUF tensor can have: a plain dtype, or a kind of block. It displays as its name.
#[derive(Clone, Copy)]
pub struct TensorType {
    id: u32,
    name: &'static str,
    block_len: usize,
    block_size: usize,
    pub(super) contents: Contents,
    pub(super) encoding: Option<&'static Encoding>,
}

#[derive(Clone, Copy)]
pub(super) enum Contents {
    Plain(DType),
    Blocks(Layout),
    /// Blocks that there is no decoder for.
    Opaque,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) unpack: fn(Chunk<'_>, &mut Unpacked),
    /// Decodes a chunk in one pass, and says whether it could.
    pub(super) decode: fn(Chunk<'_>, DType, &mut [u8]) -> bool,
    /// The values of the codes, unless they are `i8`.
    pub(super) table: Option<&'static [f32; 16]>,
}

/// The contents of a type with this function in [`blocks`], these `f16` fields, and this table.
/// The common types are `fused`, which about doubles their speed and takes more code. Those with a code
/// `book` have their function in [`book_blocks`].
macro_rules! blocks {
    (book $unpack:ident, $fields:expr) => {
        Contents::Blocks(Layout {
            unpack: |chunk, out| out.fill(chunk, $fields, book_blocks::$unpack),
            decode: |_, _, _| false,
            table: None,
        })
    };
    (fused $unpack:ident, $fields:expr) => {
        blocks!($unpack, $fields, None, |chunk, to, dst| {
            fused::decode(
                chunk,
                $fields,
                #[inline(always)]
                |block, fields, out| blocks::$unpack(block, fields, out),
                to,
                dst,
            )
        })
    };
    ($unpack:ident, $fields:expr) => {
        blocks!($unpack, $fields, None)
    };
    ($unpack:ident, $fields:expr, $table:expr) => {
        blocks!($unpack, $fields, $table, |_, _, _| false)
    };
    ($unpack:ident, $fields:expr, $table:expr, $decode:expr) => {
        Contents::Blocks(Layout {
            unpack: |chunk, out| out.fill(chunk, $fields, blocks::$unpack),
            decode: $decode,
            table: $table,
        })
    };
}

const fn row(
    id: u32,
    name: &'static str,
    len: usize,
    size: usize,
    contents: Contents,
) -> TensorType {
    TensorType { id, name, block_len: len, block_size: size, contents, encoding: None }
}

const fn plain(id: u32, name: &'static str, dtype: DType) -> TensorType {
    row(id, name, 1, dtype.bits() as usize / 8, Contents::Plain(dtype))
}

static TYPES: [TensorType; 35] = [
    plain(0, "F32", DType::F32),
    plain(1, "F16", DType::F16),
    row(2, "Q4_0", 32, 18, blocks!(fused q4_0, [0])).encoded(&encodings::Q4_0),
    row(3, "Q4_1", 32, 20, blocks!(q4_1, [0, 2])).encoded(&encodings::Q4_1),
    row(6, "Q5_0", 32, 22, blocks!(q5_0, [0])).encoded(&encodings::Q5_0),
    row(7, "Q5_1", 32, 24, blocks!(q5_1, [0, 2])).encoded(&encodings::Q5_1),
    row(8, "Q8_0", 32, 34, blocks!(fused q8_0, [0])).encoded(&Encoding::Bytes),
    row(9, "Q8_1", 32, 36, Contents::Opaque),
    row(10, "Q2_K", 256, 84, blocks!(q2_k, [80, 82])).encoded(&encodings::Q2_K),
    row(11, "Q3_K", 256, 110, blocks!(q3_k, [108])).encoded(&encodings::Q3_K),
    row(12, "Q4_K", 256, 144, blocks!(fused q4_k, [0, 2])).encoded(&encodings::Q4_K),
    row(13, "Q5_K", 256, 176, blocks!(fused q5_k, [0, 2])).encoded(&encodings::Q5_K),
    row(14, "Q6_K", 256, 210, blocks!(fused q6_k, [208])).encoded(&encodings::Q6_K),
    row(15, "Q8_K", 256, 292, blocks!(q8_k, [])),
    row(16, "IQ2_XXS", 256, 66, blocks!(book iq2_xxs, [0])),
    row(17, "IQ2_XS", 256, 74, blocks!(book iq2_xs, [0])),
    row(18, "IQ3_XXS", 256, 98, blocks!(book iq3_xxs, [0])),
    row(19, "IQ1_S", 256, 50, blocks!(book iq1_s, [0])),
    row(20, "IQ4_NL", 32, 18, blocks!(iq4_nl, [0], Some(&NON_LINEAR))).encoded(&encodings::IQ4_NL),
    row(21, "IQ3_S", 256, 110, blocks!(book iq3_s, [0])),
    row(22, "IQ2_S", 256, 82, blocks!(book iq2_s, [0])),
    row(23, "IQ4_XS", 256, 136, blocks!(iq4_xs, [0], Some(&NON_LINEAR)))
        .encoded(&encodings::IQ4_XS),
    plain(24, "I8", DType::I8),
    plain(25, "I16", DType::I16),
    plain(26, "I32", DType::I32),
    plain(27, "I64", DType::I64),
    plain(28, "F64", DType::F64),
    row(29, "IQ1_M", 256, 56, blocks!(book iq1_m, [])),
    plain(30, "BF16", DType::BF16),
    row(34, "TQ1_0", 256, 54, blocks!(tq1_0, [52])),
    row(35, "TQ2_0", 256, 66, blocks!(tq2_0, [64])),
    row(39, "MXFP4", 32, 17, blocks!(mxfp4, [], Some(&DOUBLED_FP4))),
    row(40, "NVFP4", 64, 36, blocks!(nvfp4, [], Some(&DOUBLED_FP4))),
    row(41, "Q1_0", 128, 18, blocks!(q1_0, [0])),
    row(42, "Q2_0", 64, 18, blocks!(q2_0, [0])),
];

impl TensorType {
    /// Every known type, in order of id. Retired ids are not among them.
    pub fn all() -> &'static [Self] {
        &TYPES
    }

    /// The type with the id that a file stores.
    pub fn from_id(id: u32) -> Option<Self> {
        TYPES.iter().copied().find(|it| it.id == id)
    }

    /// The type with exactly this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        TYPES.iter().copied().find(|it| it.name == name)
    }

    /// The id that a file stores.
    pub const fn id(&self) -> u32 {
        self.id
    }

    /// The name in the specification, such as `Q4_K`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The elements in a block; 1 for a plain type.
    pub const fn block_len(&self) -> usize {
        self.block_len
    }

    /// The bytes in a block.
    pub const fn block_size(&self) -> usize {
        self.block_size
    }

    /// The dtype of a plain type, whose tensors are ordinary arrays.
    pub const fn dtype(&self) -> Option<DType> {
        match self.contents {
            Contents::Plain(dtype) => Some(dtype),
            _ => None,
        }
    }

    /// Whether a [`BlockDecoder`](super::BlockDecoder) takes this type. None takes a plain one.
    pub const fn has_decoder(&self) -> bool {
        matches!(self.contents, Contents::Blocks(_))
    }

    /// Whether a [`BlockEncoder`](super::BlockEncoder) makes this type. None makes a plain one.
    pub const fn has_encoder(&self) -> bool {
        self.encoding.is_some()
    }

    const fn encoded(self, encoding: &'static Encoding) -> Self {
        Self { encoding: Some(encoding), ..self }
    }
}

impl PartialEq for TensorType {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for TensorType {}

impl Hash for TensorType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Debug for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
