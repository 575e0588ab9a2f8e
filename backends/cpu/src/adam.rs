//! Adam in one pass over memory.

use rayon::prelude::*;

use crate::memory::TASK_ELEMENTS;
use crate::simd::vectorised;

/// The constants of one Adam step, with both bias corrections folded in.
#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    /// The decay of the gradient's mean and of its square's.
    pub betas: [f64; 2],
    /// The weights move by this times `mean / (√square + epsilon)`.
    pub size: f64,
    /// See `size`.
    pub epsilon: f64,
}

impl AdamStep {
    /// Updates `weights` and their two moments in place.
    pub fn apply(self, weights: &mut [f32], [mean, square]: [&mut [f32]; 2], gradient: &[f32]) {
        assert!([mean.len(), square.len(), gradient.len()] == [weights.len(); 3]);
        let [mean_rate, square_rate] = self.betas.map(|beta| (1.0 - beta) as f32);
        let (size, epsilon) = (self.size as f32, self.epsilon as f32);
        let chunks = (
            weights.par_chunks_mut(TASK_ELEMENTS),
            mean.par_chunks_mut(TASK_ELEMENTS),
            square.par_chunks_mut(TASK_ELEMENTS),
            gradient.par_chunks(TASK_ELEMENTS),
        );
        (chunks.into_par_iter()).for_each(|(weights, mean, square, gradient)| {
            vectorised(
                #[inline(always)]
                move || {
                    let moments = mean.iter_mut().zip(&mut *square);
                    for ((weight, g), (mean, square)) in
                        weights.iter_mut().zip(gradient).zip(moments)
                    {
                        *mean += mean_rate * (g - *mean);
                        *square += square_rate * (g * g - *square);
                        *weight -= size * *mean / (square.sqrt() + epsilon);
                    }
                },
            );
        });
    }
}
