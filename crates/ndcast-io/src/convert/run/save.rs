//! Saving a plan's files, all or nothing.

use std::path::Path;

use ndcast_formats::Format;
use ndcast_tensor::TensorView;

use super::destination::Destination;
use super::feed::Run;
use super::report::Report;
use super::staging::Staging;
use crate::checkpoint::Checkpoint;
use crate::convert::file::Content;
use crate::convert::options::ConvertOptions;
use crate::convert::plan::Plan;
use crate::error::Result;
use crate::progress::Callback;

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

impl<'a> Plan<'a> {
    /// Writes the output to `path`, all or nothing.
    ///
    /// It is written beside `path` and then renamed, so after any error whatever was there is
    /// intact and no temporary file remains. `path` may be the input's own; no other `path` may lead
    /// to a file of the input being replaced. A file that replaces another takes its permissions,
    /// and is synced first. Shards and models go into `path` as a folder, or beside it if it names
    /// an index. A link is replaced, and never written through.
    ///
    /// # Errors
    /// If the extension is another format's; the output exists and may not be [overwritten](crate::ConvertOptions::overwrite), or
    /// would harm the input; a read, a cast or a write fails; or the callback cancels.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<Report> {
        let path = path.as_ref();
        self.format.check_output_name(path)?;
        let names_index = !path.is_dir() && Format::from_path(path) == Some(self.format);
        self.with_callback(|callback| match self.main.as_ref().filter(|_| names_index) {
            // An index is written for one checkpoint, and not for a whole model.
            Some(checkpoint) => {
                let options = self
                    .options
                    .clone()
                    .index_name(path.file_name().unwrap_or_default().to_string_lossy());
                options.plan(checkpoint, self.format)?.save_to(path, callback)
            }
            None => self.save_to(path, callback),
        })
    }

    fn save_to(&self, path: &Path, callback: &mut Callback<'a>) -> Result<Report> {
        let mut destination = Destination::new(self, path)?;
        let (mut staging, mut run) =
            (Staging::new(self.options.overwrite), Run::new(self, callback));
        for (target, file) in std::mem::take(&mut destination.targets).into_iter().zip(&self.files)
        {
            match (target, &file.content) {
                (Some(target), Content::EmptyFolder) => staging.create_folders(&target.path)?,
                (Some(target), content) => {
                    if self.format.is_sharded() {
                        staging.create_folders(target.folder())?;
                    }
                    staging.stage(target, |sink| run.write(content, sink))?;
                }
                (None, _) => run.advance(file.len.unwrap_or(0))?,
            }
        }
        run.advance(0)?;
        staging.commit(destination.folder(), || {
            // Another run may have changed the input or the output meanwhile.
            self.input
                .checkpoints()
                .into_iter()
                .try_for_each(|it| it.files().check_not_replaced())?;
            destination.old_weights(self)
        })?;
        Ok(run.report())
    }
}
