//! A quantised weight's values, a block at a time.

use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;
use ndcast_quant::{Decoder, Scales, Values};

use super::matrix::{MatrixReader, recast};
use super::refusal;
use super::window::{Window, windows};
use crate::blocks::strided::STRIDED_BLOCK_LEN;
use crate::blocks::{BLOCK_LEN, Block, Bytes, Cast, Elements, Pool, Producer, byte_len, count_in};
use crate::error::{Error, ErrorKind, Result};
use crate::index::quantized::{Decoding, Global, Matrix, Zeros};

/// How many values are worked out as `f64` at a time.
const EXACT_COUNT: usize = 32 << 10;
/// The most columns of a transposed window. Unpacking may read 32 rows for the sake of one.
const WIDEST_TRANSPOSED: usize = 64 << 10;

pub(crate) struct Decoded<'s> {
    name: &'s str,
    decoding: &'s Decoding,
    /// From `f64`, in which a value is exact.
    cast: Cast,
    codes: MatrixReader<'s>,
    scales: MatrixReader<'s>,
    zeros: Option<MatrixReader<'s>>,
    biases: Option<MatrixReader<'s>>,
    nested: Option<MatrixReader<'s>>,
    /// Each column's block, unless blocks are runs of columns.
    groups: Option<Vec<u32>>,
}

/// One number for each block of a window.
struct Numbers<'p>(DType, Bytes<'p>);

impl<'s> Decoded<'s> {
    /// `open` gives the entry at a position, to be read in any order.
    pub(crate) fn open(
        name: &'s str,
        decoding: &'s Decoding,
        cast: Cast,
        open: &mut dyn FnMut(usize) -> Result<Elements<'s>>,
    ) -> Result<Self> {
        let groups = decoding.groups.map(|entry| read_groups(&open(entry)?, decoding));
        let mut reader = |matrix: Matrix, size| {
            Ok::<_, Error>(MatrixReader::new(
                open(matrix.entry)?,
                matrix,
                size,
                decoding.transposed,
            ))
        };
        let grid = decoding.grid();
        let zeros = match decoding.zeros {
            Zeros::Stored(matrix) | Zeros::LessOne(matrix, _) => Some(reader(matrix, grid)?),
            Zeros::None | Zeros::Constant(_) => None,
        };
        let nested = decoding.nested.as_ref();
        Ok(Self {
            name,
            decoding,
            cast,
            codes: reader(decoding.codes, decoding.size)?,
            scales: reader(decoding.scales, grid)?,
            zeros,
            biases: decoding.biases.map(|matrix| reader(matrix, grid)).transpose()?,
            nested: nested
                .map(|it| reader(it.scales, [1, 1, grid[2].div_ceil(it.block)]))
                .transpose()?,
            groups: groups.transpose().map_err(|error| error.in_tensor(name))?.flatten(),
        })
    }

    pub(crate) fn grid(&self) -> [usize; 3] {
        self.decoding.grid()
    }

    /// All the scales as `f64`, with the global scale applied.
    pub(crate) fn scales(&self) -> Result<Vec<f64>> {
        let (pool, grid, mut all) = (Pool::default(), self.decoding.grid(), Vec::new());
        for (_, window) in windows(grid, [1, 1], usize::MAX, 0..grid.iter().product()) {
            let Numbers(dtype, bytes) = self.read_scales(&window, &pool)?;
            let wide = recast(&bytes, [dtype, DType::F64], window.count(), &pool)?;
            all.extend(
                wide.as_chunks()
                    .0
                    .iter()
                    .map(|&bytes| f64::from_ne_bytes(bytes) * self.global(window.plane)),
            );
        }
        Ok(all)
    }

    fn global(&self, plane: usize) -> f64 {
        match &self.decoding.global {
            Global::None => 1.0,
            Global::Multipliers(all) => all[plane % all.len()].into(),
            Global::Divisor(divisor) => 1.0 / f64::from(*divisor),
        }
    }

    fn windows(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Window)> {
        let widest = if self.decoding.transposed { WIDEST_TRANSPOSED } else { usize::MAX };
        windows(self.decoding.size, self.sides(), widest, range)
    }

    /// The block that the decoder is given. Columns that are grouped at will get a scale each.
    fn sides(&self) -> [usize; 2] {
        let [height, width] = self.decoding.block;
        [height, if self.groups.is_some() { 1 } else { width }]
    }

    /// Decodes straight to the target, and says whether it is certain that no value was lost.
    fn decode_quickly(&self, range: Range<usize>, target: &mut [u8], pool: &Pool) -> Result<bool> {
        let to = self.cast.to();
        let mut is_lossless = true;
        for (first, window) in self.windows(range.clone()) {
            let target =
                &mut target[byte_len(to, first - range.start)..][..byte_len(to, window.count())];
            is_lossless &= self.decode(&window, first, to, target, pool)?;
        }
        Ok(is_lossless)
    }

