//! Exact ratios.

use serde::Serialize;

/// In lowest terms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(super) struct Fraction {
    denominator: usize,
    numerator: usize,
}

impl Fraction {
    /// A share of nothing is zero: a pack with no nodes earns no precision.
    pub(super) fn new(numerator: usize, denominator: usize) -> Self {
        if denominator == 0 {
            return Self { denominator: 1, numerator: 0 };
        }
        let (mut divisor, mut rest) = (denominator, numerator);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Self { denominator: denominator / divisor, numerator: numerator / divisor }
    }
}

#[cfg(test)]
mod tests {
    use super::Fraction;

    #[test]
    fn lowest_terms() {
        for (given, (numerator, denominator)) in
            [((6, 8), (3, 4)), ((9, 3), (3, 1)), ((0, 5), (0, 1)), ((0, 0), (0, 1))]
        {
            assert_eq!(Fraction::new(given.0, given.1), Fraction { denominator, numerator });
        }
    }
}
