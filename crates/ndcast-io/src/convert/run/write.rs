//! Writing a plan's files, one after another.

use std::io::{self, BufWriter, Seek, Write};
use std::sync::PoisonError;

use ndcast_dtype::ByteOrder;
use ndcast_formats::{Feed, InputFile, Item, Sink};

use super::feed::Run;
use super::report::Report;
use crate::convert::file::Content;
use crate::convert::plan::Plan;
use crate::error::{Error, Result, relaying};
use crate::progress::Callback;

/// Gathers headers and small tensors. A whole block is larger, and passes straight through.
const SINK_BUFFER_LEN: usize = 16 << 10;
const COPY_BUFFER_LEN: u64 = 512 << 10;

impl<'a> Plan<'a> {
    /// Writes the output to memory.
    ///
    /// # Errors
    /// As for [`write`](Self::write).
    pub fn to_vec(&self) -> Result<(Vec<u8>, Report)> {
        let len = self.output_len().unwrap_or(0);
        let capacity =
            self.weights.first().map_or(0, |weight| weight.source.checkpoint.capacity_for(len));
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
        if self.format.is_sharded() || self.files.len() > 1 {
            return Err(Error::unsupported(
                "shards are several files, and can only be saved to a folder",
            ));
        }
        self.with_callback(|callback| {
            let mut run = Run::new(self, callback);
            run.write(&self.files[0].content, sink).map(|()| run.report())
        })
    }

    pub(super) fn with_callback<T>(&self, work: impl FnOnce(&mut Callback<'a>) -> T) -> T {
        work(&mut **self.callback.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Run<'_, '_> {
    pub(super) fn write(&mut self, content: &Content, sink: &mut dyn Sink) -> Result<()> {
        let (plan, mut sink) = (self.plan, BufWriter::with_capacity(SINK_BUFFER_LEN, sink));
        let start = sink.stream_position().map_err(Error::writing)?;
        match content {
            Content::Tensors { .. } => {
                let contents = content.for_writer(&plan.options.write);
                relaying(|relay| {
                    plan.format.writer()?.write(&contents, &mut sink, &mut Relay(self, relay))
                })?;
            }
            Content::Index(text) | Content::Config(text) => sink.put(text)?,
            Content::Copy(file) => self.copy_file(file, &mut sink)?,
            Content::EmptyFolder => {}
        }
        sink.flush().map_err(Error::writing)?;
        self.output_len += sink.stream_position().map_err(Error::writing)? - start;
        Ok(())
    }

    fn copy_file(&mut self, file: &InputFile, sink: &mut dyn Sink) -> Result<()> {
        let mut buffer = vec![0; file.size().min(COPY_BUFFER_LEN) as usize];
        for offset in (0..file.size()).step_by(COPY_BUFFER_LEN as usize) {
            let block = &mut buffer[..(file.size() - offset).min(COPY_BUFFER_LEN) as usize];
            file.read_at(offset, block).map_err(|error| error.in_file(file.path()))?;
            sink.put(block)?;
            self.advance(block.len() as u64)?;
        }
        Ok(file.check_not_replaced()?)
    }
}

/// A run, as a format's writer sees it.
struct Relay<'f, 'r, 'a>(&'f mut Run<'r, 'a>, &'f mut dyn FnMut(Error) -> ndcast_formats::Error);

impl Feed for Relay<'_, '_, '_> {
    fn copy(
        &mut self,
        item: &Item,
        order: ByteOrder,
        out: &mut (dyn Write + Send),
    ) -> Result<(), ndcast_formats::Error> {
        self.0.feed(item, order, out).map_err(&mut *self.1)
    }
}
