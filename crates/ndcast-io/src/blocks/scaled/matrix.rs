//! Reading a window of codes or scales, however they are packed.

use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Caster;
use ndcast_quant::packing;
use ndcast_shape::{Layout, Shape};
use ndcast_tensor::{TensorCaster, TensorView};

use super::window::Window;
use crate::blocks::{Bytes, Elements, Pool, Producer, byte_len};
use crate::error::{Error, Result};
use crate::index::quantized::{Matrix, Packing};

/// So many codes of any width fill whole 32-bit words.
const WHOLE_WORDS: usize = 32;

pub(super) struct MatrixReader<'s> {
    elements: Elements<'s>,
    pub(super) dtype: DType,
    packing: Packing,
    /// The rows and columns of one matrix, as it is stored.
    shape: [usize; 2],
    transposed: bool,
}

impl<'s> MatrixReader<'s> {
    /// `size` is that of the stack once it is `transposed`.
    pub(super) fn new(
        elements: Elements<'s>,
        matrix: Matrix,
        [_, rows, cols]: [usize; 3],
        transposed: bool,
    ) -> Self {
        let shape = if transposed { [cols, rows] } else { [rows, cols] };
        let packing = match matrix.packing {
            Packing::AlongRows(bits)
                if bits == matrix.dtype.bits() && shape[1].is_multiple_of(32 / bits as usize) =>
            {
                Packing::Plain
            }
            packing => packing,
        };
        Self { elements, dtype: matrix.dtype, packing, shape, transposed }
    }

    pub(super) fn check_unchanged(&self) -> Result<()> {
        self.elements.check_unchanged()
    }

    /// The window's numbers in C order, as the matrix's dtype.
    pub(super) fn read<'p>(&'p self, window: &Window, pool: &'p Pool) -> Result<Bytes<'p>> {
        let stored = if self.transposed { window.transposed() } else { window.clone() };
        let is_nibbles = self.dtype.bits() == 4;
        let (mut bytes, held) = match self.packing {
            Packing::Plain | Packing::HighFirst if is_nibbles => {
                let is_one_row = stored.rows.len() == 1;
                let first = (stored.plane * self.shape[0] + stored.rows.start) * self.shape[1]
                    + stored.cols.start;
                let is_even = first.is_multiple_of(2)
                    && (is_one_row
                        || (self.shape[1].is_multiple_of(2)
                            && stored.cols.len().is_multiple_of(2)));
                if is_even && !self.transposed {
                    return self.nibbles(&stored, pool);
                }
                (self.spread_nibbles(&stored, is_even && !is_one_row, pool)?, stored.clone())
            }
            Packing::Plain | Packing::HighFirst => {
                let size = byte_len(self.dtype, 1);
                let cols = stored.cols.start * size..stored.cols.end * size;
                let shape = [self.shape[0], self.shape[1] * size];
                (self.gather(shape, &Window { cols, ..stored.clone() }, pool)?, stored.clone())
            }
            Packing::PairsDownColumns => (self.spread_rows(&stored, pool)?, stored.clone()),
            _ => self.unpack_words(&stored, pool)?,
        };
        if self.transposed || held.shape() != stored.shape() {
            bytes = self.pick(&bytes, &held, &stored, pool)?;
        }
        if is_nibbles {
            recast(&bytes, [DType::U8, DType::U4], window.count(), pool)
        } else {
            Ok(bytes)
        }
    }

    /// Four-bit codes, two to a byte, from a window whose rows start at the start of a byte.
    fn nibbles<'p>(&'p self, window: &Window, pool: &'p Pool) -> Result<Bytes<'p>> {
        let bytes = if window.rows.len() == 1 {
            let first = (window.plane * self.shape[0] + window.rows.start) * self.shape[1]
                + window.cols.start;
            self.bytes(first / 2..(first + window.cols.len()).div_ceil(2), pool)?
        } else {
            let cols = window.cols.start / 2..window.cols.end / 2;
            self.gather(
                [self.shape[0], self.shape[1] / 2],
                &Window { cols, ..window.clone() },
                pool,
            )?
        };
        if self.packing != Packing::HighFirst {
            return Ok(bytes);
        }
        let mut buffer = bytes.into_buffer(pool);
        packing::swap_nibbles(&mut buffer);
        Ok(buffer.into())
    }

