//! The options of a tensor's cast, and its checks.

use ndcast_kernels::{Caster, Losses};
use ndcast_shape::{Layout, Order};

use crate::error::Error;
use crate::pass::{Mode, Pass};
use crate::view::{check_len, check_packing, is_packed};
use crate::{Tensor, TensorView, tensor};

/// A [`Caster`] for tensors: it reads any layout and byte order, and writes a dense buffer in
/// native byte order. The result is the same for every layout and number of threads.
///
/// ```
/// use ndcast_tensor::{Caster, DType, Order, Overflow, Shape, TensorCaster, TensorView};
///
/// let matrix = TensorView::from_slice(Shape::new([2, 3])?, &[1_i32, 2, 3, 4, 5, 600])?;
/// let caster = Caster::new(DType::I32, DType::U8)?.overflow(Overflow::Saturate);
///
/// let mut columns = [0; 6];
/// let losses = TensorCaster::new(caster).order(Order::Fortran).run_counting(&matrix, &mut columns)?;
/// assert_eq!(columns, [1, 4, 2, 5, 3, 255]);
/// assert_eq!(losses.overflowed(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TensorCaster {
    caster: Caster,
    order: Order,
    #[cfg(feature = "rayon")]
    threads: usize,
}

impl TensorCaster {
    /// Casts by this caster's rules, to C order, on the calling thread.
    pub fn new(caster: Caster) -> Self {
        Self {
            caster,
            order: Order::C,
            #[cfg(feature = "rayon")]
            threads: 1,
        }
    }

    /// The order in which to write the elements.
    pub fn order(mut self, order: Order) -> Self {
        self.order = order;
        self
    }

    /// The most threads of the current rayon pool to use, or 0 for all of them. Small tensors stay
    /// on the calling thread. Needs the feature `rayon`.
    #[cfg(feature = "rayon")]
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Casts `src` into `dst`, which may have any alignment.
    ///
    /// # Errors
    /// Before any write: if `src` is not of the caster's source dtype, `dst` is not exactly the
    /// storage of the result, or a four-bit result would not be in C order.
    ///
    /// Under [`Overflow::Error`](crate::Overflow::Error), if a value is out of range. What `dst`
    /// then holds is unspecified, except that a contiguous cast in C order on one thread has
    /// written every element before that one.
    pub fn run(&self, src: &TensorView<'_>, dst: &mut [u8]) -> Result<(), Error> {
        self.cast(Mode::Plain, src, dst).map(drop)
    }

    /// As [`run`](Self::run), and counts the values that overflowed or became zero.
    ///
    /// # Errors
    /// As `run`.
    pub fn run_counting(&self, src: &TensorView<'_>, dst: &mut [u8]) -> Result<Losses, Error> {
        self.cast(Mode::Counting, src, dst)
    }

    /// As [`run`](Self::run), but no value may change.
    ///
    /// # Errors
    /// As `run`, and for the first value that the target cannot hold exactly.
    pub fn run_exact(&self, src: &TensorView<'_>, dst: &mut [u8]) -> Result<(), Error> {
        self.cast(Mode::Exact, src, dst).map(drop)
    }

    /// As [`run`](Self::run), into a new tensor.
    ///
    /// # Errors
    /// As `run`, and if the result cannot be allocated.
    pub fn to_tensor(&self, src: &TensorView<'_>) -> Result<Tensor, Error> {
        let (to, shape) = (self.caster.target(), src.shape());
        let mut bytes = tensor::zeroed(to, shape.element_count())?;
        self.run(src, &mut bytes)?;
        Tensor::from_bytes(to, shape.clone(), self.order, bytes)
    }

    fn cast(&self, mode: Mode, src: &TensorView<'_>, dst: &mut [u8]) -> Result<Losses, Error> {
        let (to, shape) = (self.caster.target(), src.shape());
        src.check_dtype(self.caster.source())?;
        check_len(to, shape.element_count(), dst)?;
        // Writing in Fortran order is writing the transpose in C order.
        let walk = match self.order {
            Order::C => src.layout().merge_axes(),
            Order::Fortran => {
                check_packing(to, &Layout::contiguous(shape.clone(), Order::Fortran))?;
                src.layout().transpose().merge_axes()
            }
        };
        if is_packed(src.dtype()) && !walk.is_contiguous(Order::C) {
            return self.cast_then_reorder(mode, src, dst);
        }
        let pass = Pass::new(self.caster, mode, src);
        #[cfg(feature = "rayon")]
        let result = crate::threads::run(&pass, &walk, dst, self.threads);
        #[cfg(not(feature = "rayon"))]
        let result = pass.run(&walk, dst);
        // Tiles and threads visit elements out of order, so a second pass finds the first bad one.
        Ok(result.map_err(|some| pass.first_refusal(src.layout()).unwrap_or(some))?)
    }

    /// Four-bit elements have no address to gather them by, so they take two passes.
    fn cast_then_reorder(
        &self,
        mode: Mode,
        src: &TensorView<'_>,
        dst: &mut [u8],
    ) -> Result<Losses, Error> {
        let to = self.caster.target();
        let mut in_c_order = Tensor::zeros(to, src.shape().clone())?;
        let losses = self.order(Order::C).cast(mode, src, in_c_order.bytes_mut())?;
        let copy = Self { caster: Caster::new(to, to)?, ..*self };
        copy.run(&in_c_order.view(), dst)?;
        Ok(losses)
    }
}
