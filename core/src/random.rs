//! Counter-based random numbers.
//!
//! A number depends only on a [`Key`] and on its place (sample, element). There is no state to
//! save, and any backend, thread or process draws the same batch. The functions have no branches
//! or library calls, so that loops over them vectorise.

use core::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};

use crate::circle::sin_cos_near_zero;

/// Names one stream of random numbers: a seed, narrowed by [`child`](Self::child) to a step, a
/// purpose and so on.
///
/// ```
/// use sobolev_core::random::Key;
///
/// let (step, stream) = (120, 2);
/// let key = Key::new(7).child(step).child(stream);
/// assert_eq!(key.uniform(3, 0), key.uniform(3, 0));
/// assert_ne!(key.uniform(3, 0), key.uniform(4, 0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    words: [u32; 2],
    first: u32,
}

impl Key {
    /// The root key of a run.
    pub fn new(seed: u64) -> Self {
        Self {
            words: [seed as u32, (seed >> 32) as u32],
            first: 0,
        }
    }

    /// An independent key for each `label`. Draw from a key or derive children from it, not both.
    pub fn child(self, label: u64) -> Self {
        Self {
            words: self.starting_at(0).bits(label as u32, (label >> 32) as u32),
            ..self
        }
    }

    /// The key whose sample 0 is this stream's sample `first`, and likewise for its children. With
    /// it, a process draws its own part of a batch.
    pub fn starting_at(self, first: u32) -> Self {
        Self { first, ..self }
    }

    /// What [`starting_at`](Self::starting_at) has set.
    pub fn first_sample(self) -> u32 {
        self.first
    }

    /// The key itself, for a backend that computes [`bits`](Self::bits) elsewhere.
    pub fn words(self) -> [u32; 2] {
        self.words
    }

    /// 64 random bits: Threefry-2×32 with 20 rounds (Salmon et al. 2011).
    #[inline(always)]
    pub fn bits(self, sample: u32, element: u32) -> [u32; 2] {
        const EVEN: [u32; 4] = [13, 15, 26, 6];
        const ODD: [u32; 4] = [17, 29, 16, 24];
        let [a, b] = self.words;
        let c = a ^ b ^ 0x1BD1_1BDA;
        let state = [
            sample.wrapping_add(self.first).wrapping_add(a),
            element.wrapping_add(b),
        ];
        let state = four_rounds(state, EVEN, [b, c.wrapping_add(1)]);
        let state = four_rounds(state, ODD, [c, a.wrapping_add(2)]);
        let state = four_rounds(state, EVEN, [a, b.wrapping_add(3)]);
        let state = four_rounds(state, ODD, [b, c.wrapping_add(4)]);
        four_rounds(state, EVEN, [c, a.wrapping_add(5)])
    }

    /// Uniform on (0, 1).
    #[inline(always)]
    pub fn uniform(self, sample: u32, element: u32) -> f32 {
        open_unit(self.bits(sample, element)[0])
    }

    /// Uniform on the integers below `count`.
    #[inline(always)]
    pub fn below(self, sample: u32, element: u32, count: usize) -> usize {
        // The high half of the product of the bits and `count`, in parts that vectorise.
        let [low, high] = self.bits(sample, element).map(u64::from);
        let [small, large] = [count as u64 & 0xFFFF_FFFF, count as u64 >> 32];
        let middle = high * small + ((low * small) >> 32);
        let carried = low * large + (middle & 0xFFFF_FFFF);
        (high * large + (middle >> 32) + (carried >> 32)) as usize
    }

