//! Quantising a matrix: its codes a block at a time, and its scales on the way.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;
use ndcast_quant::{Distortion, Encoder, Grid, Recipe, Scales, largest_magnitudes, packing};

use crate::error::{Error, Result};
use crate::pipeline::{Consumer, Pipeline};
use crate::pool::{Pool, byte_len, lock};
use crate::producer::{Block, Producer, Values};
use crate::window::windows;

/// The most elements under one scale for which it is chosen as they are encoded.
const LONGEST_GROUP: usize = 128 << 10;

/// How a matrix is quantised. Four-bit codes come in groups that fill whole words and whole rows.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    /// Its rows and columns.
    pub shape: [usize; 2],
    /// Those of a block, which has one scale.
    pub block: [usize; 2],
    /// How a scale is chosen.
    pub recipe: Recipe,
    /// A second scale, which divides the decoded values.
    pub global: Option<f32>,
}

/// What is left of a quantised matrix once its codes have been given out.
#[derive(Debug)]
#[non_exhaustive]
pub struct Encoded {
    /// One for each block, in the recipe's dtype and the host's byte order.
    pub scales: Vec<u8>,
    /// How far the codes are from the values.
    pub distortion: Distortion,
}

impl Encoding {
    /// The length of the runs of elements that have a scale each, if the blocks are such runs.
    fn group(&self) -> Option<usize> {
        let [height, width] = self.block;
        (height == 1 && width <= LONGEST_GROUP && self.shape[1].is_multiple_of(width))
            .then_some(width)
    }

    /// Whether the scales must be chosen first, from [each block's peak](Pipeline::largest_magnitudes).
    pub fn needs_peaks(&self) -> bool {
        self.group().is_none()
    }

    /// The rows and columns of scales.
    pub fn grid(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.shape[axis].div_ceil(self.block[axis]))
    }
}

impl Pipeline {
    /// The largest magnitude in each `block` of a matrix of this `shape`.
    ///
    /// # Errors
    /// If a value cannot be read or is not finite, or `poll` fails.
    pub fn largest_magnitudes(
        &self,
        values: &Values<'_>,
        [rows, cols]: [usize; 2],
        block: [usize; 2],
        poll: &mut (dyn FnMut() -> Result<()> + Send),
    ) -> Result<Vec<f32>> {
        let (dtype, across) = (values.dtype(), cols.div_ceil(block[1]));
        let (mut peaks, mut found, mut done) =
            (vec![0.0_f32; rows.div_ceil(block[0]) * across], Vec::new(), 0);
        self.run(values, ByteOrder::NATIVE, &mut |bytes, count| {
            for (first, window) in windows([1, rows, cols], block, done..done + count) {
                let values =
                    &bytes[byte_len(dtype, first - done)..][..byte_len(dtype, window.count())];
                let cover = window.cover(block);
                found.resize(cover.count(), 0.0);
                largest_magnitudes(
                    window.grid(block),
                    ndcast_quant::Values::new(dtype, values),
                    &mut found,
                )
                .map_err(|error| error.offset_by(first))?;
                let start = cover.rows.start * across + cover.cols.start;
                peaks[start..]
                    .iter_mut()
                    .zip(&found)
                    .for_each(|(peak, &found)| *peak = peak.max(found));
            }
            done += count;
            poll()
        })?;
        Ok(peaks)
    }

    /// Quantises a matrix of `f16`, `bf16` or `f32`, and gives its codes to `consumer`. `i4` codes are
    /// offset by 8. `peaks` is empty unless the encoding [needs them](Encoding::needs_peaks).
    ///
    /// # Errors
    /// If a value cannot be read or is not finite, or the consumer fails.
    pub fn encode(
        &self,
        values: &Values<'_>,
        encoding: Encoding,
        peaks: &[f32],
        consumer: &mut Consumer<'_>,
    ) -> Result<Encoded> {
        let size = byte_len(encoding.recipe.scale_dtype(), 1);
        let mut chosen = vec![0; peaks.len() * size];
        for (scale, &peak) in chosen.chunks_exact_mut(size).zip(peaks) {
            encoding.recipe.choose_for(peak, values.dtype(), scale)?;
        }
        let len = if encoding.needs_peaks() {
            0
        } else {
            encoding.grid().iter().product::<usize>() * size
        };
        let codes = Codes {
            values,
            encoding,
            chosen,
            found: vec![0; len].into(),
            distortions: Distortions::default(),
        };
        self.pump(&codes, ByteOrder::NATIVE, consumer)?;
        let distortion = codes.distortions.sum();
        let found = std::mem::take(&mut *lock(&codes.found));
        Ok(Encoded {
            scales: if encoding.needs_peaks() { codes.chosen } else { found },
            distortion,
        })
    }
}