    /// Decodes to `f64`, and casts that by the rules.
    fn decode_exactly(
        &self,
        range: Range<usize>,
        target: &mut [u8],
        pool: &Pool,
    ) -> Result<Losses> {
        let (to, mut losses) = (self.cast.to(), Losses::default());
        for start in range.clone().step_by(EXACT_COUNT) {
            let part = start..range.end.min(start + EXACT_COUNT);
            let mut wide = pool.take(byte_len(DType::F64, part.len()));
            for (first, window) in self.windows(part.clone()) {
                let wide = &mut wide[8 * (first - start)..][..8 * window.count()];
                self.decode(&window, first, DType::F64, wide, pool)?;
            }
            let block = Block {
                bytes: wide.into(),
                byte_order: ByteOrder::NATIVE,
                losses: Losses::default(),
            };
            let block = self.cast.apply(block, part, pool)?;
            target[byte_len(to, start - range.start)..][..block.bytes.len()]
                .copy_from_slice(&block.bytes);
            losses += block.losses;
        }
        Ok(losses)
    }

    /// Decodes a window, and says whether it is certain that no value overflowed or became zero.
    fn decode(
        &self,
        window: &Window,
        first: usize,
        to: DType,
        target: &mut [u8],
        pool: &Pool,
    ) -> Result<bool> {
        let cover = window.cover(self.sides());
        let stored = self.per_block(&cover, pool, |window| self.read_scales(window, pool))?;
        let zeros = self.per_block(&cover, pool, |window| self.read_zeros(window, pool))?;
        let biases = self
            .biases
            .as_ref()
            .map(|reader| reader.read(&cover, pool).map(|it| Numbers(reader.dtype, it)));
        let biases = biases.transpose()?;
        let codes = self.codes.read(window, pool)?;

        let mut run = || {
            let mut scales = Scales::new(window.grid(self.sides()), stored.values())?;
            if !matches!(self.decoding.zeros, Zeros::None) {
                scales = scales.zero_points(zeros.values())?;
            }
            scales = biases.as_ref().map_or(Ok(scales), |biases| scales.biases(biases.values()))?;
            scales = match self.decoding.global {
                Global::None => scales,
                Global::Multipliers(_) => {
                    scales.global_multiplier(self.global(window.plane) as f32)
                }
                Global::Divisor(divisor) => scales.global_divisor(divisor),
            };
            let decoder = match &self.decoding.codebook {
                Some(codebook) => Decoder::with_codebook(codebook, to),
                None => Decoder::new(self.codes.dtype, to),
            };
            decoder?.run_counting(&scales, &codes, target)
        };
        let overflowed = run().map_err(|error| refusal(error, first))?;
        Ok(to == DType::F64
            || (overflowed == 0
                && self.least_step(&stored, cover.count(), pool)?
                    * self.global(window.plane).abs()
                    >= to.min_positive()))
    }

    /// A bound on how small a value that is not zero can be, before any global scale.
    fn least_step(
        &self,
        Numbers(dtype, bytes): &Numbers<'_>,
        count: usize,
        pool: &Pool,
    ) -> Result<f64> {
        let scales = recast(bytes, [*dtype, DType::F32], count, pool)?;
        // One less than the bits of a magnitude, so that zero is the greatest.
        let ranks = scales
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| (u32::from_ne_bytes(bytes) << 1 >> 1).wrapping_sub(1));
        let least =
            ranks.min().and_then(|rank| rank.checked_add(1)).map_or(f32::MAX, f32::from_bits);
        let code = match &self.decoding.codebook {
            Some(values) => values
                .iter()
                .map(|it| f64::from(it.abs()))
                .filter(|&it| it > 0.0)
                .fold(1.0, f64::min),
            // A sum can be as small as the last bit of its terms.
            None if self.biases.is_some() => 0.5_f64.powi(dtype.precision().cast_signed()),
            None => self.codes.dtype.min_positive(),
        };
        Ok(f64::from(least) * code)
    }

    /// The numbers that `read` gives for a window of the grid, by way of the columns' groups.
    fn per_block<'p>(
        &self,
        cover: &Window,
        pool: &'p Pool,
        read: impl Fn(&Window) -> Result<Numbers<'p>>,
    ) -> Result<Numbers<'p>> {
        let Some(groups) = &self.groups else { return read(cover) };
        let across = self.decoding.grid()[2];
        let Numbers(dtype, rows) = read(&Window { cols: 0..across, ..cover.clone() })?;
        let size = byte_len(dtype, 1);
        let mut picked = pool.take(cover.count() * size);
        for (row, picked) in
            rows.chunks_exact(across * size).zip(picked.chunks_exact_mut(cover.cols.len() * size))
        {
            for (&group, picked) in
                groups[cover.cols.clone()].iter().zip(picked.chunks_exact_mut(size))
            {
                picked.copy_from_slice(&row[group as usize * size..][..size]);
            }
        }
        Ok(Numbers(dtype, picked.into()))
    }

    fn read_scales<'p>(&'p self, window: &Window, pool: &'p Pool) -> Result<Numbers<'p>> {
        let stored = self.scales.read(window, pool)?;
        let Some((nested, reader)) = self.decoding.nested.as_ref().zip(self.nested.as_ref()) else {
            return Ok(Numbers(self.scales.dtype, stored));
        };
        let cover = window.cover([1, nested.block]);
        let outer = reader.read(&cover, pool)?;
        let (outer, mut scales) = (outer.as_chunks().0, pool.take(8 * stored.len()));
        for ((scale, &code), col) in
            scales.as_chunks_mut().0.iter_mut().zip(&*stored).zip(window.cols.clone())
        {
            let outer = f32::from_ne_bytes(outer[col / nested.block - cover.cols.start]);
            *scale = (f64::from(nested.codebook[usize::from(code)]) * f64::from(outer)
                + nested.offset)
                .to_ne_bytes();
        }
        Ok(Numbers(DType::F64, scales.into()))
    }

    fn read_zeros<'p>(&'p self, window: &Window, pool: &'p Pool) -> Result<Numbers<'p>> {
        let Some(reader) = &self.zeros else {
            let Zeros::Constant(zero) = self.decoding.zeros else {
                return Ok(Numbers(DType::U8, Bytes::Borrowed(&[])));
            };
            let mut zeros = pool.take(window.count());
            zeros.fill(zero);
            return Ok(Numbers(DType::U8, zeros.into()));
        };
        let mut zeros = reader.read(window, pool)?;
        if let Zeros::LessOne(_, bits) = self.decoding.zeros {
            let mut buffer = zeros.into_buffer(pool);
            buffer.iter_mut().for_each(|zero| *zero = zero.wrapping_add(1) & u8::MAX >> (8 - bits));
            zeros = buffer.into();
        }
        if let Some(middle) = self.decoding.symmetric_zero
            && let Some(zero) = zeros.iter().find(|&&zero| zero != middle)
        {
            let message = format!(
                "the config says that it is symmetric, but in the config's format a zero point is \
                 {zero} and not {middle}, so its sym or its checkpoint_format is wrong"
            );
            return Err(Error::new(ErrorKind::Scale, message));
        }
        Ok(Numbers(reader.dtype, zeros))
    }
}

