//! A checkpoint with LoRA adapters merged into it.

use std::collections::BTreeMap;

use ndcast_dtype::DType;
use ndcast_lazy::measure::are_equal;
use ndcast_lazy::{Expr, Rules};
use ndcast_model::folder::VOCABULARY_FILES;
use ndcast_model::lora::{self, Adapter, Change, ConfigEdit, Merge, Merged, Origin, Shapes, Tie};
use ndcast_model::quantized::Factor;

use super::derived::floats;
use super::handle::Handle;
use super::opened::{Checkpoint, History, Made};
use crate::config::{CONFIG_NAME, Config};
use crate::error::{Error, Result};
use crate::warning::{Remarks, WarningKind, listed};

/// The tensors of a base under their network's own names, and the adapters.
struct Inputs<'i, 'a> {
    base: BTreeMap<&'i str, Handle<'a>>,
    adapters: &'i [(Checkpoint<'static>, f64)],
}

impl<'a> Checkpoint<'a> {
    /// Its network, decoded and with each of the `adapters` merged in at its strength.
    pub(crate) fn merged(
        &self,
        adapters: &[(Checkpoint<'static>, f64)],
        remarks: &mut Remarks,
    ) -> Result<Self> {
        let tensors = self.base_tensors(remarks)?;
        let inputs = Inputs { base: tensors.iter().cloned().collect(), adapters };
        let Merged { changes, must_agree, tie, resizing, .. } =
            inputs.describe(&self.config()?, remarks)?;
        for (name, [a, b]) in &must_agree {
            if !are_equal(&inputs.start(a)?, &inputs.start(b)?)? {
                let [a, b] = [a, b].map(|it| inputs.place(it));
                return Err(Error::options(format_args!("{a} and {b} give it different values"))
                    .in_tensor(name));
            }
        }
        let mut changed = BTreeMap::new();
        for (name, change) in &changes {
            changed.insert(&**name, inputs.values(change).map_err(|error| error.in_tensor(name))?);
        }

        let mut settings = Vec::new();
        let (embedding, heads) = tie.as_ref().map(|it| (&*it.embedding, it.heads.clone())).unzip();
        let (like_embedding, heads) =
            (embedding.map(|name| &inputs.base[name]), heads.unwrap_or_default());
        match tie.map(|tie| untying(tie, &changed, remarks)).transpose()?.flatten() {
            Some(untying) => settings.extend(untying),
            None => changed.retain(|name, _| {
                inputs.base.contains_key(name) || !heads.iter().any(|it| it == name)
            }),
        }

        let mut made = Made::default();
        for (name, handle) in &tensors {
            made.push(name, handle, handle, changed.remove(name))?;
        }
        let new = Vec::from_iter(changed.keys().filter(|name| !heads.iter().any(|it| it == *name)));
        if !new.is_empty() {
            let message =
                format!("the base lacks {}, so its config may not describe them", listed(&new, 4));
            remarks.warn(WarningKind::Metadata, message);
        }
        for (name, values) in changed {
            let like = like_embedding.filter(|_| heads.iter().any(|it| it == name)).cloned();
            let like = like.map_or_else(|| inputs.handle(&changes[name].start), Ok)?;
            made.push(name, &like, &tensors[tensors.len() - 1].1, Some(values))?;
        }

        // The adapter that changes the vocabulary has the tokenizer for it.
        let has_tokenizer = |it: &&Checkpoint<'_>| {
            VOCABULARY_FILES.iter().any(|name| it.beside(name).is_some_and(|it| it.is_file()))
        };
        let resizer = resizing.as_ref().map(|&(by, _)| &adapters[by].0);
        let owner =
            resizer.into_iter().chain(adapters.iter().rev().map(|it| &it.0)).find(has_tokenizer);
        made.tokenizer = owner.and_then(|it| it.beside(""));
        if let Some(folder) = &made.tokenizer {
            remarks.note(
                WarningKind::Metadata,
                format_args!("the model's tokenizer is the one in {folder:?}"),
            );
        } else if resizing.is_some() {
            remarks.warn(
                WarningKind::Metadata,
                "the adapter changes the number of tokens, and has no tokenizer",
            );
        }
        settings.extend(resizing.into_iter().flat_map(|(_, settings)| settings));
        let mut options = self.options().clone();
        if !settings.is_empty()
            && let Some(config) = self.text_beside(CONFIG_NAME)?
        {
            let set = |config: Config, it: &ConfigEdit| config.set(it.within, it.key, &it.value);
            options = options.config(settings.iter().try_fold(config, set)?.edited(Vec::new()));
        }
        Ok(self.with(made, options))
    }

    /// The tensors of its one network, less the tied copies, each with its name there.
    fn base_tensors(&self, remarks: &mut Remarks) -> Result<Vec<(&str, Handle<'a>)>> {
        let (networks, tied) = (self.networks(), self.tied_copies());
        if self.is_gguf() || networks.len() > 1 || self.entries().len() == tied.len() {
            let message = "a LoRA is merged into one network under PyTorch's names; convert this to that first";
            return Err(Error::options(message).in_file(self.path()));
        }
        let prefix = networks.first().map(|key| format!("{key}.")).unwrap_or_default();
        if let Some(key) = networks.first() {
            remarks.note(
                WarningKind::LeftOut,
                format_args!("the base is the network under {key:?}, and the rest is left out"),
            );
        }
        if !self.quantized_weights().is_empty() {
            remarks.note(
                WarningKind::Metadata,
                "the base is quantised, so all its weights are decoded",
            );
        }
        let mut tensors = Vec::new();
        for slot in self.slots_decoding(|_| true) {
            let key = self.entry_at(slot).key();
            self.check_not_stray(key)?;
            let name = key.strip_prefix(&prefix).filter(|_| !tied.contains(key));
            tensors.extend(name.map(|name| (name, self.handle(slot))));
        }
        Ok(tensors)
    }
}

impl<'a> Inputs<'_, 'a> {
    fn describe(&self, config: &serde_json::Value, remarks: &mut Remarks) -> Result<Merged> {
        let shapes: Shapes<'_> =
            self.base.iter().map(|(&name, it)| (name, it.shape().extents())).collect();
        let mut merge = Merge::new(config, &shapes);
        for &(ref tensors, strength) in self.adapters {
            let (config, shapes) =
                (tensors.json_beside(lora::CONFIG_NAME)?, tensors.shapes().into_iter().collect());
            let placed = |error: ndcast_model::Error| {
                Error::from(error).in_file(tensors.path().and_then(|it| it.parent()))
            };
            let adapter = Adapter::new(&config, &shapes, strength).map_err(placed)?;
            merge.add(&adapter).map_err(placed)?;
            if strength != 1.0 && adapter.has_unscaled_tensors() {
                let message = "a strength scales only an adapter's products, not its whole tensors or DoRA's magnitudes";
                remarks.warn(WarningKind::NoEffect, message);
            }
        }
        Ok(merge.finish()?)
    }

