//! Quantising a matrix: its codes a block at a time, and its scales on the way.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;
use ndcast_quant::packing::{self, Packing};
use ndcast_quant::{Distortion, Encoder, Grid, Recipe, ScaleSearch, Scales, largest_magnitudes};

use crate::error::{Error, Result};
use crate::pipeline::{Consumer, Pipeline};
use crate::pool::{Pool, byte_len, lock};
use crate::producer::{Block, Producer, Values};
use crate::window::windows;

/// The most elements under one scale for which it is chosen as they are encoded.
const LONGEST_GROUP: usize = 128 << 10;

/// How a matrix is quantised. Four-bit codes come in groups that fill whole words and whole rows.
#[derive(Clone, Copy, Debug)]
pub struct Encoding<'i> {
    /// Its rows and columns.
    pub shape: [usize; 2],
    /// Those of a block, which has one scale.
    pub block: [usize; 2],
    /// How a scale is chosen.
    pub recipe: Recipe,
    /// A second scale, which divides the decoded values.
    pub global: Option<f32>,
    /// Whether each block has a zero point. The codes must then be `i4`.
    pub has_zero_points: bool,
    /// Whether a search improves on the recipe. The codes must then have four bits.
    pub searches: bool,
    /// How much each column matters to a search. It is empty if all matter alike.
    pub importance: &'i [f32],
}

/// What is left of a quantised matrix once its codes have been given out.
#[derive(Debug)]
#[non_exhaustive]
pub struct Encoded {
    /// One for each block, in the recipe's dtype and the host's byte order.
    pub scales: Vec<u8>,
    /// One for each block, if there are any. They are offset as the codes are, and
    /// [packed down their columns](Packing::down_columns).
    pub zero_points: Vec<u8>,
    /// How far the codes are from the values.
    pub distortion: Distortion,
}

impl Encoding<'_> {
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

    /// Packs the zero points, which are `i4` in C order.
    fn pack(&self, mut zero_points: Vec<u8>) -> Result<Vec<u8>> {
        let (grid, packing) = (self.grid(), Packing::down_columns(4)?);
        packing::flip_offset(DType::I4, &mut zero_points)?;
        // Eight rows at a time make one row of words, and start a byte.
        let (mut words, mut bytes) = (vec![0; 4 * grid[0].div_ceil(8) * grid[1]], Vec::new());
        let len = 4 * grid[1].max(1);
        let bands = zero_points.chunks(len).zip(words.chunks_mut(len));
        for ((pairs, words), first) in bands.zip((0..).step_by(8)) {
            let rows = 8.min(grid[0] - first);
            bytes.clear();
            bytes.extend(pairs.iter().flat_map(|pair| [pair & 15, pair >> 4]));
            packing.pack([rows, grid[1]], &bytes[..rows * grid[1]], words)?;
        }
        Ok(words)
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
    /// If a value cannot be read or is not finite, the encoding's parts do not suit each other, or the
    /// consumer fails.
    pub fn encode(
        &self,
        values: &Values<'_>,
        encoding: Encoding<'_>,
        peaks: &[f32],
        consumer: &mut Consumer<'_>,
    ) -> Result<Encoded> {
        let Encoding { shape: [_, cols], block, recipe, has_zero_points, importance, .. } =
            encoding;
        if (encoding.needs_peaks() && (has_zero_points || encoding.searches))
            || (has_zero_points && recipe.code_dtype() != DType::I4)
            || !(importance.is_empty() || (encoding.searches && importance.len() == cols))
        {
            return Err(Error::Contradiction(format!(
                "blocks of {block:?} in rows of {cols} cannot have this search or these zero points"
            )));
        }
        let search = encoding.searches.then(|| ScaleSearch::new(recipe, block[1])).transpose()?;
        let search = match search {
            Some(search) if !importance.is_empty() => Some(search.importance(importance)?),
            search => search,
        };

        let size = byte_len(encoding.recipe.scale_dtype(), 1);
        let mut chosen = vec![0; peaks.len() * size];
        for (scale, &peak) in chosen.chunks_exact_mut(size).zip(peaks) {
            encoding.recipe.choose_for(peak, values.dtype(), scale)?;
        }
        let count = if encoding.needs_peaks() { 0 } else { encoding.grid().iter().product() };
        let zeros_len = if has_zero_points { byte_len(DType::I4, count) } else { 0 };
        let codes = Codes {
            values,
            encoding,
            search,
            chosen,
            found: [vec![0; count * size], vec![0; zeros_len]].into(),
            distortions: Distortions::default(),
        };
        self.pump(&codes, ByteOrder::NATIVE, consumer)?;
        let distortion = codes.distortions.sum();
        let [found, zeros] = std::mem::take(&mut *lock(&codes.found));
        Ok(Encoded {
            scales: if encoding.needs_peaks() { codes.chosen } else { found },
            zero_points: if has_zero_points { encoding.pack(zeros)? } else { zeros },
            distortion,
        })
    }
}

