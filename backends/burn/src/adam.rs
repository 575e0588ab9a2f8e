//! Adam, with state that can be saved and a fused step on the CPU.

use burn::module::Module;
use burn::tensor::Tensor;
use sobolev_cpu::AdamStep;

use crate::ops::host::Host;
use crate::parameters;

const EPSILON: f64 = 1e-8;

/// Adam's settings. Its ε is PyTorch's, 1e-8.
#[derive(Clone, Copy, Debug)]
pub struct AdamSettings {
    /// The learning rate.
    pub rate: f64,
    /// The decay of the gradient's mean and of its square's.
    pub betas: [f64; 2],
}

/// Adam's state for one module.
#[derive(Clone, Debug)]
pub struct Adam {
    /// The number of steps taken.
    pub steps: u64,
    /// The gradient's moving mean and mean square, for each of [`parameters::list`].
    pub moments: Vec<[Tensor<1>; 2]>,
}

impl Adam {
    /// The state before the first step.
    pub fn new(module: &impl Module) -> Self {
        let zeros =
            |parameter: parameters::Parameter| [(); 2].map(|()| parameter.values.zeros_like());
        Self {
            steps: 0,
            moments: parameters::list(module).into_iter().map(zeros).collect(),
        }
    }

    /// Moves `module` against `gradients`, which come from [`parameters::gradients`].
    pub fn step<M: Module>(
        &mut self,
        module: M,
        mut gradients: Vec<Option<Tensor<1>>>,
        AdamSettings { rate, betas }: AdamSettings,
    ) -> M {
        self.steps += 1;
        let [mean_bias, square_bias] = betas.map(|beta| 1.0 - beta.powf(self.steps as f64));
        let step = AdamStep {
            betas,
            size: rate * square_bias.sqrt() / mean_bias,
            epsilon: EPSILON * square_bias.sqrt(),
        };
        let mut previous = std::mem::take(&mut self.moments).into_iter();
        parameters::map(module, |index, weights| {
            let [mean, square] = previous.next().expect("Adam was made for this module");
            let mut state = [weights, mean, square];
            if let Some(gradient) = gradients[index].take() {
                state = update(step, state, gradient);
            }
            let [weights, mean, square] = state;
            self.moments.push([mean, square]);
            weights
        })
    }
}

fn update(step: AdamStep, state: [Tensor<1>; 3], gradient: Tensor<1>) -> [Tensor<1>; 3] {
    if let ([Some(mut weights), Some(mut mean), Some(mut square)], Some(gradient)) =
        (state.each_ref().map(Host::of), Host::of(&gradient))
    {
        // With the tensors gone, the hosts own their numbers and are updated in place.
        drop(state);
        let moments = [mean.as_mut_slice(), square.as_mut_slice()];
        step.apply(weights.as_mut_slice(), moments, &gradient);
        return [weights, mean, square].map(Host::into_tensor);
    }
    let [weights, mean, square] = state;
    let [mean_decay, square_decay] = step.betas;
    let mean = mean * mean_decay + gradient.clone() * (1.0 - mean_decay);
    let square = square * square_decay + gradient.square() * (1.0 - square_decay);
    let change = mean.clone() * step.size / (square.clone().sqrt() + step.epsilon);
    [weights - change, mean, square]
}