struct Codes<'s> {
    values: &'s Values<'s>,
    encoding: Encoding,
    /// All the scales, if they are chosen first; and otherwise those that have been found so far.
    chosen: Vec<u8>,
    found: Mutex<Vec<u8>>,
    distortions: Distortions,
}

/// Each piece's, by its first element, so that their sum is the same on any thread count.
#[derive(Default)]
pub(crate) struct Distortions(Mutex<BTreeMap<usize, Distortion>>);

impl Distortions {
    pub(crate) fn add(&self, first: usize, distortion: Distortion) {
        lock(&self.0).insert(first, distortion);
    }

    pub(crate) fn sum(&self) -> Distortion {
        lock(&self.0).values().fold(Distortion::default(), |sum, &part| sum + part)
    }
}

impl Codes<'_> {
    /// Encodes `values`, which start at element `first`.
    fn encode(
        &self,
        grid: Grid,
        scales: &[u8],
        values: &[u8],
        codes: &mut [u8],
        first: usize,
    ) -> Result<()> {
        let Encoding { recipe, global, .. } = self.encoding;
        let scales = Scales::new(grid, ndcast_quant::Values::new(recipe.scale_dtype(), scales))?;
        let scales = global.map_or(scales, |global| scales.global_divisor(global));
        let encoder = Encoder::new(self.values.dtype(), recipe.code_dtype())?;
        let distortion = encoder
            .run_measuring(&scales, values, codes)
            .map_err(|error| error.offset_by(first))?;
        if recipe.code_dtype() == DType::I4 {
            packing::flip_offset(DType::I4, codes)?;
        }
        self.distortions.add(first, distortion);
        Ok(())
    }
}

impl Producer for Codes<'_> {
    fn dtype(&self) -> DType {
        self.encoding.recipe.code_dtype()
    }

    fn element_count(&self) -> usize {
        self.values.element_count()
    }

    fn block_len(&self) -> usize {
        // Whole groups, or whole words, and an even number of them.
        let unit = 2 * self.encoding.group().unwrap_or(8);
        (self.values.block_len() / unit).max(1) * unit
    }

    fn block_size(&self) -> usize {
        2 * self.values.0.block_size()
    }

    fn is_sequential(&self) -> bool {
        self.values.is_sequential()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let Encoding { shape: [rows, cols], block, recipe, .. } = self.encoding;
        let (from, size) = (self.values.dtype(), byte_len(recipe.scale_dtype(), 1));
        let values = self.values.read(range.clone(), pool)?;
        let mut codes = pool.take(byte_len(self.dtype(), range.len()));
        if let Some(group) = self.encoding.group() {
            let grid = Grid::groups(&[range.len()], 0, group)?;
            let mut scales = pool.take(grid.scale_count() * size);
            let chosen = recipe.choose(grid, ndcast_quant::Values::new(from, &values), &mut scales);
            chosen.map_err(|error| Error::from(error).offset_by(range.start))?;
            lock(&self.found)[range.start / group * size..][..scales.len()]
                .copy_from_slice(&scales);
            self.encode(grid, &scales, &values, &mut codes, range.start)?;
            return Ok(Block::native(codes, Losses::default()));
        }
        for (first, window) in windows([1, rows, cols], block, range.clone()) {
            let before = first - range.start;
            let part = |dtype| byte_len(dtype, before)..byte_len(dtype, before + window.count());
            let cover = window.cover(block);
            let start = cover.rows.start * self.encoding.grid()[1] + cover.cols.start;
            let scales = &self.chosen[start * size..][..cover.count() * size];
            self.encode(
                window.grid(block),
                scales,
                &values[part(from)],
                &mut codes[part(self.dtype())],
                first,
            )?;
        }
        Ok(Block::native(codes, Losses::default()))
    }

    fn check_unchanged(&self) -> Result<()> {
        self.values.check_unchanged()
    }
}
