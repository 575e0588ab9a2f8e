//! A GRU's recurrence and its pullback, each as one operation on `cpu`.

use std::sync::{Arc, Mutex, PoisonError};

use burn::tensor::Tensor;
use sobolev_cpu::conv::Filter;
use sobolev_cpu::gru::{Curvature, InnerAdjoint, Sizes, Trajectory};

use super::graph::{Operand, record};
use super::{FilterCache, Host, Kernel};

/// What the recurrence and its pullbacks share.
struct Run {
    sizes: Sizes,
    trajectory: Trajectory,
    weight: Host,
    cache: FilterCache,
    /// A pullback's backward step leaves its work here. The recurrence's own step comes later, and
    /// does that work in the one sweep that it makes anyway.
    pending: Mutex<Vec<(InnerAdjoint, Trajectory)>>,
}

/// The last state and the pullback to `inputs`, or `None` unless all are `f32` tensors of `cpu`.
pub(crate) fn recur(
    kernel: &Kernel,
    bias: &Tensor<1>,
    inputs: &Tensor<3>,
    first: Option<&Tensor<2>>,
) -> Option<(Tensor<2>, impl Fn(Tensor<2>) -> Tensor<3> + use<>)> {
    let ([samples, steps, _], width) = (inputs.dims(), kernel.layout.channels[0]);
    let first = match first {
        Some(first) => Some(Operand::<Host>::of(first)?),
        None => None,
    };
    let [inputs, weight, bias] = [
        Operand::<Host>::of(inputs)?,
        Operand::of(&kernel.weight)?,
        Operand::of(bias)?,
    ];
    let sizes = Sizes {
        samples,
        steps,
        width,
    };
    let filter = kernel.cache.get(&weight.values, sizes.layout(), false);
    let state = first.as_ref().map(|first| &*first.values);
    let mut trajectory = Trajectory::new(sizes, &inputs.values, state, &filter, &bias.values);
    let last = Host::new(std::mem::take(&mut trajectory.last), [samples, width]);
    let run = Arc::new(Run {
        sizes,
        trajectory,
        weight: weight.values.clone(),
        cache: kernel.cache.clone(),
        pending: Mutex::default(),
    });

    let shared = run.clone();
    let last = record(
        [Some(inputs), first, Some(weight), Some(bias)],
        last,
        move |gradient, [_, _, weight, bias]| shared.backward(&gradient, weight || bias),
    );
    Some((last.clone(), move |gradient| {
        run.clone().pull_back(&last, &gradient)
    }))
}

impl Run {
    fn filter(&self, transposed: bool) -> Arc<Filter> {
        self.cache
            .get(&self.weight, self.sizes.layout(), transposed)
    }

    fn pending(&self) -> std::sync::MutexGuard<'_, Vec<(InnerAdjoint, Trajectory)>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pull_back(self: Arc<Self>, last: &Tensor<2>, gradient: &Tensor<2>) -> Tensor<3> {
        let Sizes {
            samples,
            steps,
            width,
        } = self.sizes;
        let [last, gradient] = [last, gradient]
            .map(|tensor| Operand::<Host>::of(tensor).expect("a gradient has its tensor's type"));
        let found = self
            .trajectory
            .pull_back(&gradient.values, None, &self.filter(true));
        let (inputs, inner) = (
            Host::new(found.inputs, [samples, steps, 3 * width]),
            found.inner,
        );
        record([Some(last), Some(gradient)], inputs, move |direction, _| {
            let mut tangent = self.trajectory.tangent(&direction, &self.filter(false));
            let changes = [
                vec![0.0; samples * width],
                std::mem::take(&mut tangent.last),
            ];
            self.pending().push((inner, tangent));
            changes.map(|change| Some(Host::new(change, [samples, width])))
        })
    }

    /// The gradients of the inputs, the first state and, if wanted, the weight and the bias.
    fn backward(&self, gradient: &[f32], with_weights: bool) -> [Option<Host>; 4] {
        let Sizes {
            samples,
            steps,
            width,
        } = self.sizes;
        let sweep = |gradient: &[f32], curvature| {
            let found = self
                .trajectory
                .pull_back(gradient, curvature, &self.filter(true));
            let weights =
                with_weights.then(|| self.trajectory.weight_gradient(&found.inner, curvature));
            let (weight, bias) = weights.map(|found| (found.weights, found.bias)).unzip();
            [Some(found.inputs), Some(found.first), weight, bias]
        };
        let pending = std::mem::take(&mut *self.pending());
        let mut curvatures = pending
            .iter()
            .map(|(adjoint, tangent)| Curvature { adjoint, tangent });
        let mut sums = sweep(gradient, curvatures.next());
        for curvature in curvatures {
            let terms = sweep(&vec![0.0; gradient.len()], Some(curvature));
            for (sum, term) in sums
                .iter_mut()
                .flatten()
                .flatten()
                .zip(terms.iter().flatten().flatten())
            {
                *sum += term;
            }
        }
        let [inputs, first, weight, bias] = sums;
        [
            inputs.map(|inputs| Host::new(inputs, [samples, steps, 3 * width])),
            first.map(|first| Host::new(first, [samples, width])),
            weight.map(|weight| Host::new(weight, [1, width, 3 * width])),
            bias.map(|bias| Host::new(bias, [3 * width])),
        ]
    }
}
