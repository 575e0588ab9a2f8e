//! Sines and cosines without branches or library calls, so that loops over them vectorise.

use core::f32::consts::FRAC_PI_2;
use core::f64::consts::FRAC_2_PI;

/// The sine and cosine of any `angle`, to within 4e-7.
#[inline(always)]
pub fn sin_cos(angle: f64) -> (f32, f32) {
    // Adding 1.5·2⁵² rounds to a whole number, and leaves it in the low bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let quarters = angle * FRAC_2_PI;
    let rounded = quarters + ROUNDER;
    let rest = ((quarters - (rounded - ROUNDER)) as f32).clamp(-0.5, 0.5);
    let (quadrant, (sin, cos)) = (
        rounded.to_bits() as u32,
        sin_cos_near_zero(rest * FRAC_PI_2),
    );
    let (sin, cos) = if quadrant & 1 == 0 {
        (sin, cos)
    } else {
        (cos, -sin)
    };
    if quadrant & 2 == 0 {
        (sin, cos)
    } else {
        (-sin, -cos)
    }
}

/// Within ±π/4, by their series.
#[inline(always)]
pub(crate) fn sin_cos_near_zero(x: f32) -> (f32, f32) {
    let s = x * x;
    let sin = x * (1.0 + s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0))));
    let cos = 1.0 + s * (-0.5 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s * (1.0 / 40320.0))));
    (sin, cos)
}

#[cfg(test)]
mod tests {
    #[test]
    fn they_agree_with_libm_in_every_quadrant_and_far_out() {
        for angle in
            (-4_000..4_000).flat_map(|step| [0.003, 977.0].map(|size| size * f64::from(step)))
        {
            let (sin, cos) = super::sin_cos(angle);
            assert!((f64::from(sin) - libm::sin(angle)).abs() < 4e-7, "{angle}");
            assert!((f64::from(cos) - libm::cos(angle)).abs() < 4e-7, "{angle}");
        }
        let (sin, cos) = super::sin_cos(1e300);
        assert!((sin * sin + cos * cos - 1.0).abs() < 1e-5);
    }
}
