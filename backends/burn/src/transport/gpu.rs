//! Tensors and problems on `sobolev-gpu`'s kernels.
//!
//! `None` hands a problem to the CPU's kernels: to name what is wrong with it, or for their `f64`.

use burn::tensor::{DType, Device, Tensor, TensorData};
use sobolev_core::transport::checked_total;
use sobolev_cpu::transport::{self as kernels, Convergence, Distance, Error, Metric, Settings};
use sobolev_gpu::transport::{self as gpu, Failure};
use sobolev_gpu::{Buffer, probe};

use super::{Cloud, Found, Loss, first_order, numbers};
use crate::explain_failure;
use crate::ops::graph::Operand;
use crate::ops::{Card, Gpu};

pub(super) fn evaluate(
    loss: Loss,
    clouds: &[Cloud; 2],
    tracked: bool,
) -> Result<Option<Found>, Error> {
    let double = clouds[0].points.dtype() == DType::F64;
    let gpu =
        Gpu::of(&clouds[0].points.device()).filter(|gpu| !double || probe::has_f64(&gpu.client));
    let power = loss
        .cost
        .power()
        .ok()
        .filter(|power| loss.metric.allows(*power));
    let alike = clouds[0].points.dims()[1] == clouds[1].points.dims()[1];
    let (Some(gpu), Some(power), true) = (gpu, power, alike) else {
        return Ok(None);
    };
    let dtype = if double { DType::F64 } else { DType::F32 };
    let (mut scaled, mut placed) = (Vec::new(), Vec::new());
    for cloud in clouds {
        let count = cloud.points.dims()[0];
        let weights = cloud
            .weights
            .clone()
            .map_or_else(|| Ok(vec![1.0 / count as f64; count]), numbers)?;
        let (Some((weights, divisor)), true) =
            (normalised(&weights, loss.settings), weights.len() == count)
        else {
            return Ok(None);
        };
        let cloud = Cloud {
            points: cloud.points.clone().cast(dtype),
            weights: cloud.weights.clone(),
        }
        .scaled_for(loss.cost);
        let Some(points) = Operand::<Card>::of_any_type(&cloud.points) else {
            return Ok(None);
        };
        placed.push(gpu::Cloud {
            points: points.values.buffer,
            weights,
        });
        scaled.push((cloud, divisor));
    }
    let placed = placed.try_into().ok().expect("there are two clouds");
    let found = gpu::Problem::new(placed, power, double).and_then(|problem| {
        let problem = if double { problem.in_f64() } else { problem };
        problem.evaluate(loss.metric, loss.settings, tracked, &mut |_| {})
    });
    Ok(settled(found)?.map(|(distance, gradients)| {
        let gradients = gradients
            .into_iter()
            .flat_map(|found| found.points.into_iter().zip(found.weights));
        let changes =
            scaled
                .into_iter()
                .zip(gradients)
                .map(|((cloud, divisor), (points, weights))| {
                    let points =
                        gpu.typed_tensor(points, [cloud.points.shape().num_elements()], dtype);
                    let weights = Tensor::from_data(
                        TensorData::from(&weights.0[..]),
                        (&cloud.points.device(), cloud.points.dtype()),
                    ) / divisor;
                    first_order(cloud, points, weights)
                });
        (distance, changes.reduce(Tensor::add))
    }))
}

pub(super) fn distance(
    device: &Device,
    problem: &kernels::Problem,
    metric: Metric,
    settings: Settings,
    observer: &mut dyn FnMut(Convergence),
) -> Result<Option<Distance>, Error> {
    let Some((gpu, (clouds, power))) =
        Gpu::of(device).and_then(|gpu| Some((gpu, problem.centred()?)))
    else {
        return Ok(None);
    };
    let double = probe::has_f64(&gpu.client);
    let clouds = clouds.map(|(points, weights)| gpu::Cloud {
        points: if double {
            Buffer::upload(&gpu.client, &points)
        } else {
            Buffer::upload(
                &gpu.client,
                &points.iter().map(|x| *x as f32).collect::<Vec<_>>(),
            )
        },
        weights: normalised(weights, settings)
            .expect("a problem's weights are checked")
            .0,
    });
    let found = gpu::Problem::new(clouds, power, double)
        .and_then(|problem| problem.evaluate(metric, settings, false, observer));
    Ok(settled(found)?.map(|(distance, _)| distance))
}

/// Valid `weights` as `settings` use them, and what they were divided by.
fn normalised(weights: &[f64], settings: Settings) -> Option<(Vec<f64>, f64)> {
    let mass = checked_total(weights.iter().copied()).ok()?;
    let divisor = settings.divisor(mass);
    Some((
        weights.iter().map(|weight| weight / divisor).collect(),
        divisor,
    ))
}

fn settled<T>(result: Result<T, Failure>) -> Result<Option<T>, Error> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(Failure::OutOfRange | Failure::NeedsDouble) => Ok(None),
        Err(Failure::Solver(error)) => Err(error.into()),
        Err(Failure::TooLarge(message)) => Err(Error::Device(message)),
        Err(Failure::Device(error)) => Err(Error::Device(explain_failure(&error))),
    }
}