    fn handle(&self, Origin { adapter, name }: &Origin) -> Result<Handle<'a>> {
        let Some(adapter) = adapter.map(|at| &self.adapters[at].0) else {
            return Ok(self.base[&**name].clone());
        };
        let adapter: &Checkpoint<'a> = adapter;
        Ok(adapter.handle(adapter.find_decoded(name)?))
    }

    fn start(&self, origin: &Origin) -> Result<Expr<'a>> {
        self.handle(origin)?.values()
    }

    fn place(&self, Origin { adapter, name }: &Origin) -> String {
        let file = adapter.and_then(|at| self.adapters[at].0.path());
        file.map_or_else(|| format!("the base's {name:?}"), |file| format!("{name:?} in {file:?}"))
    }

    fn values(&self, Change { start, steps, .. }: &Change) -> Result<Expr<'a>> {
        let handle = self.handle(start)?;
        let mut start = handle.values()?;
        if steps.is_empty() {
            return Ok(start);
        }
        if let Some(Factor::ColumnDivisors(_)) = handle.weight().and_then(|it| it.decoded()?.factor)
        {
            return Err(Error::unsupported(
                "its inputs are scaled apart from it, so no adapter is merged into it",
            ));
        }
        start = floats(start)?;
        if handle.is_decoded() {
            start = start.cast(DType::F32, Rules::default())?;
        }
        steps.iter().try_fold(start.clone(), |values, step| {
            let adapter: &Checkpoint<'a> = &self.adapters[step.adapter].0;
            adapter.add_step(step, &values, &start)
        })
    }
}

impl<'a> Made<'a> {
    /// Adds a tensor that is `like` another but for any `changed` values, and goes in the file of its `neighbour`.
    fn push(
        &mut self,
        name: &str,
        like: &Handle<'a>,
        neighbour: &Handle<'a>,
        changed: Option<Expr<'a>>,
    ) -> Result<()> {
        let history = History { is_decoded: like.is_decoded(), is_merged: changed.is_some() };
        let values = changed.map_or_else(|| like.values(), Ok)?;
        // Eight bits would round away what an adapter adds.
        let is_kept = |dtype: &DType| !history.is_merged || dtype.bits() > 8;
        let dtype = like.dtype().filter(is_kept).unwrap_or(values.dtype());
        self.entries.push(neighbour.stand_in(
            name,
            like.type_name(),
            values.shape().clone(),
            Ok(dtype),
        ));
        self.values.push(values);
        self.histories.push(history);
        Ok(())
    }
}

/// How the config changes, if the tied tensors are no longer equal.
fn untying(
    tie: Tie,
    values: &BTreeMap<&str, Expr<'_>>,
    remarks: &mut Remarks,
) -> Result<Option<Vec<ConfigEdit>>> {
    let Tie { embedding, heads, untying } = tie;
    for head in heads {
        if !are_equal(&values[&*embedding], &values[&*head])
            .map_err(|error| Error::from(error).in_tensor(&head))?
        {
            let fault = format!(
                "it no longer equals {embedding:?}, and this type of model cannot untie it alone"
            );
            remarks.note(WarningKind::Metadata, format_args!("{head:?} no longer equals the embedding, so the model has tie_word_embeddings false"));
            return untying.map(Some).ok_or_else(|| Error::unsupported(fault).in_tensor(&head));
        }
    }
    Ok(None)
}
