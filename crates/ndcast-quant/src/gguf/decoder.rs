//! From blocks to values.

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::internal::scaled::{self, Codes, FACTORS, Global, Tile};
use ndcast_kernels::{Backend, Overflow};

use super::chunk::{CHUNK, Chunk};
use super::types::{Contents, Layout, TensorType};
use super::unpacked::Unpacked;
use crate::decoder::{Narrowing, check_target};
use crate::error::{Cause, Error, check_length, whole_units};
use crate::tiles::PLAIN_LEN;
use crate::values::span;

/// Turns the blocks of one [`TensorType`] into `f32`, `f16`, `bf16` or `f64`.
///
/// An `f32` has the bits that libggml gives, but for a NaN's sign and payload. Any other target is
/// a cast of that `f32`.
#[derive(Clone, Copy, Debug)]
pub struct BlockDecoder {
    from: TensorType,
    layout: Layout,
    to: DType,
    order: ByteOrder,
    overflow: Overflow,
    backend: Backend,
}

impl BlockDecoder {
    /// A decoder for the blocks of a little-endian file.
    ///
    /// # Errors
    ///
    /// If the type [has no decoder](TensorType::has_decoder), or `to` is not a float of at least 16
    /// bits.
    pub fn new(from: TensorType, to: DType) -> Result<Self, Error> {
        let Contents::Blocks(layout) = from.contents else {
            return Err(Error(Cause::NoBlockDecoder(from.name())));
        };
        check_target(to)?;
        let (order, overflow) = (ByteOrder::Little, Overflow::Native);
        Ok(Self { from, layout, to, order, overflow, backend: Backend::best() })
    }

    /// Sets the byte order of the file. The results are always in native order.
    ///
    /// # Errors
    ///
    /// If the type has no big-endian form. Only `Q4_0`, `Q8_0`, `Q4_K`, `Q6_K`, `MXFP4` and `NVFP4`
    /// have one, since llama.cpp's converter writes no others.
    pub fn byte_order(self, order: ByteOrder) -> Result<Self, Error> {
        let known =
            matches!(self.from.name(), "Q4_0" | "Q8_0" | "Q4_K" | "Q6_K" | "MXFP4" | "NVFP4");
        if order == ByteOrder::Big && !known {
            return Err(Error(Cause::NoBigEndian(self.from.name())));
        }
        Ok(Self { order, ..self })
    }

    /// Sets what becomes of a finite `f32` that the target cannot hold. The default is infinity.
    #[must_use]
    pub const fn overflow(self, overflow: Overflow) -> Self {
        Self { overflow, ..self }
    }

    /// Chooses the instruction set, for tests and benchmarks. All give the same bits.
    #[must_use]
    pub const fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Decodes the blocks in `src` into `dst`.
    ///
    /// # Errors
    ///
    /// If `src` is not whole blocks, `dst` does not hold exactly their elements, or a value is out
    /// of range under [`Overflow::Error`].
    pub fn run(&self, src: &[u8], dst: &mut [u8]) -> Result<(), Error> {
        self.run_counting(src, dst).map(drop)
    }

    /// As [`run`](Self::run), and returns how many values overflowed the target.
    ///
    /// # Errors
    ///
    /// As for `run`.
    pub fn run_counting(&self, src: &[u8], dst: &mut [u8]) -> Result<u64, Error> {
        let (block_len, block_size) = (self.from.block_len(), self.from.block_size());
        let count = whole_units("blocks", src.len(), block_size)?.saturating_mul(block_len);
        check_length("decoded values", self.to.bits(), count, dst.len())?;
        let codes = Codes::of_blocks(self.layout.table);

        let (mut unpacked, mut overflowed) = (None, 0);
        for (bytes, start) in
            src.chunks(CHUNK / block_len * block_size).zip((0..count).step_by(CHUNK))
        {
            let chunk = Chunk { bytes, order: self.order, backend: self.backend };
            let len = CHUNK.min(count - start);
            let dst = &mut dst[span(self.to.bits(), start, len)];
            if (self.layout.decode)(chunk, self.to, dst) {
                continue;
            }
            let unpacked = unpacked.get_or_insert_with(Unpacked::new);
            (self.layout.unpack)(chunk, unpacked);
            let tile = Tile {
                len,
                shift: unpacked.shift,
                period: FACTORS,
                scales: &unpacked.scales,
                zeros: None,
                biases: unpacked.has_biases.then_some(&unpacked.biases),
                global: Global::NONE,
            };
            let bytes = &unpacked.codes[..len];
            if !scaled::decode(self.backend, &codes, self.to, &tile, bytes, dst) {
                overflowed += self.run_plainly(codes.values(), &tile, start, bytes, dst)?;
            }
        }
        Ok(overflowed)
    }

    /// Decodes a tile whose values may not be finite, one element at a time.
    fn run_plainly(
        &self,
        table: &[f32],
        tile: &Tile<'_>,
        start: usize,
        codes: &[u8],
        dst: &mut [u8],
    ) -> Result<u64, Error> {
        let narrowing = Narrowing::new(self.to, self.overflow, self.backend);
        let (mut values, mut overflowed) = ([0.0; PLAIN_LEN], 0);
        for at in (0..tile.len).step_by(PLAIN_LEN) {
            let values = &mut values[..PLAIN_LEN.min(tile.len - at)];
            for (value, i) in values.iter_mut().zip(at..) {
                let product = tile.scales[i >> tile.shift] * table[usize::from(codes[i])];
                *value =
                    tile.biases.map_or(product, |biases| product + biases[i >> tile.shift]).into();
            }
            let dst = &mut dst[span(self.to.bits(), at, values.len())];
            overflowed += narrowing.run(values, start + at, dst)?;
        }
        Ok(overflowed)
    }
}
