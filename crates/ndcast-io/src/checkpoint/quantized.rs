//! A checkpoint's quantised weights, and reading them decoded.

use ndcast_dtype::{DType, Element};
use ndcast_shape::{Order, Shape};
use ndcast_tensor::Tensor;
use serde_json::Value;

use super::{CONFIG_NAME, Checkpoint, Config};
use crate::blocks::scaled::Decoded;
use crate::blocks::{Cast, Producer};
use crate::bytes::{Poll, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::index::quantized::{Evidence, Quantized, is_companion};
use crate::index::{Entry, Metadata, QuantizedWeight};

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
        &self.quantized().weights
    }

    /// The entries, with one for each quantised weight in place of those that hold it.
    ///
    /// Such an entry has the weight's decoded name and shape, and the dtype of the config or else
    /// `f32`. If the weight cannot be decoded, it [says why](Entry::unconvertible).
    pub fn decoded_entries(&self) -> Vec<&Entry> {
        let (entries, quantized) = (self.entries(), self.quantized());
        let is_member = quantized.membership(entries.len());
        let mut decoded: Vec<_> = entries
            .iter()
            .zip(is_member)
            .map(|(entry, is_member)| (!is_member).then_some(entry))
            .collect();
        for weight in &quantized.weights {
            decoded[weight.members[0].0] = Some(&weight.entry);
        }
        decoded.into_iter().flatten().collect()
    }

    /// As [`read_vec`](Self::read_vec), but a quantised weight goes by its decoded name, and its
    /// scales are applied. Each value is rounded once.
    ///
    /// # Errors
    /// If there is no such tensor, or it cannot be decoded, read or cast.
    pub fn read_decoded<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        let entry = self.find_decoded(name)?;
        self.collect(&*self.values_as(entry, entry.is_decoded().then_some(T::DTYPE))?, name)
    }

    /// The scale of each of a quantised weight's [blocks](QuantizedWeight::block), with any global
    /// scale applied, as `f64`. The axes are the matrices of a stack, and their rows and columns.
    ///
    /// # Errors
    /// If there is no such weight, or it cannot be decoded or read.
    pub fn read_scales(&self, name: &str) -> Result<Tensor> {
        let scales = self.decoded(name, Cast::copy(DType::F64), &mut || Ok(()))?;
        let bytes = bytemuck::cast_slice(&scales.scales()?).to_vec();
        let shape = Shape::new(scales.grid()).map_err(Error::unsupported)?;
        Tensor::from_bytes(DType::F64, shape, Order::C, bytes).map_err(Error::reordering)
    }

    pub(crate) fn quantized(&self) -> &Quantized {
        self.quantized.get_or_init(|| Quantized::find(self))
    }

    /// The quantised weight of this name, or else the entry with this key.
    pub(crate) fn find_decoded(&self, name: &str) -> Result<&Entry> {
        self.quantized().weight(name).map_or_else(|| self.find(name), |weight| Ok(&weight.entry))
    }

    /// Fails on an entry that seems to be part of a quantised weight, and is part of none.
    pub(crate) fn check_no_strays<'e>(
        &self,
        entries: impl Iterator<Item = &'e Entry>,
    ) -> Result<()> {
        let is_declared = Quantized::is_declared(self);
        if !is_declared && self.quantized().weights.is_empty() {
            return Ok(());
        }
        for entry in entries {
            let is_codes = entry.dtype().is_some_and(|dtype| {
                dtype.bits() <= 8 && dtype != DType::Bool
                    || matches!(dtype, DType::U32 | DType::I32)
            });
            let is_weight =
                ["weight", "_proj", "W_q"].iter().any(|ending| entry.key().ends_with(ending));
            let fault = if is_companion(entry.key()) {
                "it is part of a quantised weight whose other parts are missing"
            } else if is_declared && is_codes && is_weight && entry.shape().rank() >= 2 {
                "the config says that the model is quantised, but no scale was found for it"
            } else {
                continue;
            };
            return Err(Error::new(ErrorKind::Scale, fault).in_tensor(entry.key()));
        }
        Ok(())
    }

    /// Prepares to read a quantised weight through a cast from `f64`.
    pub(super) fn decoded<'s>(
        &'s self,
        name: &str,
        cast: Cast,
        poll: &mut Poll<'_>,
    ) -> Result<Decoded<'s>> {
        let absent = || {
            Error::new(
                ErrorKind::NotFound,
                "no quantised weight of this name has a tensor of scales",
            )
            .in_tensor(name)
        };
        let weight = self.quantized().weight(name).ok_or_else(absent)?;
        weight.entry.source_dtype()?;
        Decoded::open(
            weight.name(),
            weight.decoding.as_ref().ok_or_else(absent)?,
            cast,
            &mut |position| {
                let entry = &self.entries()[position];
                let copy = Cast::copy(entry.source_dtype()?);
                // A view can be read in any order.
                match self.elements(entry, None, copy, poll)? {
                    elements if elements.is_sequential() => {
                        self.elements(entry, Some(&entry.layout()), copy, poll)
                    }
                    elements => Ok(elements),
                }
            },
        )
    }
}

impl Evidence for Checkpoint<'_> {
    fn entries(&self) -> &[Entry] {
        self.entries()
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.position(key)
    }

    fn metadata(&self) -> &Metadata {
        self.metadata()
    }

    fn elements(&self, entry: &Entry, dtype: DType) -> Result<Vec<u8>> {
        self.read_as(entry.key(), dtype).map(Tensor::into_bytes)
    }

    fn json_beside(&self, name: &str) -> Result<Value> {
        if let Some(text) = self.config.as_ref().filter(|_| name == CONFIG_NAME) {
            return Config::read(&Source::Bytes(text))?.to_value();
        }
        match self.path().map(|path| path.with_file_name(name)).filter(|path| path.is_file()) {
            Some(path) => Config::read(&Source::open(&path)?)?
                .to_value()
                .map_err(|error| error.in_file(&*path)),
            None => Ok(Value::Null),
        }
    }
}
