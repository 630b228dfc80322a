//! The third-last word of the later generations: a dtype and flags.

use core::fmt;
use core::ops::BitOr;

use ndcast_dtype::{DType, System};

const UNSIGNED: u64 = 1 << 23;

/// Each type's bit, with its signed and unsigned meaning, in the order in which ND4J tests them.
const NUMERIC: [(u64, DType, DType); 9] = [
    (1 << 12, DType::F16, DType::F16),
    (1 << 11, DType::BF16, DType::BF16),
    (1 << 13, DType::F32, DType::F32),
    (1 << 14, DType::F64, DType::F64),
    (1 << 17, DType::I32, DType::U32),
    (1 << 18, DType::I64, DType::U64),
    (1 << 19, DType::Bool, DType::Bool),
    (1 << 15, DType::I8, DType::U8),
    (1 << 16, DType::I16, DType::U16),
];

const STRINGS: [(u64, &str); 3] = [(1 << 20, "UTF8"), (1 << 22, "UTF16"), (1 << 24, "UTF32")];

/// The bits of `NUMERIC` and `STRINGS`.
pub(crate) const TYPE_BITS: u64 = 0x1ff << 11 | 1 << 20 | 1 << 22 | 1 << 24;

/// The bits of `NUMERIC` that `UNSIGNED` can join.
const INTEGER_BITS: u64 = 0xf << 15;

/// The flags that say how a sparse array is stored.
const SPARSE_FORMATS: u64 = 0xf << 4;

/// Padded buffer, needs a copy, and the offsets of an operation's inputs.
const LATE_FLAGS: u64 = 0x1fff << 25;

/// Whether a word that might be an offset is one that ND4J writes as extras: exactly one type, and
/// only flags that fit it and the array. No such type is complex or quantized.
pub(crate) fn is_plausible(word: i64, may_be_empty: bool) -> bool {
    let (bits, flags) = split(word);
    let mut allowed = (Flags::SPARSE | Flags::COMPRESSED | Flags::EXTRA_PROPERTIES).0 | LATE_FLAGS;
    if flags.contains(Flags::SPARSE) {
        allowed |= SPARSE_FORMATS;
    }
    if may_be_empty {
        allowed |= Flags::EMPTY.0;
    }
    (bits & TYPE_BITS).is_power_of_two()
        && (bits & UNSIGNED == 0 || bits & INTEGER_BITS != 0)
        && flags.0 & !allowed == 0
}

/// Splits the word into its type bits and the rest.
pub(crate) fn split(extras: i64) -> (u64, Flags) {
    let (bits, mask) = (extras.cast_unsigned(), TYPE_BITS | UNSIGNED);
    (bits & mask, Flags(bits & !mask))
}

pub(crate) fn dtype_of(bits: u64) -> Option<DType> {
    let &(_, signed, unsigned) = NUMERIC.iter().find(|(bit, ..)| bits & bit != 0)?;
    Some(if bits & UNSIGNED == 0 { signed } else { unsigned })
}

pub(crate) fn type_name_of(bits: u64) -> Option<&'static str> {
    match dtype_of(bits) {
        Some(dtype) => System::Nd4j.name_of(dtype).ok(),
        None => STRINGS.iter().find(|(bit, _)| bits & bit != 0).map(|&(_, name)| name),
    }
}

pub(crate) fn bits_of(dtype: DType) -> Option<u64> {
    NUMERIC.iter().find_map(|&(bit, signed, unsigned)| match dtype {
        _ if dtype == signed => Some(bit),
        _ if dtype == unsigned => Some(bit | UNSIGNED),
        _ => None,
    })
}

/// The bits of the extras word that are not its dtype, known to us or not.
///
/// The constants are the flags that have meant the same in every version of ND4J.
///
/// ```
/// use ndcast_shape_info::{Flags, ShapeInfo};
///
/// let flags = ShapeInfo::new(&[0_i64, 8192 | 8 | 1 << 40, 1, 99])?.flags();
/// assert!(flags.contains(Flags::EMPTY));
/// assert_eq!(flags.to_string(), "empty, bit 40");
/// # Ok::<(), ndcast_shape_info::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u64);

impl Flags {
    /// No flag.
    pub const NONE: Self = Self(0);
    /// The array is sparse.
    pub const SPARSE: Self = Self(1 << 1);
    /// The array is compressed.
    pub const COMPRESSED: Self = Self(1 << 2);
    /// The array has no elements.
    pub const EMPTY: Self = Self(1 << 3);
    /// The elements are complex.
    pub const COMPLEX: Self = Self(1 << 9);
    /// The elements are quantized.
    pub const QUANTIZED: Self = Self(1 << 10);
    /// The array has extra properties.
    pub const EXTRA_PROPERTIES: Self = Self(1 << 21);

    const NAMED: [(Self, &str); 6] = [
        (Self::SPARSE, "sparse"),
        (Self::COMPRESSED, "compressed"),
        (Self::EMPTY, "empty"),
        (Self::COMPLEX, "complex"),
        (Self::QUANTIZED, "quantized"),
        (Self::EXTRA_PROPERTIES, "extra properties"),
    ];

    /// The flags of an extras word. The bits that name a dtype are left out.
    pub fn from_bits(bits: u64) -> Self {
        split(bits.cast_signed()).1
    }

    /// The flags, in their places in the word.
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// Whether every flag of `other` is set.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether each flag means the same in every generation that has flags.
    pub(crate) fn are_portable(self) -> bool {
        Self::NAMED.iter().fold(Self::NONE, |all, &(flag, _)| all | flag).contains(self)
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Lists the flags, or prints `none`.
impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::NONE {
            return f.write_str("none");
        }
        let set = (0..u64::BITS).filter(|bit| self.0 >> bit & 1 == 1);
        for (index, bit) in set.enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            let named = Self::NAMED.iter().find(|(flag, _)| flag.0 == 1 << bit);
            match (named, bit) {
                (Some((_, name)), _) => f.write_str(name),
                (None, 4..=7) => write!(f, "bit {bit} (ragged or a sparse format, by version)"),
                (None, 25) => write!(f, "bit {bit} (padded buffer or view, by version)"),
                (None, 26) => write!(f, "bit {bit} (needs a copy)"),
                (None, 27..=37) => write!(f, "bit {bit} (offset of input {})", bit - 27),
                (None, _) => write!(f, "bit {bit}"),
            }?;
        }
        Ok(())
    }
}
