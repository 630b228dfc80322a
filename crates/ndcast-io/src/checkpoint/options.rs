//! What some files need to be told before they can be read.

use std::sync::Arc;

use ndcast_dtype::DType;
use ndcast_formats::ReadOptions;
use ndcast_kernels::Overflow;
use ndcast_lazy::Rules;

/// What some files need to be told before they can be read.
///
/// [`Checkpoint::open`](crate::Checkpoint::open) and [`Checkpoint::from_bytes`](crate::Checkpoint::from_bytes) use the defaults.
///
/// ```
/// # #[cfg(feature = "numpy")] {
/// use ndcast_dtype::DType;
/// use ndcast_io::OpenOptions;
///
/// let npy = b"\x93NUMPY\x01\x00\x30\x00{'descr':'<V2','fortran_order':False,'shape':()}\xc0\x3f";
/// let checkpoint = OpenOptions::new().assume(DType::BF16).open_bytes(npy)?;
/// assert_eq!(checkpoint.read_as("arr_0", DType::F32)?.to_vec::<f32>()?, [1.5]);
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    pub(super) read: ReadOptions,
    #[cfg(feature = "dl4j-layers")]
    pub(super) layers: bool,
    pub(super) config: Option<Arc<[u8]>>,
    pub(super) rules: Rules,
}

impl OpenOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says what the opaque arrays of this dtype's width hold.
    ///
    /// NumPy has no name for `bf16` or the 8- and 4-bit types, and saves them as `<V2`, `<V1` or
    /// `<f1`. Call this once for each width; of two dtypes that take as many bytes, the later counts.
    pub fn assume(mut self, dtype: DType) -> Self {
        self.read.assumed.push(dtype);
        self
    }

    /// Sets where to find the custom codecs that ND4J streams name. An array whose codec is not
    /// there is listed, but cannot be read.
    #[cfg(feature = "nd4j")]
    pub fn registry(mut self, registry: ndcast_compression::Registry) -> Self {
        self.read.registry = registry;
        self
    }

    /// Whether to list a Deeplearning4j model by layer: the parameters of its `paramTable()`, such
    /// as `0_W`, in place of the one vector `coefficients`. Other formats are not affected.
    ///
    /// Opening then fails if a layer's class is not known, or the sizes do not add up.
    #[cfg(feature = "dl4j-layers")]
    pub fn layers(mut self, layers: bool) -> Self {
        self.layers = layers;
        self
    }

    /// Gives the text of the model's `config.json`, in place of any beside the file. Some
    /// [quantised weights](crate::Checkpoint::quantized_weights) cannot be decoded without it.
    pub fn config(mut self, json: impl AsRef<[u8]>) -> Self {
        self.config = Some(json.as_ref().into());
        self
    }

    /// What becomes of a value that does not fit the type that it is read as. The default is
    /// [`Overflow::Error`].
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.rules.overflow = overflow;
        self
    }
}
