//! Running a plan, into a file, into memory or into any sink.

mod destination;
mod encode;
mod old_weights;
mod report;
mod save;
mod staging;
mod swap;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Seek, Write};
use std::sync::Arc;

use ndcast_dtype::ByteOrder;
use ndcast_kernels::Losses;
use ndcast_quant::Distortion;
use ndcast_shape::Layout;

pub use self::report::Report;
pub use self::save::save;
use super::plan::{Content, Operation, Plan, Step, position_of};
use crate::blocks::scaled::Peaks;
use crate::blocks::{BLOCK_LEN, Pipeline, Producer, lock};
use crate::bytes::Source;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Feed, Item, Sink};
use crate::progress::{Callback, Progress, tell};

/// Gathers headers and small tensors. A whole block is larger, and passes straight through.
const SINK_BUFFER_LEN: usize = 16 << 10;

impl<'a> Plan<'a> {
    /// Writes the output to memory.
    ///
    /// # Errors
    /// As for [`write`](Self::write).
    pub fn to_vec(&self) -> Result<(Vec<u8>, Report)> {
        let len = self.output_len().unwrap_or(0);
        let capacity = self.steps.first().map_or(0, |step| step.checkpoint.capacity_for(len));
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
        self.run(&mut **lock(&self.callback), |run| run.write(&self.files[0].content, sink))
    }

    fn run(
        &self,
        callback: &mut Callback<'a>,
        body: impl FnOnce(&mut Run<'_, '_>) -> Result<()>,
    ) -> Result<Report> {
        let copies = self.files.iter().filter_map(|file| match file.content {
            Content::Copy(source) => Some(source.len()),
            _ => None,
        });
        let total =
            self.steps.iter().map(Step::input_len).chain(copies).fold(0, u64::saturating_add);
        let mut run = Run {
            plan: self,
            callback,
            pipeline: Pipeline::new(self.options.threads),
            progress: Progress { done: 0, total, tensor: None },
            output_len: 0,
            losses: BTreeMap::new(),
            distortions: BTreeMap::new(),
            peaks: BTreeMap::new(),
        };
        body(&mut run)?;
        Ok(Report {
            output_len: run.output_len,
            losses: run.losses,
            distortions: run.distortions,
            warnings: self.warnings().to_vec(),
        })
    }
}

/// The state of one run of a plan.
struct Run<'r, 'a> {
    plan: &'r Plan<'a>,
    callback: &'r mut Callback<'a>,
    pipeline: Pipeline,
    progress: Progress<'static>,
    output_len: u64,
    /// Each tensor's key and losses, by the id of its item.
    losses: BTreeMap<usize, (String, Losses)>,
    /// Each quantised weight's error, by the id of its codes.
    distortions: BTreeMap<usize, Distortion>,
    /// By the position of their step, for the file that is being written.
    peaks: BTreeMap<usize, Arc<Peaks>>,
}

impl<'r> Run<'r, '_> {
    /// Prepares to read a step's input, or a `view` of it, through the step's cast.
    fn open(
        &mut self,
        step: &'r Step<'_>,
        view: Option<&Layout>,
    ) -> Result<Box<dyn Producer + 'r>> {
        let start = Progress { tensor: Some(step.source().key()), ..self.progress };
        let mut poll = || tell(self.callback, start);
        poll()?;
        step.checkpoint.values(step.source(), view, step.operation.cast(), &mut poll)
    }

    /// Writes all that `producer` makes for a step, which counts as `len` bytes of progress.
    fn pump(
        &mut self,
        step: &Step<'_>,
        producer: &dyn Producer,
        len: u64,
        order: ByteOrder,
        out: &mut (dyn Write + Send),
    ) -> Result<Losses> {
        let key = step.source().key();
        let start = Progress { tensor: Some(key), ..self.progress };
        let (total, mut written) = (producer.element_count(), 0);
        let losses = self.pipeline.run(producer, order, &mut |bytes, count| {
            out.write_all(bytes).map_err(Error::writing)?;
            written += count;
            let share = u128::from(len) * written as u128 / total as u128;
            tell(self.callback, Progress { done: start.done + share as u64, ..start })
        });
        self.progress.done += len;
        losses.map_err(|error| if error.index().is_some() { error.in_tensor(key) } else { error })
    }

    fn write(&mut self, content: &Content<'_>, sink: &mut dyn Sink) -> Result<()> {
        let plan = self.plan;
        self.peaks.clear();
        let mut sink = BufWriter::with_capacity(SINK_BUFFER_LEN, sink);
        let start = sink.stream_position().map_err(Error::writing)?;
        match content {
            Content::Tensors { items, metadata } => {
                plan.format.writer()?.write(&plan.contents(items, metadata), &mut sink, self)?;
            }
            Content::Index(text) | Content::Config(text) => sink.put(text)?,
            Content::Copy(source) => self.copy_file(source, &mut sink)?,
            Content::EmptyFolder => {}
        }
        sink.flush().map_err(Error::writing)?;
        self.output_len += sink.stream_position().map_err(Error::writing)? - start;
        Ok(())
    }

    fn copy_file(&mut self, source: &Source<'_>, sink: &mut dyn Sink) -> Result<()> {
        let mut buffer = vec![0; source.len().min(BLOCK_LEN as u64) as usize];
        for offset in (0..source.len()).step_by(BLOCK_LEN) {
            let block = &mut buffer[..(source.len() - offset).min(BLOCK_LEN as u64) as usize];
            source.read_at(offset, block).map_err(|error| error.in_file(source.path()))?;
            sink.put(block)?;
            self.progress.done += block.len() as u64;
            self.poll()?;
        }
        source.check_unchanged()
    }

    /// Gives the callback a chance to cancel.
    fn poll(&mut self) -> Result<()> {
        tell(self.callback, self.progress)
    }
}

impl Feed for Run<'_, '_> {
    fn copy(&mut self, item: &Item, order: ByteOrder, out: &mut (dyn Write + Send)) -> Result<()> {
        let position = position_of(&self.plan.steps, item);
        let step = &self.plan.steps[position];
        let key = step.source().key();
        let view = match &step.operation {
            Operation::Cast(_) | Operation::Decode(_) => None,
            Operation::Transpose(layout, _) => Some(&**layout),
            Operation::Encode(encode) => return self.encode(position, encode, item, order, out),
        };
        let producer = self.open(step, view)?;
        let losses = self.pump(step, &*producer, step.input_len(), order, out)?;
        let count = producer.element_count() as u64
            * u64::from(item.stored.bits() / item.stored.component().bits());
        if step.must_survive && 2 * losses.vanished() > count {
            let (vanished, dtype) = (losses.vanished(), item.stored);
            let message = format!(
                "{vanished} of its {count} values are too small for {dtype}, and would become zero"
            );
            return Err(Error::new(ErrorKind::Unscaled, message).in_tensor(key));
        }
        if losses != Losses::default() {
            self.losses.insert(item.id, (key.to_owned(), losses));
        }
        Ok(())
    }
}
