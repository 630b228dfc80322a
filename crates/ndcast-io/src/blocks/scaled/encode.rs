//! A weight's codes and scales, a block at a time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;
use ndcast_quant::{
    Distortion, Encoder, Grid, Recipe, Scales, Values, largest_magnitudes, packing,
};

use super::refusal;
use super::window::windows;
use crate::blocks::{Block, Bytes, Pipeline, Pool, Producer, byte_len, lock};
use crate::error::{Error, Result};

/// The most elements under one scale for which it is chosen as they are encoded.
const LONGEST_GROUP: usize = 128 << 10;

/// How a matrix is quantised. Four-bit codes come in groups that fill whole words and whole rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Encoding {
    pub(crate) shape: [usize; 2],
    pub(crate) block: [usize; 2],
    pub(crate) recipe: Recipe,
    /// A second scale, which divides the decoded values.
    pub(crate) global: Option<f32>,
}

impl Encoding {
    /// The length of the runs of elements that have a scale each, if the blocks are such runs.
    fn group(&self) -> Option<usize> {
        let [height, width] = self.block;
        (height == 1 && width <= LONGEST_GROUP && self.shape[1].is_multiple_of(width))
            .then_some(width)
    }

    /// Whether the scales must be chosen first, from the weight's [`Peaks`].
    pub(crate) fn needs_peaks(&self) -> bool {
        self.group().is_none()
    }

    pub(crate) fn grid(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.shape[axis].div_ceil(self.block[axis]))
    }
}

/// The largest magnitude in each block of a matrix.
pub(crate) struct Peaks(pub(crate) Vec<f32>);

impl Peaks {
    pub(crate) fn find(
        source: &dyn Producer,
        [rows, cols]: [usize; 2],
        block: [usize; 2],
        pipeline: &Pipeline,
        poll: &mut (dyn FnMut() -> Result<()> + Send),
    ) -> Result<Self> {
        let (dtype, across) = (source.dtype(), cols.div_ceil(block[1]));
        let (mut peaks, mut found, mut done) =
            (vec![0.0_f32; rows.div_ceil(block[0]) * across], Vec::new(), 0);
        pipeline.run(source, ByteOrder::NATIVE, &mut |bytes, count| {
            for (first, window) in windows([1, rows, cols], block, usize::MAX, done..done + count) {
                let values =
                    &bytes[byte_len(dtype, first - done)..][..byte_len(dtype, window.count())];
                let cover = window.cover(block);
                found.resize(cover.count(), 0.0);
                largest_magnitudes(window.grid(block), Values::new(dtype, values), &mut found)
                    .map_err(|error| refusal(error, first))?;
                let start = cover.rows.start * across + cover.cols.start;
                peaks[start..]
                    .iter_mut()
                    .zip(&found)
                    .for_each(|(peak, &found)| *peak = peak.max(found));
            }
            done += count;
            poll()
        })?;
        Ok(Self(peaks))
    }
}

/// Which of a quantised weight's tensors is made, and the dtype that it is stored as.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Output {
    Codes(DType),
    Scales(DType),
}

pub(crate) struct Encoded<'s> {
    source: &'s dyn Producer,
    encoding: Encoding,
    output: Output,
    /// All the scales, if they are chosen first.
    scales: Vec<u8>,
    /// By each block's first element, so that their sum is the same on any thread count.
    distortions: Mutex<BTreeMap<usize, Distortion>>,
}

impl<'s> Encoded<'s> {
    pub(crate) fn new(
        source: &'s dyn Producer,
        encoding: Encoding,
        output: Output,
        peaks: &[f32],
    ) -> Result<Self> {
        let size = byte_len(encoding.recipe.scale_dtype(), 1);
        let mut scales = vec![0; peaks.len() * size];
        for (scale, &peak) in scales.chunks_exact_mut(size).zip(peaks) {
            encoding.recipe.choose_for(peak, source.dtype(), scale).map_err(Error::scaling)?;
        }
        Ok(Self { source, encoding, output, scales, distortions: Mutex::default() })
    }

    /// How far the codes that were made are from the values.
    pub(crate) fn distortion(&self) -> Distortion {
        lock(&self.distortions).values().fold(Distortion::default(), |sum, &part| sum + part)
    }

    /// How many of the weight's elements go into one of the output's.
    fn ratio(&self) -> usize {
        match self.output {
            Output::Codes(dtype) => {
                (dtype.bits() / self.encoding.recipe.code_dtype().bits()) as usize
            }
            Output::Scales(_) => self.encoding.group().unwrap_or(1),
        }
    }

