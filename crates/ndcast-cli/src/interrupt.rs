//! Ctrl-C, and the other signals that ask the command to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

pub(crate) const EXIT_CODE: u8 = 130;

/// At first a signal ends the process at once. After [`defer`](Self::defer) it only raises a flag.
/// The default one sees no signal.
#[derive(Default)]
pub(crate) struct Interrupt {
    at_once: Arc<AtomicBool>,
    raised: Arc<AtomicBool>,
}

impl Interrupt {
    /// A signal that cannot be handled keeps its default, which also stops the command.
    pub(crate) fn install() -> Self {
        let (at_once, raised) = (Arc::new(AtomicBool::new(true)), Arc::default());
        let handle = |signal| {
            let _ =
                flag::register_conditional_shutdown(signal, EXIT_CODE.into(), Arc::clone(&at_once));
            let _ = flag::register(signal, Arc::clone(&raised));
        };
        handle(SIGINT);
        handle(SIGTERM);
        #[cfg(unix)]
        {
            if !ignores_hang_up() {
                handle(signal_hook::consts::SIGHUP);
            }
            // Handled, a limit on file size fails the write, where by default it kills.
            let _ = flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
        }
        Self { at_once, raised }
    }

    /// Leaves it to the caller to stop, since there will be temporary files to remove.
    pub(crate) fn defer(&self) {
        self.at_once.store(false, SeqCst);
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.raised.load(SeqCst)
    }
}

/// Under `nohup`, a hang-up must go on being ignored. Only Linux can be asked whether it is;
/// elsewhere that is taken to be so if no stream is a terminal.
#[cfg(unix)]
fn ignores_hang_up() -> bool {
    use std::io::{self, IsTerminal};

    let ignored_signals = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
        u128::from_str_radix(mask.trim(), 16).ok()
    };
    match ignored_signals() {
        Some(mask) => mask >> (signal_hook::consts::SIGHUP - 1) & 1 == 1,
        None => !(io::stdout().is_terminal() || io::stderr().is_terminal()),
    }
}
