//! The entries that a convention has picked out, on their way to being a weight.

use std::cell::LazyCell;

use ndcast_dtype::{DType, Element, Kind};
use ndcast_shape::Shape;
use serde_json::Value;

use super::conventions::{ACTIVATIONS, Convention};
use super::decoding::{Decoding, Matrix, Packing, Zeros};
use super::settings::Settings;
use super::{Evidence, QuantizedWeight};
use crate::index::Entry;
use crate::model::is_conv1d;

/// Why a weight cannot be decoded.
pub(super) type Fault = String;

/// The most elements of an entry that describes a weight, such as its shape or a JSON marker.
const SMALL: usize = 4096;

pub(super) struct Found<'e> {
    pub(super) evidence: &'e dyn Evidence,
    convention: &'static Convention,
    /// The decoded weight's name.
    pub(super) name: String,
    /// Each entry's ending and position. The codes come first, and the scales second.
    members: Vec<(&'static str, usize)>,
}

impl<'e> Found<'e> {
    pub(super) fn new(
        evidence: &'e dyn Evidence,
        convention: &'static Convention,
        stem: &str,
        codes: usize,
    ) -> Self {
        let name = format!("{stem}{}", convention.decoded);
        let own = convention.scales.iter().chain(convention.others).map(|ending| (stem, ending));
        let module = name.strip_suffix("weight").into_iter();
        let activations =
            module.flat_map(|module| ACTIVATIONS.iter().map(move |ending| (module, ending)));
        let mut members = vec![(convention.codes, codes)];
        for (stem, &ending) in own.chain(activations) {
            let member =
                evidence.position(&format!("{stem}{ending}")).map(|position| (ending, position));
            members.extend(member.filter(|member| !members.contains(member)));
        }
        Self { evidence, convention, name, members }
    }

    pub(super) fn into_weight(
        self,
        settings: &LazyCell<Result<Settings, Fault>, impl FnOnce() -> Result<Settings, Fault>>,
    ) -> QuantizedWeight {
        let settings = settings.as_ref().map_err(Clone::clone);
        let name_in_use = match settings {
            _ if self.convention.name == "torchao" => Some(self.module()),
            Ok(settings) => settings.name_in_use(self.module()),
            Err(_) => None,
        };
        let described =
            settings.and_then(|settings| Ok((self.describe(settings)?, settings.dtype)));
        let (entry, decoding) = match described {
            Ok((decoding, dtype)) => (
                Entry::decoded(decoding.scheme(), decoding.shape.clone(), Ok(dtype)),
                Some(Box::new(decoding)),
            ),
            Err(fault) => {
                (Entry::decoded(self.convention.name.to_owned(), Shape::scalar(), Err(fault)), None)
            }
        };
        let mut entry = entry.named(&*self.name);
        entry.source = self.codes().source;
        let entries = self.evidence.entries();
        let members =
            self.members.iter().map(|&(_, position)| (position, entries[position].key().into()));
        QuantizedWeight {
            entry,
            convention: self.convention,
            members: members.collect(),
            extras: Vec::new(),
            name_in_use: name_in_use.map(Into::into),
            decoding,
        }
    }

    fn describe(&self, settings: &Settings) -> Result<Decoding, Fault> {
        settings.check_method(self.convention.methods)?;
        settings.unknown.clone().map_or(Ok(()), Err)?;
        if self.has("pre_quant_scale") || self.has("_weight_act_pre_scale") {
            return Err("its inputs are scaled too, so a scale alone does not decode it".to_owned());
        }
        if self.evidence.position(&self.name).is_some_and(|other| other != self.members[0].1) {
            return Err(format!("{:?} is there too, under its decoded name", self.codes().key()));
        }
        for &(_, position) in &self.members {
            self.evidence.entries()[position].as_dense().map_err(|error| error.to_string())?;
        }
        let is_scale = |ending: &&str| {
            self.has(ending) && !ACTIVATIONS.contains(ending) && !ending.contains("quant_state")
        };
        match self.convention.scales.iter().copied().filter(is_scale).count() {
            0 => return Err("its scale is missing".to_owned()),
            1 => {}
            _ => return Err("it has two scales, under different names".to_owned()),
        }
        let decoding = (self.convention.describe)(self, settings)?;
        self.check_dtypes(&decoding)?;
        if self.convention.replaces_conv1d
            && settings.model_types.iter().any(|it| is_conv1d(it, self.module()))
        {
            return Err(
                "it is a Conv1D layer, which is stored transposed once quantised".to_owned()
            );
        }
        Ok(decoding)
    }

    /// Checks that each part has a dtype that the decoder takes for it.
    fn check_dtypes(&self, decoding: &Decoding) -> Result<(), Fault> {
        let scales = decoding.scales.dtype;
        if scales.bits() < 8 || (scales.kind() != Kind::Float && decoding.nested.is_none()) {
            return Err(format!("its scale is {scales}, and not a float of 8 bits or more"));
        }
        let zeros = match decoding.zeros {
            Zeros::Stored(zeros) | Zeros::LessOne(zeros, _) => Some(zeros),
            Zeros::None | Zeros::Constant(_) => None,
        };
        let groups = decoding.groups.map(|position| self.plain(position));
        let real: &[Kind] = &[Kind::Signed, Kind::Unsigned, Kind::Float];
        for (part, kinds, needed) in [
            (Some(decoding.codes), real, "integers or floats"),
            (zeros, real, "integers or floats"),
            (decoding.biases, &[Kind::Float], "floats"),
            (groups, &[Kind::Signed, Kind::Unsigned], "integers"),
        ] {
            if let Some(part) = part.filter(|part| !kinds.contains(&part.dtype.kind())) {
                let key = self.entry(part.entry).key();
                return Err(format!("{key:?} is {}, where {needed} are needed", part.dtype));
            }
        }
        Ok(())
    }