    fn values<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Bytes<'p>> {
        Ok(self
            .source
            .block(range, pool)?
            .in_order(self.source.dtype(), ByteOrder::NATIVE, pool)?
            .bytes)
    }

    /// The scales of some whole groups, which start at element `first`.
    fn choose<'p>(
        &self,
        grid: Grid,
        values: &[u8],
        first: usize,
        pool: &'p Pool,
    ) -> Result<Bytes<'p>> {
        let recipe = self.encoding.recipe;
        let mut scales = pool.take(byte_len(recipe.scale_dtype(), grid.scale_count()));
        (recipe.choose(grid, Values::new(self.source.dtype(), values), &mut scales))
            .map_err(|error| refusal(error, first))?;
        Ok(scales.into())
    }

    fn encode(
        &self,
        grid: Grid,
        scales: &[u8],
        values: &[u8],
        codes: &mut [u8],
        first: usize,
    ) -> Result<()> {
        let Encoding { recipe, global, .. } = self.encoding;
        let mut run = || {
            let scales = Scales::new(grid, Values::new(recipe.scale_dtype(), scales))?;
            let scales = global.map_or(scales, |global| scales.global_divisor(global));
            let distortion = Encoder::new(self.source.dtype(), recipe.code_dtype())?
                .run_measuring(&scales, values, codes)?;
            if recipe.code_dtype() == DType::I4 {
                packing::flip_offset(DType::I4, codes)?;
            }
            Ok(distortion)
        };
        let distortion = run().map_err(|error| refusal(error, first))?;
        lock(&self.distortions).insert(first, distortion);
        Ok(())
    }

    fn make<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Bytes<'p>> {
        let Encoding { shape: [rows, cols], block, recipe, .. } = self.encoding;
        let (from, scale_size) = (self.source.dtype(), byte_len(recipe.scale_dtype(), 1));
        if matches!(self.output, Output::Scales(_)) && self.encoding.needs_peaks() {
            return Ok(Bytes::Borrowed(
                &self.scales[range.start * scale_size..range.end * scale_size],
            ));
        }
        let range = range.start * self.ratio()..range.end * self.ratio();
        let values = self.values(range.clone(), pool)?;
        if let Some(group) = self.encoding.group() {
            let grid = Grid::groups(&[range.len()], 0, group).map_err(Error::scaling)?;
            let scales = self.choose(grid, &values, range.start, pool)?;
            if matches!(self.output, Output::Scales(_)) {
                return Ok(scales);
            }
            let mut codes = pool.take(byte_len(recipe.code_dtype(), range.len()));
            return self
                .encode(grid, &scales, &values, &mut codes, range.start)
                .map(|()| codes.into());
        }
        let mut codes = pool.take(byte_len(recipe.code_dtype(), range.len()));
        for (first, window) in windows([1, rows, cols], block, usize::MAX, range.clone()) {
            let part = |dtype| {
                byte_len(dtype, first - range.start)
                    ..byte_len(dtype, first - range.start + window.count())
            };
            let cover = window.cover(block);
            let start = cover.rows.start * self.encoding.grid()[1] + cover.cols.start;
            let scales = &self.scales[start * scale_size..][..cover.count() * scale_size];
            self.encode(
                window.grid(block),
                scales,
                &values[part(from)],
                &mut codes[part(recipe.code_dtype())],
                first,
            )?;
        }
        Ok(codes.into())
    }
}

impl Producer for Encoded<'_> {
    fn dtype(&self) -> DType {
        let (Output::Codes(dtype) | Output::Scales(dtype)) = self.output;
        dtype
    }

    fn element_count(&self) -> usize {
        match self.output {
            Output::Codes(_) => self.source.element_count() / self.ratio(),
            Output::Scales(_) => self.encoding.grid().iter().product(),
        }
    }

    fn block_count(&self) -> usize {
        // Whole groups, or whole words, and an even number of them.
        let unit = 2 * self.encoding.group().unwrap_or(8);
        (self.source.block_count() / unit).max(1) * unit / self.ratio()
    }

    fn block_len(&self) -> usize {
        2 * self.source.block_len()
    }

    fn is_sequential(&self) -> bool {
        self.source.is_sequential()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        Ok(Block {
            bytes: self.make(range, pool)?,
            byte_order: ByteOrder::NATIVE,
            losses: Losses::default(),
        })
    }

    fn check_unchanged(&self) -> Result<()> {
        self.source.check_unchanged()
    }
}
