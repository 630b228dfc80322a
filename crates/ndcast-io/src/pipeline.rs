//! Moving one tensor from its source, through a cast, to a sink.
//!
//! Each thread takes a block all the way, so the block never leaves that core's cache. Threads
//! read and cast side by side, and write in turn. Errors surface in turn too, so the one reported
//! is the first in the tensor, however many threads there are.

use std::io::Write;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use ndcast_dtype::ByteOrder;
use ndcast_kernels::Losses;

use crate::cast::{Buffers, Cast};
use crate::elements::{Elements, block_count};
use crate::error::{Error, Result};

/// Writing is serial, so more threads than this only wait; and each costs memory.
const MAX_THREADS: usize = 16;
const DEFAULT_THREADS: usize = 4;

/// The fewest blocks that repay starting a thread.
const BLOCKS_PER_THREAD: usize = 3;

/// Told how many elements each block had, once it is written. It may stop the work.
pub(crate) type Observer<'o> = dyn FnMut(usize) -> Result<()> + Send + 'o;

/// The buffers of some threads, kept from one tensor to the next.
pub(crate) struct Pipeline {
    own: Buffers,
    helpers: Vec<Buffers>,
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
        Self {
            own: Buffers::default(),
            helpers: (1..threads).map(|_| Buffers::default()).collect(),
        }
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
        let helpers = (elements.count() / (block_count * BLOCKS_PER_THREAD)).saturating_sub(1);
        let job = Job {
            cast,
            order,
            block_count,
            intake: Mutex::new(Intake {
                elements: Some(elements),
                next: 0,
            }),
            outlet: Mutex::new(Outlet {
                out,
                observer,
                turn: 0,
                losses: Losses::default(),
                end: None,
            }),
            turn_ended: Condvar::new(),
        };
        thread::scope(|scope| {
            for buffers in self.helpers.iter_mut().take(helpers) {
                // Where there are no threads to be had, the caller's does all the work.
                let _ = thread::Builder::new().spawn_scoped(scope, || job.work(buffers));
            }
            job.work(&mut self.own);
        });
        let outlet = job
            .outlet
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        outlet.end.unwrap_or(Ok(())).map(|()| outlet.losses)
    }
}

struct Job<'s, 'w, 'o> {
    cast: Cast,
    order: ByteOrder,
    block_count: usize,
    intake: Mutex<Intake<'s>>,
    outlet: Mutex<Outlet<'w, 'o>>,
    turn_ended: Condvar,
}

struct Intake<'s> {
    /// Gone once they have ended or failed.
    elements: Option<Elements<'s>>,
    /// The turn of the next block to be claimed.
    next: u64,
}

struct Outlet<'w, 'o> {
    out: &'w mut (dyn Write + Send + 'w),
    observer: &'w mut Observer<'o>,
    turn: u64,
    losses: Losses,
    /// Set when the job has ended early.
    end: Option<Result<()>>,
}

impl Job<'_, '_, '_> {
    fn work(&self, buffers: &mut Buffers) {
        let _alarm = PanicAlarm(self);
        loop {
            let mut intake = lock(&self.intake);
            let Some(elements) = &mut intake.elements else {
                return;
            };
            let Some(block) = elements
                .claim(self.block_count, &mut buffers.source)
                .transpose()
            else {
                intake.elements = None;
                return;
            };
            if block.is_err() {
                intake.elements = None;
            }
            let turn = intake.next;
            intake.next += 1;
            drop(intake);

            let cast = block
                .and_then(|block| Ok((self.cast.apply(&block, self.order, buffers)?, block.count)));

            let waiting = |outlet: &mut Outlet<'_, '_>| outlet.turn != turn && outlet.end.is_none();
            let outlet = self.turn_ended.wait_while(lock(&self.outlet), waiting);
            let mut outlet = outlet.unwrap_or_else(PoisonError::into_inner);
            if outlet.end.is_some() {
                return;
            }
            let written =
                cast.and_then(|((bytes, losses), count)| outlet.put(bytes, losses, count));
            outlet.turn += 1;
            outlet.end = written.err().map(Err);
            drop(outlet);
            self.turn_ended.notify_all();
        }
    }
}

impl Outlet<'_, '_> {
    fn put(&mut self, bytes: &[u8], losses: Losses, count: usize) -> Result<()> {
        self.out.write_all(bytes).map_err(Error::writing)?;
        self.losses += losses;
        (self.observer)(count)
    }
}

/// Ends the job if its thread panics, in a callback say, so that no other waits for it for ever.
struct PanicAlarm<'j, 's, 'w, 'o>(&'j Job<'s, 'w, 'o>);

impl Drop for PanicAlarm<'_, '_, '_, '_> {
    fn drop(&mut self) {
        if thread::panicking() {
            lock(&self.0.outlet).end = Some(Ok(()));
            self.0.turn_ended.notify_all();
        }
    }
}

/// A panic is passed on when the threads are joined, so a poisoned lock needs no second one.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