    /// The module's name, as a config has it.
    pub(super) fn module(&self) -> &str {
        self.name.strip_suffix(".weight").unwrap_or(&self.name)
    }

    pub(super) fn codes(&self) -> &'e Entry {
        self.entry(self.members[0].1)
    }

    pub(super) fn scale(&self) -> &'e Entry {
        self.entry(self.members[1].1)
    }

    pub(super) fn entry(&self, position: usize) -> &'e Entry {
        &self.evidence.entries()[position]
    }

    pub(super) fn position(&self, ending: &str) -> Option<usize> {
        self.members.iter().find(|&&(other, _)| other == ending).map(|&(_, position)| position)
    }

    pub(super) fn has(&self, ending: &str) -> bool {
        self.position(ending).is_some()
    }

    pub(super) fn require(&self, ending: &str) -> Result<usize, Fault> {
        self.position(ending)
            .ok_or_else(|| format!("its {:?} is missing", ending.trim_start_matches(['_', '.'])))
    }

    /// The codes, taken as `dtype`.
    pub(super) fn codes_as(&self, dtype: DType, packing: Packing) -> Matrix {
        Matrix { entry: self.members[0].1, dtype, packing }
    }

    /// An entry as the numbers that it says it holds.
    pub(super) fn plain(&self, position: usize) -> Matrix {
        Matrix { entry: position, dtype: dtype_of(self.entry(position)), packing: Packing::Plain }
    }

    /// The scales. Bytes are powers of two.
    pub(super) fn scales(&self) -> Matrix {
        let scales = self.plain(self.members[1].1);
        Matrix {
            dtype: if scales.dtype == DType::U8 { DType::F8E8M0 } else { scales.dtype },
            ..scales
        }
    }

    /// Checks that an entry has these extents, if those of 1 are left out of both.
    pub(super) fn expect(&self, position: usize, extents: &[usize]) -> Result<(), Fault> {
        let entry = self.entry(position);
        let long = |extents: &[usize]| {
            Vec::from_iter(extents.iter().copied().filter(|&extent| extent != 1))
        };
        if long(entry.shape().extents()) != long(extents) {
            let (key, actual) = (entry.key(), entry.shape().extents());
            return Err(format!("{key:?} has the shape {actual:?}, where {extents:?} is needed"));
        }
        Ok(())
    }

    /// Checks that an entry has one number for each block of the weight.
    pub(super) fn expect_grid(&self, position: usize, decoding: &Decoding) -> Result<(), Fault> {
        let (extents, [_, rows, cols]) = (decoding.shape.extents(), decoding.grid());
        let grid = if decoding.transposed { [cols, rows] } else { [rows, cols] };
        let leading = &extents[..extents.len().saturating_sub(2)];
        self.expect(position, &[leading, &grid].concat())
            .map_err(|fault| format!("{fault} for blocks of {:?}", decoding.block))
    }

    /// Checks that an entry is 32-bit words, of these extents.
    pub(super) fn expect_words(&self, position: usize, extents: &[usize]) -> Result<(), Fault> {
        let entry = self.entry(position);
        match dtype_of(entry) {
            DType::I32 | DType::U32 => self.expect(position, extents),
            dtype => Err(format!("{:?} is {dtype}, where 32-bit words are needed", entry.key())),
        }
    }

    /// The values of a small entry.
    pub(super) fn values<T: Element + bytemuck::Pod>(
        &self,
        position: usize,
    ) -> Result<Vec<T>, Fault> {
        let entry = self.entry(position);
        if entry.shape().element_count() > SMALL {
            return Err(format!("{:?} has too many elements", entry.key()));
        }
        let bytes = self.evidence.elements(entry, T::DTYPE).map_err(|error| error.to_string())?;
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    /// The values of a global scale, of which there is one, or one for each of `count` matrices.
    pub(super) fn global(&self, ending: &str, count: usize) -> Result<Vec<f32>, Fault> {
        let position = self.require(ending)?;
        self.expect(position, &[count]).or_else(|_| self.expect(position, &[]))?;
        self.values(position)
    }

    /// The JSON that an entry holds as bytes.
    pub(super) fn json(&self, position: usize) -> Result<Value, Fault> {
        serde_json::from_slice(&self.values::<u8>(position)?)
            .map_err(|error| format!("{:?} is not JSON: {error}", self.entry(position).key()))
    }
}

/// The dtype of a member, each of which has been seen to have one.
pub(super) fn dtype_of(entry: &Entry) -> DType {
    entry.dtype().unwrap_or(DType::U8)
}

/// The shape of `leading` axes and `last` ones.
pub(super) fn shape_of(leading: &[usize], last: &[usize]) -> Result<Shape, Fault> {
    Shape::new([leading, last].concat()).map_err(|error| error.to_string())
}

/// A whole number above zero.
pub(super) fn positive(value: &Value) -> Option<usize> {
    // Some writers give 4 as 4.0.
    let whole = value.as_f64().filter(|it| it.fract() == 0.0 && *it < 1e15).map(|it| it as u64);
    value.as_u64().or(whole).and_then(|number| number.try_into().ok()).filter(|&number| number > 0)
}

/// The two sides of a block.
pub(super) fn sides(value: &Value) -> Result<Option<[usize; 2]>, Fault> {
    match value.as_array().map(Vec::as_slice) {
        _ if value.is_null() => Ok(None),
        Some([rows, cols]) if positive(rows).and(positive(cols)).is_some() => {
            Ok(positive(rows).zip(positive(cols)).map(Into::into))
        }
        _ => Err("the config's block size is not two numbers above zero".to_owned()),
    }
}
