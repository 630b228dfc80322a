//! The table of formats, and telling them apart.

use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;

use super::reader::HEAD_LEN;
use super::{ReadOptions, Reader, Writer, foreign};
use crate::bytes::Source;
use crate::error::{Error, ErrorKind, Result};
use crate::index::Index;

const NOT_A_SHARD: &str = if cfg!(feature = "pytorch") {
    "the shard is not a safetensors file or a PyTorch checkpoint"
} else {
    "the shard is not a safetensors file"
};

struct Row {
    name: &'static str,
    reader: &'static dyn Reader,
    writer: Option<&'static dyn Writer>,
    /// The endings of an output's name that ask for this format.
    extensions: &'static [&'static str],
    /// Whether the format is a set of files under a JSON index. The reader and the writer are then
    /// those of one shard.
    sharded: bool,
}

macro_rules! table {
    ($(
        $(#[doc = $doc:literal])+
        $variant:ident if $feature:literal => ($name:literal, $extensions:expr, $reader:expr, $writer:expr, sharded: $sharded:literal),
    )*) => {
        /// A file format. Each is there only with its Cargo feature.
        ///
        /// ```
        /// # #[cfg(feature = "safetensors")] {
        /// use ndcast_formats::Format;
        ///
        /// assert_eq!("SafeTensors".parse::<Format>()?, Format::Safetensors);
        /// assert_eq!(Format::from_path("model.safetensors"), Some(Format::Safetensors));
        /// # }
        /// # Ok::<(), ndcast_formats::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Format {
            $($(#[doc = $doc])+ #[cfg(feature = $feature)] $variant,)*
        }

        impl Format {
            /// Every format of this build.
            pub const ALL: &[Self] = &[$(#[cfg(feature = $feature)] Self::$variant,)*];

            fn row(self) -> Row {
                match self {
                    $(#[cfg(feature = $feature)] Self::$variant => Row {
                        name: $name,
                        extensions: &$extensions,
                        reader: &$reader,
                        writer: $writer,
                        sharded: $sharded,
                    },)*
                }
            }
        }
    };
}

// Each row has a name, extensions, a reader, a writer, and whether it is sharded.
// A file is offered to the readers in this order. PyTorch's zip may look like an npz, and GGUF's count
// of tensors like the start of a safetensors header, so those two come first.
table! {
    /// What `torch.save` and `torch.jit.save` write. It is only read, and nothing in it is run.
    PyTorch if "pytorch" => ("pytorch", [], super::pytorch::PyTorch, None, sharded: false),
    /// Several PyTorch files, and the JSON index that says which holds each tensor. They are only read.
    PyTorchShards if "pytorch" => ("pytorch-shards", [], super::pytorch::PyTorch, None, sharded: true),
    /// A folder of `torch.distributed.checkpoint`, by its `.metadata`. It is only read.
    PyTorchDistributed if "pytorch" => ("pytorch-distributed", [], super::pytorch::Distributed, None, sharded: false),
    /// A GGUF file, or all the parts of a split one.
    Gguf if "gguf" => ("gguf", ["gguf"], super::gguf::Gguf, Some(&super::gguf::Gguf), sharded: false),
    /// A safetensors file.
    Safetensors if "safetensors" => ("safetensors", ["safetensors"], super::safetensors::Safetensors, Some(&super::safetensors::Safetensors), sharded: false),
    /// Several safetensors files, and the JSON index that says which holds each tensor.
    SafetensorsShards if "safetensors" => ("safetensors-shards", ["index.json"], super::safetensors::Safetensors, Some(&super::safetensors::Safetensors), sharded: true),
    /// One NumPy array.
    Npy if "numpy" => ("npy", ["npy"], super::numpy::Npy, Some(&super::numpy::Npy), sharded: false),
    /// A zip archive of NumPy arrays.
    Npz if "numpy" => ("npz", ["npz"], super::numpy::Npz, Some(&super::numpy::Npz), sharded: false),
    /// MXNet's NDArray list.
    Mxnet if "mxnet" => ("mxnet", ["params", "nd"], super::mxnet::Mxnet, Some(&super::mxnet::Mxnet), sharded: false),
    /// DJL's NDList, or one of its arrays alone.
    Djl if "djl" => ("djl", ["ndlist"], super::djl::NdList, Some(&super::djl::NdList), sharded: false),
    /// The parameters of a DJL model, found by a scan. It is only read.
    DjlParams if "djl" => ("djl-params", [], super::djl::Params, None, sharded: false),
    /// A MindSpore checkpoint.
    MindSpore if "mindspore" => ("mindspore", ["ckpt"], super::mindspore::MindSpore, Some(&super::mindspore::MindSpore), sharded: false),
    /// What `Nd4j.write` and `Nd4j.saveBinary` write.
    Nd4j if "nd4j" => ("nd4j", ["nd4j"], super::nd4j::Stream, Some(&super::nd4j::Stream), sharded: false),
    /// A saved ND4J `DataSet`. It is only read.
    Nd4jDataSet if "nd4j" => ("nd4j-dataset", [], super::nd4j::DataSet, None, sharded: false),
    /// A saved ND4J normalizer. It is only read.
    Nd4jNormalizer if "nd4j" => ("nd4j-normalizer", [], super::nd4j::Normalizer, None, sharded: false),
    /// A Deeplearning4j model zip. It is only read.
    Dl4j if "nd4j" => ("dl4j", [], super::nd4j::ModelZip, None, sharded: false),
    /// One ND4J array in BinarySerde.
    Nd4jSerde if "nd4j" => ("nd4j-serde", ["serde"], super::nd4j::BinarySerde, Some(&super::nd4j::BinarySerde), sharded: false),
}

impl Format {
    /// The name that [`Display`] prints and [`FromStr`] takes.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// Whether the format can be written as well as read.
    pub fn is_writable(self) -> bool {
        self.row().writer.is_some()
    }

    /// The format that an output's extension asks for, in any letter case.
    ///
    /// Inputs need no extension: they are told apart by content.
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        let name = path.as_ref().file_name()?.to_string_lossy().to_ascii_lowercase();
        #[cfg(feature = "safetensors")]
        if name.contains(".safetensors.index.") && name.ends_with(".json") {
            return Some(Self::SafetensorsShards);
        }
        let ends_with = |extension: &&str| {
            (name.strip_suffix(extension)).is_some_and(|stem| stem.ends_with('.'))
        };
        (Self::ALL.iter().copied()).find(|format| format.row().extensions.iter().any(ends_with))
    }

    pub(super) fn extensions(self) -> &'static [&'static str] {
        self.row().extensions
    }

    /// Whether the format is a set of files under a JSON index.
    pub fn is_sharded(self) -> bool {
        self.row().sharded
    }

    /// Lists a file. Bytes after its last array are passed over, unless they hold more tensors.
    pub(crate) fn read(self, source: &Source<'_>, options: &ReadOptions) -> Result<Index> {
        let index = self.reader().read(source, options)?;
        let Some(next) = Self::of_rest(source, index.rest_len)? else { return Ok(index) };
        let message = format!(
            "a {next} record follows the first, and only a file of one record can be read; if it is \
             a .distcp file of torch.distributed.checkpoint, name its folder"
        );
        Err(Error::new(ErrorKind::Incomplete, message).at(source.len() - index.rest_len))
    }

    fn reader(self) -> &'static dyn Reader {
        self.row().reader
    }

    /// The writer of one file, or of one shard.
    ///
    /// # Errors
    /// If the format is only read.
    pub fn writer(self) -> Result<&'static dyn Writer> {
        self.row().writer.ok_or_else(|| {
            Error::unsupported(format_args!("the {self} format can be read, but not written"))
        })
    }

    /// The format of a file, by its content. That of a `shard` is one of the sharded formats.
    pub(crate) fn detect(head: &[u8], source: &Source<'_>, shard: bool) -> Result<Self> {
        foreign::refuse_by_magic(head)?;
        (Self::ALL.iter().copied())
            .filter(|format| format.is_sharded() == shard)
            .find(|format| format.reader().recognises(head, source))
            .ok_or_else(|| {
                foreign::explain(head, source).unwrap_or_else(|| match head {
                    _ if shard => Error::malformed(NOT_A_SHARD),
                    [] => Error::new(ErrorKind::UnknownFormat, "the file is empty"),
                    _ => Error::new(
                        ErrorKind::UnknownFormat,
                        format_args!(
                            "the content is none of the known formats ({})",
                            Self::names()
                        ),
                    ),
                })
            })
    }

    /// The format of a second record, if the last `len` bytes of a file start with one.
    fn of_rest(source: &Source<'_>, len: u64) -> Result<Option<Self>> {
        let mut head = vec![0; len.min(HEAD_LEN as u64) as usize];
        source.read_at(source.len() - len, &mut head)?;
        // Padding reads as an empty DJL list.
        let is_padding = head.iter().all(|&byte| byte == 0);
        Ok(Self::detect(&head, &Source::Bytes(&head), false).ok().filter(|_| !is_padding))
    }

    fn names() -> String {
        let names: Vec<_> = Self::ALL.iter().map(|format| format.name()).collect();
        names.join(", ")
    }
}

impl Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = |format: &Self| format.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.iter().copied().find(named).ok_or_else(|| {
            let message = format!("unknown format {text:?}; the formats are {}", Self::names());
            Error::new(ErrorKind::UnknownFormat, message)
        })
    }
}
