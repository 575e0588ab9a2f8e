//! Anderson acceleration: the mix of recent updates whose residuals best cancel.

use heapless::Vec;

use super::Vector;

/// Keeps the small system solvable when steps repeat, relative to its diagonal.
const RIDGE: f64 = 1e-9;

/// The recent history of an iteration x ↦ F(x), whose residual is F(x) − x. It mixes up to
/// `MEMORY` past steps.
pub(super) struct Anderson<V, const MEMORY: usize> {
    /// The last residual and the last F(x).
    last: Option<[V; 2]>,
    /// The changes of both between consecutive steps, as a ring.
    changes: Vec<[V; 2], MEMORY>,
    /// The inner products of the residuals' changes.
    gram: [[f64; MEMORY]; MEMORY],
    pushed: usize,
}

impl<V: Vector, const MEMORY: usize> Anderson<V, MEMORY> {
    pub fn new() -> Self {
        Self {
            last: None,
            changes: Vec::new(),
            gram: [[0.0; MEMORY]; MEMORY],
            pushed: 0,
        }
    }

    pub fn forget(&mut self) {
        (self.last, self.pushed) = (None, 0);
        self.changes.clear();
    }

    /// Whether the last proposal was a mix, and not plain F(x).
    pub fn mixed(&self) -> bool {
        self.pushed > 0
    }

    /// The next x, given this one and its `image`. Inner products use `weights`.
    pub fn propose(&mut self, x: &V, image: &V, weights: &V) -> V {
        let residual = image.clone().plus(-1.0, x);
        if let Some([last_residual, last_image]) = self.last.take() {
            let change = [
                last_residual.plus(-1.0, &residual),
                last_image.plus(-1.0, image),
            ];
            let (slot, weighted) = (self.pushed % MEMORY, change[0].clone() * weights.clone());
            if let Err(change) = self.changes.push(change) {
                self.changes[slot] = change;
            }
            for (index, [other, _]) in self.changes.iter().enumerate() {
                self.gram[slot][index] = weighted.dot(other);
                self.gram[index][slot] = self.gram[slot][index];
            }
            self.pushed += 1;
        }
        let weighted = residual.clone() * weights.clone();
        let mut mix = [0.0; MEMORY];
        for (target, [change, _]) in mix.iter_mut().zip(&self.changes) {
            *target = weighted.dot(change);
        }
        solve(self.gram, &mut mix[..self.changes.len()]);
        self.last = Some([residual, image.clone()]);
        let changes = self.changes.iter().zip(mix);
        changes.fold(image.clone(), |next, ([_, change], share)| {
            next.plus(-share, change)
        })
    }
}

/// Solves a positive semi-definite system in place by elimination. A zero pivot's unknown is 0.
fn solve<const MEMORY: usize>(mut matrix: [[f64; MEMORY]; MEMORY], values: &mut [f64]) {
    let size = values.len();
    for (index, row) in matrix.iter_mut().enumerate() {
        row[index] *= 1.0 + RIDGE;
    }
    let over = |value: f64, pivot: f64| if pivot > 0.0 { value / pivot } else { 0.0 };
    for pivot in 0..size {
        let pivot_row = matrix[pivot];
        for row in (0..size).filter(|row| *row != pivot) {
            let factor = over(matrix[row][pivot], pivot_row[pivot]);
            for (entry, above) in matrix[row].iter_mut().zip(pivot_row) {
                *entry -= factor * above;
            }
            values[row] -= factor * values[pivot];
        }
    }
    for (index, value) in values.iter_mut().enumerate() {
        *value = over(*value, matrix[index][index]);
    }
}
