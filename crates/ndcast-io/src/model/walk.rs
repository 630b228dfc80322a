//! Going through a model's folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndcast_formats::InputFile;
use ndcast_formats::limits::{self, Limit};
use ndcast_model::folder::{FileRole, Surroundings};
use ndcast_model::{Part, WeightsName};

use super::contents::{Asset, Contents, Model};
use super::subfolders::Owner;
use crate::checkpoint::{OpenOptions, check_finished, list_folder, open_in_folder};
use crate::error::{Error, ErrorKind, Result};

const FILES: Limit = Limit::new(100_000, "files and folders in a model");

impl OpenOptions {
    /// Lists a model's folder, following links, and reads the headers of its checkpoints.
    ///
    /// # Errors
    /// If it is no folder or holds no checkpoint; a link leads in a circle; or a
    /// checkpoint cannot be [opened](Self::open).
    pub fn open_model(&self, folder: impl AsRef<Path>) -> Result<Model> {
        let folder = folder.as_ref();
        if folder.is_file() {
            let message = "a whole model is read from its folder, and this is a file";
            return Err(Error::options(message).in_file(folder));
        }
        check_finished(folder)?;
        let model = read(folder, self)?;
        if model.checkpoints.is_empty() {
            let message = "no checkpoint was found in the folder or below it";
            return Err(Error::new(ErrorKind::UnknownFormat, message).in_file(folder));
        }
        Ok(Model(Arc::new(model)))
    }
}

fn read(folder: &Path, options: &OpenOptions) -> Result<Contents> {
    let model = Contents { folder: folder.to_owned(), ..Contents::default() };
    let mut walk = Walk {
        options,
        model,
        claimed: HashSet::new(),
        holders: HashSet::new(),
        parents: Vec::new(),
        seen: 0,
    };
    walk.add_folder(Path::new(""), false, None)?;
    Ok(walk.model)
}

struct Walk<'o> {
    options: &'o OpenOptions,
    model: Contents,
    /// The files of the checkpoints so far.
    claimed: HashSet<PathBuf>,
    /// The folders that those files are in.
    holders: HashSet<PathBuf>,
    /// The real paths of the folders that lead to the current one.
    parents: Vec<PathBuf>,
    seen: u64,
}

impl Walk<'_> {
    /// `above` is the nearest model round the folder, unless the folder is named as a part of it.
    fn add_folder(
        &mut self,
        relative: &Path,
        weights_above: bool,
        above: Option<&Owner<'_>>,
    ) -> Result<()> {
        let path = self.model.folder.join(relative);
        self.enter(&path).map_err(|error| error.in_file(&*path))?;
        let names = list_folder(&path)?;
        if names.is_empty() {
            self.model.assets.push((relative.to_owned(), Asset::EmptyFolder));
        }
        self.seen += names.len() as u64;
        FILES.check(self.seen).map_err(|error| error.in_file(&*path))?;

        let texts: Vec<_> = names.iter().map(|name| name.to_string_lossy()).collect();
        let surroundings = Surroundings::new(
            texts.iter().map(|text| &**text),
            weights_above,
            self.parents.len() == 1,
        );
        // An index comes first, to claim its shards, and a shard last.
        let mut files: Vec<_> = names.iter().zip(&texts).collect();
        files.sort_by_key(|(_, text)| match WeightsName::parse(text).map(|name| name.part) {
            Some(Part::Index) => 0,
            Some(Part::Whole) | None => 1,
            Some(Part::Shard(..)) => 2,
        });
        let (first, mut families, mut subfolders) =
            (self.model.checkpoints.len(), HashSet::new(), Vec::new());
        for (name, text) in files {
            let (path, relative) = (path.join(name), relative.join(name));
            let role = surroundings.role(text, path.is_dir());
            // Of the files of one family, a loader takes only those of one checkpoint.
            let family = WeightsName::parse(text).map(|name| name.of(Part::Whole));
            if self.claimed.contains(&path) {
                continue;
            }
            if role == FileRole::LeftOut || (role == FileRole::Weights && !families.insert(family))
            {
                self.model.left_out.push(relative);
                continue;
            }
            let kind = match fs::metadata(&path) {
                Err(_) if role != FileRole::Weights => {
                    self.model.assets.push((relative, Asset::BrokenLink));
                    continue;
                }
                kind => kind.map_err(|error| Error::io("open", error).in_file(&*path))?,
            };
            if kind.is_dir() {
                subfolders.push((path, relative));
            } else if !kind.is_file() {
                self.model.left_out.push(relative);
            } else if role == FileRole::Weights {
                self.add_checkpoint(&path, relative)?;
            } else {
                self.add_asset(&path, relative, role)?;
            }
        }

        if !subfolders.is_empty() {
            let own = self.model.checkpoints[first..].iter().map(|(_, checkpoint)| checkpoint);
            let own = Owner::new(&path, &names, own);
            let owner = above.filter(|_| !own.is_model()).unwrap_or(&own);
            for (path, relative) in subfolders {
                let holds_shards = self.holders.contains(&path);
                if !holds_shards && owner.is_another_model(&path, self.options) {
                    self.model.left_out.push(relative);
                } else {
                    check_finished(&path)?;
                    let above = (owner.is_model() && !owner.names_part(&path)).then_some(owner);
                    self.add_folder(&relative, surroundings.has_weights(), above)?;
                }
            }
        }
        self.parents.pop();
        Ok(())
    }

    fn enter(&mut self, path: &Path) -> Result<()> {
        let real = fs::canonicalize(path).map_err(|error| Error::io("open", error))?;
        if self.parents.iter().any(|parent| parent.starts_with(&real)) {
            return Err(Error::unsupported("the link leads to a folder that holds it"));
        }
        self.parents.push(real);
        Ok(limits::NESTING.check(self.parents.len() as u64)?)
    }

    fn add_checkpoint(&mut self, path: &Path, relative: PathBuf) -> Result<()> {
        let checkpoint = open_in_folder(path, self.options)?;
        let opened = relative
            .with_file_name(checkpoint.path().and_then(Path::file_name).unwrap_or_default());
        if opened != relative {
            self.model.left_out.push(relative);
        }
        self.claimed.extend(checkpoint.files().paths().map(Path::to_owned));
        self.holders
            .extend(checkpoint.files().paths().flat_map(Path::ancestors).map(Path::to_owned));
        self.model.checkpoints.push((opened, checkpoint));
        Ok(())
    }

    fn add_asset(&mut self, path: &Path, relative: PathBuf, role: FileRole) -> Result<()> {
        if role == FileRole::Foreign {
            self.model.foreign.push(relative.clone());
        }
        let mut file = InputFile::open(path)?;
        file.close();
        self.model.assets.push((relative, Asset::File(Arc::new(file))));
        Ok(())
    }
}
