//! Values that change over a run.

/// A value that falls linearly from `start` to 0 over `steps` steps, and stays there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Annealing {
    /// The value at step 0.
    pub start: f64,
    /// The first step at which the value is 0.
    pub steps: u64,
}

impl Annealing {
    /// The value at `step`, counted from 0.
    pub fn at(self, step: u64) -> f64 {
        if step >= self.steps {
            return 0.0;
        }
        self.start * (1.0 - step as f64 / self.steps as f64)
    }
}