    /// Elements `2·pair` and `2·pair + 1` of a standard normal sample (Box–Muller).
    ///
    /// `sqrt` is the backend's square root: `core` has none that vectorises.
    #[inline(always)]
    pub fn normal_pair(self, sample: u32, pair: u32, sqrt: impl Fn(f32) -> f32) -> [f32; 2] {
        let [radial, angular] = self.bits(sample, pair);
        let radius = sqrt(-2.0 * ln(open_unit(radial)));
        // An angle within ±45°, then two spare bits swap and negate it into any quadrant.
        let (sin, cos) = sin_cos_near_zero((open_unit(angular) - 0.5) * FRAC_PI_2);
        let radius = if angular & 1 == 0 { radius } else { -radius };
        let (x, y) = (radius * cos, radius * sin);
        if angular & 2 == 0 { [x, y] } else { [y, x] }
    }
}

#[inline(always)]
fn four_rounds(state: [u32; 2], rotations: [u32; 4], subkey: [u32; 2]) -> [u32; 2] {
    let [mut x, mut y] = state;
    for rotation in rotations {
        x = x.wrapping_add(y);
        y = y.rotate_left(rotation) ^ x;
    }
    [x.wrapping_add(subkey[0]), y.wrapping_add(subkey[1])]
}

/// The middle of one of 2²³ equal cells of (0, 1), chosen by the high bits.
#[inline(always)]
fn open_unit(bits: u32) -> f32 {
    ((bits >> 9) as i32 as f32 + 0.5) / (1 << 23) as f32
}

/// The logarithm of a positive normal number.
#[inline(always)]
fn ln(x: f32) -> f32 {
    // x = m·2ᵉ with m between 1/√2 and √2, and ln m = 2·artanh((m − 1)/(m + 1)).
    let exponent = (x.to_bits() as i32).wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    let t = (mantissa - 1.0) / (mantissa + 1.0);
    let s = t * t;
    exponent as f32 * LN_2 + t * (2.0 + s * (2.0 / 3.0 + s * (2.0 / 5.0 + s * (2.0 / 7.0))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn below_scales_the_bits_exactly() {
        for (sample, count) in (0..400).zip(
            [1, 7, u32::MAX as usize, usize::MAX / 3]
                .into_iter()
                .cycle(),
        ) {
            let [low, high] = Key::new(5).bits(sample, 1).map(u128::from);
            assert_eq!(
                Key::new(5).below(sample, 1, count) as u128,
                ((high << 32 | low) * count as u128) >> 64
            );
        }
    }

    #[test]
    fn threefry_gives_the_published_answers() {
        assert_eq!(
            Key {
                words: [0, 0],
                first: 0
            }
            .bits(0, 0),
            [0x6b20_0159, 0x99ba_4efe]
        );
        let key = Key {
            words: [0x1319_8a2e, 0x0370_7344],
            first: 0,
        };
        assert_eq!(
            key.bits(0x243f_6a88, 0x85a3_08d3),
            [0xc492_3a9c, 0x483d_f7a0]
        );
    }

    #[test]
    fn the_logarithm_matches_libm() {
        for bits in (0..=u32::MAX).step_by(40_009).chain([u32::MAX]) {
            let u = open_unit(bits);
            assert!(u > 0.0 && u < 1.0);
            assert!((ln(u) / libm::logf(u) - 1.0).abs() < 1e-6, "ln {u}");
        }
    }

    #[test]
    fn normal_pairs_have_the_moments_of_independent_normals() {
        let count = 400_000;
        let mean = |statistic: fn(f64, f64) -> f64| {
            let pairs = (0..count).map(|i| Key::new(3).normal_pair(i / 100, i % 100, libm::sqrtf));
            let total: f64 = pairs.map(|[x, y]| statistic(x.into(), y.into())).sum();
            total / f64::from(count)
        };
        assert!(mean(|x, _| x).abs() < 0.006);
        assert!(mean(|_, y| y).abs() < 0.006);
        assert!(mean(|x, y| x * y).abs() < 0.006);
        assert!((mean(|x, _| x * x) - 1.0).abs() < 0.009);
        assert!((mean(|_, y| y * y * y * y) - 3.0).abs() < 0.06);
        assert!((mean(|x, _| f64::from(x < 1.0)) - 0.841_345).abs() < 0.0023);
    }
}
