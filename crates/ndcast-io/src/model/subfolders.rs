//! Telling a part of a model from a second model that is kept in the first one's folder.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use ndcast_formats::InputFile;
use ndcast_model::type_name;
use serde_json::Value;

use crate::checkpoint::{Checkpoint, OpenOptions, list_folder, open_folder};
use crate::config::{CONFIG_NAME, Config};

/// The files in which diffusers and sentence-transformers list a model's parts.
const MANIFESTS: [&str; 2] = ["model_index.json", "modules.json"];

/// Words in the names of the subfolders from which a model's own code loads other models.
const PART_WORDS: [&str; 8] =
    ["tokenizer", "encoder", "decoder", "vae", "codec", "vocoder", "projector", "tower"];

/// What a folder says of the model in it.
pub(super) struct Owner<'f> {
    manifest: Option<&'static str>,
    /// The strings and keys of its manifest and its config, which may name subfolders.
    mentions: HashSet<String>,
    /// The names of the tensors in its own checkpoints.
    tensors: HashSet<String>,
    model_type: Option<String>,
    names: &'f [OsString],
}

impl<'f> Owner<'f> {
    /// `names` are those in the folder, sorted.
    pub(super) fn new<'c>(
        path: &Path,
        names: &'f [OsString],
        checkpoints: impl Iterator<Item = &'c Checkpoint<'static>>,
    ) -> Self {
        let manifest = MANIFESTS.into_iter().find(|name| path.join(name).is_file());
        let mut mentions = HashSet::new();
        for name in manifest.into_iter().chain([CONFIG_NAME]) {
            add_strings(&read_json(&path.join(name)), &mut mentions);
        }
        let tensors =
            checkpoints.flat_map(Checkpoint::decoded_entries).map(|it| it.key().to_owned());
        let model_type = type_in(path);
        Self { manifest, mentions, tensors: tensors.collect(), model_type, names }
    }

    /// Whether the folder is a model, and not just a place for other folders.
    pub(super) fn is_model(&self) -> bool {
        self.manifest.is_some() || !self.tensors.is_empty()
    }

    /// Whether a subfolder is named as one of the model's parts.
    pub(super) fn names_part(&self, subfolder: &Path) -> bool {
        let name = subfolder.file_name().unwrap_or_default().to_string_lossy();
        self.mentions.contains(&*name)
            || PART_WORDS.iter().any(|word| name.to_lowercase().contains(word))
    }

    /// Whether a subfolder holds another model: an earlier conversion, say, or a trainer's snapshot.
    pub(super) fn is_another_model(&self, subfolder: &Path, options: &OpenOptions) -> bool {
        let name = subfolder.file_name().unwrap_or_default().to_string_lossy();
        if self.manifest.is_some() && self.mentions.contains(&*name) {
            return false;
        }
        if self.tensors.is_empty() {
            let has_config = || subfolder.join(CONFIG_NAME).is_file();
            return match self.manifest {
                Some(manifest) => subfolder.join(manifest).is_file(),
                None => !has_config() && self.is_mirrored_in(subfolder),
            };
        }
        if is_named_adapter(subfolder) {
            return false;
        }
        let has_same_type = self.model_type.is_some() && type_in(subfolder) == self.model_type;
        (has_same_type && !self.names_part(subfolder))
            || open_folder(subfolder, options).is_ok_and(|it| self.has_tensors_of(&it))
    }

    fn has_tensors_of(&self, checkpoint: &Checkpoint<'_>) -> bool {
        let entries = checkpoint.decoded_entries();
        2 * entries.iter().filter(|entry| self.tensors.contains(entry.key())).count()
            > entries.len()
    }

    /// Whether all that a subfolder holds has a name of this folder's, and some of that is folders.
    fn is_mirrored_in(&self, subfolder: &Path) -> bool {
        let inner = list_folder(subfolder).unwrap_or_default();
        let is_sibling = |name: &OsString| {
            Some(&**name) != subfolder.file_name() && self.names.binary_search(name).is_ok()
        };
        inner.iter().all(is_sibling)
            && inner
                .iter()
                .any(|name| fs::metadata(subfolder.join(name)).is_ok_and(|it| it.is_dir()))
    }
}

fn type_in(folder: &Path) -> Option<String> {
    type_name(&read_json(&folder.join(CONFIG_NAME))).map(str::to_owned)
}

/// PEFT gives each further adapter a folder, with no card or trainer's state in it.
fn is_named_adapter(folder: &Path) -> bool {
    let names = list_folder(folder).unwrap_or_default();
    names.len() > 1 && names.iter().all(|name| name.to_string_lossy().starts_with("adapter_"))
}

/// A file that cannot be read says nothing here. It is refused where its content is needed.
fn read_json(path: &Path) -> Value {
    InputFile::open(path).ok().and_then(|file| Config::read_any(&file).ok()).unwrap_or_default()
}

fn add_strings(json: &Value, strings: &mut HashSet<String>) {
    match json {
        Value::String(text) => _ = strings.insert(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| add_strings(item, strings)),
        Value::Object(members) => {
            strings.extend(members.keys().cloned());
            members.values().for_each(|value| add_strings(value, strings));
        }
        _ => {}
    }
}
