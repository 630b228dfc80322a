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
        self.entries_decoding(|_| true)
    }

    /// The entries, with one in place of those of each weight that `is_decoded` picks.
    pub(crate) fn entries_decoding(
        &self,
        is_decoded: impl Fn(&QuantizedWeight) -> bool,
    ) -> Vec<&Entry> {
        let (mut decoded, quantized) =
            (Vec::from_iter(self.entries().iter().map(Some)), self.quantized());
        for weight in quantized.weights.iter().filter(|weight| is_decoded(weight)) {
            weight.members.iter().for_each(|&(position, _)| decoded[position] = None);
        }
        for weight in quantized.weights.iter().filter(|weight| is_decoded(weight)) {
            decoded[weight.members[0].0] = Some(&weight.entry);
        }
        if quantized.weights.iter().all(is_decoded) {
            quantized.loose.iter().for_each(|&position| decoded[position] = None);
        }
        decoded.into_iter().flatten().collect()
    }

    /// As [`read_vec`](Self::read_vec), but it never gives a quantised weight's codes, whatever `T` is.
    ///
    /// # Errors
    /// If there is no such tensor, or it cannot be decoded, read or cast.
    pub fn read_decoded<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        self.read_entry(self.values_of(self.find_decoded(name)?))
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

    /// The weight that an entry holds the codes of, or else the entry itself.
    pub(crate) fn values_of<'s>(&'s self, entry: &'s Entry) -> &'s Entry {
        let position =
            self.position(entry.key()).filter(|&at| std::ptr::eq(&self.entries()[at], entry));
        position
            .and_then(|at| self.quantized().with_codes_at(at))
            .map_or(entry, |weight| &weight.entry)
    }

    /// Fails on an entry that seems to be part of a quantised weight, and is part of none.
    pub(crate) fn check_no_strays<'e>(
        &self,
        mut entries: impl Iterator<Item = &'e Entry>,
    ) -> Result<()> {
        if self.quantized().weights.is_empty() && !Quantized::is_declared(self) {
            return Ok(());
        }
        let fault = "it is part of a quantised weight whose other parts are missing";
        let stray = entries.find(|entry| is_companion(entry.key()));
        stray
            .map_or(Ok(()), |entry| Err(Error::new(ErrorKind::Scale, fault).in_tensor(entry.key())))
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
        self.read_entry_as(entry, dtype).map(Tensor::into_bytes)
    }

    fn json_beside(&self, name: &str) -> Result<Value> {
        if let Some(text) = self.options.config.as_ref().filter(|_| name == CONFIG_NAME) {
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
