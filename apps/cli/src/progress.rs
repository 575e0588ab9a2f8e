//! Showing that long work goes on.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish};
use sobolev_cpu::transport::Convergence;
use sobolev_run::tell;

/// A status line on stderr, for work that turns out to be long.
pub struct Progress {
    spinner: ProgressBar,
    due: Mutex<Instant>,
}

impl Progress {
    pub fn new() -> Self {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        Self {
            spinner,
            due: Mutex::new(Instant::now() + Duration::from_secs(1)),
        }
    }

    pub fn show(&self, message: impl FnOnce() -> String) {
        let Some(mut due) = self
            .due
            .try_lock()
            .ok()
            .filter(|due| **due <= Instant::now())
        else {
            return;
        };
        if self.spinner.is_hidden() {
            tell(&message());
            *due = Instant::now() + Duration::from_secs(5);
        } else {
            self.spinner.set_message(message());
        }
    }

    pub fn solving(
        &self,
        Convergence {
            epsilon,
            iterations,
            residual,
        }: Convergence,
    ) {
        self.show(|| {
            format!("iteration {iterations}: residual {residual:.1e} at ε = {epsilon:.3e}")
        });
    }
}
