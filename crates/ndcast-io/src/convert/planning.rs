//! From an input and options to a plan, or a refusal, by one pass after another.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use ndcast_formats::Format;
use ndcast_model::quantized::SIDE_FILES;

use super::file::{Content, File};
use super::options::ConvertOptions;
use super::passes::config::{self, Folders, Outcome};
use super::passes::job::{InModel, Job};
use super::passes::rename::{self, Naming};
use super::passes::select::Selection;
use super::passes::{decode, files, precision, quantize, restack, review, shard, transpose};
use super::plan::{Input, Plan};
use crate::checkpoint::{Checkpoint, list_folder};
use crate::config::{CONFIG_NAME, Config};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Asset, Contents, Model};
use crate::warning::{Remarks, WarningKind, listed};

impl ConvertOptions {
    /// Works out all that converting `checkpoint` to `format` will write, from its index alone.
    ///
    /// A checkpoint that was opened by its folder stands for the whole model in that, so to a sharded
    /// format this is [`plan_model`](Self::plan_model), unless an [index is named](Self::index_name).
    ///
    /// To GGUF, it must be a GGUF file already, or have its model's config and tokenizer beside it. From
    /// GGUF, a sharded format with no index named gives a whole model under transformers' names.
    ///
    /// # Errors
    /// If a glob matches nothing; an entry that is to be written cannot be converted; the format
    /// cannot hold a tensor; or a quantised weight would be parted from its scale.
    pub fn plan<'a>(&self, checkpoint: &Checkpoint<'a>, format: Format) -> Result<Plan<'a>> {
        let is_to_a_model =
            format.is_sharded() && format.is_writable() && self.index_name.is_none();
        let is_whole_model =
            is_to_a_model && checkpoint.folder().is_some() && !checkpoint.is_gguf();
        if !self.lora.is_empty() && !is_whole_model {
            return self.plan_merged(checkpoint, format);
        }
        #[cfg(feature = "gguf")]
        if format == Format::Gguf {
            return super::gguf::plan(self, checkpoint);
        }
        #[cfg(feature = "gguf")]
        if is_to_a_model && checkpoint.is_gguf() {
            return self.plan_folder_of_gguf(checkpoint, format);
        }
        match checkpoint.folder() {
            Some(folder) if is_to_a_model => {
                let model = checkpoint.options().open_model(folder)?;
                return Ok(Plan { main: Some(checkpoint.clone()), ..self.plan_model(&model)? });
            }
            Some(folder) if !format.is_sharded() => check_no_other_parts(checkpoint, folder)?,
            _ => {}
        }
        let mut plan = Plan::new(self, Input::Checkpoint(checkpoint.clone()), format);
        let (selection, mut naming) = self.compile(&[checkpoint], format)?;
        add_checkpoint(
            &mut plan,
            &Job::new(self, format, checkpoint, &selection, None)?,
            &mut naming,
        )?;
        finish(plan, &naming)
    }

    /// Works out how to write a model's folder so that it loads as it is.
    ///
    /// Every checkpoint becomes safetensors, each `config.json` states the new dtype, and the other
    /// files are copied. A glob or a pattern must match in one checkpoint at least.
    ///
    /// ```
    /// # #[cfg(feature = "safetensors")] {
    /// use ndcast_io::{ConvertOptions, DType, Model, Shape, TensorView};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    /// # std::fs::create_dir(&input)?;
    /// ndcast_io::save(input.join("model.safetensors"), [("w", TensorView::from_slice(Shape::new([1])?, &[0.5_f32])?)])?;
    /// std::fs::write(input.join("config.json"), r#"{"dtype": "float32"}"#)?;
    ///
    /// ConvertOptions::new().to(DType::BF16).plan_model(&Model::open(&input)?)?.save(&output)?;
    /// assert_eq!(std::fs::read_to_string(output.join("config.json"))?, r#"{"dtype": "bfloat16"}"#);
    /// # }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`plan`](Self::plan), or if a config that must change is not JSON.
    pub fn plan_model<'a>(&self, model: &Model) -> Result<Plan<'a>> {
        if !self.lora.is_empty() {
            return self.plan_merged_model(model);
        }
        let format = (Format::ALL.iter().copied())
            .find(|format| format.is_sharded() && format.is_writable())
            .ok_or_else(|| {
                Error::unsupported("a model is written as safetensors, which this build lacks")
            })?;
        let mut plan = Plan::new(self, Input::Model(model.clone()), format);
        let (selection, mut naming) = self.compile(&plan.input.checkpoints(), format)?;
        let (mut counts, mut folders) = (HashMap::<_, usize>::new(), Folders::default());
        model.checkpoints().for_each(|(path, _)| *counts.entry(path.parent()).or_default() += 1);
        for (path, checkpoint) in model.checkpoints() {
            let place = InModel {
                path,
                is_only: model.checkpoints().len() == 1,
                is_alone_in_folder: counts[&path.parent()] == 1,
            };
            let job = Job::new(self, format, checkpoint, &selection, Some(place));
            let outcome = job.and_then(|job| add_checkpoint(&mut plan, &job, &mut naming));
            folders.add(place.folder(), outcome.map_err(|error| error.in_file(checkpoint.path()))?);
        }
        add_assets(&mut plan, &model.0, &folders)?;
        finish(plan, &naming)
    }

    #[cfg(feature = "gguf")]
    fn plan_folder_of_gguf<'a>(&self, file: &Checkpoint<'a>, format: Format) -> Result<Plan<'a>> {
        let super::gguf::Folder { checkpoint, config, dtype, files, unused } =
            super::gguf::Folder::of(file)?;
        let options = &self.clone().to(self.to.unwrap_or(dtype));
        let mut plan = Plan::new(options, Input::Checkpoint(file.clone()), format);
        let (selection, mut naming) = options.compile(&[&checkpoint], format)?;
        let place = InModel {
            path: Path::new("model.safetensors"),
            is_only: true,
            is_alone_in_folder: true,
        };
        let mut folders = Folders::default();
        folders.add(
            place.folder(),
            add_checkpoint(
                &mut plan,
                &Job::new(options, format, &checkpoint, &selection, Some(place))?,
                &mut naming,
            )?,
        );

        let read = || Config::new(config.clone());
        let edited =
            config::rewrite(options, Path::new(CONFIG_NAME), &read, &folders, &mut plan.remarks)?;
        let files = files.into_iter().chain([(CONFIG_NAME.to_owned(), edited.unwrap_or(config))]);
        plan.files
            .extend(files.map(|(name, bytes)| File::new(name.into(), Content::Config(bytes))));
        review::unused(&unused, &mut plan.remarks);
        plan.dropped.extend(unused);
        finish(plan, &naming)
    }

    /// Checks the options, and prepares their globs and patterns.
    fn compile(
        &self,
        checkpoints: &[&Checkpoint<'_>],
        format: Format,
    ) -> Result<(Selection<'_>, Naming<'_>)> {
        format.writer()?.check_options(&self.write)?;
        quantize::requested(self)?;
        if let Some(mix) = self.mix {
            return Err(Error::options(format_args!(
                "{mix} is a mix of llama.cpp's, and needs a GGUF output"
            )));
        }
        Ok((Selection::new(self, checkpoints)?, Naming::new(self)?))
    }
}

