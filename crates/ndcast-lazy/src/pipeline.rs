//! Moving one tensor from its producer to a sink, on several threads.
//!
//! Threads make blocks side by side, and the blocks are written in turn. A thread that finishes the
//! block whose turn it is writes it at once, from its own cache, and then any that are queued behind
//! it. One that finishes early queues its block and takes another, so threads seldom sleep. Errors
//! are queued too, so the one reported is the tensor's first on any thread count.

use std::collections::BTreeMap;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::thread;

use ndcast_dtype::ByteOrder;
use ndcast_kernels::Losses;

use crate::error::Result;
use crate::pool::{Pool, lock};
use crate::producer::{Block, Producer, Values};

/// Writing is serial, so more threads than this only wait, unless the work is bound by arithmetic.
const MAX_THREADS: usize = 16;
const DEFAULT_THREADS: usize = 4;
const MAX_ARITHMETIC_THREADS: usize = 128;

/// The most blocks that are being made or are queued, and the most bytes. They bound the memory.
const BLOCKS_IN_FLIGHT: usize = 16;
const BYTES_IN_FLIGHT: usize = 16 << 20;
const ARITHMETIC_BYTES_IN_FLIGHT: usize = 48 << 20;

/// The fewest blocks that repay starting a thread.
const BLOCKS_PER_THREAD: usize = 2;

/// Takes each block in turn, as its bytes and its number of elements. An error stops the work.
pub type Consumer<'c> = dyn FnMut(&[u8], usize) -> Result<()> + Send + 'c;

/// The threads and buffers that serve one tensor after another.
#[derive(Debug)]
pub struct Pipeline {
    threads: usize,
    /// One for each block in flight.
    pools: Vec<Pool>,
    bytes_in_flight: usize,
}

impl Pipeline {
    /// A pipeline of at most `threads` threads, the caller's among them. Zero suits the machine.
    pub fn new(threads: usize) -> Self {
        let threads =
            if threads == 0 { cores().min(DEFAULT_THREADS) } else { threads.min(MAX_THREADS) };
        Self::with(threads, BLOCKS_IN_FLIGHT, BYTES_IN_FLIGHT)
    }

    /// Likewise, for work that is bound by arithmetic and not by writing. Zero is a thread for every core.
    pub fn for_arithmetic(threads: usize) -> Self {
        let threads = if threads == 0 { cores() } else { threads }.min(MAX_ARITHMETIC_THREADS);
        Self::with(threads, BLOCKS_IN_FLIGHT.max(2 * threads), ARITHMETIC_BYTES_IN_FLIGHT)
    }

    fn with(threads: usize, blocks: usize, bytes_in_flight: usize) -> Self {
        Self {
            threads,
            pools: std::iter::repeat_with(Pool::default).take(blocks).collect(),
            bytes_in_flight,
        }
    }

    /// How many threads it uses.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Gives all the values to `consumer`, in C order and `byte_order`, and says what their cast lost.
    ///
    /// # Errors
    /// The first in that order, of the values or of the consumer.
    pub fn run(
        &self,
        values: &Values<'_>,
        byte_order: ByteOrder,
        consumer: &mut Consumer<'_>,
    ) -> Result<Losses> {
        self.pump(&*values.0, byte_order, consumer)
    }

    pub(crate) fn pump(
        &self,
        producer: &dyn Producer,
        byte_order: ByteOrder,
        consumer: &mut Consumer<'_>,
    ) -> Result<Losses> {
        let block_len = producer.block_len();
        let in_flight = (self.bytes_in_flight / producer.block_size()).clamp(2, self.pools.len());
        let useful = producer.element_count() / (block_len * BLOCKS_PER_THREAD);
        let job = Job {
            producer,
            byte_order,
            block_len,
            next: Mutex::new(0),
            queue: Mutex::new(Queue {
                spare: self.pools[..in_flight].iter().rev().collect(),
                made: BTreeMap::new(),
                written: 0,
                losses: Losses::default(),
                end: None,
            }),
            changed: Condvar::new(),
            consumer: Mutex::new(consumer),
        };
        thread::scope(|scope| {
            for _ in 1..self.threads.min(useful).min(in_flight) {
                // Where there are no threads to be had, the caller's does all the work.
                let _ = thread::Builder::new().spawn_scoped(scope, || job.work());
            }
            job.work();
        });
        let mut queue = lock(&job.queue);
        queue.end.take().unwrap_or_else(|| producer.check_unchanged())?;
        Ok(queue.losses)
    }
}

