//! What the codes of a scaled tensor stand for, and reading them as `f32`.

use ndcast_dtype::{DType, Kind};

use super::batch::{self, Floats, load};
use crate::simd::{Simd, Vector};

/// The ways to read codes, as values of a const parameter.
pub(super) const INTEGERS: u8 = 0;
pub(super) const NIBBLES: u8 = 1;
/// An 8-bit float is an `f16` once shifted, but for a power of two.
pub(super) const SHIFTED: u8 = 2;
pub(super) const TABLE: u8 = 3;
/// As [`NIBBLES`], but each pair of registers has the even elements and then the odd ones. They join
/// into `bf16` by shifts, which saves most of the shuffles.
pub(super) const PAIRS: u8 = 4;

/// The values of a set of 4- or 8-bit codes.
#[derive(Clone, Copy, Debug)]
pub struct Codes<'a> {
    /// `None` for a codebook.
    pub(super) dtype: Option<DType>,
    values: &'a [f32],
    /// The largest magnitude of a code that `faults` lets through.
    pub(super) largest: f32,
    /// No value has more significant bits than this.
    pub(super) precision: u32,
    /// A code is NaN or infinite if `(code & mask) ^ flip` is above `limit`.
    pub(super) faults: Faults,
    /// The codes are from GGUF's blocks. Each has a byte, and their arithmetic is `f32` by definition.
    pub(super) of_blocks: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Faults {
    pub(super) mask: u8,
    pub(super) flip: u8,
    pub(super) limit: u8,
}

const NO_FAULTS: Faults = Faults { mask: 0, flip: 0, limit: 0 };

const fn values<const N: usize>(dtype: DType) -> [f32; N] {
    let mut values = [0.0; N];
    let mut code = 0;
    while code < N {
        values[code] = match dtype.float_format() {
            Some(format) => format.decode(code as u64) as f32,
            None if code as f64 > dtype.max() => code as f32 - N as f32,
            None => code as f32,
        };
        code += 1;
    }
    values
}

impl<'a> Codes<'a> {
    /// The codes of a dtype, if it is a number of 4 or 8 bits.
    pub fn of(dtype: DType) -> Option<Self> {
        macro_rules! tables {
            ($($name:ident)*) => {
                match dtype {
                    $(DType::$name => &const { values::<{ 1 << DType::$name.bits() }>(DType::$name) },)*
                    _ => return None,
                }
            };
        }
        let values: &[f32] =
            tables!(U4 I4 F4E2M1 U8 I8 F8E3M4 F8E4M3Fn F8E4M3Fnuz F8E5M2 F8E5M2Fnuz F8E8M0);
        let (precision, faults) = match dtype.float_format() {
            // Less a zero point, an integer may need nine bits.
            None => (9, NO_FAULTS),
            Some(format) if !format.has_nan() => (dtype.precision(), NO_FAULTS),
            // Its range is too wide for a product to be exact, so it claims every bit.
            Some(format) if !format.is_signed() => {
                (24, Faults { mask: 0xff, flip: 0, limit: 0xfe })
            }
            Some(format) if format.has_negative_zero() => {
                (dtype.precision(), Faults { mask: 0x7f, flip: 0, limit: format.max_bits() as u8 })
            }
            Some(_) => (dtype.precision(), Faults { mask: 0xff, flip: 0x7f, limit: 0xfe }),
        };
        let largest = dtype.max().max(-dtype.min()) as f32;
        Some(Self { dtype: Some(dtype), values, largest, precision, faults, of_blocks: false })
    }

    /// Codes that index `values`, if there are 16 or 256.
    pub fn codebook(values: &'a [f32]) -> Option<Self> {
        let largest = f32::from_bits(values.iter().map(|value| value.abs().to_bits()).max()?);
        let codes = Self {
            dtype: None,
            values,
            largest,
            precision: 24,
            faults: NO_FAULTS,
            of_blocks: false,
        };
        matches!(values.len(), 16 | 256).then_some(codes)
    }

    /// The codes of GGUF's blocks, one to a byte: indexes into `table`, or else `i8`.
    pub fn of_blocks(table: Option<&'a [f32; 16]>) -> Self {
        let codes = table.map_or_else(|| Self::of(DType::I8), |table| Self::codebook(table));
        Self { of_blocks: true, ..codes.expect("both are valid") }
    }

