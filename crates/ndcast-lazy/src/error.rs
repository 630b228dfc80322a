//! The crate's error type.

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an expression could not be made or evaluated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no such cast, or it refused a value.
    #[error(transparent)]
    Cast(#[from] ndcast_kernels::Error),
    /// A value could not be decoded or encoded.
    #[error(transparent)]
    Scale(#[from] ndcast_quant::Error),
    /// A view does not fit the shape.
    #[error(transparent)]
    Shape(#[from] ndcast_shape::Error),
    /// A view could not be read.
    #[error(transparent)]
    View(ndcast_tensor::Error),
    /// Tensors do not fit each other, or the formula that joins them.
    #[error("{0}")]
    Contradiction(String),
    /// The caller's storage or callback failed.
    #[error(transparent)]
    Caller(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// The error of a part of a tensor that starts at element `first`, as one of the whole.
    pub(crate) fn offset_by(self, first: usize) -> Self {
        match self {
            Self::Cast(error) => error.offset_by(first).into(),
            Self::Scale(error) => error.offset_by(first).into(),
            other => other,
        }
    }
}

impl From<ndcast_tensor::Error> for Error {
    fn from(error: ndcast_tensor::Error) -> Self {
        error.cast_error().cloned().map_or(Self::View(error), Self::Cast)
    }
}
