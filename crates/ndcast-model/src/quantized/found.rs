//! The tensors that a convention has picked out, and the checks that conventions share.

use ndcast_dtype::DType;
use ndcast_quant::formula::{Arrangement, Part};
use ndcast_shape::Shape;
use serde_json::Value;

use super::decoding::Decoding;
use super::tensors::{Fault, Tensor, Tensors};

pub(super) struct Found<'e> {
    pub(super) tensors: &'e Tensors<'e>,
    /// The decoded weight's name.
    pub(super) name: &'e str,
    /// Each tensor's ending and position. The codes come first, and the scales second.
    pub(super) members: Vec<(&'static str, usize)>,
}

impl<'e> Found<'e> {
    /// The module's name, as a config has it.
    pub(super) fn module(&self) -> &str {
        self.name.strip_suffix(".weight").unwrap_or(self.name)
    }

    pub(super) fn codes(&self) -> &'e Tensor<'e> {
        self.tensor(self.members[0].1)
    }

    pub(super) fn scale(&self) -> &'e Tensor<'e> {
        self.tensor(self.members[1].1)
    }

    pub(super) fn tensor(&self, position: usize) -> &'e Tensor<'e> {
        &self.tensors.all[position]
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
    pub(super) fn codes_as(&self, dtype: DType, arrangement: Arrangement) -> Part<usize> {
        Part { dtype, arrangement, ..self.plain(self.members[0].1) }
    }

    /// A tensor as the numbers that it says it holds.
    pub(super) fn plain(&self, position: usize) -> Part<usize> {
        Part {
            tensor: position,
            dtype: self.tensor(position).known_dtype(),
            arrangement: Arrangement::Plain,
            is_transposed: false,
        }
    }

    /// The scales. Bytes are powers of two.
    pub(super) fn scales(&self) -> Part<usize> {
        let scales = self.plain(self.members[1].1);
        Part {
            dtype: if scales.dtype == DType::U8 { DType::F8E8M0 } else { scales.dtype },
            ..scales
        }
    }

    /// Checks that a tensor has these extents, if those of 1 are left out of both.
    pub(super) fn expect(&self, position: usize, extents: &[usize]) -> Result<(), Fault> {
        let tensor = self.tensor(position);
        let long = |extents: &[usize]| {
            Vec::from_iter(extents.iter().copied().filter(|&extent| extent != 1))
        };
        if long(tensor.extents()) != long(extents) {
            let (key, actual) = (tensor.name, tensor.extents());
            return Err(format!("{key:?} has the shape {actual:?}, where {extents:?} is needed"));
        }
        Ok(())
    }

    /// Checks that a tensor has one number for each block of the weight.
    pub(super) fn expect_grid(&self, position: usize, decoding: &Decoding) -> Result<(), Fault> {
        let (extents, [_, rows, cols]) = (decoding.shape.extents(), decoding.formula.grid());
        let grid = if decoding.formula.scales.is_transposed { [cols, rows] } else { [rows, cols] };
        let leading = &extents[..extents.len().saturating_sub(2)];
        self.expect(position, &[leading, &grid].concat())
            .map_err(|fault| format!("{fault} for blocks of {:?}", decoding.formula.block))
    }

    /// Checks that a tensor is 32-bit words, of these extents.
    pub(super) fn expect_words(&self, position: usize, extents: &[usize]) -> Result<(), Fault> {
        let tensor = self.tensor(position);
        match tensor.known_dtype() {
            DType::I32 | DType::U32 => self.expect(position, extents),
            dtype => Err(format!("{:?} is {dtype}, where 32-bit words are needed", tensor.name)),
        }
    }

    /// The values of a tensor that describes the weight.
    pub(super) fn values(&self, position: usize) -> Result<&'e [i64], Fault> {
        let Tensor { name, values, .. } = self.tensor(position);
        let values = values.as_deref().ok_or_else(|| format!("{name:?} has too many elements"))?;
        values.as_deref().map_err(Clone::clone)
    }

    /// A global scale, which has one value, or one for each of `count` matrices.
    pub(super) fn global(&self, ending: &str, count: usize) -> Result<usize, Fault> {
        let position = self.require(ending)?;
        self.expect(position, &[count]).or_else(|_| self.expect(position, &[])).map(|()| position)
    }

    /// The JSON that a tensor holds as bytes.
    pub(super) fn json(&self, position: usize) -> Result<Value, Fault> {
        let bytes: Vec<_> = self.values(position)?.iter().map(|&value| value as u8).collect();
        serde_json::from_slice(&bytes)
            .map_err(|error| format!("{:?} is not JSON: {error}", self.tensor(position).name))
    }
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
