//! Sinkhorn divergences, energy and MMD as differentiable losses on tensors of any backend.
//!
//! ```
//! use sobolev_burn::burn::tensor::Tensor;
//! use sobolev_burn::transport::{Cloud, Loss};
//! use sobolev_burn::Backend;
//!
//! let device = Backend::Cpu.open()?.autodiff();
//! let x = Tensor::<2>::from_data([[0.0]], &device).require_grad();
//! let y = Tensor::<2>::from_data([[1.0]], &device);
//!
//! let (loss, _) = Loss::default().forward(Cloud::new(x.clone()), Cloud::new(y))?;
//! let gradient: f32 = x.grad(&loss.backward()).unwrap().into_scalar();
//! assert!((gradient + 2.0).abs() < 1e-4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The solver runs outside the autodiff graph, and its gradients are attached to the value, so
//! memory does not grow with the iterations. On `cpu` it runs `sobolev-cpu`'s kernels, and on a GPU
//! `sobolev-gpu`'s. A result that needs `f64` on `wgpu`, which lacks it, comes from the CPU's.

#[cfg(feature = "gpu")]
mod gpu;
mod host;
mod portable;

use burn::backend::DispatchDevice;
use burn::tensor::{DType, Device, Tensor, TensorData};
use sobolev_cpu::transport::{self as kernels, Problem};
pub use sobolev_cpu::transport::{Convergence, Cost, Distance, Error, Metric, Settings, Stopping};

use self::host::attached;
use crate::{explain_failure, is_gpu, ops};

/// A distance, and where they are wanted a zero that carries its gradients.
type Found = (Distance, Option<Tensor<1>>);

/// `[point, coordinate]`, with optional weights.
#[derive(Clone, Debug)]
pub struct Cloud {
    points: Tensor<2>,
    weights: Option<Tensor<1>>,
}

impl Cloud {
    /// Points of equal weight.
    pub fn new(points: Tensor<2>) -> Self {
        Self {
            points,
            weights: None,
        }
    }

    /// Row-major `coordinates` on `device`, in `f64` unless it is a GPU. [`distance_on`] keeps
    /// all of their digits there too.
    pub fn from_slices(
        coordinates: &[f64],
        dimension: usize,
        weights: Option<&[f64]>,
        device: &Device,
    ) -> Self {
        let finest = if is_gpu(device) {
            DType::F32
        } else {
            DType::F64
        };
        let tensor =
            |values: &[f64]| Tensor::<1>::from_data(TensorData::from(values), (device, finest));
        Self {
            points: tensor(coordinates).reshape([-1, dimension as i64]),
            weights: weights.map(tensor),
        }
    }

    /// One weight for each point. Balanced transport normalises them.
    pub fn with_weights(self, weights: Tensor<1>) -> Self {
        Self {
            weights: Some(weights),
            ..self
        }
    }

    /// The distance as a tensor like the points, plus the zero that carries its gradients.
    fn valued(&self, (distance, change): Found) -> (Tensor<1>, Distance) {
        let dtype = self.points.dtype();
        let value = Tensor::full([1], distance.value, (&self.points.device(), dtype));
        (
            change
                .into_iter()
                .fold(value, |value, change| value + change.cast(dtype)),
            distance,
        )
    }

    /// For the cosine, the points at length 1/√2. burn differentiates this.
    fn scaled_for(mut self, cost: Cost) -> Self {
        if cost == Cost::Cosine {
            self.points = self.points.clone() / (self.points.square().sum_dim(1) * 2.0).sqrt();
        }
        self
    }

    fn is_tracked(&self) -> bool {
        self.points.is_tracked() || self.weights.as_ref().is_some_and(Tensor::is_tracked)
    }
}

/// A distance between clouds. The default is the Sinkhorn divergence with the squared cost.
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    /// What to measure.
    pub metric: Metric,
    /// The cost between points.
    pub cost: Cost,
    /// In training, fix ε, which gradients treat as a constant, and consider [`Stopping::Budget`].
    pub settings: Settings,
}

impl Default for Loss {
    fn default() -> Self {
        Self {
            metric: Metric::Sinkhorn,
            cost: Cost::SQUARED,
            settings: Settings::default(),
        }
    }
}

