//! Inflating a zip member in a way that can be put aside and resumed.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use flate2::{Decompress, FlushDecompress, Status};

use super::Source;

/// How many deflated bytes are read at a time.
const INPUT_LEN: u64 = 32 << 10;
/// How many inflaters an archive keeps. Each takes about 80 KiB.
const MOST_PAUSED: usize = 8;

/// A position in a deflate stream. It borrows nothing, so it can outlive one read of a tensor.
#[derive(Debug)]
pub(super) struct Inflater {
    state: Decompress,
    /// Where the whole stream lies in the source.
    stream: Range<u64>,
    input: Vec<u8>,
    /// How much of `input` has been inflated.
    used: usize,
    ended: bool,
}

impl Inflater {
    pub(super) fn new(stream: Range<u64>) -> Self {
        Self { state: Decompress::new(false), stream, input: Vec::new(), used: 0, ended: false }
    }

    /// How many bytes have come out so far.
    pub(super) fn position(&self) -> u64 {
        self.state.total_out()
    }

    fn read(&mut self, source: &Source<'_>, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.position();
        while !self.ended && !buffer.is_empty() && self.position() == start {
            let before = self.state.total_in();
            if self.used == self.input.len() {
                let offset = self.stream.start + before;
                let mut input = std::mem::take(&mut self.input);
                self.used = 0;
                input.resize((self.stream.end - offset).min(INPUT_LEN) as usize, 0);
                source.read_at(offset, &mut input)?;
                self.input = input;
            }
            let input = &self.input[self.used..];
            let status = self.state.decompress(input, buffer, FlushDecompress::None)?;
            self.used += (self.state.total_in() - before) as usize;
            self.ended = status == Status::StreamEnd;
            if !self.ended && self.state.total_in() == before && self.position() == start {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok((self.position() - start) as usize)
    }
}

/// The inflaters of one archive that stopped within their members, the latest last.
#[derive(Debug, Default)]
pub(super) struct Paused(Mutex<VecDeque<Inflater>>);

impl Paused {
    /// The inflater of `stream` that is nearest to `position` and not past it, or else a new one.
    pub(super) fn resume(&self, stream: &Range<u64>, position: u64) -> Inflater {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let nearest = (0..all.len())
            .filter(|&at| all[at].stream == *stream && all[at].position() <= position)
            .max_by_key(|&at| all[at].position());
        nearest.and_then(|at| all.remove(at)).unwrap_or_else(|| Inflater::new(stream.clone()))
    }

    fn keep(&self, inflater: Inflater) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() == MOST_PAUSED {
            all.pop_front();
        }
        all.push_back(inflater);
    }
}

/// An inflater at work on its source.
pub(super) struct Inflating<'s> {
    source: &'s Source<'s>,
    /// Absent after an error, which leaves its state unfit to resume.
    inflater: Option<Inflater>,
    /// Where the inflater goes if the reader is dropped before the stream's end.
    paused: Option<&'s Paused>,
}

impl<'s> Inflating<'s> {
    pub(super) fn new(
        source: &'s Source<'s>,
        inflater: Inflater,
        paused: Option<&'s Paused>,
    ) -> Self {
        Self { source, inflater: Some(inflater), paused }
    }
}

impl Read for Inflating<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let inflater = self.inflater.as_mut().ok_or(io::ErrorKind::InvalidData)?;
        inflater.read(self.source, buffer).inspect_err(|_| self.inflater = None)
    }
}

impl Drop for Inflating<'_> {
    fn drop(&mut self) {
        let unfinished = self.inflater.take().filter(|inflater| !inflater.ended);
        if let Some((paused, inflater)) = self.paused.zip(unfinished) {
            paused.keep(inflater);
        }
    }
}
