//! Telling the user how a run is going.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{FormattedDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Evaluation, Metrics};

/// Receives a run's events. Each method does nothing by default.
#[expect(unused_variables, reason = "the names document the arguments")]
pub trait Observer: Send {
    /// Something that the user should know, as a sentence.
    fn note(&mut self, message: &str) {}
    /// Training starts after `step` and will stop after `total`.
    fn started(&mut self, step: u64, total: u64) {}
    /// A step is done.
    fn stepped(&mut self, step: u64, metrics: &Metrics) {}
    /// The networks were scored.
    fn evaluated(&mut self, step: u64, evaluation: &Evaluation) {}
    /// Training has stopped and is saved.
    fn finished(&mut self) {}
}

/// Names and samples come from the user's files, which must not drive the terminal.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Writes one [`plain`] line to stderr. A closed stderr does not end the work.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", plain(message));
}

/// Shows nothing.
#[derive(Clone, Copy, Debug)]
pub struct Silent;

impl Observer for Silent {}

/// Shows progress on stderr: a bar on a terminal, plain lines elsewhere.
pub struct Terminal {
    bar: ProgressBar,
    headline: String,
    last_line: Instant,
}

/// Without a bar, this is the longest silence.
const LINE_INTERVAL: Duration = Duration::from_secs(30);
const SAMPLES_SHOWN: usize = 3;

impl Default for Terminal {
    fn default() -> Self {
        Self {
            bar: ProgressBar::hidden(),
            headline: String::new(),
            last_line: Instant::now(),
        }
    }
}

impl Terminal {
    fn status(&self, step: u64) -> String {
        let total = self.bar.length().unwrap_or(step);
        let position = format!("step {step}/{total}");
        if self.bar.is_hidden() {
            return format!("{position}  ETA {}", FormattedDuration(self.bar.eta()));
        }
        position
    }
}

impl Observer for Terminal {
    fn note(&mut self, message: &str) {
        self.bar.suspend(|| tell(message));
        self.last_line = Instant::now();
    }

    fn started(&mut self, step: u64, total: u64) {
        let template = "{bar:24.cyan/blue} {pos}/{len}  ETA {eta}  {wide_msg}";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        self.bar = ProgressBar::new(total)
            .with_style(style)
            .with_position(step)
            .with_finish(ProgressFinish::AndClear);
        self.bar.reset_eta();
    }

    fn stepped(&mut self, step: u64, metrics: &Metrics) {
        let omega = metrics.get("omega").map(|omega| format!("Ω {omega:.2}  "));
        let message = omega.unwrap_or_default() + &self.headline;
        self.bar.set_position(step);
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_INTERVAL {
            self.note(&format!("{}  {message}", self.status(step)));
        }
        self.bar.set_message(message);
    }

    fn evaluated(&mut self, step: u64, evaluation: &Evaluation) {
        self.headline.clone_from(&evaluation.headline);
        self.note(&format!("{}  {}", self.status(step), self.headline));
        for sample in evaluation.samples.iter().take(SAMPLES_SHOWN) {
            self.note(&format!("    {sample}"));
        }
    }

    fn finished(&mut self) {
        self.bar.finish_and_clear();
    }
}