    /// Four-bit codes, one to a byte.
    fn spread_nibbles<'p>(
        &'p self,
        window: &Window,
        is_even: bool,
        pool: &'p Pool,
    ) -> Result<Bytes<'p>> {
        if is_even {
            return recast(
                &self.nibbles(window, pool)?,
                [DType::U4, DType::U8],
                window.count(),
                pool,
            );
        }
        let mut codes = pool.take(window.count());
        let high_first = usize::from(self.packing == Packing::HighFirst);
        for (row, codes) in window.rows.clone().zip(codes.chunks_exact_mut(window.cols.len())) {
            let first = (window.plane * self.shape[0] + row) * self.shape[1] + window.cols.start;
            let bytes = self.bytes(first / 2..(first + codes.len()).div_ceil(2), pool)?;
            for (code, index) in codes.iter_mut().zip(first % 2..) {
                *code = bytes[index / 2] >> ((index + high_first) % 2 * 4) & 0xf;
            }
        }
        Ok(codes.into())
    }

    /// Four-bit codes that are paired down the columns, one to a byte.
    fn spread_rows<'p>(&'p self, window: &Window, pool: &'p Pool) -> Result<Bytes<'p>> {
        let (pairs, width) = (window.cover([2, 1]), window.cols.len());
        let bytes = self.gather([self.shape[0] / 2, self.shape[1]], &pairs, pool)?;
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

    /// Codes from 32-bit words, one to a byte, and the window that they fill. It holds `window`.
    fn unpack_words<'p>(&'p self, window: &Window, pool: &'p Pool) -> Result<(Bytes<'p>, Window)> {
        let (packing, axis) = match self.packing {
            Packing::AlongRows(bits) | Packing::Decremented(bits) => {
                (packing::Packing::along_rows(bits), 1)
            }
            Packing::DownColumns(bits) => (packing::Packing::down_columns(bits), 0),
            _ => (Ok(packing::Packing::interleaved()), 1),
        };
        let packing = packing.map_err(Error::scaling)?;
        let mut held = window.clone();
        let range = if axis == 0 { &mut held.rows } else { &mut held.cols };
        *range = range.start - range.start % WHOLE_WORDS
            ..range.end.next_multiple_of(WHOLE_WORDS).min(self.shape[axis]);

        let [top, left] = packing.packed_shape([held.rows.start, held.cols.start]);
        let [bottom, right] = packing.packed_shape([held.rows.end, held.cols.end]);
        let [height, width] = packing.packed_shape(self.shape);
        let words = Window { plane: held.plane, rows: top..bottom, cols: 4 * left..4 * right };
        let mut words = self.gather([height, 4 * width], &words, pool)?;
        if let Packing::Decremented(bits) = self.packing {
            let (ones, mut buffer) = (u32::MAX / ((1 << bits) - 1), words.into_buffer(pool));
            for word in buffer.as_chunks_mut().0 {
                *word = u32::from_ne_bytes(*word).wrapping_add(ones).to_ne_bytes();
            }
            words = buffer.into();
        }
        let mut codes = pool.take(held.count());
        packing.unpack(held.shape(), &words, &mut codes).map_err(Error::scaling)?;
        Ok((codes.into(), held))
    }

    /// Takes the `wanted` window out of the `held` one, and transposes it if need be.
    fn pick<'p>(
        &self,
        bytes: &[u8],
        held: &Window,
        wanted: &Window,
        pool: &'p Pool,
    ) -> Result<Bytes<'p>> {
        let dtype = if self.dtype.bits() < 8 { DType::U8 } else { self.dtype };
        let offset = (wanted.rows.start - held.rows.start) * held.cols.len() + wanted.cols.start
            - held.cols.start;
        let layout = Shape::new(wanted.shape())
            .and_then(|shape| Layout::new(shape, &[held.cols.len().cast_signed(), 1], offset))
            .expect("one window lies within the other");
        let layout = if self.transposed { layout.transpose() } else { layout };
        let view = TensorView::new(dtype, layout, bytes).map_err(Error::reordering)?;
        let mut picked = pool.take(byte_len(dtype, wanted.count()));
        let copy = Caster::new(dtype, dtype).map_err(Error::casting)?;
        TensorCaster::new(copy).run(&view, &mut picked).map_err(Error::reordering)?;
        Ok(picked.into())
    }

    /// A window of the entry's bytes, taken as matrices of this shape.
    fn gather<'p>(
        &'p self,
        [height, width]: [usize; 2],
        window: &Window,
        pool: &'p Pool,
    ) -> Result<Bytes<'p>> {
        let start = |row: usize| (window.plane * height + row) * width + window.cols.start;
        let len = window.cols.len();
        if len == width || window.rows.len() == 1 {
            return self
                .bytes(start(window.rows.start)..start(window.rows.start) + window.count(), pool);
        }
        let mut buffer = pool.take(window.count());
        for (row, part) in window.rows.clone().zip(buffer.chunks_exact_mut(len)) {
            part.copy_from_slice(&self.bytes(start(row)..start(row) + len, pool)?);
        }
        Ok(buffer.into())
    }

    /// A range of the entry's bytes, whatever its dtype.
    fn bytes<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Bytes<'p>> {
        let dtype = self.elements.dtype();
        let bits = dtype.bits() as usize;
        let elements = 8 * range.start / bits
            ..(8 * range.end).div_ceil(bits).min(self.elements.element_count());
        let skipped = range.start - byte_len(dtype, elements.start);
        let bytes =
            self.elements.block(elements, pool)?.in_order(dtype, ByteOrder::NATIVE, pool)?.bytes;
        if bytes.len() == range.len() {
            return Ok(bytes);
        }
        let mut part = pool.take(range.len());
        part.copy_from_slice(&bytes[skipped..][..range.len()]);
        Ok(part.into())
    }
}

/// `count` elements as another dtype.
pub(super) fn recast<'p>(
    bytes: &[u8],
    [from, to]: [DType; 2],
    count: usize,
    pool: &'p Pool,
) -> Result<Bytes<'p>> {
    let mut target = pool.take(byte_len(to, count));
    Caster::new(from, to)
        .and_then(|caster| caster.run(bytes, &mut target, count))
        .map_err(Error::casting)?;
    Ok(target.into())
}
