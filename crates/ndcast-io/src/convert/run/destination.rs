//! Where a plan's files go, and what may be replaced on the way.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{self, Path, PathBuf};

use ndcast_formats::Format;
use ndcast_model::quantized::SIDE_FILES;
use ndcast_model::{Part, WeightsName, lora};

use super::old_weights;
use super::staging::Target;
use crate::checkpoint::check_finished;
use crate::convert::file::Content;
use crate::convert::plan::{Input, Plan};
use crate::error::{Error, ErrorKind, Result};
use crate::model::Asset;

/// Linux follows no longer a chain of links.
const MOST_LINKS: usize = 40;

pub(super) struct Destination {
    /// One for each of the plan's files, but for a file that would be copied onto itself.
    pub(super) targets: Vec<Option<Target>>,
    /// Absent if the output is one file.
    folder: Option<PathBuf>,
    /// Where each of the plan's files goes.
    paths: Vec<PathBuf>,
    inputs: Inputs,
    /// Whether the folder or the index that is written is the input itself.
    in_place: bool,
}

impl Destination {
    pub(super) fn new(plan: &Plan<'_>, path: &Path) -> Result<Self> {
        check_finished(path)?;
        let inputs = Inputs::of(plan);
        if !plan.format.is_sharded() && plan.files.len() > 1 {
            return Self::for_parts(plan, path, inputs);
        }
        if !plan.format.is_sharded() {
            let target = Target::new(path, plan.options.overwrite)?;
            inputs.check_read_whole(path)?;
            return Ok(Self {
                targets: vec![Some(target)],
                folder: None,
                paths: Vec::new(),
                inputs,
                in_place: false,
            });
        }

        let names_index = !path.is_dir() && Format::from_path(path) == Some(plan.format);
        let folder = path.parent().filter(|_| names_index).unwrap_or(path);
        let mut paths: Vec<_> = plan.files.iter().map(|file| folder.join(&file.name)).collect();
        if names_index {
            name_index(plan, path, &mut paths)?;
        }
        // An index is the best file to name, if several exist.
        if let Some(index) =
            plan.files.iter().position(|file| matches!(file.content, Content::Index(_)))
        {
            Target::new(&paths[index], plan.options.overwrite)?;
        }
        let (folder, in_place) =
            (Some(folder.to_owned()), is_input(&plan.input, path, names_index));
        if !plan.adapters.is_empty() && (in_place || path.join(lora::CONFIG_NAME).exists()) {
            let message = "a merged model needs another folder than its base's or an adapter's";
            return Err(Error::options(message).in_file(path));
        }
        let mut destination = Self { targets: Vec::new(), folder, paths, inputs, in_place };
        destination.targets = destination.targets(plan)?;
        if names_index && !in_place {
            check_other_indexes(path, &destination.written())?;
        }
        if !destination.old_weights(plan)?.is_empty() || in_place {
            destination.targets.iter_mut().flatten().for_each(|target| target.replaces_data = true);
        }
        Ok(destination)
    }

    /// The parts of a split GGUF file are named after `path`, and go beside it.
    fn for_parts(plan: &Plan<'_>, path: &Path, inputs: Inputs) -> Result<Self> {
        let (stem, count) =
            (path.file_stem().unwrap_or_default().to_string_lossy(), plan.files.len());
        let family =
            WeightsName { stem: &stem, variant: None, extension: "gguf", part: Part::Whole };
        let paths = (1..=count)
            .map(|number| path.with_file_name(family.of(Part::Shard(number, count))))
            .collect();
        let mut destination = Self {
            targets: Vec::new(),
            folder: path.parent().map(Path::to_owned),
            paths,
            inputs,
            in_place: false,
        };
        destination.targets = destination.targets(plan)?;
        if !destination.old_weights(plan)?.is_empty() {
            destination.targets.iter_mut().flatten().for_each(|target| target.replaces_data = true);
        }
        Ok(destination)
    }

