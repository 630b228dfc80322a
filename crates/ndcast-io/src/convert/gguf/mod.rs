//! Planning a GGUF file, of a model's folder or of another such file; and a folder, of a GGUF file.

mod derive;
mod folder;
mod metadata;
mod parts;
mod to_folder;
mod types;

use ndcast_formats::Format;

pub(super) use self::to_folder::Folder;
use super::options::ConvertOptions;
use super::passes::job::Job;
use super::passes::rename::{self, Naming};
use super::passes::select::Selection;
use super::passes::{decode, review, transpose};
use super::plan::{Input, Plan};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};

pub(super) fn plan<'a>(options: &ConvertOptions, checkpoint: &Checkpoint<'a>) -> Result<Plan<'a>> {
    let is_from_folder = !checkpoint.is_gguf();
    check_options(options, is_from_folder)?;
    let options = &options.clone().dequantize(options.dequantize || is_from_folder);
    let model = is_from_folder.then(|| folder::model(checkpoint)).transpose()?;
    let (selection, mut naming) = (Selection::new(options, &[checkpoint])?, Naming::new(options)?);
    let job = &Job::new(options, Format::Gguf, checkpoint, &selection, None)?;
    let mut plan = Plan::new(options, Input::Checkpoint(checkpoint.clone()), Format::Gguf);
    let remarks = &mut plan.remarks;

    review::input(job, remarks);
    let decode::Chosen { mut weights, mut dropped, .. } = decode::choose(job, remarks)?;
    let mut metadata = if let Some(model) = &model {
        let settings = folder::settings(checkpoint, model, remarks)?;
        // This takes off the key of a training checkpoint's network.
        rename::apply(job, &mut naming, &mut weights, &[], remarks)?;
        weights = derive::apply(weights, |shapes| model.tensors(shapes), &mut dropped, remarks)?;
        metadata::from_settings(settings)
    } else {
        transpose::apply(job, &mut weights)?;
        rename::apply(job, &mut naming, &mut weights, &[], remarks)?;
        naming.check_used(remarks)?;
        checkpoint.typed_metadata().to_vec()
    };
    metadata::set_as_asked(&mut metadata, &options.metadata)?;
    types::apply(job, &mut weights, &mut metadata, is_from_folder, remarks)?;
    plan.files = parts::make(job, &weights, metadata, remarks)?;
    Ok(Plan { weights, dropped, ..plan })
}

fn check_options(options: &ConvertOptions, is_from_folder: bool) -> Result<()> {
    Format::Gguf.writer()?.check_options(&options.write)?;
    let moves_tensors = !(options.renames.is_empty()
        && options.prefixes.is_empty()
        && options.transpose.is_empty());
    let fault = match options.mix {
        _ if options.quantize.is_some() || options.group_size.is_some() => {
            "GGUF is quantised in llama.cpp's mixes, such as q4_k_m and q8_0, whose blocks have fixed sizes".to_owned()
        }
        _ if !options.cast.is_empty() || options.all_floats => "llama.cpp decides which of a GGUF's tensors can be cast".to_owned(),
        _ if is_from_folder && moves_tensors => "llama.cpp decides the names and the axes of a model's tensors".to_owned(),
        None if options.imatrix.is_some() => "an importance matrix guides a GGUF output only in a mix of llama.cpp's".to_owned(),
        Some(mix) if options.plain_scales => format!("{mix} has no plain scales: its blocks are chosen in one way"),
        Some(_) if options.rules.exact => "quantising changes values, so it cannot be exact".to_owned(),
        Some(mix) if mix.needs_imatrix() && options.imatrix.is_none() => format!("{mix} ruins a model unless an importance matrix guides it"),
        _ => return Ok(()),
    };
    Err(Error::options(fault))
}
