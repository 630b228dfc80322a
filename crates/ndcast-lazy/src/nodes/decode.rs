//! A quantised weight's values, a block at a time.

use std::ops::Range;

use ndcast_dtype::DType;
use ndcast_kernels::Losses;
use ndcast_quant::formula::{Arrangement, Formula, Global, Nested, Part, Zeros};
use ndcast_quant::{Decoder, Scales, Values};

use super::matrix::MatrixReader;
use crate::cast::{Cast, recast};
use crate::error::{Error, Result};
use crate::pool::{Bytes, Pool, byte_len};
use crate::producer::{BLOCK_SIZE, Block, Producer, gather_from_blocks};
use crate::tiles::Runs;
use crate::window::{Window, stretch, windows};

pub(crate) struct Decoded<'s> {
    formula: Formula<()>,
    /// From `f64`, in which a value is exact, to a float of 16 bits or more.
    cast: Cast,
    codes: MatrixReader<'s>,
    scales: MatrixReader<'s>,
    zeros: Option<MatrixReader<'s>>,
    biases: Option<MatrixReader<'s>>,
    /// The values of the codes that the scales are, and the scales of those.
    nested: Option<(Vec<f64>, MatrixReader<'s>)>,
    codebook: Option<Vec<f32>>,
    /// One for all the matrices or one for each, if there is a global scale.
    globals: Vec<f64>,
    /// Each column's block, unless blocks are runs of columns.
    groups: Option<Vec<u32>>,
}

/// One number for each block of a window.
struct Numbers<'p>(DType, Bytes<'p>);

impl<'s> Decoded<'s> {
    /// `bytes` opens a tensor's bytes, to be read in any order, and `values` reads all its values.
    pub(crate) fn open<T>(
        formula: &'s Formula<T>,
        cast: Cast,
        values: &dyn Fn(&'s T) -> Result<Vec<f64>>,
        bytes: &mut dyn FnMut(&'s T) -> Result<Box<dyn Producer + 's>>,
    ) -> Result<Self> {
        let (grid, narrowed) =
            (formula.grid(), |all: Vec<f64>| all.into_iter().map(|it| it as f32).collect());
        let nested = formula.nested.as_ref().map(|Nested { codebook, scales, block, .. }| {
            let part = Part {
                tensor: bytes(scales)?,
                dtype: DType::F32,
                arrangement: Arrangement::Plain,
                is_transposed: false,
            };
            Ok::<_, Error>((
                values(codebook)?,
                MatrixReader::new(part, [1, 1, grid[2].div_ceil(*block)]),
            ))
        });
        let nested = nested.transpose()?;
        let mut reader = |&Part { ref tensor, dtype, arrangement, is_transposed }: &'s Part<T>,
                          size| {
            bytes(tensor).map(|tensor| {
                MatrixReader::new(Part { tensor, dtype, arrangement, is_transposed }, size)
            })
        };
        let groups = formula.groups.as_ref().map(|groups| column_groups(&values(groups)?, formula));
        Ok(Self {
            formula: formula.try_map(|_| Ok::<_, Error>(()))?,
            cast,
            codes: reader(&formula.codes, formula.size)?,
            scales: reader(&formula.scales, grid)?,
            zeros: match &formula.zeros {
                Zeros::Stored(part) | Zeros::LessOne(part, _) => Some(reader(part, grid)?),
                Zeros::None | Zeros::Constant(_) => None,
            },
            biases: formula.biases.as_ref().map(|part| reader(part, grid)).transpose()?,
            nested,
            codebook: formula.codebook.as_ref().map(values).transpose()?.map(narrowed),
            globals: match &formula.global {
                Global::None => vec![1.0],
                Global::Multiplier(tensor) | Global::Divisor(tensor) => values(tensor)?,
                Global::FixedDivisor(divisor) => vec![(*divisor).into()],
            },
            groups: groups.transpose()?.flatten(),
        })
    }

    /// All the scales as `f64`, with the global scale applied.
    pub(crate) fn scales(&self) -> Result<Vec<f64>> {
        let (pool, grid, mut all) = (Pool::default(), self.formula.grid(), Vec::new());
        for (_, window) in windows(grid, [1, 1], 0..grid.iter().product()) {
            let Numbers(dtype, bytes) = self.read_scales(&window, &pool)?;
            let (wide, global) = (
                recast(&bytes, [dtype, DType::F64], window.count(), &pool)?,
                self.multiplier(&window),
            );
            all.extend(wide.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes) * global));
        }
        Ok(all)
    }

    fn global(&self, window: &Window) -> f32 {
        self.globals[window.plane % self.globals.len()] as f32
    }

    /// What the global scale multiplies a window's values by.
    fn multiplier(&self, window: &Window) -> f64 {
        let global = f64::from(self.global(window));
        if matches!(self.formula.global, Global::Multiplier(())) { global } else { 1.0 / global }
    }