/// Adds the weights and the files that one checkpoint becomes.
fn add_checkpoint<'a>(
    plan: &mut Plan<'a>,
    job: &Job<'_, 'a>,
    naming: &mut Naming<'_>,
) -> Result<Outcome> {
    let mut remarks = Remarks::default();
    review::input(job, &mut remarks);
    let decode::Chosen { mut weights, dropped, still_quantized } =
        decode::choose(job, &mut remarks)?;
    transpose::apply(job, &mut weights)?;
    rename::apply(job, naming, &mut weights, &still_quantized, &mut remarks)?;
    let mut description = quantize::apply(job, &mut weights, &mut remarks)?;
    precision::apply(job, &mut weights)?;
    restack::apply(job, &mut weights)?;

    // With no config to hold it, the description of what is quantised goes in the metadata.
    let has_config = job.checkpoint.is_foreign()
        || job.checkpoint.path().is_some_and(|path| path.with_file_name(CONFIG_NAME).is_file());
    let for_config = description.take_if(|_| job.in_model.is_some() && has_config);
    let is_decoded = job.decodes() && still_quantized.is_empty();
    let shards = shard::apply(job, &weights, &mut remarks)?;
    let written =
        files::Written { weights: &weights, first_id: plan.weights.len(), is_decoded, description };
    plan.files.extend(files::make(job, &written, shards, &mut remarks)?);

    let outcome = Outcome::new(job.options, &weights, job.decodes(), for_config);
    if plan.weights.is_empty() {
        plan.weights = weights;
    } else {
        plan.weights.extend(weights);
    }
    plan.dropped.extend(dropped);
    plan.remarks.include(remarks, job.in_model.filter(|it| !it.is_only).map(|it| it.path));
    Ok(outcome)
}

