//! Running a step that quantises a weight.

use std::io::Write;
use std::sync::Arc;

use ndcast_dtype::ByteOrder;
use ndcast_quant::{Recipe, nvfp4_global_scale};

use super::Run;
use crate::blocks::scaled::{Encoded, Output, Peaks};
use crate::convert::plan::{Encode, Operation};
use crate::convert::scheme::Scheme;
use crate::error::{Error, Result};
use crate::formats::Item;
use crate::progress::tell;

impl Run<'_, '_> {
    /// Writes one of the outputs of the step at `position`.
    pub(super) fn encode(
        &mut self,
        position: usize,
        encode: &Encode,
        item: &Item,
        order: ByteOrder,
        out: &mut (dyn Write + Send),
    ) -> Result<()> {
        let step = &self.plan.steps[position];
        let mut encoding = encode.encoding;
        if encode.scheme == Scheme::Nvfp4 {
            let mut largest = 0.0_f32;
            for &peer in &encode.peers {
                largest = largest.max(self.peaks(peer)?.0[0]);
            }
            let global = nvfp4_global_scale(largest, encode.cast.to())?;
            (encoding.global, encoding.recipe) = (Some(global), Recipe::nvfp4(global)?);
        }
        let output = match (item.id - step.outputs.start, encoding.global) {
            (0, _) => Output::Codes(item.dtype),
            (1, _) => Output::Scales(item.dtype),
            (_, Some(global)) => return write_words(&[global.to_le_bytes()], order, out),
            (_, None) => {
                return write_words(
                    &encoding.shape.map(|it| (it as u64).to_le_bytes()),
                    order,
                    out,
                );
            }
        };

        let peaks = if encoding.needs_peaks() { Some(self.peaks(position)?) } else { None };
        let source = self.open(step, None)?;
        let encoded =
            Encoded::new(&*source, encoding, output, peaks.as_ref().map_or(&[], |peaks| &peaks.0))?;
        // The codes and the scales each take a pass over the input.
        let len = step.input_len();
        let share = if matches!(output, Output::Codes(_)) { len - len / 4 } else { len / 4 };
        self.pump(step, &encoded, share, order, out)?;
        if matches!(output, Output::Codes(_)) {
            self.distortions.insert(item.id, encoded.distortion());
        }
        Ok(())
    }

    /// The largest magnitudes of a step's input: in each block, or for NVFP4 in all of it.
    fn peaks(&mut self, position: usize) -> Result<Arc<Peaks>> {
        if let Some(peaks) = self.peaks.get(&position) {
            return Ok(Arc::clone(peaks));
        }
        let step = &self.plan.steps[position];
        let Operation::Encode(encode) = &step.operation else {
            unreachable!("only steps that encode have peers")
        };
        let shape = encode.encoding.shape;
        let block = if encode.scheme == Scheme::Nvfp4 { shape } else { encode.encoding.block };
        let source = self.open(step, None)?;
        let peaks = Peaks::find(&*source, shape, block, &self.pipeline, &mut || {
            tell(self.callback, self.progress)
        });
        let peaks = Arc::new(peaks.map_err(|error| error.in_tensor(step.source().key()))?);
        self.peaks.insert(position, Arc::clone(&peaks));
        Ok(peaks)
    }
}

fn write_words<const N: usize>(
    little_endian: &[[u8; N]],
    order: ByteOrder,
    out: &mut dyn Write,
) -> Result<()> {
    for &(mut word) in little_endian {
        if order == ByteOrder::Big {
            word.reverse();
        }
        out.write_all(&word).map_err(Error::writing)?;
    }
    Ok(())
}