    /// The block that the decoder is given. Columns that are grouped at will get a scale each.
    fn sides(&self) -> [usize; 2] {
        let [height, width] = self.formula.block;
        [height, if self.groups.is_some() { 1 } else { width }]
    }

    /// Decodes a window: straight to the target if no value can be lost, and otherwise by way of `f64`.
    fn decode_window(&self, window: &Window, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        let ([_, rows, cols], to) = (self.formula.size, self.cast.to());
        let first = (window.plane * rows + window.rows.start) * cols + window.cols.start;
        let decode = |to, target: &mut [u8]| {
            self.decode(window, to, target, pool).map_err(|error| error.offset_by(first))
        };
        if (to == DType::F64 || !self.cast.is_exact()) && decode(to, target)? {
            return Ok(Losses::default());
        }
        let mut wide = pool.take(byte_len(DType::F64, window.count()));
        decode(DType::F64, &mut wide)?;
        let len = if window.cols.len() == cols { window.count() } else { window.cols.len() };
        let rows = wide.chunks_exact(8 * len).zip(target.chunks_exact_mut(byte_len(to, len)));
        let cast = |(row, (wide, target))| {
            self.cast.apply(wide, target, len).map_err(|error| error.offset_by(first + row * cols))
        };
        rows.enumerate().map(cast).sum()
    }

    /// Decodes a rectangle of one matrix, which need not start where a block does.
    fn decode_rectangle(&self, all: &Window, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        let ([height, width], size) = (self.sides(), byte_len(self.cast.to(), 1));
        let (pitch, mut losses) = (all.cols.len() * size, Losses::default());
        let head = stretch(all.cols.start, all.cols.len(), width);
        let most = (self.block_len() / all.cols.len()).max(1);
        let most = if most > height { most - most % height } else { most };
        let mut row = all.rows.start;
        while row < all.rows.end {
            let rows = stretch(row, most.min(all.rows.end - row), height);
            let target = &mut target[(row - all.rows.start) * pitch..][..rows.len() * pitch];
            row = rows.end;
            if head == all.cols {
                losses += self.decode_window(&Window { rows, ..all.clone() }, target, pool)?;
                continue;
            }
            for cols in [head.clone(), head.end..all.cols.end] {
                let (start, len) = ((cols.start - head.start) * size, cols.len() * size);
                let mut part = pool.take(rows.len() * len);
                losses += self.decode_window(
                    &Window { plane: all.plane, rows: rows.clone(), cols },
                    &mut part,
                    pool,
                )?;
                for (row, part) in target.chunks_exact_mut(pitch).zip(part.chunks_exact(len)) {
                    row[start..][..len].copy_from_slice(part);
                }
            }
        }
        Ok(losses)
    }

    /// Decodes consecutive elements.
    fn decode_range(&self, range: Range<usize>, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        let to = self.cast.to();
        let decode = |(first, window): (usize, Window)| {
            let target =
                &mut target[byte_len(to, first - range.start)..][..byte_len(to, window.count())];
            self.decode_window(&window, target, pool)
        };
        windows(self.formula.size, self.sides(), range.clone()).map(decode).sum()
    }

