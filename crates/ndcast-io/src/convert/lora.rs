//! Planning with adapters: they are merged into the input, and the result is planned like any other.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndcast_formats::{Format, InputFile};
use ndcast_model::folder::{MORE_TEMPLATES, is_of_tokenizer};
use ndcast_model::lora;

use super::options::ConvertOptions;
use super::plan::{Input, Plan};
use crate::checkpoint::{Checkpoint, Handle, list_folder, open_adapter};
use crate::config::CONFIG_NAME;
use crate::error::{Error, Result};
use crate::model::{Asset, Contents, Model};
use crate::warning::Remarks;

impl ConvertOptions {
    pub(super) fn plan_merged<'a>(
        &self,
        base: &Checkpoint<'a>,
        format: Format,
    ) -> Result<Plan<'a>> {
        self.merging(Input::Checkpoint(base.clone()), |options, adapters, remarks| {
            options.plan(&base.merged(adapters, remarks)?, format)
        })
    }

    pub(super) fn plan_merged_model<'a>(&self, model: &Model) -> Result<Plan<'a>> {
        self.merging(Input::Model(model.clone()), |options, adapters, remarks| {
            options.plan_model(&Model(Arc::new(merged(&model.0, adapters, remarks)?)))
        })
    }

    /// `plan` is given the options without the adapters, and those opened.
    fn merging<'a>(
        &self,
        input: Input<'a>,
        plan: impl FnOnce(&Self, &[(Checkpoint<'static>, f64)], &mut Remarks) -> Result<Plan<'a>>,
    ) -> Result<Plan<'a>> {
        let open =
            |(path, strength): &(PathBuf, f64)| match strength.is_finite() {
                true => Ok((open_adapter(path)?, *strength)),
                false => Err(Error::options(format_args!("a strength cannot be {strength}"))
                    .in_file(&**path)),
            };
        let (adapters, mut remarks) =
            (self.lora.iter().map(open).collect::<Result<Vec<_>>>()?, Remarks::default());
        let mut plan = plan(&Self { lora: Vec::new(), ..self.clone() }, &adapters, &mut remarks)?;
        // GGUF leaves out a head only if that is tied, and so still equals the embedding.
        let is_lost =
            |it: &&Handle<'_>| it.history().is_merged && !it.key().ends_with("lm_head.weight");
        if let Some(lost) = plan.dropped.iter().find(is_lost).filter(|_| self.filter.is_empty()) {
            let message =
                "an adapter changes it, and the output has no place for it; leave it out by name";
            return Err(Error::unsupported(message).in_tensor(lost.key()));
        }
        plan.remarks.include(remarks, None);
        plan.options.lora.clone_from(&self.lora);
        Ok(Plan { input, adapters: adapters.into_iter().map(|it| it.0).collect(), ..plan })
    }
}

/// The folder of the merged model. The adapters are no part of it, since a loader would apply them again.
fn merged(
    model: &Contents,
    adapters: &[(Checkpoint<'static>, f64)],
    remarks: &mut Remarks,
) -> Result<Contents> {
    let real = |path: &Path| path.canonicalize().ok();
    let merged_folders: Vec<_> = adapters.iter().map(|it| real(&it.0.beside(".")?)).collect();
    let is_of_adapter = |path: &Path| match path.parent().filter(|it| *it != Path::new("")) {
        Some(folder) => merged_folders.contains(&real(&model.folder.join(folder))),
        None => {
            path == Path::new(lora::CONFIG_NAME)
                || lora::WEIGHTS_NAMES.iter().any(|it| path == Path::new(it))
        }
    };
    let mut new = model.clone();
    new.left_out.extend(new.checkpoints.extract_if(.., |it| is_of_adapter(&it.0)).map(|it| it.0));
    let mut own = new.checkpoints.iter_mut().filter(|(path, _)| path.iter().count() == 1);
    let (Some((_, base)), None) = (own.next(), own.next()) else {
        let message = "a LoRA needs a folder that has one checkpoint of its own, and this has none or several";
        return Err(Error::options(message).in_file(&*model.folder));
    };
    *base = base.merged(adapters, remarks)?;
    let config = base.text_beside(CONFIG_NAME)?.map(|config| config.edited(Vec::new()));
    for (_, asset) in new.assets.iter_mut().filter(|(path, _)| path == Path::new(CONFIG_NAME)) {
        *asset = config.clone().map_or(Asset::BrokenLink, Asset::Config);
    }

    let tokenizer = base.tokenizer_folder();
    let is_stale = |path: &Path| tokenizer.is_some() && is_of_tokenizer(path);
    new.left_out.extend(new.assets.extract_if(.., |it| is_of_adapter(&it.0)).map(|it| it.0));
    new.assets.retain(|(path, _)| !is_stale(path));
    for (folder, within) in tokenizer.into_iter().flat_map(|it| [(it, ""), (it, MORE_TEMPLATES)]) {
        let names = list_folder(&folder.join(".").join(within)).unwrap_or_default();
        let paths = names.iter().map(|name| Path::new(within).join(name));
        for path in paths.filter(|path| is_of_tokenizer(path) && !folder.join(path).is_dir()) {
            let file = InputFile::open(&folder.join(&path))?;
            new.assets.push((path, Asset::File(Arc::new(file))));
        }
    }
    Ok(new)
}