    pub(super) fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    fn targets(&self, plan: &Plan<'_>) -> Result<Vec<Option<Target>>> {
        let target = |(content, path): (&Content, &PathBuf)| match content {
            Content::Copy(_) | Content::EmptyFolder if self.in_place => Ok(None),
            Content::EmptyFolder => Ok(Some(Target::folder_at(path))),
            _ => Target::new(path, plan.options.overwrite)
                .and_then(|target| self.check_may_go(path).map(|()| Some(target))),
        };
        plan.files.iter().map(|file| &file.content).zip(&self.paths).map(target).collect()
    }

    fn written(&self) -> HashSet<PathBuf> {
        self.paths.iter().map(|path| entry_of(path)).collect()
    }

    /// The files that must go although no new file takes their names: the folder's old weights, and
    /// the side files that describe their quantisation.
    pub(super) fn old_weights(&self, plan: &Plan<'_>) -> Result<Vec<PathBuf>> {
        let (mut old, is_model) = (BTreeSet::new(), matches!(plan.input, Input::Model(_)));
        for (file, path) in plan.files.iter().zip(&self.paths) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_whole =
                WeightsName::parse(&name).is_some_and(|it| it.part == Part::Whole && it.is_usual());
            match file.content {
                Content::Index(_) => old.extend(old_weights::of_family(path)),
                Content::Tensors { .. } if is_whole => old.extend(old_weights::of_family(path)),
                // The whole file of that name may be what is being split.
                Content::Tensors { .. } if !plan.format.is_sharded() && *path == self.paths[0] => {
                    old.extend(
                        old_weights::of_family(path)
                            .into_iter()
                            .filter(|old| self.inputs.check_spared(old).is_ok()),
                    );
                }
                Content::Tensors { .. } => {}
                _ => continue,
            }
            let side_files = SIDE_FILES.iter().map(|name| path.with_file_name(name));
            old.extend(side_files.filter(|path| is_model && path.is_file()));
        }
        if self.in_place {
            let checkpoints = plan.input.checkpoints();
            let safetensors = checkpoints
                .iter()
                .filter(|it| it.format().is_some_and(|it| it.name().starts_with("safetensors")));
            old.extend(
                safetensors.flat_map(|checkpoint| checkpoint.files().paths()).map(Path::to_owned),
            );
        }

        let mut seen = self.written();
        let old: Vec<_> = old.into_iter().filter(|path| seen.insert(entry_of(path))).collect();
        if let Some(path) = old.first().filter(|_| !plan.options.overwrite) {
            let message =
                "the output holds this from an older model, which would be mixed with the new one";
            return Err(Error::new(ErrorKind::Exists, message).in_file(&**path));
        }
        old.iter().try_for_each(|path| self.check_may_go(path)).map(|()| old)
    }

    /// Checks that nothing is lost if what is at `path` is replaced or removed.
    fn check_may_go(&self, path: &Path) -> Result<()> {
        self.inputs.check_read_whole(path)?;
        if !self.in_place {
            self.inputs.check_spared(path)?;
        }
        self.folder().map_or(Ok(()), |folder| check_inside(path, folder))
    }
}

/// Makes `path` the path of the plan's index.
fn name_index(plan: &Plan<'_>, path: &Path, paths: &mut [PathBuf]) -> Result<()> {
    let has_index =
        matches!(plan.files.last(), Some(file) if matches!(file.content, Content::Index(_)));
    let fault = match paths.split_last_mut() {
        _ if matches!(plan.input, Input::Model(_)) => "a whole model is written to a folder",
        Some((_, shards)) if has_index && shards.iter().any(|shard| shard == path) => {
            "a shard has the name of the index"
        }
        Some((index, _)) if has_index => {
            path.clone_into(index);
            return Ok(());
        }
        _ => "the weights fit one file and get no index, so name a folder",
    };
    Err(Error::options(fault).in_file(path))
}

/// The input's files and the links that lead to them, each with whether it was read whole.
struct Inputs(HashMap<PathBuf, bool>);

