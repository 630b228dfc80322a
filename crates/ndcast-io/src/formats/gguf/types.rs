//! The types whose elements are quantised in blocks.

pub(super) struct BlockType {
    id: u32,
    pub(super) name: &'static str,
    /// The elements in a block.
    pub(super) count: u64,
    /// The bytes in a block.
    pub(super) len: u64,
}

const fn row(id: u32, name: &'static str, count: u64, len: u64) -> BlockType {
    BlockType { id, name, count, len }
}

const BLOCK_TYPES: &[BlockType] = &[
    row(2, "Q4_0", 32, 18),
    row(3, "Q4_1", 32, 20),
    row(6, "Q5_0", 32, 22),
    row(7, "Q5_1", 32, 24),
    row(8, "Q8_0", 32, 34),
    row(9, "Q8_1", 32, 36),
    row(10, "Q2_K", 256, 84),
    row(11, "Q3_K", 256, 110),
    row(12, "Q4_K", 256, 144),
    row(13, "Q5_K", 256, 176),
    row(14, "Q6_K", 256, 210),
    row(15, "Q8_K", 256, 292),
    row(16, "IQ2_XXS", 256, 66),
    row(17, "IQ2_XS", 256, 74),
    row(18, "IQ3_XXS", 256, 98),
    row(19, "IQ1_S", 256, 50),
    row(20, "IQ4_NL", 32, 18),
    row(21, "IQ3_S", 256, 110),
    row(22, "IQ2_S", 256, 82),
    row(23, "IQ4_XS", 256, 136),
    row(29, "IQ1_M", 256, 56),
    row(34, "TQ1_0", 256, 54),
    row(35, "TQ2_0", 256, 66),
    row(39, "MXFP4", 32, 17),
    row(40, "NVFP4", 64, 36),
    row(41, "Q1_0", 128, 18),
    row(42, "Q2_0", 64, 18),
];

impl BlockType {
    pub(super) fn of_id(id: u32) -> Option<&'static Self> {
        BLOCK_TYPES.iter().find(|block| block.id == id)
    }
}
