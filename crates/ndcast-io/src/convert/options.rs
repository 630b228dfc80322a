//! What a conversion is asked to do.

use std::path::PathBuf;

use ndcast_dtype::DType;
use ndcast_formats::{Format, Metadata, WriteOptions};
use ndcast_kernels::{Overflow, Rounding};
use ndcast_lazy::Rules;
use ndcast_model::gguf::Mix;
use ndcast_model::scheme::Scheme;

use super::quantize::Quantize;
use crate::names::Filter;

/// Which tensors a conversion writes, as what, and under which names.
///
/// The defaults are the command's. They write every tensor as it is, but of a training checkpoint only
/// its [network](crate::Checkpoint::networks), unless tensors are chosen or renamed. A glob must match the whole of an entry's
/// [name](crate::Entry::name) or [key](crate::Entry::key), as the input has it: `*` is any run of
/// characters, `.` and `/` among them, `?` is any one, and `[0-3]` is one of a set. A glob that
/// matches nothing is an error. The options that take one can be given many times.
///
/// ```
/// # #[cfg(feature = "safetensors")] {
/// use ndcast_dtype::DType;
/// use ndcast_io::{Checkpoint, ConvertOptions, Format};
/// use ndcast_kernels::Overflow;
/// use ndcast_shape::Shape;
/// use ndcast_tensor::TensorView;
///
/// let checkpoint = Checkpoint::from_tensors([
///     ("fc.weight", TensorView::from_slice(Shape::new([2])?, &[0.5_f32, 1e9])?),
///     ("fc.bias", TensorView::from_slice(Shape::new([1])?, &[0.1_f32])?),
/// ])?;
/// let options = ConvertOptions::new().to(DType::F16).keep("*.bias").overflow(Overflow::Saturate);
/// let (bytes, report) = options.plan(&checkpoint, Format::Safetensors)?.to_vec()?;
///
/// assert_eq!(report.total_losses().overflowed(), 1);
/// let converted = Checkpoint::from_bytes(&bytes)?;
/// assert_eq!(converted.entries()[0].dtype(), Some(DType::F16));
/// assert_eq!(converted.entries()[1].dtype(), Some(DType::F32));
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ConvertOptions {
    pub(super) to: Option<DType>,
    pub(super) rules: Rules,
    pub(super) all_floats: bool,
    pub(super) dequantize: bool,
    pub(super) quantize: Option<Scheme>,
    pub(super) mix: Option<Mix>,
    pub(super) imatrix: Option<PathBuf>,
    pub(super) plain_scales: bool,
    pub(super) lora: Vec<(PathBuf, f64)>,
    pub(super) group_size: Option<usize>,
    pub(super) filter: Filter,
    pub(super) keep: Vec<String>,
    pub(super) cast: Vec<String>,
    pub(super) prefixes: Vec<String>,
    pub(super) renames: Vec<(String, String)>,
    pub(super) transpose: Vec<String>,
    pub(super) max_shard_size: Option<u64>,
    pub(super) index_name: Option<String>,
    pub(super) metadata: Metadata,
    pub(super) threads: usize,
    pub(super) overwrite: bool,
    pub(super) write: WriteOptions,
    pub(super) format: Option<Format>,
    pub(super) whole_model: bool,
}

