//! Casts that make or grow a `Vec`, whose memory is never zeroed.

use alloc::vec::Vec;

use ndcast_dtype::Element;

use crate::caster::Mode;
use crate::error::{Cause, Side, check_length};
use crate::raw::Output;
use crate::{Caster, Error};

impl Caster {
    /// Casts `count` elements to a new `Vec`, in one allocation that is never zeroed.
    ///
    /// ```
    /// use ndcast_kernels::{Caster, DType};
    ///
    /// let weights = Caster::new(DType::F8E4M3Fn, DType::F32)?.to_vec::<f32>(&[0x38, 0xc4], 2)?;
    /// assert_eq!(weights, [1.0, -3.0]);
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`append_into`](Self::append_into).
    pub fn to_vec<D: Element>(&self, src: &[u8], count: usize) -> Result<Vec<D>, Error> {
        let mut dst = Vec::new();
        self.append_into(src, &mut dst, count)?;
        Ok(dst)
    }

    /// Casts `count` elements onto the end of `dst`, without zeroing that memory first. Four-bit
    /// elements start in a new byte.
    ///
    /// ```
    /// use ndcast_dtype::DType;
    /// use ndcast_kernels::Caster;
    ///
    /// let mut bytes = vec![7];
    /// Caster::new(DType::Bool, DType::F8E5M2)?.append(&[0, 1], &mut bytes, 2)?;
    /// assert_eq!(bytes, [7, 0x00, 0x3c]);
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `dst` cannot grow. Its contents are then as they were.
    pub fn append(&self, src: &[u8], dst: &mut Vec<u8>, count: usize) -> Result<(), Error> {
        self.extend(src, dst, count)
    }

    /// Casts a slice onto the end of `dst`, without zeroing that memory first.
    ///
    /// ```
    /// use ndcast_dtype::{DType, bf16};
    /// use ndcast_kernels::Caster;
    ///
    /// let mut weights = Vec::<f32>::new();
    /// Caster::new(DType::BF16, DType::F32)?.append_slice(&[bf16::ONE], &mut weights)?;
    /// assert_eq!(weights, [1.0]);
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`append`](Self::append), or if the types are not this cast's dtypes.
    pub fn append_slice<S: Element, D: Element>(
        &self,
        src: &[S],
        dst: &mut Vec<D>,
    ) -> Result<(), Error> {
        self.check_types(S::DTYPE, D::DTYPE)?;
        self.extend(bytemuck::cast_slice(src), dst, src.len())
    }

    /// Casts `count` elements from bytes onto the end of a typed `Vec`, without zeroing that memory
    /// first. It does not allocate if `dst` has the capacity.
    ///
    /// An error's index counts from the start of `src`; see [`Error::offset_by`].
    ///
    /// ```
    /// use ndcast_kernels::{Caster, DType};
    ///
    /// let caster = Caster::new(DType::U8, DType::Bool)?;
    /// let mut mask = Vec::<bool>::with_capacity(4);
    /// for block in [[0, 7], [1, 0]] {
    ///     caster.append_into(&block, &mut mask, 2)?;
    /// }
    /// assert_eq!(mask, [false, true, true, false]);
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`append`](Self::append), or if `D` is not this cast's target.
    pub fn append_into<D: Element>(
        &self,
        src: &[u8],
        dst: &mut Vec<D>,
        count: usize,
    ) -> Result<(), Error> {
        self.check_types(self.source(), D::DTYPE)?;
        self.extend(src, dst, count)
    }

    /// Appends `count` elements. Panics unless `T` is the target's type or `u8`.
    fn extend<T: Element>(&self, src: &[u8], dst: &mut Vec<T>, count: usize) -> Result<(), Error> {
        let dtype = self.target();
        assert!(crate::raw::can_store::<T>(dtype));
        check_length(Side::Source, self.source(), count, src.len())?;
        let too_large = || Error(Cause::TooLarge { dtype, count });
        let len = dtype.storage_len(count).ok_or_else(too_large)? / size_of::<T>();
        dst.try_reserve(len).map_err(|_| too_large())?;
        let spare = Output::from_uninit(&mut dst.spare_capacity_mut()[..len]);
        self.write(src, spare, count, Mode::Plain)?;
        // SAFETY: `write` succeeded, so it filled the `len` items with valid values of the target
        // dtype, which `T` can store.
        unsafe { dst.set_len(dst.len() + len) };
        Ok(())
    }
}
