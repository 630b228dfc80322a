//! Where a plan's files go, and what may be replaced on the way.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{self, Path, PathBuf};

use super::staging::Target;
use crate::bytes::{Cursor, Source};
use crate::checkpoint::{Asset, Checkpoint, list_folder};
use crate::convert::plan::{Content, Input, Plan};
use crate::error::{Error, Result};
use crate::formats::{Format, Part, ShardIndex, WeightsName};
use crate::index::quantized::SIDE_FILES;
use crate::limits;
use crate::warning::Warning;

/// Linux follows no longer a chain of links.
const MOST_LINKS: usize = 40;

#[derive(Default)]
pub(super) struct Destination {
    /// One for each of the plan's files, but for a file that would be copied onto itself.
    pub(super) targets: Vec<Option<Target>>,
    /// The files of an input that is converted in place, which the new ones stand in for.
    pub(super) superseded: Vec<PathBuf>,
    pub(super) warnings: Vec<Warning>,
}

impl Destination {
    pub(super) fn new(plan: &Plan<'_>, path: &Path) -> Result<Self> {
        let mut destination = Self::default();
        let inputs = Inputs::of(plan.input);
        if plan.format.is_sharded() {
            destination.add_folder(plan, path, &inputs)?;
        } else {
            let target = destination.named_target(plan, path)?;
            inputs.check_read_whole(&target)?;
            destination.targets.push(Some(target));
        }
        Ok(destination)
    }

    /// The file that the caller named. A link is written through.
    fn named_target(&mut self, plan: &Plan<'_>, path: &Path) -> Result<Target> {
        let mut target = Target::new(path, plan.options.overwrite)?;
        if let (true, Ok(real)) = (path.is_symlink(), fs::canonicalize(path)) {
            let message = format!("{path:?} is a link, so the file that is replaced is {real:?}");
            self.warnings.push(Warning::new(message));
            target.real = real;
        }
        Ok(target)
    }

    fn add_folder(&mut self, plan: &Plan<'_>, path: &Path, inputs: &Inputs) -> Result<()> {
        let names_index = !path.is_dir() && Format::from_path(path) == Some(plan.format);
        let folder = path.parent().filter(|_| names_index).unwrap_or(path);
        let in_place = is_input(plan.input, path, names_index);
        let mut paths: Vec<_> = plan.files.iter().map(|file| folder.join(&file.name)).collect();
        let mut named = None;
        if names_index {
            named = Some(self.named_index(plan, path, &mut paths)?);
        } else if let Some(index) =
            plan.files.iter().position(|file| matches!(file.content, Content::Index(_)))
        {
            // An index is the best file to name, if several exist.
            Target::new(&paths[index], plan.options.overwrite)?;
        }

        for (file, path) in plan.files.iter().zip(&paths) {
            self.targets.push(match file.content {
                Content::Copy(_) | Content::EmptyFolder if in_place => None,
                Content::EmptyFolder => Some(Target::folder_at(path)),
                Content::Index(_) if names_index => named.take(),
                _ => Some(Target::new(path, plan.options.overwrite)?),
            });
        }
        let written: HashSet<_> = paths.iter().map(|path| entry_of(path)).collect();
        if in_place {
            self.superseded = superseded(plan, inputs, &written)?;
        }
        for target in self.targets.iter_mut().flatten() {
            target.replaces_data |= in_place;
            inputs.check_read_whole(target)?;
            if !in_place {
                inputs.check_spared(target)?;
            }
        }
        let replaced = paths.iter().zip(&self.targets).filter(|(_, target)| target.is_some());
        (replaced.map(|(path, _)| path).chain(&self.superseded))
            .try_for_each(|path| check_inside(path, folder))?;
        if names_index && !in_place {
            check_other_indexes(folder, path, &written)?;
        }
        self.check_old_weights(plan, &paths, &written)
    }

    /// Makes `path` the path of the plan's index.
    fn named_index(
        &mut self,
        plan: &Plan<'_>,
        path: &Path,
        paths: &mut [PathBuf],
    ) -> Result<Target> {
        let has_index =
            matches!(plan.files.last(), Some(file) if matches!(file.content, Content::Index(_)));
        let fault = match paths.split_last_mut() {
            _ if matches!(plan.input, Input::Model(_)) => "a whole model is written to a folder",
            Some((_, shards)) if has_index && shards.iter().any(|shard| shard == path) => {
                "a shard has the name of the index"
            }
            Some((index, _)) if has_index => {
                path.clone_into(index);
                return self.named_target(plan, path);
            }
            _ => "the weights fit one file and get no index, so name a folder",
        };
        Err(Error::options(fault).in_file(path))
    }

