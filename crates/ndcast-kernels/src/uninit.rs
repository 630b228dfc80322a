//! Casts into a caller's uninitialised memory.

use core::mem::MaybeUninit;

use ndcast_dtype::Element;

use crate::caster::Mode;
use crate::raw::{self, Output};
use crate::{Caster, Error};

impl Caster {
    /// As [`run`](Self::run), into bytes that need not be initialised. Returns them, now that they
    /// are.
    ///
    /// # Errors
    ///
    /// As for `run`.
    pub fn run_uninit<'a>(
        &self,
        src: &[u8],
        dst: &'a mut [MaybeUninit<u8>],
        count: usize,
    ) -> Result<&'a mut [u8], Error> {
        self.write(src, Output::from_uninit(dst), count, Mode::Plain)?;
        // SAFETY: `write` succeeded, so it wrote every byte.
        Ok(unsafe { raw::assume_init_mut(dst) })
    }

    /// As [`run_into`](Self::run_into), into elements that need not be initialised. Returns them,
    /// now that they are.
    ///
    /// ```
    /// use core::mem::MaybeUninit;
    /// use ndcast_kernels::{Caster, DType};
    ///
    /// let mut room = [MaybeUninit::<f32>::uninit(); 2];
    /// let weights = Caster::new(DType::I8, DType::F32)?.run_into_uninit(&[1, 0xfd], &mut room)?;
    /// assert_eq!(weights, [1.0, -3.0]);
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `run_into`.
    pub fn run_into_uninit<'a, D: Element>(
        &self,
        src: &[u8],
        dst: &'a mut [MaybeUninit<D>],
    ) -> Result<&'a mut [D], Error> {
        self.check_types(self.source(), D::DTYPE)?;
        let count = dst.len();
        self.write(src, Output::from_uninit(dst), count, Mode::Plain)?;
        // SAFETY: `write` succeeded, so it filled `dst` with valid values of the target dtype,
        // which is `D`'s, as just checked.
        Ok(unsafe { raw::assume_init_mut(dst) })
    }
}