impl ConvertOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Casts the float tensors to `dtype`, or else those that [`cast`](Self::cast) names.
    ///
    /// Complex and `f8e8m0` tensors do not count as floats, and the scales of quantised weights are
    /// never cast. Tensors that the model needs in full precision keep their bits, and a cast that
    /// would wipe out the weights, as one to `i8` does, is refused. The lone nameless array of a file
    /// is always cast.
    pub fn to(mut self, dtype: DType) -> Self {
        self.to = Some(dtype);
        self
    }

    /// Whether [`to`](Self::to) also casts the floats that the model needs in full precision.
    pub fn all_floats(mut self, all_floats: bool) -> Self {
        self.all_floats = all_floats;
        self
    }

    /// What becomes of a value that its new dtype cannot hold. The default is [`Overflow::Error`].
    /// Under another policy, the [`Report`](crate::Report) counts such values.
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.rules.overflow = overflow;
        self
    }

    /// How values are rounded. It is an error if a tensor's cast lacks the mode.
    pub fn rounding(mut self, rounding: Rounding) -> Self {
        self.rules.rounding = Some(rounding);
        self
    }

    /// Whether to fail on the first value that a cast would change.
    pub fn exact(mut self, exact: bool) -> Self {
        self.rules.exact = exact;
        self
    }

    /// Whether to decode [quantised weights](crate::QuantizedWeight), each of which then goes by its
    /// decoded name. They become the dtype of [`to`](Self::to), or else the config's, or else `f32`.
    /// One that [`keep`](Self::keep) names stays quantised.
    pub fn dequantize(mut self, dequantize: bool) -> Self {
        self.dequantize = dequantize;
        self
    }

    /// Quantises the weights of linear layers, or else those that [`cast`](Self::cast) names.
    ///
    /// A [model](Self::plan_model) is refused, or a weight left as it is, unless transformers is
    /// known to decode it. The [`Report`](crate::Report) gives the error.
    ///
    /// ```
    /// # #[cfg(feature = "safetensors")] {
    /// use ndcast_io::{Checkpoint, ConvertOptions, Format, Scheme, Shape, TensorView};
    ///
    /// let w = TensorView::from_slice(Shape::new([1, 2])?, &[0.001_f32, -0.004])?;
    /// let checkpoint = Checkpoint::from_tensors([("fc.weight", w)])?;
    /// let plan = ConvertOptions::new().quantize(Scheme::Fp8Channel).plan(&checkpoint, Format::Safetensors)?;
    /// let (bytes, report) = plan.to_vec()?;
    ///
    /// assert!(report.quantization_error().unwrap() < 1e-6);
    /// assert_eq!(Checkpoint::from_bytes(&bytes)?.read("fc.weight")?.bytes(), [0x6e, 0xfe]);
    /// # }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn quantize(mut self, scheme: Scheme) -> Self {
        self.quantize = Some(scheme);
        self
    }

    /// Quantises a GGUF output in one of llama.cpp's mixes.
    pub fn mix(mut self, mix: Mix) -> Self {
        self.mix = Some(mix);
        self
    }

    /// Calls [`quantize`](Self::quantize) or [`mix`](Self::mix).
    pub fn quantize_as(self, quantize: Quantize) -> Self {
        match quantize {
            Quantize::Scheme(scheme) => self.quantize(scheme),
            Quantize::Mix(mix) => self.mix(mix),
        }
    }

    /// Whether the int4 schemes and NVFP4 take the scales of their layout's own recipe. By default,
    /// a search finds scales with less error. The other schemes have no search.
    pub fn plain_scales(mut self, plain_scales: bool) -> Self {
        self.plain_scales = plain_scales;
        self
    }

    /// Guides a [mix](Self::mix), or a [scheme](Self::quantize)'s search, by an importance matrix, as
    /// `llama-imatrix` writes it in either format.
    pub fn imatrix(mut self, path: impl Into<PathBuf>) -> Self {
        self.imatrix = Some(path.into());
        self
    }

    /// The length of a group of either int4 [`Scheme`], a multiple of 8; or the side of a block of
    /// [`Scheme::Fp8Block`], at least 16. The default is 128.
    pub fn group_size(mut self, len: usize) -> Self {
        self.group_size = Some(len);
        self
    }

    /// Merges a LoRA adapter into the input, given the folder that PEFT saved. Several are merged in order.
    ///
    /// The other options apply to the merged model. A quantised input is decoded.
    pub fn lora(self, path: impl Into<PathBuf>) -> Self {
        self.lora_scaled(path, 1.0)
    }

    /// As [`lora`](Self::lora), with the adapter's products multiplied by `strength`.
    pub fn lora_scaled(mut self, path: impl Into<PathBuf>, strength: f64) -> Self {
        self.lora.push((path.into(), strength));
        self
    }

    /// Writes only the tensors that match.
    pub fn only(mut self, glob: impl Into<String>) -> Self {
        self.filter = self.filter.only(glob);
        self
    }

    /// Leaves out the tensors that match, even if [`only`](Self::only) names them.
    pub fn drop(mut self, glob: impl Into<String>) -> Self {
        self.filter = self.filter.drop(glob);
        self
    }

    /// Keeps the dtype of the tensors that match, even if [`cast`](Self::cast) names them.
    pub fn keep(mut self, glob: impl Into<String>) -> Self {
        self.keep.push(glob.into());
        self
    }

    /// Casts the tensors that match, whatever their kind, and no others. It needs [`to`](Self::to).
    /// With [`quantize`](Self::quantize), it names the weights to quantise instead.
    pub fn cast(mut self, glob: impl Into<String>) -> Self {
        self.cast.push(glob.into());
        self
    }

    /// Takes a prefix, such as MXNet's `arg:`, off the names that have it. Of several, the first
    /// that fits is taken off.
    pub fn strip_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefixes.push(prefix.into());
        self
    }

    /// Replaces each match of `pattern` in each name. Both are in the syntax of the
    /// [regex](https://docs.rs/regex) crate, so `${1}` is the first group.
    ///
    /// Renames apply in order, after [prefixes](Self::strip_prefix) are taken off. It is an error if
    /// a pattern matches nothing, or two tensors get one name.
    pub fn rename(mut self, pattern: impl Into<String>, replacement: impl Into<String>) -> Self {
        self.renames.push((pattern.into(), replacement.into()));
        self
    }

    /// Swaps the last two axes of the tensors that match.
    pub fn transpose(mut self, glob: impl Into<String>) -> Self {
        self.transpose.push(glob.into());
        self
    }

    /// Splits or merges shards, so that each holds at most this many bytes of tensors, or else one
    /// tensor. They are named as the Hugging Face libraries name them, and weights that fit one file
    /// get no index. The format must be a sharded one, or GGUF, which is split as llama.cpp does it.
    pub fn max_shard_size(mut self, bytes: u64) -> Self {
        self.max_shard_size = Some(bytes);
        self
    }

    /// The file name of the index that [`plan`](Self::plan) writes with shards, even with only one.
    ///
    /// Shards that are split or merged take their names from it, and so do all if it is another
    /// variant than the input's, such as `model.safetensors.index.bf16.json`.
    pub fn index_name(mut self, name: impl Into<String>) -> Self {
        self.index_name = Some(name.into());
        self
    }

    /// Sets a key of the output's metadata. The input's other keys are kept.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// The format that [`convert`](Self::convert) writes, in place of the one that the output's name asks for.
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// Whether [`convert`](Self::convert) takes the output for a model's folder, whatever its name.
    pub fn whole_model(mut self, whole_model: bool) -> Self {
        self.whole_model = whole_model;
        self
    }

    /// The most threads to use. The default, 0, is one a core: up to four, except for a [mix](Self::mix). The output is the same
    /// on any number.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// Whether [`Plan::save`](crate::Plan::save) may replace files that exist, and remove a folder's
    /// old weights.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }
}
