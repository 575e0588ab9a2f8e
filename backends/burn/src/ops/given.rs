//! Putting a gradient that was computed elsewhere into the graph.

use burn::tensor::{Tensor, TensorData};

use super::Host;
use super::graph::{Operand, record};

/// A zero whose gradient with respect to `input` is `gradient`.
pub(crate) fn with_gradient(input: Tensor<1>, gradient: &[f64]) -> Tensor<1> {
    let Some(operand) = Operand::<Host>::of(&input) else {
        let gradient =
            Tensor::from_data(TensorData::from(gradient), (&input.device(), input.dtype()));
        return with_gradient_tensor(input, gradient);
    };
    let mut gradient: Vec<_> = gradient.iter().map(|slope| *slope as f32).collect();
    record(
        [Some(operand)],
        Host::new(vec![0.0], [1]),
        move |outer, _| {
            let (factor, shape) = (outer[0], [gradient.len()]);
            gradient.iter_mut().for_each(|slope| *slope *= factor);
            [Some(Host::new(gradient, shape))]
        },
    )
}

/// The same, for a gradient that is on the device.
pub(crate) fn with_gradient_tensor(input: Tensor<1>, gradient: Tensor<1>) -> Tensor<1> {
    let dtype = input.dtype();
    ((input.clone() - input.detach()) * gradient.cast(dtype)).sum()
}