    /// Decodes a window, and says whether it is certain that no value overflowed or became zero.
    fn decode(&self, window: &Window, to: DType, target: &mut [u8], pool: &Pool) -> Result<bool> {
        let cover = window.cover(self.sides());
        let stored = self.per_block(&cover, pool, |window| self.read_scales(window, pool))?;
        let zeros = self.per_block(&cover, pool, |window| self.read_zeros(window, pool))?;
        let biases = self
            .biases
            .as_ref()
            .map(|reader| reader.read(&cover, pool).map(|it| Numbers(reader.dtype, it)));
        let biases = biases.transpose()?;
        let codes = self.codes.read(window, pool)?;

        let mut scales = Scales::new(window.grid(self.sides()), stored.values())?;
        if !matches!(self.formula.zeros, Zeros::None) {
            scales = scales.zero_points(zeros.values())?;
        }
        scales = biases.as_ref().map_or(Ok(scales), |biases| scales.biases(biases.values()))?;
        scales = match self.formula.global {
            Global::None => scales,
            Global::Multiplier(()) => scales.global_multiplier(self.global(window)),
            Global::Divisor(()) | Global::FixedDivisor(_) => {
                scales.global_divisor(self.global(window))
            }
        };
        let decoder = match &self.codebook {
            Some(codebook) => Decoder::with_codebook(codebook, to),
            None => Decoder::new(self.codes.dtype, to),
        };
        let overflowed = decoder?.run_counting(&scales, &codes, target)?;
        let least = || {
            Ok::<_, Error>(
                self.least_step(&stored, cover.count(), pool)? * self.multiplier(window).abs(),
            )
        };
        Ok(to == DType::F64 || (overflowed == 0 && least()? >= to.min_positive()))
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
        let code = match &self.codebook {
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
        let across = self.formula.grid()[2];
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
        let Some((nested, (codebook, reader))) =
            self.formula.nested.as_ref().zip(self.nested.as_ref())
        else {
            return Ok(Numbers(self.scales.dtype, stored));
        };
        let cover = window.cover([1, nested.block]);
        let outer = reader.read(&cover, pool)?;
        let (outer, mut scales) = (outer.as_chunks().0, pool.take(8 * stored.len()));
        for ((scale, &code), col) in
            scales.as_chunks_mut().0.iter_mut().zip(&*stored).zip(window.cols.clone())
        {
            let outer = f32::from_ne_bytes(outer[col / nested.block - cover.cols.start]);
            *scale = (codebook[usize::from(code)] * f64::from(outer) + nested.offset).to_ne_bytes();
        }
        Ok(Numbers(DType::F64, scales.into()))
    }

    fn read_zeros<'p>(&'p self, window: &Window, pool: &'p Pool) -> Result<Numbers<'p>> {
        let Some(reader) = &self.zeros else {
            let Zeros::Constant(zero) = self.formula.zeros else {
                return Ok(Numbers(DType::U8, Bytes::borrowed(&[])));
            };
            let mut zeros = pool.take(window.count());
            zeros.fill(zero);
            return Ok(Numbers(DType::U8, zeros.into()));
        };
        let mut zeros = reader.read(window, pool)?;
        if let Zeros::LessOne(_, bits) = self.formula.zeros {
            let mut buffer = zeros.into_buffer(pool);
            buffer.iter_mut().for_each(|zero| *zero = zero.wrapping_add(1) & u8::MAX >> (8 - bits));
            zeros = buffer.into();
        }
        if let Some(middle) = self.formula.symmetric_zero
            && let Some(zero) = zeros.iter().find(|&&zero| zero != middle)
        {
            let message = format!(
                "the config says that it is symmetric, but in the config's format a zero point is \
                 {zero} and not {middle}, so its sym or its checkpoint_format is wrong"
            );
            return Err(Error::Contradiction(message));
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
fn column_groups<T>(stated: &[f64], formula: &Formula<T>) -> Result<Option<Vec<u32>>> {
    let across = formula.grid()[2];
    if let Some((col, group)) =
        stated.iter().enumerate().find(|(_, group)| !(0.0..across as f64).contains(group))
    {
        return Err(Error::Contradiction(format!(
            "its g_idx puts column {col} in group {group}, of {across}"
        )));
    }
    let is_plain =
        stated.iter().enumerate().all(|(col, &group)| group as usize == col / formula.block[1]);
    Ok((!is_plain).then(|| stated.iter().map(|&group| group as u32).collect()))
}

impl Producer for Decoded<'_> {
    fn dtype(&self) -> DType {
        self.cast.to()
    }

    fn element_count(&self) -> usize {
        self.formula.size.iter().product()
    }

    fn block_len(&self) -> usize {
        // Whole rows are read in one piece, and a word may hold codes from eight of them.
        let (len, cols) = (BLOCK_SIZE / byte_len(self.cast.to(), 1), self.formula.size[2]);
        let rows = [8, 2]
            .map(|rows| cols.saturating_mul(rows))
            .into_iter()
            .find(|rows| (1..=len).contains(rows));
        rows.map_or(len, |rows| len - len % rows)
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let mut target = pool.take(byte_len(self.cast.to(), range.len()));
        self.decode_range(range, &mut target, pool).map(|losses| Block::native(target, losses))
    }

    fn gather(&self, runs: &Runs, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        let ([_, rows, cols], size) = (self.formula.size, byte_len(self.cast.to(), 1));
        let (first_row, col, mut losses) =
            (runs.first / cols, runs.first % cols, Losses::default());
        match runs.steps[..] {
            [] => {
                let (span, len) = (runs.span(), self.block_len());
                for (start, target) in span.step_by(len).zip(target.chunks_mut(len * size)) {
                    losses +=
                        self.decode_range(start..start + target.len() / size, target, pool)?;
                }
            }
            [[count, pitch]] if pitch == cols && col + runs.len <= cols => {
                for plane in first_row / rows..(first_row + count).div_ceil(rows) {
                    let held =
                        first_row.max(plane * rows)..(first_row + count).min((plane + 1) * rows);
                    let window = Window {
                        plane,
                        rows: held.start - plane * rows..held.end - plane * rows,
                        cols: col..col + runs.len,
                    };
                    losses += self.decode_rectangle(
                        &window,
                        &mut target[(held.start - first_row) * runs.len * size..],
                        pool,
                    )?;
                }
            }
            _ => return gather_from_blocks(self, runs, target, pool),
        }
        Ok(losses)
    }

    fn check_unchanged(&self) -> Result<()> {
        let others = self
            .zeros
            .iter()
            .chain(&self.biases)
            .chain(self.nested.iter().map(|(_, reader)| reader));
        [&self.codes, &self.scales]
            .into_iter()
            .chain(others)
            .try_for_each(MatrixReader::check_unchanged)
    }
}
