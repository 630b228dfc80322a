//! What a conversion changes in a model's `config.json`.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use ndcast_dtype::DType;
use ndcast_model::quantized::{COMPRESSION_KEY, CONFIG_KEY};
use ndcast_model::scheme::Quantization;
use serde_json::Value;

use super::metadata::{Census, DTYPE_KEYS, respelled};
use super::quantize;
use crate::config::Config;
use crate::convert::options::ConvertOptions;
use crate::convert::weight::Weight;
use crate::error::{Error, Result};
use crate::warning::{Remarks, WarningKind};

/// What became of a checkpoint, or of all those in one folder.
#[derive(Default)]
pub(crate) struct Outcome {
    census: Census,
    is_decoded: bool,
    /// What a config must say of the weights that are quantised.
    descriptions: Vec<Value>,
}

impl Outcome {
    pub(crate) fn new(
        options: &ConvertOptions,
        weights: &[Weight<'_>],
        is_decoded: bool,
        description: Option<Value>,
    ) -> Self {
        Self {
            census: Census::of(weights, options.to),
            is_decoded,
            descriptions: Vec::from_iter(description),
        }
    }
}

/// What became of the checkpoints in each of a model's folders, and of those below it.
#[derive(Default)]
pub(crate) struct Folders<'m> {
    own: HashMap<&'m Path, Outcome>,
    below: HashMap<&'m Path, Census>,
}

impl<'m> Folders<'m> {
    pub(crate) fn add(&mut self, folder: &'m Path, outcome: Outcome) {
        folder
            .ancestors()
            .for_each(|above| self.below.entry(above).or_default().include(outcome.census));
        let own = self.own.entry(folder).or_default();
        own.census.include(outcome.census);
        own.is_decoded |= outcome.is_decoded;
        own.descriptions.extend(outcome.descriptions);
    }

    pub(crate) fn is_decoded_beside(&self, file: &Path) -> bool {
        file.parent().and_then(|folder| self.own.get(folder)).is_some_and(|own| own.is_decoded)
    }
}

/// The new text of the config at `path`, if it changes. It describes the checkpoints beside it, or else those below it.
pub(crate) fn rewrite(
    options: &ConvertOptions,
    path: &Path,
    read: &dyn Fn() -> Result<Config>,
    folders: &Folders<'_>,
    remarks: &mut Remarks,
) -> Result<Option<Vec<u8>>> {
    let folder = path.parent().unwrap_or(path);
    let own = folders.own.get(folder);
    let census =
        own.map(|own| own.census).or(folders.below.get(folder).copied()).unwrap_or_default();
    if let Some(to) = options.to.filter(|to| to.bits() <= 8 && census.has_target) {
        remarks.note(
            WarningKind::Metadata,
            format_args!("{path:?} keeps its dtype, since no model is loaded as {to}"),
        );
    }
    let (mut dtype, is_decoded) = (census.model_dtype(options.to), folders.is_decoded_beside(path));
    let mut quantizations = own.into_iter().flat_map(|own| &own.descriptions);
    let quantization = quantizations.next();
    if quantizations.any(|other| Some(other) != quantization) {
        let message = "one config cannot describe the checkpoints beside it, whose layers differ";
        return Err(Error::options(message));
    }
    let is_scaled = is_decoded || quantization.is_some();
    if dtype.is_none() && !is_scaled {
        return Ok(None);
    }

    let mut config = read()?;
    if is_scaled {
        // MLX has the shorter key.
        config = config.without(|keys| {
            keys.last().is_some_and(|key| key == CONFIG_KEY || key == COMPRESSION_KEY)
                || (is_decoded && keys == ["quantization"])
        })?;
    }
    let stated = config.to_value()?;
    let (is_transformers, old) = (
        stated["model_type"].is_string() && stated["_class_name"].is_null(),
        DTYPE_KEYS.iter().find_map(|&key| stated[key].as_str()),
    );
    if quantization.is_some()
        && is_transformers
        && quantize::requested(options)?.is_some_and(Quantization::needs_bf16)
    {
        if old != Some("bfloat16") && dtype.is_none() {
            remarks.note(
                WarningKind::Metadata,
                format_args!("{path:?} now says bfloat16, the only dtype that this scheme runs in"),
            );
        }
        dtype = Some(DType::BF16);
    }
    // With no dtype stated, transformers takes the first tensor's, which may have been kept wide.
    let lacks_dtype = dtype.is_some() && is_transformers && old.is_none();
    if lacks_dtype {
        config = config.without(|keys| keys == ["dtype"])?.with("dtype", &"float32".into())?;
    }
    if let Some(quantization) = quantization {
        config = config.with(CONFIG_KEY, quantization)?;
    }
    let edits = dtype.map_or(Ok(Vec::new()), |dtype| dtype_edits(&config, dtype))?;
    Ok((!edits.is_empty() || is_scaled || lacks_dtype).then(|| config.edited(edits)))
}

/// The changes that make each of a config's dtypes `dtype`.
fn dtype_edits(config: &Config, dtype: DType) -> Result<Vec<(Range<usize>, String)>> {
    let mut edits = Vec::new();
    config.visit(&mut |member| {
        // A model of several parts may give an object with a dtype for each.
        let is_dtype = member.keys.iter().rev().take(2).any(|key| DTYPE_KEYS.contains(&&**key));
        if is_dtype && !member.keys.iter().any(|key| key == CONFIG_KEY || key == COMPRESSION_KEY) {
            let new = respelled(member.json, dtype).filter(|new| new != member.json);
            edits.extend(new.map(|new| (member.span, new)));
        }
    })?;
    Ok(edits)
}
