//! Saving a plan's files, all or nothing.

use std::path::{Path, PathBuf};

use ndcast_tensor::TensorView;

use super::report::Report;
use super::staging::Staging;
use crate::checkpoint::Checkpoint;
use crate::convert::options::ConvertOptions;
use crate::convert::plan::Plan;
use crate::error::{Error, Result};
use crate::formats::Format;

/// Saves named tensors to a new file, in the format that its extension asks for.
///
/// To cast, add metadata or replace a file, give [`Checkpoint::from_tensors`] to
/// [`ConvertOptions::plan`].
///
/// ```
/// # #[cfg(feature = "numpy")] {
/// use ndcast_io::Checkpoint;
/// use ndcast_shape::Shape;
/// use ndcast_tensor::TensorView;
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("weights.npz");
/// ndcast_io::save(&path, [("w", TensorView::from_slice(Shape::new([2, 2])?, &[1_u8, 2, 3, 4])?)])?;
/// assert_eq!(Checkpoint::open(&path)?.read("w")?.bytes(), [1, 2, 3, 4]);
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the extension is unknown, the format cannot hold a tensor, the file exists, or writing fails.
pub fn save<'a, N: AsRef<str>>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (N, TensorView<'a>)>,
) -> Result<Report> {
    let checkpoint = Checkpoint::from_tensors(tensors)?;
    let plan = ConvertOptions::new().plan(&checkpoint, Format::for_output(&path, None)?)?;
    plan.save(path)
}

impl Plan<'_> {
    /// Writes the output to `path`, all or nothing.
    ///
    /// It is written beside `path` and then renamed, so after any error whatever was there is
    /// intact and no temporary file remains. `path` may be the input's own. A file that replaces
    /// another takes its permissions, and is synced first. Shards go into `path` if that is a
    /// folder, or beside it if it names their index.
    ///
    /// # Errors
    /// If the output exists and may not be [overwritten](crate::ConvertOptions::overwrite); a read,
    /// a cast or a write fails; or the callback cancels.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<Report> {
        self.save_to(path.as_ref())
    }

    fn save_to(&self, path: &Path) -> Result<Report> {
        let paths = self.paths(path)?;
        let mut staging = Staging::new(self.options.overwrite);
        let mut target = |path: &PathBuf| {
            if self.format.is_sharded() {
                staging.create_folders(path)?;
            }
            staging.target(path)
        };
        // An index is written last, but is the best file to name if several exist.
        let (last, others) = paths.split_last().expect("a plan has a file");
        let last = target(last)?;
        let others = others.iter().map(target).collect::<Result<Vec<_>>>()?;
        let report = self.run(|run| {
            for (target, file) in others.into_iter().chain([last]).zip(&self.files) {
                staging.stage(target, |sink| run.write(&file.content, sink))?;
            }
            run.poll()
        })?;
        staging.commit()?;
        Ok(report)
    }

    /// Where each file goes, if the output is `path`.
    fn paths(&self, path: &Path) -> Result<Vec<PathBuf>> {
        if !self.format.is_sharded() {
            return Ok(vec![path.to_owned()]);
        }
        let names_index = !path.is_dir() && Format::from_path(path) == Some(self.format);
        let folder = path.parent().filter(|_| names_index).unwrap_or(path);
        let mut paths: Vec<_> = self.files.iter().map(|file| folder.join(&file.name)).collect();
        if let Some((index, shards)) = paths.split_last_mut() {
            if names_index {
                *index = path.to_owned();
            }
            if shards.contains(index) {
                return Err(Error::options("a shard has the name of the index").in_file(&**index));
            }
        }
        Ok(paths)
    }
}