impl Inputs {
    fn of(plan: &Plan<'_>) -> Self {
        let (input, mut files) = (&plan.input, Vec::new());
        let adapters = plan.adapters.iter().flat_map(|it| it.files().paths());
        files.extend(adapters.map(|path| (path.to_owned(), false)));
        for checkpoint in input.checkpoints() {
            let keeps_arrays = checkpoint.files().summed_up_keys().is_empty()
                || checkpoint.format() == Some(plan.format);
            let is_read_whole = keeps_arrays && !checkpoint.files().has_unread_bytes();
            files.extend(checkpoint.files().paths().map(|path| (path.to_owned(), is_read_whole)));
        }
        if let Input::Model(model) = input {
            let assets = model.0.assets.iter().filter(|(_, asset)| matches!(asset, Asset::File(_)));
            files.extend(assets.map(|(path, _)| (model.0.folder.join(path), true)));
        }
        let follow = |link: &PathBuf| {
            Some(entry_of(&link.with_file_name("").join(fs::read_link(link).ok()?)))
        };
        let chain = |(path, whole): (PathBuf, bool)| {
            std::iter::successors(Some(entry_of(&path)), follow)
                .take(MOST_LINKS)
                .map(move |path| (path, whole))
        };
        Self(files.into_iter().flat_map(chain).collect())
    }

    fn check_spared(&self, path: &Path) -> Result<()> {
        if self.0.contains_key(&entry_of(path)) {
            let message = "this is a file of the input, which was not named as the output; \
                           write to another folder";
            return Err(Error::options(message).in_file(path));
        }
        Ok(())
    }

    fn check_read_whole(&self, path: &Path) -> Result<()> {
        if self.0.get(&entry_of(path)) == Some(&false) {
            let message = "the input has bytes that were not read, and replacing it would lose \
                           them; write to another name";
            return Err(Error::options(message).in_file(path));
        }
        Ok(())
    }
}

/// The one spelling of what `path` names. If that is a link, it is the link and not its target.
fn entry_of(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let in_real_folder = || Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    let real = fs::canonicalize(&path).ok().filter(|_| !path.is_symlink());
    real.or_else(in_real_folder).unwrap_or_else(|| path.clone())
}

fn real_folder(folder: &Path) -> Option<PathBuf> {
    fs::canonicalize(Path::new(".").join(folder)).ok()
}

/// Whether the folder or index at `output` is the input itself.
fn is_input(input: &Input<'_>, output: &Path, names_index: bool) -> bool {
    let folder = match input {
        Input::Model(model) => Some(&*model.0.folder),
        Input::Checkpoint(checkpoint) if names_index => {
            let real =
                |path: &Path| fs::canonicalize(path).ok().zip(path.parent().and_then(real_folder));
            return checkpoint
                .path()
                .and_then(real)
                .is_some_and(|index| Some(index) == real(output));
        }
        // A folder stands for its shards, but a lone file that was named is only one thing in it.
        Input::Checkpoint(checkpoint) => (checkpoint.path().and_then(Path::parent)).filter(|_| {
            checkpoint.folder().is_some() || checkpoint.format().is_some_and(Format::is_sharded)
        }),
    };
    folder.and_then(real_folder).is_some_and(|folder| Some(folder) == real_folder(output))
}

/// A subfolder that is a link may lead to files that others share.
fn check_inside(path: &Path, folder: &Path) -> Result<()> {
    let exists = path.is_file() || path.is_symlink();
    if exists && !real_folder(folder).is_some_and(|folder| entry_of(path).starts_with(folder)) {
        let message =
            "a link leads out of the output's folder, and what it leads to is not replaced";
        return Err(Error::options(message).in_file(path));
    }
    Ok(())
}

/// The shards that are written beside a named index must not be those of another.
fn check_other_indexes(index: &Path, written: &HashSet<PathBuf>) -> Result<()> {
    for other in old_weights::files_beside(index).filter(|other| other != index) {
        let is_written = |shard: &PathBuf| shard.exists() && written.contains(&entry_of(shard));
        if let Some(shard) = old_weights::shards_of(&other).into_iter().find(is_written) {
            let message = format!(
                "this is a shard of {:?}, which was not named as the output; write to another folder",
                other.file_name().unwrap_or_default()
            );
            return Err(Error::options(message).in_file(&*shard));
        }
    }
    Ok(())
}
