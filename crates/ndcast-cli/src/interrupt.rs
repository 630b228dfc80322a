//! Ctrl-C, and the other signals that ask the command to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

pub(crate) const EXIT_CODE: u8 = 130;

/// At first a signal ends the process at once. After [`defer`](Self::defer) it only raises a flag.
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
            use std::io::IsTerminal;

            // Under `nohup` there is no terminal, and a hang-up must go on being ignored.
            if std::io::stderr().is_terminal() {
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
