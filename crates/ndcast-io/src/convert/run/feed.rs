//! Working out each tensor of a plan as its writer asks for it.

use std::collections::HashMap;
use std::io::Write;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_formats::Item;
use ndcast_kernels::Losses;
use ndcast_lazy::{self as lazy, BlockEncoding, Consumer, Encoding, Pipeline, Values};
use ndcast_model::scheme::Holds;
use ndcast_quant::gguf::TensorType;
use ndcast_quant::nvfp4_global_scale;

use super::report::{Report, TensorReport};
use crate::convert::file::Content;
use crate::convert::imatrix::{Guide, Importance};
use crate::convert::plan::Plan;
use crate::convert::weight::{Scaled, Storage, Weight};
use crate::error::{Error, ErrorKind, Result};
use crate::progress::{Callback, Progress, tell};

/// The state of one run of a plan.
pub(super) struct Run<'r, 'a> {
    pub(super) plan: &'r Plan<'a>,
    callback: &'r mut Callback<'a>,
    pipeline: Pipeline,
    progress: Progress<'r>,
    pub(super) output_len: u64,
    /// One for each weight.
    outcomes: Vec<TensorReport>,
    /// The largest magnitude in each weight that has a global scale, by its position.
    peaks: HashMap<usize, f32>,
    unwritten: Unwritten,
}

/// What is still to be written of the weight whose codes were written last.
#[derive(Default)]
struct Unwritten {
    scales: Vec<u8>,
    /// As little-endian words.
    zero_points: Vec<u8>,
    global: Option<f32>,
}

impl<'r, 'a> Run<'r, 'a> {
    pub(super) fn new(plan: &'r Plan<'a>, callback: &'r mut Callback<'a>) -> Self {
        let copies = plan
            .files
            .iter()
            .filter(|file| matches!(file.content, Content::Copy(_)))
            .filter_map(|file| file.len);
        let total = plan
            .weights
            .iter()
            .map(|weight| weight.input_len)
            .chain(copies)
            .fold(0, u64::saturating_add);
        Self {
            plan,
            callback,
            pipeline: if plan.options.mix.is_some() {
                Pipeline::for_arithmetic(plan.options.threads)
            } else {
                Pipeline::new(plan.options.threads)
            },
            progress: Progress { done: 0, total, tensor: None },
            output_len: 0,
            outcomes: vec![TensorReport::default(); plan.weights.len()],
            peaks: HashMap::new(),
            unwritten: Unwritten::default(),
        }
    }

    pub(super) fn report(self) -> Report {
        Report::new(self.plan, self.output_len, &self.outcomes)
    }

    /// Counts `len` bytes outside any tensor as done, and gives the callback a chance to cancel.
    pub(super) fn advance(&mut self, len: u64) -> Result<()> {
        self.progress = Progress { done: self.progress.done + len, tensor: None, ..self.progress };
        tell(self.callback, self.progress)
    }

    /// Writes all of an item's elements.
    pub(super) fn feed(
        &mut self,
        item: &Item,
        order: ByteOrder,
        out: &mut (dyn Write + Send),
    ) -> Result<()> {
        let weight = &self.plan.weights[item.id];
        self.progress.tensor = Some(weight.entry().key());
        let result = match weight.scaled().map(|scaled| (scaled, scaled.parts[item.part].holds)) {
            None => match &weight.storage {
                Storage::Blocks(tensor_type, importance) => {
                    self.write_blocks(item.id, *tensor_type, importance.as_deref(), out)
                }
                _ => self.write_dense(item.id, order, out),
            },
            Some((scaled, Holds::Codes)) => {
                self.write_codes(item.id, scaled, item.dtype, order, out)
            }
            Some((_, Holds::Scales)) => {
                put(std::mem::take(&mut self.unwritten.scales), item.dtype, order, out)
            }
            Some((_, Holds::ZeroPoints)) => {
                let words = std::mem::take(&mut self.unwritten.zero_points);
                let words = words.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
                put(words.flat_map(u32::to_ne_bytes).collect(), item.dtype, order, out)
            }
            Some((_, Holds::GlobalScale)) => put(
                self.unwritten.global.unwrap_or(1.0).to_ne_bytes().into(),
                item.dtype,
                order,
                out,
            ),
            Some((_, Holds::Shape)) => put(
                matrix(weight).map(|it| (it as u64).to_ne_bytes()).concat(),
                item.dtype,
                order,
                out,
            ),
        };
        result.map_err(|error| placed(error, weight))
    }

    fn write_dense(
        &mut self,
        position: usize,
        order: ByteOrder,
        out: &mut (dyn Write + Send),
    ) -> Result<()> {
        let weight = &self.plan.weights[position];
        let values = self.open(weight)?;
        let losses: Losses =
            self.stream(weight, out, |pipeline, consumer| pipeline.run(&values, order, consumer))?;
        let (vanished, dtype) = (losses.vanished(), values.dtype());
        let count =
            values.element_count() as u64 * u64::from(dtype.bits() / dtype.component().bits());
        if weight.must_survive && 2 * vanished > count {
            let message = format!(
                "{vanished} of its {count} values are too small for {dtype}, and would become zero"
            );
            return Err(Error::new(ErrorKind::Unscaled, message));
        }
        self.outcomes[position].losses = losses;
        Ok(())
    }

