//! What a conversion changes in a model's `config.json`.

use std::ops::Range;
use std::path::Path;

use ndcast_dtype::DType;
use serde_json::Value;

use super::files::Content;
use super::metadata::{DTYPE_KEYS, respelled};
use super::planner::Planner;
use crate::bytes::Source;
use crate::checkpoint::Config;
use crate::error::{Error, Result};
use crate::index::quantized::{COMPRESSION_KEY, CONFIG_KEY};

/// What became of one of a model's checkpoints.
pub(super) struct Converted<'a> {
    pub(super) folder: &'a Path,
    pub(super) items: Range<usize>,
    pub(super) is_decoded: bool,
    /// What its config must say of the weights that are quantised.
    pub(super) quantization: Option<Value>,
}

impl<'a> Planner<'a, '_> {
    /// What becomes of the config at `path`.
    pub(super) fn config(
        &mut self,
        path: &Path,
        source: &'a Source<'static>,
        converted: &[Converted<'_>],
    ) -> Result<Content<'a>> {
        let mut dtype = self.described_dtype(path, converted);
        let own = converted.iter().filter(|it| Some(it.folder) == path.parent());
        let is_decoded = own.clone().any(|it| it.is_decoded);
        let mut quantizations = own.filter_map(|it| it.quantization.as_ref());
        let quantization = quantizations.next();
        if quantizations.any(|other| Some(other) != quantization) {
            let message =
                "one config cannot describe the checkpoints beside it, whose layers differ";
            return Err(Error::options(message).in_file(source.path()));
        }
        let is_scaled = is_decoded || quantization.is_some();
        if dtype.is_none() && !is_scaled {
            return Ok(Content::Copy(source));
        }

        let mut config = Config::read(source)?;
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
        if quantization.is_some() && is_transformers && self.needs_bf16() {
            if old != Some("bfloat16") && dtype.is_none() {
                self.note(format_args!(
                    "{path:?} now says bfloat16, the only dtype that this scheme runs in"
                ));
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
        Ok(if edits.is_empty() && !is_scaled && !lacks_dtype {
            Content::Copy(source)
        } else {
            Content::Config(config.edited(edits))
        })
    }

    /// The new dtype of the checkpoints beside a config, or else of those below it.
    fn described_dtype(&mut self, path: &Path, converted: &[Converted<'_>]) -> Option<DType> {
        let folder = path.parent().unwrap_or(path);
        let has_own = converted.iter().any(|it| it.folder == folder);
        let described = converted
            .iter()
            .filter(|it| if has_own { it.folder == folder } else { it.folder.starts_with(folder) });
        let mut items = described.flat_map(|it| &self.items[it.items.clone()]);
        let dtype = self.new_model_dtype(items.clone());
        if let Some(to) =
            self.options.to.filter(|&to| to.bits() <= 8 && items.any(|item| item.dtype == to))
        {
            self.note(format_args!("{path:?} keeps its dtype, since no model is loaded as {to}"));
        }
        dtype
    }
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
