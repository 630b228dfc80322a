//! Sixteen codes in a register, for taking packed blocks apart.

use crate::simd::Vector;
use crate::simd::portable::Portable;

/// Sixteen codes, one to a byte. Every CPU has registers of this size, so it needs no dispatch.
#[derive(Clone, Copy)]
pub struct Row(Vector<Portable, u8>);

impl Row {
    /// Takes each byte as a code.
    #[inline(always)]
    pub fn new(bytes: [u8; 16]) -> Self {
        Self(Vector::new(Portable, bytemuck::cast(bytes)))
    }

    /// The codes.
    #[inline(always)]
    pub fn to_bytes(self) -> [u8; 16] {
        bytemuck::cast(self.0.register)
    }

    /// The field of `bits` bits that is `shift` bits up in each byte.
    #[inline(always)]
    pub fn field(self, shift: usize, bits: usize) -> Self {
        Self((self.0 >> shift as u32) & (u8::MAX >> (8 - bits)))
    }

    /// Each code with that of `high` put `shift` bits up in it.
    #[inline(always)]
    pub fn with_high(self, high: Self, shift: u32) -> Self {
        Self(self.0 | (high.0 << shift))
    }

    /// Each code less `offset`, wrapping.
    #[inline(always)]
    pub fn less(self, offset: u8) -> Self {
        Self(self.0 - offset)
    }

    /// Each bit of `bits` as a code, lowest first.
    #[inline(always)]
    pub fn from_bits(bits: [u8; 2]) -> Self {
        let copies =
            Self::new(bytemuck::cast(bits.map(|byte| u64::from(byte) * (u64::MAX / 0xff))));
        let own = copies.0.splat(0x8040_2010_0804_0201_u64).bitcast();
        Self((copies.0 & own).min(1))
    }

    /// The bit that is `shift` bits up in each code, the first code's lowest.
    #[inline(always)]
    pub fn to_bits(self, shift: u32) -> [u8; 2] {
        // A shift of pairs of bytes will do, as only each byte's top bit is read.
        let tops = self.0.bitcast::<u16>() << (7 - shift);
        (tops.register.to_bitmask() as u16).to_le_bytes()
    }

    /// Takes each byte as a fraction of 256. Gives its first digit in base 3, and what is left of it.
    #[inline(always)]
    pub fn ternary_digit(self) -> (Self, Self) {
        let x = self.0;
        (Self(x.splat(0_u8).replace(x.gt(85), 1).replace(x.gt(170), 2)), Self(x + x + x))
    }
}

impl core::fmt::Debug for Row {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.to_bytes().fmt(f)
    }
}
