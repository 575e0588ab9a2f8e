//! The Sobolev and Fisher IPMs in closed form, on random Fourier features Φ = cos(Wx + b).
//!
//! With δ = E_P Φ − E_Q Φ, the IPM is S = √(δᵀ(D + γI)⁻¹δ), and its critic is ⟨(D + γI)⁻¹δ, Φ⟩/S.
//! D is E_μ[JJᵀ] for Sobolev, with J the Jacobian of Φ, and E_μ[ΦΦᵀ] for Fisher.
//!
//! The angles and δ are in `f64`. The features are bounded, and their products are in `f32`.

use std::f64::consts::TAU;
use std::ops::Range;

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::{Llt, Solve};
use faer::{Accum, Mat, MatRef, Par, Side};
use rayon::prelude::*;
use sobolev_core::random::Key;
use sobolev_cpu::{random, sines_and_cosines};

use crate::Error;
use crate::dense::{add_product, blocks};

pub(crate) const FEATURES: usize = 512;
/// γ, as a share of the mean of D's diagonal.
const RIDGE: f64 = 0.1;
/// Rows are taken this many at a time, so memory does not grow with their number.
pub(crate) const CHUNK: usize = 2_048;
/// A thread takes this many rows at a time, whose angles stay in its cache.
const BLOCK: usize = 128;

/// Random features of some points, with one point in each row.
pub(crate) struct Features<'a> {
    pub points: MatRef<'a, f64>,
    /// One frequency in each column.
    frequencies: Mat<f64>,
    phases: Vec<f64>,
}

/// δ and E_μ of an outer product, as far as the rows have been taken.
pub(crate) struct Moments {
    /// The product is of the sines for Sobolev, and of the cosines for Fisher.
    sobolev: bool,
    /// Its lower triangle.
    gram: Mat<f64>,
    pub difference: Mat<f64>,
}

impl Moments {
    pub fn new(sobolev: bool) -> Self {
        Self {
            sobolev,
            gram: Mat::zeros(FEATURES, FEATURES),
            difference: Mat::zeros(FEATURES, 1),
        }
    }

    fn gram(&self, i: usize, j: usize) -> f64 {
        self.gram[(i.max(j), i.min(j))]
    }
}

impl<'a> Features<'a> {
    /// Draws frequencies from N(0, I/`sigma`²).
    pub fn new(points: MatRef<'a, f64>, sigma: f64, key: Key) -> Self {
        let normal = random::normal(key.child(0), [FEATURES, points.ncols()]);
        let frequency = |axis, feature| f64::from(normal[feature * points.ncols() + axis]) / sigma;
        let phases = random::uniform(key.child(1), [1, FEATURES]);
        Self {
            points,
            frequencies: Mat::from_fn(points.ncols(), FEATURES, frequency),
            phases: phases.into_iter().map(|u| TAU * f64::from(u)).collect(),
        }
    }

    /// Writes the sines and the cosines of `rows`, row after row.
    fn waves(&self, rows: Range<usize>, sines: &mut [f32], cosines: &mut [f32]) {
        let mut angles = self.phases.repeat(rows.len());
        let target = faer::MatMut::from_column_major_slice_mut(&mut angles, FEATURES, rows.len());
        add_product(
            target,
            self.frequencies.transpose(),
            self.points.get(rows, ..).transpose(),
            Par::Seq,
        );
        sines_and_cosines(&angles, sines, cosines);
    }

