//! Running a plan, into a file, into memory or into any sink.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use ndcast_dtype::ByteOrder;
use ndcast_kernels::Losses;

use super::plan::{Callback, Plan};
use super::report::{Progress, Report};
use super::staging::Staging;
use crate::cast::Cast;
use crate::elements::block_len;
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::{Pipeline, lock};
use crate::writer::{Feed, Item, Output, Sink};

/// Gathers headers and small tensors. A whole block is larger, and passes straight through.
const SINK_BUFFER_LEN: usize = 16 << 10;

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

    /// Writes the output to memory.
    ///
    /// # Errors
    /// As for [`write`](Self::write).
    pub fn to_vec(&self) -> Result<(Vec<u8>, Report)> {
        let capacity = self.checkpoint.capacity_for(self.output_len().unwrap_or(0));
        let mut sink = io::Cursor::new(Vec::with_capacity(capacity));
        let report = self.write_to(&mut sink)?;
        Ok((sink.into_inner(), report))
    }

    /// Writes the output to `sink`, which needs no buffer of its own.
    ///
    /// # Errors
    /// If the output is sharded; a read, a cast or a write fails; or the callback cancels. The sink
    /// then holds part of a file.
    pub fn write(&self, mut sink: impl Write + Seek + Send) -> Result<Report> {
        self.write_to(&mut sink)
    }

    fn write_to(&self, sink: &mut dyn Sink) -> Result<Report> {
        if self.format.is_sharded() {
            return Err(Error::unsupported(
                "shards are several files, and can only be saved to a folder",
            ));
        }
        self.run(|run| run.write(&self.outputs[0], sink))
    }

    fn save_to(&self, path: &Path) -> Result<Report> {
        #[cfg(feature = "safetensors")]
        if self.format.is_sharded() {
            return self.save_shards(path);
        }
        let mut staging = Staging::new(self.overwrite);
        let target = staging.target(path)?;
        let report = self.run(|run| {
            staging.stage(target, |file| run.write(&self.outputs[0], file))?;
            run.poll()
        })?;
        staging.commit()?;
        Ok(report)
    }

    pub(super) fn run(&self, body: impl FnOnce(&mut Run<'_, '_>) -> Result<()>) -> Result<Report> {
        let mut callback = lock(&self.callback);
        let lens = self.tensors().filter_map(|tensor| tensor.source().storage_len());
        let mut run = Run {
            plan: self,
            callback: &mut **callback,
            pipeline: Pipeline::new(self.threads),
            progress: Progress { done: 0, total: lens.fold(0, u64::saturating_add), tensor: None },
            output_len: 0,
            losses: BTreeMap::new(),
        };
        self.checkpoint.verify(&mut || run.poll())?;
        body(&mut run)?;
        let entries = self.checkpoint.entries();
        let losses = (run.losses.into_iter())
            .map(|(position, losses)| (entries[position].key().into(), losses));
        Ok(Report {
            output_len: run.output_len,
            losses: losses.collect(),
            warnings: self.warnings().to_vec(),
        })
    }
}

/// The state of one run of a plan.
pub(super) struct Run<'r, 'a> {
    plan: &'r Plan<'a>,
    callback: &'r mut Callback<'a>,
    pipeline: Pipeline,
    progress: Progress<'static>,
    pub(super) output_len: u64,
    /// By the position of the entry.
    losses: BTreeMap<usize, Losses>,
}

impl Run<'_, '_> {
    pub(super) fn write(&mut self, output: &Output, sink: &mut dyn Sink) -> Result<()> {
        let mut sink = BufWriter::with_capacity(SINK_BUFFER_LEN, sink);
        let start = sink.stream_position().map_err(Error::writing)?;
        self.plan.format.writer()?.write(output, &mut sink, self)?;
        sink.flush().map_err(Error::writing)?;
        self.output_len += sink.stream_position().map_err(Error::writing)? - start;
        Ok(())
    }

    /// Gives the callback a chance to cancel.
    pub(super) fn poll(&mut self) -> Result<()> {
        tell(self.callback, self.progress)
    }
}

impl Feed for Run<'_, '_> {
    fn copy(&mut self, item: &Item, order: ByteOrder, out: &mut (dyn Write + Send)) -> Result<()> {
        let entry = &self.plan.checkpoint.entries()[item.entry];
        let cast = Cast::new(entry.as_dense()?.dtype, item.stored, self.plan.rules)?;
        let mut observer = |count| {
            self.progress.done += block_len(cast.from, count) as u64;
            tell(self.callback, Progress { tensor: Some(entry.key()), ..self.progress })
        };
        observer(0)?;
        let elements = self.plan.checkpoint.elements(entry)?;
        let losses = self.pipeline.run(elements, cast, order, out, &mut observer)?;
        if losses != Losses::default() {
            self.losses.insert(item.entry, losses);
        }
        Ok(())
    }
}

fn tell(callback: &mut Callback<'_>, progress: Progress<'_>) -> Result<()> {
    if callback(progress).is_break() {
        return Err(Error::new(ErrorKind::Cancelled, "the conversion was cancelled"));
    }
    Ok(())
}
