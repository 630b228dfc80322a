//! Reading a window of codes or scales, however they are packed.

use ndcast_dtype::DType;
use ndcast_quant::formula::{Arrangement, Part};
use ndcast_quant::packing::{self, Packing};

use crate::cast::recast;
use crate::error::Result;
use crate::pool::{Bytes, Pool, byte_len};
use crate::producer::{Producer, copy_view};
use crate::tiles::Runs;
use crate::window::Window;

/// The rows and columns of numbers or words that hold a matrix of this `shape`.
pub(crate) fn stored_shape(arrangement: Arrangement, shape: [usize; 2]) -> [usize; 2] {
    match arrangement {
        Arrangement::Words(packing) | Arrangement::DecrementedWords(packing) => {
            packing.packed_shape(shape)
        }
        _ => shape,
    }
}

pub(super) struct MatrixReader<'s> {
    /// It gives the tensor's bytes, in any order.
    bytes: Box<dyn Producer + 's>,
    pub(super) dtype: DType,
    arrangement: Arrangement,
    /// The rows and columns of one matrix.
    shape: [usize; 2],
}

impl<'s> MatrixReader<'s> {
    pub(super) fn new(part: Part<Box<dyn Producer + 's>>, [_, rows, cols]: [usize; 3]) -> Self {
        let bits = part.dtype.bits();
        let fills_words = Packing::along_rows(bits).is_ok_and(|plain| {
            part.arrangement == Arrangement::Words(plain) && cols.is_multiple_of(32 / bits as usize)
        });
        let arrangement = if fills_words { Arrangement::Plain } else { part.arrangement };
        Self { bytes: part.tensor, dtype: part.dtype, arrangement, shape: [rows, cols] }
    }

    pub(super) fn check_unchanged(&self) -> Result<()> {
        self.bytes.check_unchanged()
    }

    /// The window's numbers in C order, as the matrix's dtype.
    pub(super) fn read<'p>(&'p self, window: &Window, pool: &'p Pool) -> Result<Bytes<'p>> {
        let ([rows, cols], is_nibbles) = (self.shape, self.dtype.bits() == 4);
        let codes = match self.arrangement {
            Arrangement::Plain | Arrangement::HighFirst if is_nibbles => {
                return self.nibbles(window, pool);
            }
            Arrangement::Plain | Arrangement::HighFirst => {
                return self.gather([rows, cols], window, byte_len(self.dtype, 1), pool);
            }
            Arrangement::PairsDownColumns => self.spread_rows(window, pool)?,
            Arrangement::Words(packing) | Arrangement::DecrementedWords(packing) => {
                self.unpack(packing, window, pool)?
            }
        };
        if is_nibbles {
            recast(&codes, [DType::U8, DType::U4], window.count(), pool)
        } else {
            Ok(codes)
        }
    }

    /// Four-bit codes, two to a byte.
    fn nibbles<'p>(&'p self, window: &Window, pool: &'p Pool) -> Result<Bytes<'p>> {
        let runs = Self::runs(self.shape, window);
        let in_order = |bytes: Bytes<'p>| {
            if self.arrangement != Arrangement::HighFirst {
                return bytes;
            }
            let mut buffer = bytes.into_buffer(pool);
            packing::swap_nibbles(&mut buffer);
            buffer.into()
        };
        let padded = Runs {
            len: if runs.count() == 1 { runs.len.next_multiple_of(2) } else { runs.len },
            ..runs.clone()
        };
        if let Some(bytes) = padded.in_units([1, 2]) {
            return self.read_runs(&bytes, pool).map(in_order);
        }