    /// Φ on `rows`, row after row. They enter the `moments` with these `signed` weights in δ, and
    /// with their `weights` in μ.
    pub fn take(
        &self,
        rows: Range<usize>,
        [signed, weights]: [&[f64]; 2],
        moments: &mut Moments,
    ) -> Vec<f32> {
        let [mut cosines, mut factors] = [(); 2].map(|()| vec![0.0; rows.len() * FEATURES]);
        // Weights of any size are taken relative to the largest, which keeps them within `f32`.
        let heaviest = weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let parts = cosines
            .par_chunks_mut(BLOCK * FEATURES)
            .zip(factors.par_chunks_mut(BLOCK * FEATURES));
        let block = |(index, (cosines, factors)): (usize, (&mut [f32], &mut [f32]))| {
            let (first, mut difference) = (index * BLOCK, [0.0; FEATURES]);
            self.waves(
                rows.start + first..rows.end.min(rows.start + first + BLOCK),
                factors,
                cosines,
            );
            if !moments.sobolev {
                factors.copy_from_slice(cosines);
            }
            for ((cosines, factors), row) in cosines
                .chunks(FEATURES)
                .zip(factors.chunks_mut(FEATURES))
                .zip(first..)
            {
                let (sign, root) = (signed[row], (weights[row] / heaviest).sqrt() as f32);
                factors.iter_mut().for_each(|factor| *factor *= root);
                difference
                    .iter_mut()
                    .zip(cosines)
                    .for_each(|(sum, cosine)| *sum += sign * f64::from(*cosine));
            }
            difference
        };
        for difference in parts.enumerate().map(block).collect::<Vec<_>>() {
            moments.difference += MatRef::from_column_major_slice(&difference, FEATURES, 1);
        }
        let (factors, mut gram) = (
            MatRef::from_column_major_slice(&factors, FEATURES, rows.len()),
            Mat::zeros(FEATURES, FEATURES),
        );
        let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        triangular::matmul(
            &mut gram,
            lower,
            Accum::Replace,
            factors,
            whole,
            factors.transpose(),
            whole,
            1.0,
            faer::get_global_parallelism(),
        );
        for column in 0..FEATURES {
            let sums = moments
                .gram
                .col_as_slice_mut(column)
                .iter_mut()
                .zip(gram.col_as_slice(column));
            sums.skip(column)
                .for_each(|(sum, part)| *sum += heaviest * f64::from(*part));
        }
        cosines
    }

    /// The moments of all the points, with μ half of each `signed` weight's size.
    pub fn moments(&self, signed: &[f64], sobolev: bool) -> Moments {
        let (mut moments, weights) = (
            Moments::new(sobolev),
            Vec::from_iter(signed.iter().map(|weight| weight.abs() / 2.0)),
        );
        for rows in blocks(signed.len(), CHUNK) {
            self.take(
                rows.clone(),
                [&signed[rows.clone()], &weights[rows]],
                &mut moments,
            );
        }
        moments
    }

    /// The factor of D + γI.
    pub fn factor(&self, moments: &Moments) -> Result<Llt<f64>, Error> {
        let mut matrix = moments.gram.clone();
        if moments.sobolev {
            // J is −diag(sin)·Wᵀ, so D is an elementwise product of two Gram matrices.
            let inner = self.frequencies.transpose() * &self.frequencies;
            faer::zip!(&mut matrix, &inner).for_each(|faer::unzip!(entry, inner)| *entry *= inner);
        }
        let ridge = RIDGE * matrix.diagonal().column_vector().sum() / FEATURES as f64;
        (0..FEATURES).for_each(|index| matrix[(index, index)] += ridge);
        matrix.llt(Side::Lower).map_err(|_| {
            Error::Mismatch("the values are too large or too small: rescale them".to_owned())
        })
    }

    /// The critic's coefficients times S.
    pub fn critic(&self, moments: &Moments) -> Result<Mat<f64>, Error> {
        Ok(self.factor(moments)?.solve(&moments.difference))
    }

    /// E_μ(∂f/∂xⱼ)² for each coordinate j, for the Sobolev critic with these coefficients.
    pub fn slopes(&self, moments: &Moments, critic: MatRef<f64>) -> Vec<f64> {
        let scaled = self.scaled_frequencies(critic);
        let mixed = Mat::from_fn(FEATURES, FEATURES, |i, j| moments.gram(i, j)) * &scaled;
        (0..scaled.ncols())
            .map(|axis| (scaled.col(axis).transpose() * mixed.col(axis)).max(0.0))
            .collect()
    }