struct Codes<'s> {
    values: &'s Values<'s>,
    encoding: Encoding<'s>,
    search: Option<ScaleSearch<'s>>,
    /// All the scales, if they are chosen first.
    chosen: Vec<u8>,
    /// Otherwise, the scales and the zero points that have been found so far.
    found: Mutex<[Vec<u8>; 2]>,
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
    /// Chooses the scales of whole groups, and their zero points if they have any.
    fn choose(
        &self,
        grid: Grid,
        values: &[u8],
        [scales, zeros]: [&mut [u8]; 2],
    ) -> Result<(), ndcast_quant::Error> {
        let (recipe, values) =
            (self.encoding.recipe, ndcast_quant::Values::new(self.values.dtype(), values));
        match (self.search, self.encoding.has_zero_points) {
            (None, false) => recipe.choose(grid, values, scales),
            (None, true) => recipe.choose_with_zero_points(grid, values, scales, zeros),
            (Some(search), false) => search.choose(values, scales),
            (Some(search), true) => search.choose_with_zero_points(values, scales, zeros),
        }
    }

    /// Keeps the scales and any zero points of the groups from `first` on, which is even.
    fn keep(&self, first: usize, [scales, zeros]: [&[u8]; 2]) {
        let [all_scales, all_zeros] = &mut *lock(&self.found);
        let start = byte_len(self.encoding.recipe.scale_dtype(), first);
        all_scales[start..][..scales.len()].copy_from_slice(scales);
        if self.encoding.has_zero_points {
            all_zeros[first / 2..][..zeros.len()].copy_from_slice(zeros);
        }
    }

    /// Encodes `values`, which start at element `first`.
    fn encode(
        &self,
        grid: Grid,
        [scales, zeros]: [&[u8]; 2],
        values: &[u8],
        codes: &mut [u8],
        first: usize,
    ) -> Result<()> {
        let Encoding { recipe, global, .. } = self.encoding;
        let scales = Scales::new(grid, ndcast_quant::Values::new(recipe.scale_dtype(), scales))?;
        let mut scales = global.map_or(scales, |global| scales.global_divisor(global));
        if self.encoding.has_zero_points {
            scales = scales.zero_points(ndcast_quant::Values::new(DType::I4, zeros))?;
        }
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
        // An even number of whole groups or words; or of rows, if their columns differ in importance.
        let unit = 2 * self.encoding.group().unwrap_or(8).max(self.encoding.importance.len());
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
            let zeros_len = byte_len(DType::I4, grid.scale_count());
            let mut zeros = pool.take(if self.encoding.has_zero_points { zeros_len } else { 0 });
            let chosen = self.choose(grid, &values, [&mut scales, &mut zeros]);
            chosen.map_err(|error| Error::from(error).offset_by(range.start))?;
            self.keep(range.start / group, [&scales, &zeros]);
            self.encode(grid, [&scales, &zeros], &values, &mut codes, range.start)?;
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
                [scales, &[]],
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