    /// transformers loads `model.safetensors` rather than an index, and diffusers the reverse.
    fn check_old_weights(
        &mut self,
        plan: &Plan<'_>,
        paths: &[PathBuf],
        written: &HashSet<PathBuf>,
    ) -> Result<()> {
        let gone: HashSet<_> = self.superseded.iter().map(|path| entry_of(path)).collect();
        for (file, path) in plan.files.iter().zip(paths) {
            let own = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(name) = WeightsName::parse(&own) else { continue };
            let rival = match (&file.content, name.part) {
                (Content::Index(_), _) if name.is_usual() => name.as_safetensors().of(Part::Whole),
                (Content::Index(_), _) => WeightsName::USUAL.of(Part::Whole),
                (Content::Tensors { .. }, Part::Whole) => name.of(Part::Index),
                _ => continue,
            };
            let rival = path.with_file_name(rival);
            let entry = entry_of(&rival);
            if !rival.exists() || written.contains(&entry) || gone.contains(&entry) {
                continue;
            }
            let message =
                format!("{rival:?} holds older weights, which may be loaded in place of {own:?}");
            if matches!(plan.input, Input::Model(_)) {
                return Err(Error::options(format_args!(
                    "{message}; remove it, or write to another folder"
                )));
            }
            self.warnings.push(Warning::new(message));
        }
        Ok(())
    }
}

/// The input's files and the links that lead to them, each with whether it was read whole.
struct Inputs(HashMap<PathBuf, bool>);

impl Inputs {
    fn of(input: Input<'_>) -> Self {
        let mut files = Vec::new();
        for checkpoint in input.checkpoints() {
            files.extend(
                checkpoint.files().map(|path| (path.to_owned(), !checkpoint.has_unread_bytes())),
            );
        }
        if let Input::Model(model) = input {
            let assets = model.assets.iter().filter(|(_, asset)| matches!(asset, Asset::File(_)));
            files.extend(assets.map(|(path, _)| (model.folder.join(path), true)));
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

    fn check_spared(&self, target: &Target) -> Result<()> {
        if self.0.contains_key(&entry_of(&target.real)) {
            let message = "this is a file of the input, which was not named as the output; \
                           write to another folder";
            return Err(Error::options(message).in_file(&*target.shown));
        }
        Ok(())
    }

    fn check_read_whole(&self, target: &Target) -> Result<()> {
        if self.0.get(&entry_of(&target.real)) == Some(&false) {
            let message = "the input has bytes that were not read, and replacing it would lose \
                           them; write to another name";
            return Err(Error::options(message).in_file(&*target.shown));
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
fn is_input(input: Input<'_>, output: &Path, names_index: bool) -> bool {
    let folder = match input {
        Input::Model(model) => Some(&*model.folder),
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
            checkpoint.neighbours().is_some() || checkpoint.format().is_some_and(Format::is_sharded)
        }),
    };
    folder.and_then(real_folder).is_some_and(|folder| Some(folder) == real_folder(output))
}

/// The input's safetensors that are not written again under the same names.
fn superseded(
    plan: &Plan<'_>,
    inputs: &Inputs,
    written: &HashSet<PathBuf>,
) -> Result<Vec<PathBuf>> {
    let is_reshaped =
        matches!(plan.input, Input::Model(_)) || plan.options.max_shard_size.is_some();
    let is_safetensors =
        |checkpoint: &&Checkpoint<'_>| checkpoint.format().is_some_and(Format::is_writable);
    let mut paths = Vec::new();
    for checkpoint in
        plan.input.checkpoints().into_iter().filter(is_safetensors).filter(|_| is_reshaped)
    {
        for path in checkpoint.files().filter(|path| !written.contains(&entry_of(path))) {
            let target = Target::new(path, plan.options.overwrite)?;
            inputs.check_read_whole(&target)?;
            paths.push(target.real);
        }
    }
    if let Input::Model(model) = plan.input {
        // These describe a quantisation that is gone.
        let is_side_file = |path: &&Path| SIDE_FILES.iter().any(|name| path.ends_with(name));
        paths.extend(plan.left_out().filter(is_side_file).map(|path| model.folder.join(path)));
    }
    Ok(paths)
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
fn check_other_indexes(folder: &Path, index: &Path, written: &HashSet<PathBuf>) -> Result<()> {
    for name in list_folder(&Path::new(".").join(folder)).unwrap_or_default() {
        let other = folder.join(&name);
        if other == index || !Format::from_path(&other).is_some_and(Format::is_sharded) {
            continue;
        }
        let read = |source: Source<'_>| Cursor::new(&source).bytes(source.len(), limits::HEADER);
        let text = Source::open(&other).and_then(read).unwrap_or_default();
        let Ok(listing) = ShardIndex::parse(&text) else { continue };
        let shards: HashSet<_> = listing.tensors().map(|(_, shard)| folder.join(shard)).collect();
        if let Some(shard) =
            shards.iter().filter(|shard| shard.exists() && written.contains(&entry_of(shard))).min()
        {
            let message = format!(
                "this is a shard of {name:?}, which was not named as the output; write to another folder"
            );
            return Err(Error::options(message).in_file(&**shard));
        }
    }
    Ok(())
}
