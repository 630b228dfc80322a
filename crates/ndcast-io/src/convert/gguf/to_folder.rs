//! Planning a model's folder from a GGUF file.

use std::collections::HashMap;

use ndcast_dtype::DType;
use ndcast_formats::Entry;
use ndcast_model::gguf::{ROPE_TENSORS, Restored};
use ndcast_model::tokenizer::RestoredTokenizer;
use serde_json::Value;

use super::metadata::to_settings;
use crate::checkpoint::{Checkpoint, Handle};
use crate::convert::passes::metadata::respelled;
use crate::error::{Error, Result};

/// A GGUF file's model, as a folder has it.
pub(crate) struct Folder<'a> {
    /// Its tensors under transformers' names, with its config.
    pub(crate) checkpoint: Checkpoint<'a>,
    pub(crate) config: Vec<u8>,
    /// The one that the config states.
    pub(crate) dtype: DType,
    /// The other files, by their paths.
    pub(crate) files: Vec<(String, Vec<u8>)>,
    /// The file's tensors that go into none of the folder's.
    pub(crate) unused: Vec<Handle<'a>>,
}

impl<'a> Folder<'a> {
    pub(crate) fn of(file: &Checkpoint<'a>) -> Result<Self> {
        let (settings, shapes) = (to_settings(file.typed_metadata(), |_| true), file.shapes());
        let factors = ROPE_TENSORS
            .into_iter()
            .filter(|name| shapes.get(name).is_some_and(|it| it.len() == 1));
        let factors = factors
            .map(|name| Ok((name, file.read_decoded(name)?)))
            .collect::<Result<HashMap<_, _>>>()?;
        let placed = |error: ndcast_model::Error| Error::from(error).in_file(file.path());
        let model = Restored::new(&settings, &shapes, &factors).map_err(placed)?;
        let tensors = model.tensors(&shapes).map_err(placed)?;
        let tokenizer = RestoredTokenizer::new(&settings).map_err(placed)?;

        let (mut config, dtype) = (model.config, usual_dtype(file.entries()));
        let name: Value =
            respelled(r#""float""#, dtype).unwrap_or_default().trim_matches('"').into();
        config.extend(tokenizer.config);
        // transformers 4 knew only the longer key, until its last versions.
        config.extend(["dtype", "torch_dtype"].map(|key| (key.to_owned(), name.clone())));
        let config = format!("{:#}\n", Value::Object(config)).into_bytes();
        let (checkpoint, mut unused) =
            file.translated(&tensors, file.options().clone().config(&config))?;
        unused.retain(|tensor| !ROPE_TENSORS.contains(&tensor.key()));
        Ok(Self { checkpoint, config, dtype, files: tokenizer.files, unused })
    }
}

/// That of most of the values. Blocks become `bf16`, in which any model runs without overflow.
fn usual_dtype(entries: &[Entry]) -> DType {
    let count = |dtype: &DType| {
        let alike = entries.iter().filter(|it| it.dtype().unwrap_or(DType::BF16) == *dtype);
        alike.map(|it| it.shape().element_count() as u128).sum::<u128>()
    };
    [DType::F32, DType::F16, DType::BF16].into_iter().max_by_key(count).unwrap_or(DType::BF16)
}