    /// The value of each code.
    pub fn values(&self) -> &'a [f32] {
        self.values
    }

    /// Whether the codes are those of an integer dtype.
    pub fn are_integers(&self) -> bool {
        self.dtype.is_some_and(|dtype| dtype.kind() != Kind::Float)
    }

    /// The quickest way to read these codes.
    pub(super) fn reading(&self) -> u8 {
        match self.dtype {
            _ if self.values.len() == 16 => NIBBLES,
            Some(DType::U8 | DType::I8) => INTEGERS,
            None | Some(DType::F8E8M0 | DType::F8E5M2Fnuz) => TABLE,
            Some(_) => SHIFTED,
        }
    }
}

/// Reads batches of codes in one way.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a, const READING: u8> {
    values: &'a [f32],
    first_values: [f32; 16],
    signed: bool,
    packed: bool,
    shift: u32,
    /// The power of two by which the results of [`widen`](Self::widen) are too small.
    pub(super) unit: f32,
}

impl<'a, const READING: u8> Reader<'a, READING> {
    /// Without an instruction to widen `f16`, a table is quicker.
    #[inline(always)]
    fn shifts<S: Simd>() -> bool {
        READING == SHIFTED && S::BYTES > 16
    }

    #[inline(always)]
    pub(super) fn new<S: Simd>(codes: &Codes<'a>) -> Self {
        let (shift, unit) = match codes.dtype.and_then(DType::float_format) {
            Some(format) if Self::shifts::<S>() => {
                (10 - format.mantissa_bits(), (1 << (15 - format.bias())) as f32)
            }
            _ => (0, 1.0),
        };
        let values = &codes.values[..if READING == NIBBLES || READING == PAIRS { 16 } else { 256 }];
        let signed = codes.dtype == Some(DType::I8);
        Self {
            values,
            first_values: build!(|i| values[i]),
            signed,
            packed: !codes.of_blocks,
            shift,
            unit,
        }
    }

    /// The codes of the batch that starts at element `at`: one to a byte, but for [`PAIRS`].
    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S, src: &[u8], at: usize) -> Vector<S, u8> {
        if READING != PAIRS && (READING != NIBBLES || !self.packed) {
            return load::<S, 1>(simd, &src[at..])[0];
        }
        let src = &src[at / 2..];
        let packed = match src.get(..S::BYTES / 2) {
            Some(whole) => simd.load_partial(whole),
            None => simd.load_partial(src),
        };
        if READING == PAIRS {
            return Vector::new(simd, packed);
        }
        let pairs = Vector::<S, u16>::new(simd, simd.widen::<u8>(packed)[0]);
        // The look-up ignores the upper half of each byte.
        (pairs | (pairs << 4)).bitcast()
    }

    /// The values of finite codes, divided by [`unit`](Self::unit).
    #[inline(always)]
    pub(super) fn widen<S: Simd>(&self, codes: Vector<S, u8>) -> Floats<S> {
        let Vector { simd, register, .. } = codes;
        if READING == INTEGERS {
            let whole = match self.signed {
                true => simd.widen_bytes::<i8>(register),
                false => simd.widen_bytes::<u8>(register),
            };
            map!(whole, |x| codes.with(simd.i32_to_f32(x)))
        } else if READING == NIBBLES {
            let indices = simd.widen_bytes::<u8>(register);
            map!(indices, |x| codes.with(simd.look_up_f32(&self.first_values, x)))
        } else if READING == PAIRS {
            let pairs = simd.widen_bytes::<u8>(register);
            build!(|i| {
                let indices = codes.with::<u32>(pairs[i / 2]) >> (4 * (i as u32 % 2));
                codes.with(simd.look_up_f32(&self.first_values, indices.register))
            })
        } else if Self::shifts::<S>() {
            // Sign extension puts the sign in its place, and copies of it above the exponent.
            let kept = 0x8000 | 0x7f << self.shift;
            let halves = map!(simd.widen::<i8>(register), |x| {
                ((codes.with::<u16>(x) << self.shift) & kept).bitcast()
            });
            batch::widen_halves::<S, { batch::F16 }>(halves)
        } else {
            let mut batch = [register; 4];
            let lanes: &mut [f32] = bytemuck::cast_slice_mut(&mut batch);
            for (lane, &code) in lanes.iter_mut().zip(bytemuck::bytes_of(&register)) {
                *lane = self.values[usize::from(code)];
            }
            map!(batch, |x| codes.with(x))
        }
    }
}