impl Loss {
    /// The value as a tensor of one number, differentiable in the points and the weights, and how
    /// far the solver got.
    pub fn forward(self, x: Cloud, y: Cloud) -> Result<(Tensor<1>, Distance), Error> {
        let clouds = [x, y];
        let tracked = clouds.iter().any(Cloud::is_tracked);
        #[cfg(feature = "gpu")]
        if let Some(found) = gpu::evaluate(self, &clouds, tracked)? {
            return Ok(clouds[0].valued(found));
        }
        // Whatever is wrong with the input, on any backend, is found and named here.
        let problem = self.problem(&clouds)?;
        if has_kernels(&clouds[0].points.device()) {
            let solved = self.solve(&problem, &clouds)?;
            return Ok(attached(clouds, solved));
        }
        problem.check(self.metric)?;
        Ok(clouds[0].valued(portable::evaluate(self, clouds.clone(), tracked)?))
    }

    /// One value for each pair of `[problem, point, coordinate]` clouds of equal weights.
    pub fn forward_batch(
        self,
        x: Tensor<3>,
        y: Tensor<3>,
    ) -> Result<(Tensor<1>, Vec<Distance>), Error> {
        let count = x.dims()[0];
        if count == 0 || count != y.dims()[0] {
            return Err(Error::Cost(kernels::Fault::Shape));
        }
        let cloud =
            |batch: &Tensor<3>, index| Cloud::new(batch.clone().narrow(0, index, 1).squeeze_dim(0));
        let pairs = (0..count).map(|index| [cloud(&x, index), cloud(&y, index)]);
        let (values, distances) = if is_cpu(&x.device()) {
            let pairs: Vec<_> = pairs.collect();
            let problems: Vec<_> = pairs
                .iter()
                .map(|pair| self.problem(pair))
                .collect::<Result<_, _>>()?;
            let solved = Problem::batch(&problems, |problem| self.solve(problem, &pairs[0]))?;
            pairs
                .into_iter()
                .zip(solved)
                .map(|(pair, solved)| attached(pair, solved))
                .unzip()
        } else {
            pairs
                .map(|[x, y]| self.forward(x, y))
                .collect::<Result<(Vec<_>, Vec<_>), _>>()?
        };
        Ok((Tensor::cat(values, 0), distances))
    }
}

/// Solves a `problem` between points on `device`, telling `observer` how far it has got.
pub fn distance_on(
    device: &Device,
    problem: &Problem,
    metric: Metric,
    settings: Settings,
    observer: &mut (dyn FnMut(Convergence) + Send),
) -> Result<Distance, Error> {
    problem.check(metric)?;
    #[cfg(feature = "gpu")]
    if let Some(distance) = gpu::distance(device, problem, metric, settings, observer)? {
        return Ok(distance);
    }
    if has_kernels(device) {
        return problem.observed_distance(metric, settings, observer);
    }
    let (clouds, power) = problem.centred().ok_or(Error::NeedsPoints)?;
    let clouds = clouds.map(|(points, weights)| {
        Cloud::from_slices(&points, points.len() / weights.len(), Some(weights), device)
    });
    let loss = Loss {
        metric,
        cost: Cost::Power(power),
        settings,
    };
    Ok(portable::evaluate(loss, clouds, false)?.0)
}

fn is_cpu(device: &Device) -> bool {
    matches!(
        device.clone().inner().as_dispatch(),
        DispatchDevice::Flex(_)
    )
}

/// Whether the CPU's kernels stand behind `device`: a GPU hands over what it cannot do.
fn has_kernels(device: &Device) -> bool {
    is_cpu(device) || is_gpu(device)
}

fn numbers<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f64>, Error> {
    tensor
        .try_into_vec_as()
        .map_err(|error| Error::Device(explain_failure(&error)))
}

/// A tensor whose value is 0 and whose gradients with respect to `cloud` are the flat ones given.
fn first_order(cloud: Cloud, points: Tensor<1>, weights: Tensor<1>) -> Tensor<1> {
    let term =
        |input, gradient| ops::with_gradient_tensor(input, gradient).cast(cloud.points.dtype());
    let of_points = term(cloud.points.clone().reshape(points.dims()), points);
    match cloud.weights.clone() {
        Some(own) => of_points + term(own, weights),
        None => of_points,
    }
}