    /// Each feature's frequency times its coefficient, in a row.
    fn scaled_frequencies(&self, critic: MatRef<f64>) -> Mat<f64> {
        Mat::from_fn(FEATURES, self.points.ncols(), |feature, axis| {
            critic[(feature, 0)] * self.frequencies[(axis, feature)]
        })
    }

    /// For each of `rows`, its sines (`wave` 0) or its cosines (1) times `coefficients`.
    fn combine(&self, rows: Range<usize>, wave: usize, coefficients: MatRef<f64>) -> Vec<f64> {
        let block = |block: Range<usize>| {
            let mut waves = [(); 2].map(|()| vec![0.0; block.len() * FEATURES]);
            let [sines, cosines] = &mut waves;
            self.waves(
                rows.start + block.start..rows.start + block.end,
                sines,
                cosines,
            );
            let wave = Vec::from_iter(waves[wave].iter().copied().map(f64::from));
            let mut sums = vec![0.0; block.len() * coefficients.ncols()];
            let target = faer::MatMut::from_column_major_slice_mut(
                &mut sums,
                coefficients.ncols(),
                block.len(),
            );
            add_product(
                target,
                coefficients.transpose(),
                MatRef::from_column_major_slice(&wave, FEATURES, block.len()),
                Par::Seq,
            );
            sums
        };
        Vec::from_iter(blocks(rows.len(), BLOCK))
            .into_par_iter()
            .flat_map_iter(block)
            .collect()
    }

    /// The critic with these coefficients, at each point.
    pub fn values(&self, critic: MatRef<f64>) -> Vec<f64> {
        self.combine(0..self.points.nrows(), 1, critic)
    }
}

/// S for each column δ of `differences`.
pub(crate) fn ipms(factor: &Llt<f64>, mut differences: Mat<f64>) -> Vec<f64> {
    factor.L().solve_lower_triangular_in_place(&mut differences);
    differences
        .col_iter()
        .map(|column| column.norm_l2())
        .collect()
}

/// P's weights, and then Q's with their sign changed.
pub(crate) fn signed([p, q]: [Vec<f64>; 2]) -> Vec<f64> {
    p.into_iter()
        .chain(q.into_iter().map(|weight| -weight))
        .collect()
}

/// The same for two samples of these `sizes` with equal weights.
pub(crate) fn evenly_signed(sizes: [usize; 2]) -> Vec<f64> {
    signed(sizes.map(|count| vec![1.0 / count as f64; count]))
}

/// S·∇f at each point of Q, where f is the Sobolev critic of P against Q and S its IPM. This is the
/// drift that carries Q towards P. Both are row-major points of this `dimension`, with equal weights.
pub fn sobolev_drift(
    [p, q]: [&[f64]; 2],
    dimension: usize,
    sigma: f64,
    key: Key,
) -> Result<Vec<f64>, Error> {
    let usable = |points: &[f64]| {
        !points.is_empty()
            && points.len().is_multiple_of(dimension)
            && points.iter().all(|x| x.is_finite())
    };
    if !(usable(p) && usable(q) && sigma > 0.0) {
        return Err(Error::Mismatch(format!(
            "both samples must be finite points of {dimension} coordinates, and sigma positive"
        )));
    }
    let ([n, m], pooled) = (
        [p, q].map(|points| points.len() / dimension),
        [p, q].concat(),
    );
    let features = Features::new(
        MatRef::from_row_major_slice(&pooled, n + m, dimension),
        sigma,
        key,
    );
    let critic = features.critic(&features.moments(&evenly_signed([n, m]), true))?;
    Ok(features.combine(
        n..n + m,
        0,
        (-features.scaled_frequencies(critic.as_ref())).as_ref(),
    ))
}
