//! What each name in a model's folder stands for.

use std::collections::HashSet;
use std::path::Path;

use crate::file_names::{DISTRIBUTED_METADATA, Part, WeightsName};

/// What version control, caches and ndcast itself keep in a folder.
const TOOLS: [&str; 10] = [
    ".git",
    ".hg",
    ".svn",
    ".jj",
    ".dvc",
    ".cache",
    ".huggingface",
    ".ipynb_checkpoints",
    "__pycache__",
    "wandb",
];

/// The stems of the files in which a trainer keeps its own state. A number may follow.
const TRAINING_STATE: [&str; 9] = [
    "optimizer",
    "scheduler",
    "scaler",
    "rng_state",
    "random_states",
    "sampler",
    "trainer",
    "trainer_state",
    "optimizer_state",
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

/// The files of which a tokenizer has one or more.
pub const VOCABULARY_FILES: [&str; 7] = [
    "tokenizer.json",
    "tokenizer.model",
    "vocab.json",
    "vocab.txt",
    "spiece.model",
    "spm.model",
    "sentencepiece.bpe.model",
];

/// The folder of a tokenizer's chat templates, other than its usual one.
pub const MORE_TEMPLATES: &str = "additional_chat_templates";

const TOKENIZER_FILES: [&str; 6] = [
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    "chat_template.jinja",
    MORE_TEMPLATES,
];

/// Whether a path within a model's folder is part of its tokenizer.
pub fn is_of_tokenizer(path: &Path) -> bool {
    VOCABULARY_FILES.iter().chain(&TOKENIZER_FILES).any(|name| path.starts_with(name))
}

/// What becomes of a file or a subfolder when its model is converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    /// A checkpoint's one file, its index or one of its shards.
    Weights,
    /// It may hold tensors, but no loader would find them in another format, so it is copied.
    Foreign,
    /// A tool's own, a trainer's state, or the model's weights again in another format.
    LeftOut,
    /// A config, a tokenizer or anything else that is copied.
    Other,
}

/// The weights that a folder and those above it hold.
#[derive(Debug)]
pub struct Surroundings<'n> {
    /// The stems and variants of the folder's own safetensors.
    safetensors: HashSet<(&'n str, Option<&'n str>)>,
    has_weights: bool,
    /// Whether the folder is the model's own, and a GGUF file is all that it has of weights.
    is_gguf: bool,
    /// Likewise, for a distributed checkpoint.
    is_distributed: bool,
    weights_above: bool,
}

impl<'n> Surroundings<'n> {
    /// Takes the names in a folder, whether one above it has weights, and whether it is the model's own.
    pub fn new(names: impl Iterator<Item = &'n str>, weights_above: bool, is_top: bool) -> Self {
        let (hidden, names): (Vec<_>, Vec<_>) = names.partition(|name| name.starts_with('.'));
        let names: Vec<_> = names.into_iter().filter_map(WeightsName::parse).collect();
        let has_weights = names.iter().any(|&name| name.is_safetensors() || is_pickled(name));
        let is_gguf = is_top && !has_weights && names.iter().any(|name| name.has_extension("gguf"));
        let is_distributed =
            is_top && !has_weights && !is_gguf && hidden.contains(&DISTRIBUTED_METADATA);
        let safetensors = names.iter().filter(|name| name.is_safetensors());
        let safetensors = safetensors.map(|name| (name.stem, name.variant)).collect();
        Self { safetensors, has_weights, is_gguf, is_distributed, weights_above }
    }

    /// Whether the folder, or one above it, holds weights.
    pub fn has_weights(&self) -> bool {
        self.has_weights || self.weights_above
    }

    /// What one of the names stands for.
    pub fn role(&self, file: &str, is_folder: bool) -> FileRole {
        let is_export_folder = is_folder && self.has_weights && EXPORT_FOLDERS.contains(&file);
        // macOS keeps its notes on a file in one that starts with `._`.
        if TOOLS.contains(&file)
            || file.starts_with(".ndcast-")
            || file.starts_with("._")
            || is_export_folder
            || (is_folder && self.has_weights && file.starts_with("global_step"))
        {
            return FileRole::LeftOut;
        }
        if self.is_distributed && !is_folder && file == DISTRIBUTED_METADATA {
            return FileRole::Weights;
        }
        let Some(name) = WeightsName::parse(file) else { return FileRole::Other };
        let is_among = |extensions: &[&str]| extensions.iter().any(|it| name.has_extension(it));
        let numbered = name.stem.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_');
        // A `scaler.pkl` is more often a preprocessor.
        let is_training_state = TRAINING_STATE.contains(&numbered) && file != "scaler.pkl";
        if self.is_gguf && name.has_extension("gguf") {
            return FileRole::Weights;
        }
        // Some ranks' files hold no tensor, and so belong to no checkpoint that is read.
        if self.is_distributed && name.has_extension("distcp") {
            return FileRole::LeftOut;
        }
        if (self.has_weights || self.is_distributed)
            && is_training_state
            && is_among(&["pt", "pth", "bin", "pkl", "safetensors"])
        {
            return FileRole::LeftOut;
        }
        if is_among(&EXPORT_EXTENSIONS) || name.stem.starts_with("openvino_model") {
            return if self.has_weights() { FileRole::LeftOut } else { FileRole::Foreign };
        }
        if is_folder {
            FileRole::Other
        } else if name.is_safetensors()
            || (name.part == Part::Index
                && name.extension.is_empty()
                && !self.safetensors.is_empty())
        {
            FileRole::Weights
        } else if !is_among(&FRAMEWORK_EXTENSIONS) {
            FileRole::Other
        } else if self.safetensors.contains(&(name.as_safetensors().stem, name.variant)) {
            FileRole::LeftOut
        } else if is_pickled(name) {
            FileRole::Weights
        } else if (self.has_weights && (FRAMEWORK_STEMS.contains(&name.stem) || name.is_usual()))
            || (self.has_weights() && name.stem.starts_with("consolidated"))
        {
            FileRole::LeftOut
        } else if name.stem == "training_args" {
            FileRole::Other
        } else {
            FileRole::Foreign
        }
    }
}

/// Whether it is PyTorch's format under a name that a loader looks for.
fn is_pickled(name: WeightsName<'_>) -> bool {
    name.has_extension("bin") && name.is_usual() && name.stem != "model"
}
