//! From values to blocks.

use ndcast_dtype::DType;
use ndcast_kernels::Backend;
use ndcast_kernels::internal::scaled::{self, FIT_LEN, Fitted};

use super::encodings::Encoding;
use super::types::TensorType;
use crate::error::{Cause, Error, check_importance, check_length, check_wide, whole_units};
use crate::values::span;
use crate::{Distortion, Values};

/// Turns `f32`, `f16` or `bf16` into the blocks of one [`TensorType`], for a little-endian file.
///
/// `Q8_0` gets libggml's bytes, and so do `Q4_0`, `Q4_1`, `Q5_0` and `Q5_1` without an
/// [`importance`](Self::importance). For the rest, a search chooses the scales.
///
/// A block's bytes depend only on its own values and importances: not on the CPU, nor on how a
/// tensor is split between calls. Sixteen blocks are encoded at once, so long calls are fastest.
///
/// ```
/// use ndcast_dtype::DType;
/// use ndcast_quant::gguf::{BlockEncoder, TensorType};
///
/// let weights: [f32; 512] = core::array::from_fn(|i| (i as f32).sin());
/// let mut blocks = [0; 2 * 144];
/// let encoder = BlockEncoder::new(DType::F32, TensorType::from_name("Q4_K").unwrap())?;
/// let distortion = encoder.run_measuring(bytemuck::cast_slice(&weights), &mut blocks)?;
/// assert!((distortion.squared_error() / distortion.squared_values()).sqrt() < 0.06);
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct BlockEncoder<'a> {
    from: DType,
    to: TensorType,
    encoding: &'static Encoding,
    importance: Option<&'a [f32]>,
    backend: Backend,
}

/// A buffer that starts a cache line.
#[repr(align(64))]
struct Aligned([f32; FIT_LEN]);

impl Aligned {
    fn new() -> Self {
        Self([0.0; FIT_LEN])
    }
}

impl<'a> BlockEncoder<'a> {
    /// An encoder to which every column matters equally.
    ///
    /// # Errors
    ///
    /// If `from` is not `f32`, `f16` or `bf16`, or `to` [has no encoder](TensorType::has_encoder).
    pub fn new(from: DType, to: TensorType) -> Result<Self, Error> {
        check_wide("values to encode", from)?;
        let encoding = to.encoding.ok_or(Error(Cause::NoBlockEncoder(to.name())))?;
        Ok(Self { from, to, encoding, importance: None, backend: Backend::best() })
    }

    /// Weights each column's squared error, as an importance matrix does. The values to encode must
    /// then be whole rows.
    ///
    /// Only the ratios within a block matter, and a block whose columns are all zero is encoded as
    /// if they were equal. `Q8_0` has no search, so its bytes do not change.
    ///
    /// # Errors
    ///
    /// If the columns are not one or more whole blocks, or a weight is negative or not finite.
    pub fn importance(self, columns: &'a [f32]) -> Result<Self, Error> {
        check_importance(columns, self.to.name(), self.to.block_len())?;
        Ok(Self { importance: Some(columns), ..self })
    }

    /// Chooses the instruction set, for tests and benchmarks. All give the same bits.
    #[must_use]
    pub const fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Encodes the values in `src` into `dst`.
    ///
    /// # Errors
    ///
    /// If `src` is not whole blocks, or whole rows of the importance; if `dst` does not hold exactly
    /// those blocks; or if a value is NaN, infinite, or too large for a block's `f16` scale. No type
    /// refuses a magnitude of 65504 or less. The [index](Error::index) is that of the first value
    /// that is refused.
    pub fn run(&self, src: &[u8], dst: &mut [u8]) -> Result<(), Error> {
        self.run_measuring(src, dst).map(drop)
    }

