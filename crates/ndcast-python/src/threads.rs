//! The threads that casts share.

use std::process;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// This process's pool, unless no thread can be started.
///
/// A forked child has none of its parent's threads, so it would wait for ever on rayon's global
/// pool. It gets a new one here. The lock is held only with the GIL, and so never during a fork.
pub(crate) fn pool(_attached: Python<'_>) -> Option<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if pool.is_none_or(|(owner, _)| owner != process::id()) {
        let new = ThreadPoolBuilder::new().build().ok();
        *pool = new.map(|new| (process::id(), &*Box::leak(Box::new(new))));
    }
    pool.map(|(_, pool)| pool)
}
