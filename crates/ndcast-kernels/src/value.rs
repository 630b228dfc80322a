//! One element, for reports.

use core::fmt;

use ndcast_dtype::{DType, Kind};

/// An element that a cast refused. It displays as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    dtype: DType,
    bytes: [u8; 16],
}

impl Value {
    /// The element at `index` of a buffer.
    pub(crate) fn read(dtype: DType, buffer: &[u8], index: usize) -> Self {
        let mut bytes = [0; 16];
        match dtype.bits() as usize / 8 {
            0 => bytes[0] = buffer[index / 2] >> (index % 2 * 4) & 0xf,
            size => bytes[..size].copy_from_slice(&buffer[index * size..][..size]),
        }
        Self { dtype, bytes }
    }

    /// Its dtype.
    pub const fn dtype(self) -> DType {
        self.dtype
    }

    /// Its bits, with zeros above them. A complex number has its real part in the lower half.
    pub const fn bits(self) -> u128 {
        u128::from_le_bytes(self.bytes)
    }

    /// Whether two real values of one dtype are equal as numbers, or both NaN.
    pub(crate) fn same_number(self, other: Self) -> bool {
        match self.dtype.float_format() {
            Some(format) => {
                let [a, b] = [self, other].map(|value| format.decode(value.bits() as u64));
                a == b || (a.is_nan() && b.is_nan())
            }
            None if self.dtype == DType::Bool => (self.bits() == 0) == (other.bits() == 0),
            None => self == other,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bits, unused) = (self.bits(), 128 - self.dtype.bits());
        match (self.dtype.float_format(), self.dtype.kind()) {
            (Some(format), _) if self.dtype == DType::F64 => {
                write!(f, "{:?}", format.decode(bits as u64))
            }
            (Some(format), _) => write!(f, "{:?}", format.decode(bits as u64) as f32),
            (_, Kind::Complex) => {
                let [re, im] = [0, 1].map(|i| Self::read(self.dtype.component(), &self.bytes, i));
                write!(f, "({re}, {im})")
            }
            (_, Kind::Bool) => write!(f, "{}", bits != 0),
            (_, Kind::Signed) => write!(f, "{}", (bits << unused) as i128 >> unused),
            _ => write!(f, "{bits}"),
        }
    }
}