/// Asking the system reads several files, so it is done once.
fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// What the threads share while they work on one tensor.
struct Job<'p, 'j, 'c> {
    producer: &'p dyn Producer,
    byte_order: ByteOrder,
    block_len: usize,
    /// The first element that no thread has claimed.
    next: Mutex<usize>,
    queue: Mutex<Queue<'p>>,
    /// Signalled when a pool becomes spare, or the job ends.
    changed: Condvar,
    consumer: Mutex<&'j mut Consumer<'c>>,
}

struct Queue<'p> {
    /// The last to be used is used next, while it is still in the cache.
    spare: Vec<&'p Pool>,
    /// The blocks that wait for their turn, by their first element.
    made: BTreeMap<usize, Made<'p>>,
    /// How many elements have been written.
    written: usize,
    losses: Losses,
    /// Set when the job has ended early.
    end: Option<Result<()>>,
}

struct Made<'p> {
    block: Result<Block<'p>>,
    count: usize,
    pool: &'p Pool,
}

impl<'p> Job<'p, '_, '_> {
    fn work(&self) {
        let _alarm = PanicAlarm(self);
        let mut queue = lock(&self.queue);
        while queue.end.is_none() {
            let turn = queue.written;
            if let Some(Made { block, count, pool }) = queue.made.remove(&turn) {
                drop(queue);
                let written = block.and_then(|block| {
                    lock(&self.consumer)(&block.bytes, count).map(|()| block.losses)
                });
                queue = lock(&self.queue);
                queue.written += count;
                queue.spare.push(pool);
                match written {
                    Ok(losses) => queue.losses += losses,
                    Err(error) => queue.end = Some(Err(error)),
                }
                self.changed.notify_all();
            } else if let Some(pool) = queue.spare.pop() {
                drop(queue);
                let Some((first, made)) = self.make_next(pool) else {
                    // Whatever is still queued is written by the thread that has the block before it.
                    lock(&self.queue).spare.push(pool);
                    return self.changed.notify_all();
                };
                queue = lock(&self.queue);
                queue.made.insert(first, made);
            } else {
                queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    /// Claims the next block, makes it, and says which element it starts with.
    fn make_next(&self, pool: &'p Pool) -> Option<(usize, Made<'p>)> {
        let (producer, total) = (self.producer, self.producer.element_count());
        let mut next = lock(&self.next);
        let (first, count) = (*next, self.block_len.min(total - *next));
        if count == 0 {
            return None;
        }
        *next += count;
        let held = producer.is_sequential().then_some(next);
        let block = producer.block(first..first + count, pool);
        if let (Some(mut next), Err(_)) = (held, &block) {
            *next = total;
        }
        let block = block.and_then(|block| block.in_order(producer.dtype(), self.byte_order, pool));
        Some((first, Made { block, count, pool }))
    }
}

/// Ends the job if its thread panics, in a callback say, so that no other waits for it for ever.
struct PanicAlarm<'a, 'p, 'j, 'c>(&'a Job<'p, 'j, 'c>);

impl Drop for PanicAlarm<'_, '_, '_, '_> {
    fn drop(&mut self) {
        if thread::panicking() {
            lock(&self.0.queue).end = Some(Ok(()));
            self.0.changed.notify_all();
        }
    }
}
