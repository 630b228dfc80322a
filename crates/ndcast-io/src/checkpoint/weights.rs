//! A checkpoint's quantised weights.

use ndcast_formats::Entry;
use ndcast_model::quantized::{
    Documents, Quantized, QuantizedWeight, Tensor, is_companion, may_be_quantized, needs_values,
};
use ndcast_shape::Shape;

use super::opened::{Checkpoint, Slot};
use crate::config::CONFIG_NAME;
use crate::error::{Error, ErrorKind, Result};

impl Checkpoint<'_> {
    /// The weights that are stored as codes and scales, sorted by name.
    ///
    /// They are told by their entries' names, dtypes and shapes, with the help of the metadata and of
    /// a `config.json` beside the file.
    ///
    /// ```
    /// use ndcast_io::{Checkpoint, Shape, TensorView};
    ///
    /// let checkpoint = Checkpoint::from_tensors([
    ///     ("fc.weight", TensorView::from_slice(Shape::new([2, 2])?, &[2_i8, -4, 1, 3])?),
    ///     ("fc.weight_scale", TensorView::from_slice(Shape::new([2, 1])?, &[0.25_f32, 2.0])?),
    /// ])?;
    /// assert_eq!(checkpoint.quantized_weights()[0].scheme(), Some("int8-channel"));
    /// assert_eq!(checkpoint.read_decoded::<f32>("fc.weight")?, [0.5, -1.0, 2.0, 6.0]);
    /// assert_eq!(checkpoint.read_scales("fc.weight")?.to_vec::<f64>()?, [0.25, 2.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn quantized_weights(&self) -> &[QuantizedWeight] {
        self.quantized().weights()
    }

    /// The entries, with one for each quantised weight in place of those that hold it.
    ///
    /// Such an entry has the weight's decoded name and shape, and the dtype of the config or else
    /// `f32`. If the weight cannot be decoded, it [says why](Entry::unconvertible).
    pub fn decoded_entries(&self) -> Vec<&Entry> {
        self.slots_decoding(|_| true).into_iter().map(|slot| self.entry_at(slot)).collect()
    }

    /// The entry that stands for the quantised weight of this name, or else the one with this key.
    pub fn decoded_entry(&self, name: &str) -> Option<&Entry> {
        self.find_decoded(name).ok().map(|slot| self.entry_at(slot))
    }

    /// The tensors, with one in place of those of each weight that `is_decoded` picks.
    pub(crate) fn slots_decoding(
        &self,
        is_decoded: impl Fn(&QuantizedWeight) -> bool,
    ) -> Vec<Slot> {
        let mut slots: Vec<_> =
            (0..self.entries().len()).map(|at| Some(Slot::Stored(at))).collect();
        let decoded =
            || self.quantized_weights().iter().enumerate().filter(|(_, weight)| is_decoded(weight));
        decoded()
            .flat_map(|(_, weight)| weight.positions())
            .for_each(|position| slots[position] = None);
        decoded().for_each(|(at, weight)| slots[weight.codes_position()] = Some(Slot::Decoded(at)));
        if self.quantized_weights().iter().all(&is_decoded) {
            self.quantized().loose().iter().for_each(|&position| slots[position] = None);
        }
        slots.into_iter().flatten().collect()
    }

    pub(crate) fn entry_at(&self, slot: Slot) -> &Entry {
        match slot {
            Slot::Stored(position) => &self.entries()[position],
            Slot::Decoded(position) => &self.weights().1[position],
        }
    }

    /// The quantised weight of this name, or else the entry with this key.
    pub(crate) fn find_decoded(&self, name: &str) -> Result<Slot> {
        self.quantized()
            .named(name)
            .map_or_else(|| self.find(name).map(Slot::Stored), |at| Ok(Slot::Decoded(at)))
    }

    /// The weight that a tensor holds the codes of, or else the tensor itself.
    pub(crate) fn values_of(&self, slot: Slot) -> Slot {
        let Slot::Stored(position) = slot else { return slot };
        self.quantized().with_codes_at(position).map_or(slot, Slot::Decoded)
    }

    /// Which of this checkpoint's tensors an entry is.
    pub(super) fn slot_of(&self, entry: &Entry) -> Result<Slot> {
        let is_it = |&slot: &Slot| std::ptr::eq(self.entry_at(slot), entry);
        let stored = self.position(entry.key()).map(Slot::Stored).filter(is_it);
        stored.or_else(|| self.find_decoded(entry.key()).ok().filter(is_it)).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "the entry is another checkpoint's")
                .in_tensor(entry.key())
        })
    }

    /// Refuses a tensor that is in none of the quantised weights, and yet is named as a part of one.
    pub(crate) fn check_not_stray(&self, key: &str) -> Result<()> {
        let is_quantized = self.quantized().is_declared() || !self.quantized_weights().is_empty();
        if is_quantized && is_companion(key) {
            let message = "it is part of a quantised weight whose other parts are missing";
            return Err(Error::scale(message).in_tensor(key));
        }
        Ok(())
    }

    pub(crate) fn quantized(&self) -> &Quantized {
        &self.weights().0
    }

    fn weights(&self) -> &(Quantized, Vec<Entry>) {
        self.0.weights.get_or_init(|| {
            let is_plain =
                !self.entries().iter().any(|entry| may_be_quantized(entry.key(), entry.dtype()));
            let quantized = if is_plain { Quantized::default() } else { self.recognise() };
            let stand_in = |weight: &QuantizedWeight| {
                let codes = &self.entries()[weight.codes_position()];
                let (type_name, shape) = match weight.scheme().zip(weight.shape()) {
                    Some((scheme, shape)) => (scheme, shape.clone()),
                    None if weight.is_in_blocks() => (codes.type_name(), codes.shape().clone()),
                    None => (weight.convention(), Shape::scalar()),
                };
                codes.stand_in(weight.name(), type_name, shape, weight.dtype())
            };
            let entries = quantized.weights().iter().map(stand_in).collect();
            (quantized, entries)
        })
    }

    /// Reads the few small tensors and documents that tell how weights are quantised, and hands them over.
    fn recognise(&self) -> Quantized {
        let tensors = self.entries().iter().enumerate().map(|(position, entry)| {
            let values = || {
                Box::new(self.read_slot(Slot::Stored(position)).map_err(|error| error.to_string()))
            };
            Tensor {
                name: entry.key(),
                shape: entry.shape(),
                dtype: entry.dtype().ok_or(entry.unconvertible().unwrap_or_default()),
                blocks: entry
                    .block_type()
                    .and_then(|it| Some((it, entry.stored().ok()?.byte_order))),
                values: needs_values(entry.key(), entry.shape()).then(values),
            }
        });
        let beside = |name| self.json_beside(name).map_err(|error| error.to_string());
        let config = beside(CONFIG_NAME);
        let documents = Documents {
            metadata: self.metadata(),
            config: config.as_ref().map_err(Clone::clone),
            quantize_config: beside("quantize_config.json"),
            hf_quant_config: beside("hf_quant_config.json"),
        };
        Quantized::find(&Vec::from_iter(tensors), &documents)
    }
}
