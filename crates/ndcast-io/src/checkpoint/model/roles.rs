//! What each name in a model's folder stands for.

use crate::formats::WeightsName;

/// What version control, caches and ndcast itself keep in a folder.
const TOOLS: [&str; 9] = [
    ".git",
    ".hg",
    ".svn",
    ".jj",
    ".dvc",
    ".cache",
    ".huggingface",
    ".ipynb_checkpoints",
    "__pycache__",
];

/// Folders that hold the model above them as it was exported for another runtime.
const EXPORT_FOLDERS: [&str; 3] = ["onnx", "openvino", "coreml"];
const EXPORT_EXTENSIONS: [&str; 6] =
    ["onnx", "onnx_data", "tflite", "gguf", "mlmodel", "mlpackage"];

/// Other frameworks' files, which may hold the model's weights or something else.
const FRAMEWORK_EXTENSIONS: [&str; 11] =
    ["bin", "pt", "pth", "ckpt", "h5", "keras", "msgpack", "ot", "npz", "params", "pdparams"];
const FRAMEWORK_STEMS: [&str; 6] = [
    "tf_model",
    "flax_model",
    "rust_model",
    "diffusion_flax_model",
    "model_state",
    "mindspore_model",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A checkpoint's one file, its index or one of its shards.
    Weights,
    /// It may hold tensors, but no loader would find them in another format, so it is copied.
    Foreign,
    /// A tool's own, or the model's weights again in another format.
    LeftOut,
    Other,
}

/// The weights that a folder and those above it hold.
pub(super) struct Surroundings<'n> {
    /// The folder's own safetensors.
    safetensors: Vec<WeightsName<'n>>,
    has_weights: bool,
    weights_above: bool,
}

impl<'n> Surroundings<'n> {
    pub(super) fn new(names: impl Iterator<Item = &'n str>, weights_above: bool) -> Self {
        let names: Vec<_> =
            names.filter(|name| !name.starts_with('.')).filter_map(WeightsName::parse).collect();
        let has_weights = names.iter().any(|&name| name.is_safetensors() || is_pickled(name));
        let mut safetensors: Vec<_> =
            names.into_iter().filter(|name| name.is_safetensors()).collect();
        safetensors.sort_by_key(|name| name.stem);
        Self { safetensors, has_weights, weights_above }
    }

    /// Whether the folder, or one above it, holds weights.
    pub(super) fn has_weights(&self) -> bool {
        self.has_weights || self.weights_above
    }

    pub(super) fn role(&self, file: &str, is_folder: bool) -> Role {
        let is_export_folder = is_folder && self.has_weights && EXPORT_FOLDERS.contains(&file);
        // macOS keeps its notes on a file in one that starts with `._`.
        if TOOLS.contains(&file)
            || file.starts_with(".ndcast-")
            || file.starts_with("._")
            || is_export_folder
        {
            return Role::LeftOut;
        }
        let Some(name) = WeightsName::parse(file) else { return Role::Other };
        let is_among = |extensions: &[&str]| extensions.iter().any(|it| name.has_extension(it));
        if is_among(&EXPORT_EXTENSIONS) || name.stem.starts_with("openvino_model") {
            return if self.has_weights() { Role::LeftOut } else { Role::Foreign };
        }
        if is_folder {
            Role::Other
        } else if name.is_safetensors() {
            Role::Weights
        } else if !is_among(&FRAMEWORK_EXTENSIONS) {
            Role::Other
        } else if self.has_safetensors(name.as_safetensors().stem) {
            Role::LeftOut
        } else if is_pickled(name) {
            Role::Weights
        } else if (self.has_weights && (FRAMEWORK_STEMS.contains(&name.stem) || name.is_usual()))
            || (self.has_weights() && name.stem.starts_with("consolidated"))
        {
            Role::LeftOut
        } else if name.stem == "training_args" {
            Role::Other
        } else {
            Role::Foreign
        }
    }

    fn has_safetensors(&self, stem: &str) -> bool {
        self.safetensors.binary_search_by_key(&stem, |name| name.stem).is_ok()
    }
}

/// Whether it is PyTorch's format under a name that a loader looks for.
fn is_pickled(name: WeightsName<'_>) -> bool {
    name.has_extension("bin") && name.is_usual() && name.stem != "model"
}
