//! Going through a model's folder.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::roles::{Role, Surroundings};
use super::{Asset, Model};
use crate::bytes::Source;
use crate::checkpoint::{OpenOptions, folder};
use crate::error::{Error, Result};
use crate::formats::{Part, WeightsName};
use crate::limits;
use crate::warning::Warning;

pub(super) fn read(folder: &Path, options: &OpenOptions) -> Result<Model> {
    let model = Model {
        folder: folder.to_owned(),
        checkpoints: Vec::new(),
        assets: Vec::new(),
        left_out: Vec::new(),
        warnings: Vec::new(),
    };
    let mut walk = Walk { options, model, claimed: HashSet::new(), parents: Vec::new(), seen: 0 };
    walk.add_folder(Path::new(""), false)?;
    Ok(walk.model)
}

struct Walk<'o> {
    options: &'o OpenOptions,
    model: Model,
    /// The files of the checkpoints so far.
    claimed: HashSet<PathBuf>,
    /// The real paths of the folders that lead to the current one.
    parents: Vec<PathBuf>,
    seen: u64,
}

impl Walk<'_> {
    fn add_folder(&mut self, relative: &Path, weights_above: bool) -> Result<()> {
        let path = self.model.folder.join(relative);
        self.enter(&path).map_err(|error| error.in_file(&*path))?;
        let names = folder::list(&path)?;
        if names.is_empty() {
            self.model.assets.push((relative.to_owned(), Asset::EmptyFolder));
        }
        self.seen += names.len() as u64;
        limits::FILES.check(self.seen).map_err(|error| error.in_file(&*path))?;

        let texts: Vec<_> = names.iter().map(|name| name.to_string_lossy()).collect();
        let surroundings = Surroundings::new(texts.iter().map(|text| &**text), weights_above);
        // An index comes first, to claim its shards.
        let mut files: Vec<_> = names.iter().zip(&texts).collect();
        files.sort_by_key(|(_, text)| {
            WeightsName::parse(text).is_none_or(|name| name.part != Part::Index)
        });
        for (name, text) in files {
            let (path, relative) = (path.join(name), relative.join(name));
            if self.claimed.contains(&path) {
                continue;
            }
            let role = surroundings.role(text, path.is_dir());
            if role == Role::LeftOut {
                self.model.left_out.push(relative);
                continue;
            }
            let kind =
                fs::metadata(&path).map_err(|error| Error::io("open", error).in_file(&*path))?;
            if kind.is_dir() {
                self.add_folder(&relative, surroundings.has_weights())?;
            } else if !kind.is_file() {
                self.model.left_out.push(relative);
            } else if role == Role::Weights {
                self.add_checkpoint(&path, relative)?;
            } else {
                self.add_asset(&path, relative, role)?;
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
        limits::NESTING.check(self.parents.len() as u64)
    }

    fn add_checkpoint(&mut self, path: &Path, relative: PathBuf) -> Result<()> {
        let mut checkpoint = self.options.open_file(path)?;
        folder::warn_of_neighbours(&mut checkpoint);
        // A tree may hold more checkpoints than a process may have files open.
        checkpoint.sources.iter_mut().for_each(Source::close);
        self.claimed.extend(checkpoint.files().map(Path::to_owned));
        self.model.checkpoints.push((relative, checkpoint));
        Ok(())
    }

    fn add_asset(&mut self, path: &Path, relative: PathBuf, role: Role) -> Result<()> {
        if role == Role::Foreign {
            self.model.warnings.push(Warning::new(format_args!(
                "{relative:?} is copied as it is, and any tensors in it are not converted"
            )));
        }
        let mut source = Source::open(path)?;
        source.close();
        self.model.assets.push((relative, Asset::File(source)));
        Ok(())
    }
}