/// Adds the files of a model that hold no tensors.
fn add_assets(plan: &mut Plan<'_>, model: &Contents, folders: &Folders<'_>) -> Result<()> {
    plan.left_out.clone_from(&model.left_out);
    for (path, asset) in &model.assets {
        let content = match asset {
            Asset::File(file) if path.ends_with(CONFIG_NAME) => {
                let edited = config::rewrite(
                    &plan.options,
                    path,
                    &|| Config::read(file),
                    folders,
                    &mut plan.remarks,
                );
                edited
                    .map_err(|error| error.in_file(file.path()))?
                    .map_or_else(|| Content::Copy(file.clone()), Content::Config)
            }
            Asset::Config(text) => {
                let read = || Config::new(text.clone());
                let edited =
                    config::rewrite(&plan.options, path, &read, folders, &mut plan.remarks)?;
                Content::Config(edited.unwrap_or_else(|| text.clone()))
            }
            Asset::File(_)
                if SIDE_FILES.iter().any(|name| path.ends_with(name))
                    && folders.is_decoded_beside(path) =>
            {
                plan.left_out.push(path.clone());
                continue;
            }
            Asset::File(file) => Content::Copy(file.clone()),
            Asset::EmptyFolder => Content::EmptyFolder,
            Asset::BrokenLink => {
                let error = Error::new(ErrorKind::Io, "cannot open: the link leads to nothing");
                return Err(error.in_file(&*model.folder.join(path)));
            }
        };
        plan.files.push(File::new(path.clone(), content));
    }

    let mut names = HashSet::new();
    if let Some(File { name, .. }) = plan.files.iter().find(|file| !names.insert(&file.name)) {
        return Err(Error::options(format_args!(
            "two of the model's checkpoints would be written as {name:?}; move one out of the folder"
        )));
    }
    if !model.foreign.is_empty() {
        let names = listed(&model.foreign, 6);
        plan.remarks.note(
            WarningKind::Unchanged,
            format_args!("copied as they are, with any tensors in them: {names}"),
        );
    }
    if !plan.left_out.is_empty() {
        let names = listed(&plan.left_out, 20);
        plan.remarks.note(
            WarningKind::LeftOut,
            format_args!("left out, as no part of this model or another form of it: {names}"),
        );
    }
    Ok(())
}

fn finish<'a>(mut plan: Plan<'a>, naming: &Naming<'_>) -> Result<Plan<'a>> {
    naming.check_used(&mut plan.remarks)?;
    review::output(&plan.options, &plan.weights, &mut plan.remarks).map(|()| plan)
}

/// One file cannot stand for a folder whose model has more weights in its subfolders.
fn check_no_other_parts(checkpoint: &Checkpoint<'_>, folder: &Path) -> Result<()> {
    let has_subfolders = list_folder(folder)?.iter().any(|name| folder.join(name).is_dir());
    let model = has_subfolders.then(|| checkpoint.options().open_model(folder).ok()).flatten();
    let mut paths = model.iter().flat_map(Model::checkpoints).map(|(path, _)| path);
    match paths.find(|path| path.iter().count() > 1) {
        Some(path) => {
            let message = format!(
                "the model has more weights in {path:?}, which one file would leave out; write a \
                 folder, or name the file to convert"
            );
            Err(Error::new(ErrorKind::Incomplete, message).in_file(folder))
        }
        None => Ok(()),
    }
}
