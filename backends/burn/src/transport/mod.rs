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
//! memory does not grow with the iterations. On `cpu` it runs `sobolev-cpu`'s kernels.

mod portable;

use burn::backend::DispatchDevice;
use burn::tensor::{DType, Device, Tensor, TensorData};
use sobolev_cpu::transport::{self as kernels, Problem};
pub use sobolev_cpu::transport::{Cost, Distance, Error, Metric, Settings, Stopping};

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

    /// Row-major `coordinates` on `device`, in `f64` unless it is a GPU.
    pub fn from_slices(
        coordinates: &[f64],
        dimension: usize,
        weights: Option<&[f64]>,
        device: &Device,
    ) -> Self {
        let tensor = |values: &[f64]| {
            Tensor::<1>::from_data(TensorData::from(values), (device, finest(device)))
        };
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
        // Every backend's input is checked by the same code.
        let problem = self.problem(&clouds)?;
        let tracked = clouds.iter().any(Cloud::is_tracked);
        let (device, dtype) = (clouds[0].points.device(), clouds[0].points.dtype());
        let (distance, change) = if !matches!(
            device.clone().inner().as_dispatch(),
            DispatchDevice::Flex(_)
        ) {
            problem.check(self.metric)?;
            portable::evaluate(self, clouds, tracked)?
        } else if tracked {
            let (distance, gradients) = problem.gradients(self.metric, self.settings)?;
            let tensor = |values: Vec<f64>| {
                Tensor::from_data(TensorData::from(&values[..]), (&device, dtype))
            };
            let gradients = gradients.points.into_iter().zip(gradients.weights);
            let changes = clouds
                .into_iter()
                .zip(gradients)
                .map(|(cloud, (points, weights))| {
                    first_order(cloud, tensor(points), tensor(weights))
                });
            (distance, changes.reduce(Tensor::add))
        } else {
            (problem.distance(self.metric, self.settings)?, None)
        };
        let value = Tensor::full([1], distance.value, (&device, dtype));
        Ok((
            change
                .into_iter()
                .fold(value, |value, change| value + change.cast(dtype)),
            distance,
        ))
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
        let results = (0..count).map(|index| self.forward(cloud(&x, index), cloud(&y, index)));
        let (values, distances) = results.collect::<Result<(Vec<_>, Vec<_>), _>>()?;
        Ok((Tensor::cat(values, 0), distances))
    }

    fn problem(self, clouds: &[Cloud; 2]) -> Result<Problem, Error> {
        let numbers = |data: TensorData| data.iter::<f64>().collect::<Vec<_>>();
        let hosts = clouds.each_ref().map(|cloud| {
            let weights = cloud
                .weights
                .as_ref()
                .map(|weights| numbers(weights.to_data()));
            (
                numbers(cloud.points.to_data()),
                cloud.points.dims()[1],
                weights,
            )
        });
        let [x, y] = hosts.each_ref().map(|(points, dimension, weights)| {
            let cloud = kernels::Cloud::new(points, *dimension);
            weights
                .as_ref()
                .map_or(cloud, |weights| cloud.with_weights(weights))
        });
        let problem = Problem::new(x, y, self.cost)?;
        Ok(if clouds[0].points.dtype() == DType::F64 {
            problem.in_f64()
        } else {
            problem
        })
    }
}

/// GPUs stay in `f32`: wgpu can report `f64` and yet get its exponentials wrong.
fn finest(device: &Device) -> DType {
    match device.clone().inner().as_dispatch() {
        DispatchDevice::Flex(_) => DType::F64,
        #[cfg(feature = "ndarray")]
        DispatchDevice::NdArray(_) => DType::F64,
        _ => DType::F32,
    }
}

/// A tensor whose value is 0 and whose gradients with respect to `cloud` are the flat ones given.
fn first_order(cloud: Cloud, points: Tensor<1>, weights: Tensor<1>) -> Tensor<1> {
    let term = |input: Tensor<1>, gradient: Tensor<1>| {
        let dtype = input.dtype();
        ((input.clone() - input.detach()) * gradient.cast(dtype))
            .sum()
            .cast(cloud.points.dtype())
    };
    let of_points = term(cloud.points.clone().reshape(points.dims()), points);
    match cloud.weights.clone() {
        Some(own) => of_points + term(own, weights),
        None => of_points,
    }
}