impl Numbers<'_> {
    fn values(&self) -> Values<'_> {
        Values::new(self.0, &self.1)
    }
}

/// Each column's block, unless that only says what the block's width does.
fn read_groups(elements: &Elements<'_>, decoding: &Decoding) -> Result<Option<Vec<u32>>> {
    let (pool, dtype, count) = (Pool::default(), elements.dtype(), elements.element_count());
    let stored = elements.block(0..count, &pool)?.in_order(dtype, ByteOrder::NATIVE, &pool)?;
    let wide = recast(&stored.bytes, [dtype, DType::I64], count, &pool)?;
    let across = decoding.grid()[2];
    let group = |(col, &bytes): (usize, &[u8; 8])| {
        let group = i64::from_ne_bytes(bytes);
        u32::try_from(group).ok().filter(|&group| (group as usize) < across).ok_or_else(|| {
            Error::new(
                ErrorKind::Scale,
                format_args!("its g_idx puts column {col} in group {group}, of {across}"),
            )
        })
    };
    let groups: Vec<u32> =
        wide.as_chunks().0.iter().enumerate().map(group).collect::<Result<_>>()?;
    let is_plain =
        groups.iter().enumerate().all(|(col, &group)| group as usize == col / decoding.block[1]);
    Ok((!is_plain).then_some(groups))
}

impl Producer for Decoded<'_> {
    fn dtype(&self) -> DType {
        self.cast.to()
    }

    fn element_count(&self) -> usize {
        self.decoding.shape.element_count()
    }

    fn block_count(&self) -> usize {
        let count = count_in(self.block_len(), [DType::F16, self.cast.to()]);
        // Whole rows are read in one piece.
        let rows = self.decoding.size[2].saturating_mul(2);
        if (1..=count).contains(&rows) { count - count % rows } else { count }
    }

    fn block_len(&self) -> usize {
        if self.decoding.transposed { STRIDED_BLOCK_LEN / 2 } else { BLOCK_LEN }
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let to = self.cast.to();
        let mut target = pool.take(byte_len(to, range.len()));
        let is_direct =
            matches!(to, DType::F16 | DType::BF16 | DType::F32) && !self.cast.is_exact();
        let mut decode = || {
            if is_direct && self.decode_quickly(range.clone(), &mut target, pool)? {
                return Ok(Losses::default());
            }
            self.decode_exactly(range.clone(), &mut target, pool)
        };
        let losses = decode().map_err(|error| error.in_tensor(self.name))?;
        Ok(Block { bytes: target.into(), byte_order: ByteOrder::NATIVE, losses })
    }

    fn check_unchanged(&self) -> Result<()> {
        let others = [&self.zeros, &self.biases, &self.nested].into_iter().flatten();
        [&self.codes, &self.scales]
            .into_iter()
            .chain(others)
            .try_for_each(MatrixReader::check_unchanged)
    }
}
