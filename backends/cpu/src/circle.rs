//! Many sines and cosines at once.

use sobolev_core::circle::sin_cos;

use crate::simd::vectorised;

/// Writes the sine and the cosine of each angle, in single precision.
pub fn sines_and_cosines(angles: &[f64], sines: &mut [f32], cosines: &mut [f32]) {
    vectorised(
        #[inline(always)]
        || {
            for ((angle, sine), cosine) in angles.iter().zip(&mut *sines).zip(&mut *cosines) {
                (*sine, *cosine) = sin_cos(*angle);
            }
        },
    );
}
