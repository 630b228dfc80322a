//! The options of a tensor's cast, and its checks.

use ndcast_dtype::Element;
use ndcast_kernels::internal::{Mode, Unfilled};
use ndcast_kernels::{Caster, Losses};
use ndcast_shape::{Layout, Order};

use crate::error::{Error, Reason};
use crate::pass::Pass;
use crate::scatter::Scatter;
use crate::source::byte_range;
use crate::view::{check_dtype, check_len, check_packing, is_packed, storage_len};
use crate::{Tensor, TensorView, TensorViewMut};

/// A [`Caster`] for tensors: it reads any layout and byte order, and writes a dense buffer or a
/// [`TensorViewMut`] in native byte order. The result is the same for every layout and number of threads.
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

    /// As [`run`](Self::run), into the elements of a strided target. Its layout says where each
    /// goes, so [`order`](Self::order) plays no part, and the bytes between them are not touched.
    ///
    /// # Errors
    /// Before any write: if the dtypes are not the caster's, or the shapes differ. For a value out
    /// of range, as `run`; the target's elements are then unspecified.
    pub fn run_strided(
        &self,
        src: &TensorView<'_>,
        dst: &mut TensorViewMut<'_>,
    ) -> Result<(), Error> {
        let (to, count) = (self.caster.target(), src.shape().element_count());
        src.check_dtype(self.caster.source())?;
        check_dtype(to, dst.dtype)?;
        if src.shape() != dst.shape() {
            return Err(Reason::Shapes(Box::new([src.shape().clone(), dst.shape().clone()])).into());
        }
        let in_c_order = self.order(Order::C);
        if dst.layout.is_contiguous(Order::C) {
            let bytes = &mut dst.bytes[byte_range(to, dst.layout.span().start, count)];
            // The upper half of the last byte may be a four-bit element outside the view.
            let neighbour = (is_packed(to) && count % 2 == 1).then(|| bytes[count / 2] & 0xf0);
            let result = in_c_order.run(src, bytes);
            if let Some(neighbour) = neighbour {
                bytes[count / 2] = bytes[count / 2] & 0x0f | neighbour;
            }
            return result;
        }
        if is_packed(src.dtype()) {
            return self.copier()?.run_strided(&in_c_order.to_tensor(src)?.view(), dst);
        }
        let pass = Pass::new(self.caster, Mode::Plain, src);
        let scatter = Scatter::new(&pass, src.layout(), &dst.layout);
        let result = scatter.run(dst.bytes, |walk, dst| self.run_dense(&pass, walk, dst));
        Ok(result.map_err(|some| pass.first_refusal(src.layout()).unwrap_or(some))?)
    }

    /// As [`run`](Self::run), into a new tensor.
    ///
    /// # Errors
    /// As `run`, and if the result cannot be allocated.
    pub fn to_tensor(&self, src: &TensorView<'_>) -> Result<Tensor, Error> {
        Tensor::from_bytes(
            self.caster.target(),
            src.shape().clone(),
            self.order,
            self.collect(src)?,
        )
    }

    /// As [`run`](Self::run), into a new `Vec`: one allocation, which is never zeroed.
    ///
    /// # Errors
    /// As `run`, and if `T` is not the caster's target or the result cannot be allocated.
    pub fn to_vec<T: Element>(&self, src: &TensorView<'_>) -> Result<Vec<T>, Error> {
        check_dtype(T::DTYPE, self.caster.target())?;
        self.collect(src)
    }

    /// Casts to a `Vec` of the target's type, or of bytes.
    fn collect<T: Element>(&self, src: &TensorView<'_>) -> Result<Vec<T>, Error> {
        src.check_dtype(self.caster.source())?;
        let (dtype, count) = (self.caster.target(), src.shape().element_count());
        let len = storage_len(dtype, count)? / size_of::<T>();
        // A broadcast view can ask for any amount, so running out of memory is an error here.
        let mut items = Vec::new();
        items.try_reserve_exact(len).map_err(|_| Reason::TooLarge { dtype, count })?;
        Unfilled::extend(&mut items, dtype, len, |dst| self.fill(Mode::Plain, src, dst))?;
        Ok(items)
    }

    fn cast(&self, mode: Mode, src: &TensorView<'_>, dst: &mut [u8]) -> Result<Losses, Error> {
        let to = self.caster.target();
        src.check_dtype(self.caster.source())?;
        check_len(to, src.shape().element_count(), dst)?;
        self.fill(mode, src, Unfilled::new(to, dst))
    }

    /// Casts a source of the caster's dtype to a dense target of the right length.
    fn fill(&self, mode: Mode, src: &TensorView<'_>, dst: Unfilled<'_>) -> Result<Losses, Error> {
        // Writing in Fortran order is writing the transpose in C order.
        let walk = match self.order {
            Order::C => src.layout().merge_axes(),
            Order::Fortran => {
                let target = Layout::contiguous(src.shape().clone(), Order::Fortran);
                check_packing(self.caster.target(), &target)?;
                src.layout().transpose().merge_axes()
            }
        };
        if is_packed(src.dtype()) && !walk.is_contiguous(Order::C) {
            return self.cast_then_reorder(mode, src, dst);
        }
        let pass = Pass::new(self.caster, mode, src);
        let result = self.run_dense(&pass, &walk, dst);
        // Tiles and threads visit elements out of order, so a second pass finds the first bad one.
        Ok(result.map_err(|some| pass.first_refusal(src.layout()).unwrap_or(some))?)
    }

    /// Runs a pass on as many threads as this caster may use.
    fn run_dense(
        &self,
        pass: &Pass<'_>,
        walk: &Layout,
        dst: Unfilled<'_>,
    ) -> Result<Losses, ndcast_kernels::Error> {
        #[cfg(feature = "rayon")]
        return crate::threads::run(pass, walk, dst, self.threads);
        #[cfg(not(feature = "rayon"))]
        pass.run(walk, dst)
    }

    /// Four-bit elements have no address to gather them by, so they take two passes.
    fn cast_then_reorder(
        &self,
        mode: Mode,
        src: &TensorView<'_>,
        dst: Unfilled<'_>,
    ) -> Result<Losses, Error> {
        let mut in_c_order = Tensor::zeros(self.caster.target(), src.shape().clone())?;
        let losses = self.order(Order::C).cast(mode, src, in_c_order.bytes_mut())?;
        self.copier()?.fill(Mode::Plain, &in_c_order.view(), dst)?;
        Ok(losses)
    }

    /// The same options, for moving elements that are already of the target dtype.
    fn copier(&self) -> Result<Self, Error> {
        let to = self.caster.target();
        Ok(Self { caster: Caster::new(to, to)?, ..*self })
    }
}