    fn write_blocks(
        &mut self,
        position: usize,
        tensor_type: TensorType,
        importance: Option<&Importance>,
        out: &mut (dyn Write + Send),
    ) -> Result<()> {
        let weight = &self.plan.weights[position];
        let (values, importance) =
            (self.open(weight)?, &importance.map_or(Ok(Vec::new()), Importance::read)?);
        let encoding = BlockEncoding {
            tensor_type,
            row_len: weight.shape().extents().last().copied().unwrap_or(1),
            importance,
        };
        let distortion = self.stream(weight, out, |pipeline, consumer| {
            pipeline.encode_blocks(&values, encoding, consumer)
        })?;
        self.outcomes[position].distortion = Some(distortion);
        Ok(())
    }

    /// Quantises a weight, writes its codes as `stored`, and keeps its scales for the items that follow.
    fn write_codes(
        &mut self,
        position: usize,
        scaled: &Scaled,
        stored: DType,
        order: ByteOrder,
        out: &mut (dyn Write + Send),
    ) -> Result<()> {
        let (weight, quantization) = (&self.plan.weights[position], scaled.quantization);
        let global = quantization
            .has_global_scale()
            .then(|| self.global_scale(position, scaled))
            .transpose()?;
        let (shape, recipe) = (matrix(weight), quantization.recipe(scaled.dtype, global)?);
        let importance = &scaled.guide.as_ref().map_or(Ok(Vec::new()), Guide::read)?;
        let encoding = Encoding {
            shape,
            block: quantization.block(shape),
            recipe,
            global,
            has_zero_points: quantization.has_zero_points(),
            searches: quantization.has_search() && !self.plan.options.plain_scales,
            importance,
        };
        let peaks = if encoding.needs_peaks() {
            self.largest_magnitudes(weight, encoding.block)?
        } else {
            Vec::new()
        };

        let values = self.open(weight)?;
        let encoded = self.stream(weight, out, |pipeline, consumer| {
            // Codes are packed into little-endian words.
            let is_swapped = order == ByteOrder::Big && stored.bits() > 8;
            pipeline.encode(&values, encoding, &peaks, &mut |codes, count| {
                if !is_swapped {
                    return consumer(codes, count);
                }
                let mut words = codes.to_vec();
                ndcast_kernels::swap_bytes(stored, &mut words)?;
                consumer(&words, count)
            })
        })?;
        self.outcomes[position].distortion = Some(encoded.distortion);
        self.unwritten =
            Unwritten { scales: encoded.scales, zero_points: encoded.zero_points, global };
        Ok(())
    }

    fn global_scale(&mut self, position: usize, scaled: &Scaled) -> Result<f32> {
        let (weights, mut largest) = (&self.plan.weights, 0.0_f32);
        for peer in scaled.peers.iter().map(|&offset| position.wrapping_add_signed(offset)) {
            if !self.peaks.contains_key(&peer) {
                let peaks = self.largest_magnitudes(&weights[peer], matrix(&weights[peer]));
                self.peaks.insert(peer, peaks.map_err(|error| placed(error, &weights[peer]))?[0]);
            }
            largest = largest.max(self.peaks[&peer]);
        }
        Ok(nvfp4_global_scale(largest, weights[position].values.dtype())?)
    }

    fn largest_magnitudes(
        &mut self,
        weight: &'r Weight<'a>,
        block: [usize; 2],
    ) -> Result<Vec<f32>> {
        let values = self.open(weight)?;
        Ok(self.pipeline.largest_magnitudes(&values, matrix(weight), block, &mut || {
            Ok(tell(self.callback, self.progress)?)
        })?)
    }

    fn open(&mut self, weight: &'r Weight<'a>) -> Result<Values<'r>> {
        tell(self.callback, self.progress)?;
        Ok(weight.values.open(&self.pipeline, &mut || Ok(tell(self.callback, self.progress)?))?)
    }

    /// Writes the blocks that `work` makes of a weight, and counts its input as done.
    fn stream<T>(
        &mut self,
        weight: &Weight<'_>,
        out: &mut (dyn Write + Send),
        work: impl FnOnce(&Pipeline, &mut Consumer<'_>) -> Result<T, lazy::Error>,
    ) -> Result<T> {
        let (start, len) = (self.progress, weight.input_len);
        let (total, mut written) = (weight.values.shape().element_count() as u128, 0);
        let result = work(&self.pipeline, &mut |bytes, count| {
            out.write_all(bytes).map_err(Error::writing)?;
            written += count as u128;
            Ok(tell(
                self.callback,
                Progress { done: start.done + (u128::from(len) * written / total) as u64, ..start },
            )?)
        });
        self.progress.done += len;
        Ok(result?)
    }
}

/// The rows and columns of a weight that is quantised. A stack has the rows of all its matrices.
fn matrix(weight: &Weight<'_>) -> [usize; 2] {
    let (cols, outer) = weight.shape().extents().split_last().expect("it has two axes or more");
    [outer.iter().product(), *cols]
}

/// Names the weight, unless the fault is the output's or the callback's.
fn placed(error: Error, weight: &Weight<'_>) -> Error {
    if matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled) {
        error
    } else {
        error.in_tensor(weight.entry().key()).in_file(weight.source.path())
    }
}

/// Writes elements that are in the host's byte order.
fn put(mut bytes: Vec<u8>, dtype: DType, order: ByteOrder, out: &mut dyn Write) -> Result<()> {
    if order != ByteOrder::NATIVE {
        ndcast_kernels::swap_bytes(dtype, &mut bytes)?;
    }
    out.write_all(&bytes).map_err(Error::writing)
}
