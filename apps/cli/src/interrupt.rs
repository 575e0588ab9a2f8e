//! Ctrl-C, SIGTERM and a closed terminal: while training they ask for a save, and before that they
//! end the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use sobolev_run::{Evaluation, Metrics, Observer, Terminal};

/// What shells report for a process that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

/// The terminal's progress display, which also notes when there starts to be something to save.
pub struct Interruptible {
    terminal: Terminal,
    preparing: Arc<AtomicBool>,
}

impl Interruptible {
    /// Also returns the flag that a signal sets.
    pub fn new() -> io::Result<(Self, Arc<AtomicBool>)> {
        let [preparing, stop] = [true, false].map(|value| Arc::new(AtomicBool::new(value)));
        // Only a terminal's closing counts: under nohup, which takes stderr away, it must be ignored.
        #[cfg(unix)]
        let hangup =
            io::IsTerminal::is_terminal(&io::stderr()).then_some(signal_hook::consts::SIGHUP);
        #[cfg(not(unix))]
        let hangup = None;
        for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
            flag::register_conditional_shutdown(
                signal,
                INTERRUPTED.into(),
                Arc::clone(&preparing),
            )?;
            flag::register(signal, Arc::clone(&stop))?;
        }
        let terminal = Terminal::default();
        Ok((
            Self {
                terminal,
                preparing,
            },
            stop,
        ))
    }

    /// From now on, a signal only sets the flag.
    pub fn defer(&self) {
        self.preparing.store(false, Ordering::SeqCst);
    }
}

impl Observer for Interruptible {
    fn note(&mut self, message: &str) {
        self.terminal.note(message);
    }

    fn started(&mut self, step: u64, total: u64) {
        self.defer();
        self.terminal.started(step, total);
    }

    fn stepped(&mut self, step: u64, metrics: &Metrics) {
        self.terminal.stepped(step, metrics);
    }

    fn evaluated(&mut self, step: u64, evaluation: &Evaluation) {
        self.terminal.evaluated(step, evaluation);
    }

    fn finished(&mut self) {
        self.terminal.finished();
    }
}