        // Some row starts or ends within a byte, so all that the rows span is spread out first.
        let span = runs.span();
        let bytes = Runs::rows(span.start / 2, span.end.div_ceil(2) - span.start / 2, 1, 0);
        let spread = recast(
            &in_order(self.read_runs(&bytes, pool)?),
            [DType::U4, DType::U8],
            2 * bytes.len,
            pool,
        )?;
        let mut codes = pool.take(window.count());
        copy_view(DType::U8, runs.layout_from(2 * bytes.first), &spread, &mut codes)?;
        recast(&codes, [DType::U8, DType::U4], window.count(), pool)
    }

    /// Four-bit codes that are paired down the columns, one to a byte.
    fn spread_rows<'p>(&'p self, window: &Window, pool: &'p Pool) -> Result<Bytes<'p>> {
        let (pairs, width) = (window.cover([2, 1]), window.cols.len());
        let bytes = self.gather([self.shape[0] / 2, self.shape[1]], &pairs, 1, pool)?;
        let mut codes = pool.take(window.count());
        for (row, codes) in window.rows.clone().zip(codes.chunks_exact_mut(width)) {
            let bytes = &bytes[(row / 2 - pairs.rows.start) * width..];
            codes
                .iter_mut()
                .zip(bytes)
                .for_each(|(code, byte)| *code = byte >> (row % 2 * 4) & 0xf);
        }
        Ok(codes.into())
    }

    /// Codes from 32-bit words, one to a byte.
    fn unpack<'p>(
        &'p self,
        packing: Packing,
        window: &Window,
        pool: &'p Pool,
    ) -> Result<Bytes<'p>> {
        // So many codes fill whole words.
        let (axis, whole) = (packing.axis(), 32 >> packing.bits().trailing_zeros());
        let mut held = window.clone();
        let range = if axis == 0 { &mut held.rows } else { &mut held.cols };
        *range = range.start - range.start % whole
            ..range.end.next_multiple_of(whole).min(self.shape[axis]);

        let [top, left] = packing.packed_shape([held.rows.start, held.cols.start]);
        let [bottom, right] = packing.packed_shape([held.rows.end, held.cols.end]);
        let words = Window { plane: held.plane, rows: top..bottom, cols: left..right };
        let mut words = self.gather(packing.packed_shape(self.shape), &words, 4, pool)?;
        if self.arrangement == Arrangement::DecrementedWords(packing) {
            let (ones, mut buffer) =
                (u32::MAX / ((1 << packing.bits()) - 1), words.into_buffer(pool));
            for word in buffer.as_chunks_mut().0 {
                *word = u32::from_ne_bytes(*word).wrapping_add(ones).to_ne_bytes();
            }
            words = buffer.into();
        }
        let mut codes = pool.take(held.count());
        packing.unpack(held.shape(), &words, &mut codes)?;
        if held.shape() == window.shape() {
            return Ok(codes.into());
        }
        let (width, mut wanted) = (held.cols.len(), pool.take(window.count()));
        let first =
            (window.rows.start - held.rows.start) * width + window.cols.start - held.cols.start;
        let runs = Runs::rows(first, window.cols.len(), window.rows.len(), width);
        copy_view(DType::U8, runs.layout_from(0), &codes, &mut wanted).map(|()| wanted.into())
    }

    /// The runs that hold a window of matrices of this shape.
    fn runs([height, width]: [usize; 2], window: &Window) -> Runs {
        let first = (window.plane * height + window.rows.start) * width + window.cols.start;
        Runs::rows(first, window.cols.len(), window.rows.len(), width)
    }

    /// A window of matrices of this shape, whose elements have `size` bytes each.
    fn gather<'p>(
        &'p self,
        shape: [usize; 2],
        window: &Window,
        size: usize,
        pool: &'p Pool,
    ) -> Result<Bytes<'p>> {
        self.read_runs(
            &Self::runs(shape, window).in_units([size, 1]).expect("elements are whole bytes"),
            pool,
        )
    }

    fn read_runs<'p>(&'p self, runs: &Runs, pool: &'p Pool) -> Result<Bytes<'p>> {
        if runs.count() == 1 {
            return Ok(self.bytes.block(runs.span(), pool)?.bytes);
        }
        let mut buffer = pool.take(runs.element_count());
        self.bytes.gather(runs, &mut buffer, pool).map(|_| buffer.into())
    }
}
