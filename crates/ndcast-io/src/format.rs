//! The table of formats, and telling them apart.

use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;

use crate::error::{Error, ErrorKind, Result};
use crate::reader::{HEAD_LEN, Reader};
use crate::source::Source;
use crate::writer::Writer;
use crate::{foreign, formats};

struct Row {
    name: &'static str,
    /// The endings of an output's name that ask for this format.
    extensions: &'static [&'static str],
    reader: &'static dyn Reader,
    writer: Option<&'static dyn Writer>,
}

macro_rules! table {
    ($(
        $(#[doc = $doc:literal])+
        $variant:ident if $feature:literal => ($name:literal, $extensions:expr, $reader:expr, $writer:expr),
    )*) => {
        /// A file format. Each is there only with its Cargo feature.
        ///
        /// ```
        /// # #[cfg(feature = "safetensors")] {
        /// use ndcast_io::Format;
        ///
        /// assert_eq!("SafeTensors".parse::<Format>()?, Format::Safetensors);
        /// assert_eq!(Format::from_path("model.safetensors"), Some(Format::Safetensors));
        /// # }
        /// # Ok::<(), ndcast_io::Error>(())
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
                    },)*
                }
            }
        }
    };
}

// A file is offered to the readers in this order, so formats with no magic number come last.
table! {
    /// A safetensors file.
    Safetensors if "safetensors" => ("safetensors", ["safetensors"], formats::Safetensors, Some(&formats::Safetensors)),
    /// Several safetensors files, and the JSON index that says which holds each tensor.
    SafetensorsShards if "safetensors" => ("safetensors-shards", ["index.json"], formats::ShardIndex, Some(&formats::Safetensors)),
    /// One NumPy array.
    Npy if "numpy" => ("npy", ["npy"], formats::Npy, Some(&formats::Npy)),
    /// A zip archive of NumPy arrays.
    Npz if "numpy" => ("npz", ["npz"], formats::Npz, Some(&formats::Npz)),
    /// MXNet's NDArray list.
    Mxnet if "mxnet" => ("mxnet", ["params", "nd"], formats::Mxnet, Some(&formats::Mxnet)),
    /// DJL's NDList, or one of its arrays alone.
    Djl if "djl" => ("djl", ["ndlist"], formats::NdList, Some(&formats::NdList)),
    /// The parameters of a DJL model, found by a scan. It is only read.
    DjlParams if "djl" => ("djl-params", [], formats::Params, None),
    /// A MindSpore checkpoint.
    MindSpore if "mindspore" => ("mindspore", ["ckpt"], formats::MindSpore, Some(&formats::MindSpore)),
    /// What `Nd4j.write` and `Nd4j.saveBinary` write.
    Nd4j if "nd4j" => ("nd4j", ["nd4j"], formats::Stream, Some(&formats::Stream)),
    /// A saved ND4J `DataSet`. It is only read.
    Nd4jDataSet if "nd4j" => ("nd4j-dataset", [], formats::DataSet, None),
    /// A saved ND4J normalizer. It is only read.
    Nd4jNormalizer if "nd4j" => ("nd4j-normalizer", [], formats::Normalizer, None),
    /// A Deeplearning4j model zip. It is only read.
    Dl4j if "nd4j" => ("dl4j", [], formats::ModelZip, None),
    /// One ND4J array in BinarySerde.
    Nd4jSerde if "nd4j" => ("nd4j-serde", ["serde"], formats::BinarySerde, Some(&formats::BinarySerde)),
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
        let ends_with = |extension: &&str| {
            (name.strip_suffix(extension)).is_some_and(|stem| stem.ends_with('.'))
        };
        (Self::ALL.iter().copied()).find(|format| format.row().extensions.iter().any(ends_with))
    }

    /// The format to write to `path`: the `named` one, or else the one that its extension asks for.
    ///
    /// safetensors is sharded if `path` is a folder, ends in a separator or names an `.index.json`.
    ///
    /// # Errors
    /// If no format is named and the extension is unknown, or the format cannot go in a folder.
    pub fn for_output(path: impl AsRef<Path>, named: Option<Self>) -> Result<Self> {
        let path = path.as_ref();
        let is_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        let by_extension = Self::from_path(path);
        #[cfg(feature = "safetensors")]
        if matches!(named, None | Some(Self::Safetensors | Self::SafetensorsShards))
            && (is_folder || by_extension == Some(Self::SafetensorsShards))
        {
            return Ok(Self::SafetensorsShards);
        }
        if is_folder {
            return Err(
                Error::options("only safetensors shards can be written to a folder").in_file(path)
            );
        }
        named.or(by_extension).ok_or_else(|| {
            let known: Vec<_> =
                Self::ALL.iter().flat_map(|format| format.row().extensions).copied().collect();
            let message =
                format!("the extension names no format; those that do are .{}", known.join(", ."));
            Error::new(ErrorKind::UnknownFormat, message).in_file(path)
        })
    }

    pub(crate) fn is_sharded(self) -> bool {
        #[cfg(feature = "safetensors")]
        return self == Self::SafetensorsShards;
        #[cfg(not(feature = "safetensors"))]
        false
    }

    pub(crate) fn reader(self) -> &'static dyn Reader {
        self.row().reader
    }

    pub(crate) fn writer(self) -> Result<&'static dyn Writer> {
        self.row().writer.ok_or_else(|| {
            Error::unsupported(format_args!("the {self} format can be read, but not written"))
        })
    }

    /// The format of a file, by its content.
    pub(crate) fn detect(source: &Source<'_>) -> Result<Self> {
        let mut head = [0; HEAD_LEN];
        let head = &mut head[..source.len().min(HEAD_LEN as u64) as usize];
        source.read_at(0, head)?;
        foreign::refuse_by_magic(head)?;
        let mut formats = Self::ALL.iter().copied();
        (formats.find(|format| format.reader().recognises(head, source)))
            .ok_or_else(|| foreign::explain(head, source))
    }

    pub(crate) fn names() -> String {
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
