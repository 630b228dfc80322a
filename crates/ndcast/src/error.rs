//! One error for all the layers.

/// The error of any layer, so that `?` works across them. It prints as the error that it holds, and
/// has the same `source()`.
///
/// ```
/// # #[cfg(feature = "tensor")] {
/// use ndcast::shape::Shape;
/// use ndcast::tensor::TensorView;
///
/// fn quantise(shape: &str, dtype: &str, values: &[f32]) -> Result<Vec<u8>, ndcast::Error> {
///     let view = TensorView::from_slice(shape.parse::<Shape>()?, values)?;
///     Ok(view.cast(dtype.parse()?)?.into_bytes())
/// }
///
/// assert_eq!(quantise("(1,)", "e4m3", &[1.0]).unwrap(), [0x38]);
/// assert!(matches!(quantise("(1,", "e4m3", &[1.0]), Err(ndcast::Error::Shape(_))));
/// assert!(matches!(quantise("(2,)", "e4m3", &[1.0]), Err(ndcast::Error::Tensor(_))));
/// assert!(matches!(quantise("(1,)", "fp8", &[1.0]), Err(ndcast::Error::DType(_))));
/// # }
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// From the [`dtype`](crate::dtype) layer.
    #[cfg(feature = "dtype")]
    #[error(transparent)]
    DType(#[from] crate::dtype::Error),
    /// From the [`shape`](crate::shape) layer.
    #[cfg(feature = "shape")]
    #[error(transparent)]
    Shape(#[from] crate::shape::Error),
    /// From the [`shape_info`](crate::shape_info) layer.
    #[cfg(feature = "shape-info")]
    #[error(transparent)]
    ShapeInfo(#[from] crate::shape_info::Error),
    /// From the [`kernels`](crate::kernels) layer.
    #[cfg(feature = "kernels")]
    #[error(transparent)]
    Kernels(#[from] crate::kernels::Error),
    /// From the [`quant`](crate::quant) layer.
    #[cfg(feature = "quant")]
    #[error(transparent)]
    Quant(#[from] crate::quant::Error),
    /// From the [`compression`](crate::compression) layer.
    #[cfg(feature = "compression")]
    #[error(transparent)]
    Compression(#[from] crate::compression::Error),
    /// From the [`tensor`](crate::tensor) layer.
    #[cfg(feature = "tensor")]
    #[error(transparent)]
    Tensor(#[from] crate::tensor::Error),
    /// From the [`io`](crate::io) layer.
    #[cfg(feature = "io")]
    #[error(transparent)]
    Io(#[from] crate::io::Error),
}

#[cfg(feature = "io")]
impl From<ndcast_io::FormatError> for Error {
    fn from(error: ndcast_io::FormatError) -> Self {
        ndcast_io::Error::from(error).into()
    }
}

#[cfg(feature = "io")]
impl From<ndcast_io::SchemeError> for Error {
    fn from(error: ndcast_io::SchemeError) -> Self {
        ndcast_io::Error::from(error).into()
    }
}
