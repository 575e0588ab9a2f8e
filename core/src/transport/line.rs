//! Exact distances on the line. Each cloud is (position, weight) pairs in order of position, with
//! weights that sum to 1.

/// Wₚᵖ = ∫|F⁻¹(u) − G⁻¹(u)|ᵖ du.
pub fn wasserstein(x: &[(f64, f64)], y: &[(f64, f64)], p: f64) -> f64 {
    let (mut x, mut y) = (x.iter().copied(), y.iter().copied());
    let (mut from, mut to, mut total) = (x.next(), y.next(), 0.0);
    while let (Some((a, supply)), Some((b, demand))) = (from, to) {
        let moved = supply.min(demand);
        if moved > 0.0 {
            // The general power would take most of the time.
            total += moved
                * match (a - b).abs() {
                    gap if p == 1.0 => gap,
                    gap if p == 2.0 => gap * gap,
                    gap => libm::pow(gap, p),
                };
        }
        from = if supply > moved {
            Some((a, supply - moved))
        } else {
            x.next()
        };
        to = if demand > moved {
            Some((b, demand - moved))
        } else {
            y.next()
        };
    }
    total
}

/// ∫(F − G)², the Cramér distance.
pub fn cramer(mut x: &[(f64, f64)], mut y: &[(f64, f64)]) -> f64 {
    let (mut gap, mut last, mut total) = (0.0, None, 0.0);
    loop {
        let from_x = y
            .first()
            .is_none_or(|b| x.first().is_some_and(|a| a.0 <= b.0));
        let (next, sign) = if from_x {
            (x.split_off_first(), 1.0)
        } else {
            (y.split_off_first(), -1.0)
        };
        let Some(&(position, weight)) = next else {
            return total;
        };
        total += gap * gap * (position - last.unwrap_or(position));
        (gap, last) = (gap + sign * weight, Some(position));
    }
}
