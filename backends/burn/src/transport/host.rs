//! Tensors as problems for `sobolev-cpu`'s kernels, and the results as tensors.

use burn::tensor::{DType, Tensor};
use sobolev_cpu::transport::{self as kernels, Distance, Error, Problem};

use super::{Cloud, Loss, numbers};
use crate::ops::storage::Storage;
use crate::ops::{self, Host};

type Solved = (Distance, Option<kernels::Gradients>);

impl Loss {
    pub(super) fn solve(self, problem: &Problem, clouds: &[Cloud; 2]) -> Result<Solved, Error> {
        if !clouds.iter().any(Cloud::is_tracked) {
            return Ok((problem.distance(self.metric, self.settings)?, None));
        }
        let wanted = clouds.each_ref().map(|cloud| cloud.points.is_tracked());
        let (distance, gradients) = problem.gradients_of(wanted, self.metric, self.settings)?;
        Ok((distance, Some(gradients)))
    }

    pub(super) fn problem(self, clouds: &[Cloud; 2]) -> Result<Problem, Error> {
        let in_place = |cloud: &Cloud| Host::of(&cloud.points).filter(|_| cloud.weights.is_none());
        if let [Some(x), Some(y)] = clouds.each_ref().map(in_place) {
            let dimensions = clouds.each_ref().map(|cloud| cloud.points.dims()[1]);
            return Problem::new(
                kernels::Cloud::new(&x, dimensions[0]),
                kernels::Cloud::new(&y, dimensions[1]),
                self.cost,
            );
        }
        let host = |cloud: &Cloud| {
            let weights = cloud.weights.clone().map(numbers).transpose()?;
            Ok::<_, Error>((
                numbers(cloud.points.clone())?,
                cloud.points.dims()[1],
                weights,
            ))
        };
        let hosts = [host(&clouds[0])?, host(&clouds[1])?];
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

/// The CPU kernels' result, with its gradients attached to `clouds`.
pub(super) fn attached(clouds: [Cloud; 2], (distance, gradients): Solved) -> (Tensor<1>, Distance) {
    let gradients = gradients
        .into_iter()
        .flat_map(|found| found.points.into_iter().zip(found.weights));
    let inputs = clouds
        .iter()
        .zip(gradients)
        .flat_map(|(cloud, (points, weights))| {
            let of_weights = cloud.weights.clone().map(|own| (own, weights));
            [(cloud.points.clone().flatten(0, 1), points)]
                .into_iter()
                .chain(of_weights)
        });
    let changes = inputs
        .filter(|(input, _)| input.is_tracked())
        .map(|(input, gradient)| {
            ops::with_gradient(input, &gradient).cast(clouds[0].points.dtype())
        });
    clouds[0].valued((distance, changes.reduce(Tensor::add)))
}
