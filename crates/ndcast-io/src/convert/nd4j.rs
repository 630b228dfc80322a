//! The options of a conversion that only ND4J's formats take.

use ndcast_compression::{Algorithm, Registry};
use ndcast_formats::Compression;
use ndcast_shape_info::Generation;

use super::options::ConvertOptions;

/// These apply to [`Format::Nd4j`](crate::Format::Nd4j) and
/// [`Format::Nd4jSerde`](crate::Format::Nd4jSerde). With another format they are an error.
impl ConvertOptions {
    /// Compresses the array. A lossy algorithm is a cast like any other: it follows
    /// [`overflow`](Self::overflow) and [`exact`](Self::exact), and its losses are reported.
    ///
    /// What is written is always a file that some version of ND4J reads:
    ///
    /// - A lossy algorithm is written in [`Generation::Long`] unless another is asked for. The plan
    ///   refuses it in [`Generation::Typed`], and refuses [`Algorithm::UInt8`] in BinarySerde.
    /// - [`Algorithm::Noop`] is written only in BinarySerde of `f32`. Elsewhere it means no
    ///   compression.
    /// - With no compression, BinarySerde that ND4J would misread is written with
    ///   [`Algorithm::Gzip`].
    ///
    /// The plan [warns](crate::Plan::warnings) where only old versions read the result.
    ///
    /// ```
    /// use ndcast_compression::Algorithm;
    /// use ndcast_io::{Checkpoint, ConvertOptions, Format};
    /// use ndcast_tensor::{Shape, TensorView};
    ///
    /// let view = TensorView::from_slice(Shape::new([2, 3])?, &[0.5_f32; 6])?;
    /// let checkpoint = Checkpoint::from_tensors([("w", view)])?;
    /// let options = ConvertOptions::new().compression(Algorithm::Float16);
    /// let (bytes, _) = options.plan(&checkpoint, Format::Nd4j)?.to_vec()?;
    ///
    /// let written = Checkpoint::from_bytes(&bytes)?;
    /// assert_eq!((written.version(), written.entries()[0].compression()), (Some("long"), Some("FLOAT16")));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn compression(mut self, algorithm: Algorithm) -> Self {
        self.write.compression = Some(Compression::BuiltIn(algorithm));
        self
    }

    /// Compresses the array with the codec that `registry` has under `name`. Only a stream has room
    /// for the name. To read it back, give the codec to
    /// [`OpenOptions::registry`](crate::OpenOptions::registry).
    pub fn custom_compression(mut self, registry: Registry, name: impl Into<String>) -> Self {
        self.write.compression = Some(Compression::Custom(registry, name.into()));
        self
    }

    /// Which versions of ND4J to write for. The default is [`Generation::Typed`], or for a lossy
    /// algorithm [`Generation::Long`], the newest whose readers have one.
    pub fn generation(mut self, generation: Generation) -> Self {
        self.write.generation = Some(generation);
        self
    }
}
