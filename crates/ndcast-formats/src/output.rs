//! What an output's name asks for.

use std::path::{self, Path};

use super::Format;
use crate::error::{Error, ErrorKind, Result};

/// The extensions of formats that are not written, and whose each is.
const OTHERS: [(&str, &str); 14] = [
    ("gguf", "GGUF"),
    ("h5", "HDF5"),
    ("hdf5", "HDF5"),
    ("keras", "Keras"),
    ("mlmodel", "Core ML"),
    ("msgpack", "Flax"),
    ("nemo", "NeMo"),
    ("onnx", "ONNX"),
    ("pb", "TensorFlow"),
    ("pickle", "pickle"),
    ("pkl", "pickle"),
    ("pt", "PyTorch"),
    ("pth", "PyTorch"),
    ("tflite", "TFLite"),
];

impl Format {
    /// The format to write to `path`: the `named` one, or else the one that its extension asks for.
    ///
    /// safetensors is sharded if `path` is a folder, ends in a separator or names an index. `.ckpt`
    /// is more often PyTorch's than MindSpore's, so that format must be named.
    ///
    /// # Errors
    /// If no format is named and the extension is unknown; the extension is another format's; or
    /// the format cannot go in a folder.
    pub fn for_output(path: impl AsRef<Path>, named: Option<Self>) -> Result<Self> {
        let path = path.as_ref();
        let by_extension = Self::from_path(path);
        #[cfg(feature = "safetensors")]
        if matches!(named, None | Some(Self::Safetensors | Self::SafetensorsShards))
            && (is_folder(path) || by_extension == Some(Self::SafetensorsShards))
        {
            return Ok(Self::SafetensorsShards);
        }
        let refusal = |kind, message: String| Err(Error::new(kind, message).in_file(path));
        match (named, by_extension) {
            _ if is_folder(path) => {
                refusal(ErrorKind::Options, "only safetensors can be written to a folder".into())
            }
            (Some(format), _) => format.check_output_name(path).map(|()| format),
            (None, Some(_)) if extension(path) == "ckpt" => refusal(
                ErrorKind::UnknownFormat,
                ".ckpt is the extension of both PyTorch, which is not written, and MindSpore"
                    .into(),
            ),
            (None, Some(format)) => Ok(format),
            (None, None) => {
                let known =
                    Vec::from_iter(Self::ALL.iter().flat_map(|it| it.extensions()).copied());
                let fault = other_format(path)
                    .map_or("the extension names no format".into(), |name| {
                        format!("{name} files are not written")
                    });
                refusal(ErrorKind::UnknownFormat, format!("{fault}; use .{}", known.join(", .")))
            }
        }
    }

    /// Whether `path` is named as a file of tensors or an index is, in any framework, and is no folder.
    #[doc(hidden)]
    pub fn is_file_name(path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        let is_known = Self::from_path(path).is_some() || other_format(path).is_some();
        !is_folder(path) && (is_known || extension(path) == "bin")
    }

    /// Checks the name of an output of this format.
    ///
    /// # Errors
    /// If it says that the file is in another format.
    #[doc(hidden)]
    pub fn check_output_name(self, path: &Path) -> Result<()> {
        let other = Self::from_path(path).filter(|&other| other != self).map(Self::name);
        match other.or(other_format(path)).filter(|_| !is_folder(path)) {
            // These two frameworks load npz under their own extensions.
            Some("mxnet" | "djl") if self.name() == "npz" => Ok(()),
            Some(other) => Err(Error::options(format_args!(
                "the name says {other}, but the output would be {self}"
            ))
            .in_file(path)),
            None => Ok(()),
        }
    }
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(path::is_separator)
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn other_format(path: &Path) -> Option<&'static str> {
    // A build may lack one of ours.
    let extension = Some(extension(path)).filter(|_| Format::from_path(path).is_none())?;
    OTHERS.iter().find(|(other, _)| *other == extension).map(|&(_, name)| name)
}
