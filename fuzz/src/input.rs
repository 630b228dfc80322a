//! Turning the fuzzer's bytes into choices.

/// A cursor over the fuzzer's bytes. Past their end it reads zeros, so every input is a case.
#[derive(Debug)]
pub struct Input<'a>(pub &'a [u8]);

impl Input<'_> {
    /// The next byte.
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    /// A number below `bound`, from one byte.
    pub fn below(&mut self, bound: usize) -> usize {
        usize::from(self.byte()) % bound
    }

    /// One of `choices`, from one byte.
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A signed byte; or, after the byte 0x80, eight bytes in little-endian order.
    pub fn integer(&mut self) -> i64 {
        match self.byte().cast_signed() {
            i8::MIN => i64::from_le_bytes(std::array::from_fn(|_| self.byte())),
            small => small.into(),
        }
    }
}
