//! Moving one tensor from its source, through a cast, to a sink.
//!
//! Threads read and cast blocks side by side, and the blocks are written in turn. A thread that
//! finishes the block whose turn it is writes it at once, from its own cache, and then any that are
//! queued behind it. One that finishes early queues its block and takes another, so threads seldom
//! sleep. Errors are queued too, so the one reported is the tensor's first on any thread count.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use ndcast_dtype::ByteOrder;
use ndcast_kernels::Losses;

use crate::cast::{Buffers, Cast, Finished};
use crate::elements::{Block, Elements, block_count};
use crate::error::{Error, Result};

/// Writing is serial, so more threads than this only wait.
const MAX_THREADS: usize = 16;
const DEFAULT_THREADS: usize = 4;

/// The most blocks that are being cast or are queued. It bounds the memory.
const BLOCKS_IN_FLIGHT: usize = 16;

/// The fewest blocks that repay starting a thread.
const BLOCKS_PER_THREAD: usize = 2;

/// Told how many elements each block had, once it is written. It may stop the work.
pub(crate) type Observer<'o> = dyn FnMut(usize) -> Result<()> + Send + 'o;

/// What is kept from one tensor to the next.
pub(crate) struct Pipeline {
    threads: usize,
    /// Each is allocated when it is first used, and the last to be used is used next.
    spare: Vec<Buffers>,
}

impl Pipeline {
    /// A pipeline of at most `threads` threads, the caller's among them. Zero suits the machine.
    pub(crate) fn new(threads: usize) -> Self {
        let threads = match threads {
            0 => {
                thread::available_parallelism().map_or(1, |cores| cores.get().min(DEFAULT_THREADS))
            }
            threads => threads.min(MAX_THREADS),
        };
        let spare = Vec::new();
        Self { threads, spare }
    }

    pub(crate) fn run(
        &mut self,
        elements: Elements<'_>,
        cast: Cast,
        order: ByteOrder,
        out: &mut (dyn Write + Send),
        observer: &mut Observer<'_>,
    ) -> Result<Losses> {
        let block_count = block_count(&[cast.from, cast.to]);
        let threads = self.threads.min(elements.count() / (block_count * BLOCKS_PER_THREAD));
        self.spare.resize_with(BLOCKS_IN_FLIGHT, Buffers::default);
        let mut losses = Losses::default();
        let mut write = |finished: &Finished<'_>, buffers: &Buffers| {
            out.write_all(finished.bytes(buffers)).map_err(Error::writing)?;
            losses += finished.losses;
            observer(finished.count)
        };
        let job = Job {
            cast,
            order,
            block_count,
            intake: Mutex::new(Intake { elements: Some(elements), next: 0 }),
            queue: Mutex::new(Queue {
                spare: &mut self.spare,
                finished: BTreeMap::new(),
                turn: 0,
                end: None,
            }),
            changed: Condvar::new(),
            write: Mutex::new(&mut write),
        };
        thread::scope(|scope| {
            for _ in 1..threads {
                // Where there are no threads to be had, the caller's does all the work.
                let _ = thread::Builder::new().spawn_scoped(scope, || job.work());
            }
            job.work();
        });
        let end = lock(&job.queue).end.take();
        drop(job);
        end.unwrap_or(Ok(())).map(|()| losses)
    }
}

type WriteBlock<'j> = dyn FnMut(&Finished<'_>, &Buffers) -> Result<()> + Send + 'j;

struct Job<'s, 'j> {
    cast: Cast,
    order: ByteOrder,
    block_count: usize,
    intake: Mutex<Intake<'s>>,
    queue: Mutex<Queue<'s, 'j>>,
    /// Signalled when buffers become spare, or the job ends.
    changed: Condvar,
    write: Mutex<&'j mut WriteBlock<'j>>,
}

struct Intake<'s> {
    /// Gone once they have ended or failed.
    elements: Option<Elements<'s>>,
    /// The turn of the next block to be claimed.
    next: u64,
}

struct Queue<'s, 'j> {
    spare: &'j mut Vec<Buffers>,
    /// The blocks that wait for their turn.
    finished: BTreeMap<u64, (Result<Finished<'s>>, Buffers)>,
    turn: u64,
    /// Set when the job has ended early.
    end: Option<Result<()>>,
}

impl<'s> Job<'s, '_> {
    fn work(&self) {
        let _alarm = PanicAlarm(self);
        let mut queue = lock(&self.queue);
        while queue.end.is_none() {
            if let Some((finished, buffers)) = queue.take_next() {
                drop(queue);
                let written = finished.and_then(|finished| lock(&self.write)(&finished, &buffers));
                queue = lock(&self.queue);
                queue.turn += 1;
                queue.spare.push(buffers);
                if written.is_err() {
                    queue.end = Some(written);
                }
                self.changed.notify_all();
            } else if let Some(mut buffers) = queue.spare.pop() {
                drop(queue);
                let Some((turn, block)) = self.claim(&mut buffers) else {
                    // Whatever is still queued is written by the thread that has the block before it.
                    lock(&self.queue).spare.push(buffers);
                    return self.changed.notify_all();
                };
                let finished =
                    block.and_then(|block| self.cast.apply(&block, self.order, &mut buffers));
                queue = lock(&self.queue);
                queue.finished.insert(turn, (finished, buffers));
            } else {
                queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    /// The next block and its turn.
    fn claim(&self, buffers: &mut Buffers) -> Option<(u64, Result<Block<'s>>)> {
        let mut intake = lock(&self.intake);
        let block =
            intake.elements.as_mut()?.claim(self.block_count, &mut buffers.source).transpose();
        if !matches!(block, Some(Ok(_))) {
            intake.elements = None;
        }
        intake.next += 1;
        Some((intake.next - 1, block?))
    }
}

impl<'s> Queue<'s, '_> {
    /// The block whose turn it is, if it is finished and no thread is writing it.
    fn take_next(&mut self) -> Option<(Result<Finished<'s>>, Buffers)> {
        self.finished.remove(&self.turn)
    }
}

/// Ends the job if its thread panics, in a callback say, so that no other waits for it for ever.
struct PanicAlarm<'a, 's, 'j>(&'a Job<'s, 'j>);

impl Drop for PanicAlarm<'_, '_, '_> {
    fn drop(&mut self) {
        if thread::panicking() {
            lock(&self.0.queue).end = Some(Ok(()));
            self.0.changed.notify_all();
        }
    }
}

/// A panic is passed on when the threads are joined, so a poisoned lock needs no second one.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