    /// As [`run`](Self::run), and measures the error. The sums ignore the importance.
    ///
    /// # Errors
    ///
    /// As for `run`.
    pub fn run_measuring(&self, src: &[u8], dst: &mut [u8]) -> Result<Distortion, Error> {
        let (block_len, block_size) = (self.to.block_len(), self.to.block_size());
        let size = self.from.bits() as usize / 8;
        whole_units("values", src.len(), size * self.importance.map_or(block_len, <[_]>::len))?;
        let count = src.len() / size;
        check_length("blocks", 8 * block_size as u32, count / block_len, dst.len())?;

        let fitting = match self.encoding {
            Encoding::Fitted(fitting) => fitting,
            Encoding::Bytes => {
                return self.each_chunk(src, dst, |start, len, dst| {
                    let src = &src[span(self.from.bits(), start, len)];
                    scaled::encode_byte_blocks(self.backend, self.from, src, dst)
                });
            }
        };
        let rule = fitting.rule(self.importance.is_some());
        let (mut values, mut weights, mut fitted) = (Aligned::new(), None, Fitted::default());
        self.each_chunk(src, dst, |start, len, dst| {
            Values::new(self.from, src).read(self.backend, start, &mut values.0[..len]);
            let weights = self.importance.map(|columns| {
                let Aligned(weights) = weights.get_or_insert_with(Aligned::new);
                repeat(columns, start, &mut weights[..len]);
                &*weights
            });
            let (blocks, end) = (len / block_len, start + len);
            let next = &src[span(self.from.bits(), end, FIT_LEN.min(count - end))];
            scaled::fit(self.backend, &rule, blocks, &values.0, weights, next, &mut fitted);
            (fitting.pack)(&fitted, dst);
            [sum(&fitted.errors[..blocks]), sum(&fitted.squares[..blocks])]
        })
    }

    /// Calls `encode` with the start, the length and the blocks of each chunk of elements. It returns
    /// the sum of the squares of their errors, and that of their values.
    fn each_chunk(
        &self,
        src: &[u8],
        dst: &mut [u8],
        mut encode: impl FnMut(usize, usize, &mut [u8]) -> [f64; 2],
    ) -> Result<Distortion, Error> {
        let (block_len, block_size) = (self.to.block_len(), self.to.block_size());
        let (limit, mut total) = (self.encoding.limit(), Distortion::default());
        for (chunk, dst) in dst.chunks_mut(FIT_LEN / block_len * block_size).enumerate() {
            let (start, len) = (chunk * FIT_LEN, dst.len() / block_size * block_len);
            let [errors, values] = encode(start, len, dst);
            // The values need a closer look only if their squares add up to that of the limit.
            if values.is_nan() || values >= f64::from(limit * limit) {
                self.check(src, start, len)?;
            }
            total += Distortion { errors, values };
        }
        Ok(total)
    }

    /// Refuses the first of `len` values, from `start` on, that no block can hold.
    #[cold]
    fn check(&self, src: &[u8], start: usize, len: usize) -> Result<(), Error> {
        let (limit, values) = (self.encoding.limit(), &mut [0.0; FIT_LEN][..len]);
        Values::new(self.from, src).read(self.backend, start, values);
        let Some(at) = values.iter().position(|value| !(-limit..=limit).contains(value)) else {
            return Ok(());
        };
        let (index, value) = ((start + at) as u64, values[at]);
        Err(Error(match value.is_finite() {
            true => Cause::TooLarge { index, value, to: self.to.name(), limit },
            false => Cause::NotFinite { index, value: value.into() },
        }))
    }
}

/// Fills `dst` with the columns of the elements from `start` on.
fn repeat(columns: &[f32], start: usize, dst: &mut [f32]) {
    let rest_of_row = &columns[start % columns.len()..];
    let (head, rows) = dst.split_at_mut(rest_of_row.len().min(dst.len()));
    head.copy_from_slice(&rest_of_row[..head.len()]);
    for row in rows.chunks_mut(columns.len()) {
        row.copy_from_slice(&columns[..row.len()]);
    }
}

/// Adds in eight partial sums, which do not wait for each other.
fn sum(terms: &[f32]) -> f64 {
    let ((eights, rest), mut sums) = (terms.as_chunks::<8>(), [0.0; 8]);
    for eight in eights {
        sums = core::array::from_fn(|i| sums[i] + f64::from(eight[i]));
    }
    sums.into_iter().chain(rest.iter().copied().map(f64::from)).sum()
}
