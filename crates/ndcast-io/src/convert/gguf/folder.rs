//! What the files beside a checkpoint say of its model and its tokenizer.

use std::fs;
use std::path::Path;

use ndcast_formats::InputFile;
use ndcast_formats::limits::Limit;
use ndcast_model::folder::MORE_TEMPLATES;
use ndcast_model::gguf::{Settings, Transformer};
use ndcast_model::tokenizer::{Files, Tokenizer};

use crate::checkpoint::{Checkpoint, list_folder};
use crate::config::CONFIG_NAME;
use crate::error::{Error, ErrorKind, Result};
use crate::warning::{Remarks, WarningKind};

const TOKENIZER: Limit = Limit::new(100_000_000, "bytes of tokenizer");

pub(super) fn model(checkpoint: &Checkpoint<'_>) -> Result<Transformer> {
    let config = checkpoint.json_beside(CONFIG_NAME)?;
    if config.is_null() {
        let message =
            "a GGUF file describes a whole model, and there is no config.json beside these tensors";
        return Err(Error::new(ErrorKind::Incomplete, message).in_file(checkpoint.path()));
    }
    Transformer::from_config(&config)
        .map_err(|error| Error::from(error).in_file(folder_of(checkpoint)))
}

/// All the metadata of the model.
pub(super) fn settings(
    checkpoint: &Checkpoint<'_>,
    model: &Transformer,
    remarks: &mut Remarks,
) -> Result<Settings<'static>> {
    let (folder, mut notes) = (folder_of(checkpoint), Vec::new());
    let placed = |error: ndcast_model::Error| Error::from(error).in_file(folder);
    let mut settings = model.settings(&mut notes).map_err(placed)?;
    let files =
        folder.map_or(Ok(Files::default()), |folder| tokenizer_files(checkpoint, folder))?;
    let tokenizer =
        Tokenizer::read(files, model, &folder.map(name_of).unwrap_or_default()).map_err(placed)?;
    notes.into_iter().for_each(|note| remarks.note(WarningKind::Compatibility, note));
    tokenizer
        .warnings
        .into_iter()
        .for_each(|warning| remarks.warn(WarningKind::Compatibility, warning));
    settings.0.extend(tokenizer.settings.0);
    Ok(settings)
}

fn folder_of<'c>(checkpoint: &'c Checkpoint<'_>) -> Option<&'c Path> {
    checkpoint
        .path()?
        .parent()
        .map(|folder| if folder.as_os_str().is_empty() { Path::new(".") } else { folder })
}

/// A model goes by its folder's name. In Hugging Face's cache, that is two folders up.
fn name_of(folder: &Path) -> String {
    let folder = fs::canonicalize(folder).unwrap_or_default();
    let names: Vec<_> = folder.iter().map(|name| name.to_string_lossy()).collect();
    match &names[..] {
        [.., repository, snapshots, _] if snapshots == "snapshots" => {
            repository.rsplit("--").next().unwrap_or_default().to_owned()
        }
        _ => names.last().map(ToString::to_string).unwrap_or_default(),
    }
}

fn tokenizer_files(checkpoint: &Checkpoint<'_>, folder: &Path) -> Result<Files> {
    let read = |path: &Path| {
        let read =
            || InputFile::open(path)?.read_all(TOKENIZER).map_err(|error| error.in_file(path));
        Ok::<_, Error>((path.is_file() || path.is_symlink()).then(read).transpose()?)
    };
    let folder = checkpoint.tokenizer_folder().unwrap_or(folder);
    let mut paths = vec![("default".to_owned(), folder.join("chat_template.jinja"))];
    let more = folder.join(MORE_TEMPLATES);
    for name in list_folder(&more).unwrap_or_default() {
        paths.extend(
            name.to_string_lossy()
                .strip_suffix(".jinja")
                .map(|stem| (stem.to_owned(), more.join(&name))),
        );
    }
    let mut templates = Vec::new();
    for (name, path) in paths {
        let text = read(&path)?.map(String::from_utf8).transpose();
        let text = text.map_err(|error| {
            Error::new(ErrorKind::Malformed, "it is not UTF-8").caused_by(error).in_file(&*path)
        })?;
        templates.extend(text.map(|text| (name, text.trim_start_matches('\u{feff}').to_owned())));
    }
    if templates.is_empty() {
        let older = checkpoint.json_beside("chat_template.json")?;
        templates.extend(
            older["chat_template"].as_str().map(|text| ("default".to_owned(), text.to_owned())),
        );
    }

    let tokenizer_json = read(&folder.join("tokenizer.json"))?;
    Ok(Files {
        tokenizer_model: if tokenizer_json.is_none() {
            read(&folder.join("tokenizer.model"))?
        } else {
            None
        },
        tokenizer_json,
        config: checkpoint.json_beside("tokenizer_config.json")?,
        added_tokens: checkpoint.json_beside("added_tokens.json")?,
        special_tokens: checkpoint.json_beside("special_tokens_map.json")?,
        generation: checkpoint.json_beside("generation_config.json")?,
        templates,
    })
}
