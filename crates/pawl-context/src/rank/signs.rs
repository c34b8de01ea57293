//! The signs that speak for or against a piece, and how much each counts.

use std::ops::{Index, IndexMut};

macro_rules! signs {
    ($($(#[$about:meta])* $name:ident: $rough:literal, $fitted:literal;)*) => {
        #[derive(Debug, Clone, Copy)]
        pub(super) enum Sign { $($(#[$about])* $name),* }

        pub(super) const NAMES: &[&str] = &[$(stringify!($name)),*];
        /// For the first round, which finds the pieces that pass their chance on. Fitting starts from these too.
        pub(super) const ROUGH_WEIGHTS: &[f64] = &[$($rough),*];
        /// `benchmarks/context/fit.py` prints these.
        pub(crate) const FITTED_WEIGHTS: &[f64] = &[$($fitted),*];
    };
}

// Each with its rough and its fitted weight. A sign is from 0 to 1 unless it is a logarithm.
signs! {
    /// BM25 of the piece, for each kind of term.
    Words: 4.0, 3.1;
    Compounds: 1.5, 0.6;
    Quotes: 1.5, 0.3;
    Identifiers: 0.0, 0.4;
    /// BM25 of the piece for the question's first line.
    Title: 0.0, 0.6;
    /// BM25 of the piece against the best in its file.
    BestInFile: 0.0, 0.7;
    /// BM25 of the whole definition that it is part of.
    Whole: 1.0, 0.5;
    /// It has a string that the question writes, such as an option or the key of a handler.
    Literal: 0.0, 1.1;
    /// A stack frame lands in it, or elsewhere in its definition.
    Frame: 1.5, 1.5;

    /// How much of its definition's name the question's words cover.
    NameWords: 1.5, 1.9;
    /// How much of its type's name they cover.
    OwnerWords: 0.0, 1.7;
    /// The question names its definition.
    Named: 2.5, 0.6;
    /// Its name ends in one that the question has, as `visit_Call` does in `Call`.
    Handler: 0.0, 1.0;
    /// The question names its type, or one that extends that.
    OwnerNamed: 1.0, 1.4;
    /// The question names a type that its type extends.
    BaseNamed: 0.0, 0.5;
    /// Its type is named, and it runs without being named: a constructor or an operator.
    Implicit: 0.0, 0.9;

    /// BM25 of its file's text and path, and of the file's text for the first line.
    FileText: 5.5, 3.6;
    FilePath: 3.0, 1.7;
    FileTitle: 0.0, 2.0;
    /// The question gives its file's path or module.
    FileNamed: 0.0, 0.8;

    /// Tests and documents repeat a question's words more than the code does that it is about.
    IsTest: -5.0, -5.0;
    IsText: -4.5, -4.5;
    IsFunction: 2.5, 2.5;
    IsConstant: 2.0, 1.9;
    IsType: 0.5, -0.7;
    /// The share of its lines that are comments and docstrings.
    Prose: -3.5, -2.6;
    /// Logarithm of its bytes. A longer piece more likely holds what is wanted.
    Length: 0.8, 0.5;
    /// Logarithm of its file's bytes. A longer file matches more words by luck.
    FileLength: -0.5, -0.5;
    /// Logarithm of its conditions.
    Branches: 0.0, 0.3;
    /// Logarithm of the definitions with its name.
    Namesakes: 0.0, 0.3;

    /// The first round's chance that reaches it. A report names the door that its author used, and the fault often lies
    /// a call or two behind it.
    FromCallers: 4.5, 1.0;
    FromFarCallers: 0.0, 1.1;
    FromCallees: 3.0, 0.6;
    /// From methods of the same name, in a base, a subclass or a sibling.
    FromNamesakes: 0.0, 1.0;
    /// From the pieces of other files that refer to anything in its file.
    FromFileUsers: 0.0, 3.5;
}

#[derive(Debug, Clone)]
pub(super) struct Signs(pub(super) [f64; NAMES.len()]);

impl Signs {
    pub(super) const NONE: Self = Self([0.0; NAMES.len()]);

    /// The logarithm of the odds that the piece is the one wanted, up to a constant.
    pub(super) fn log_odds(&self, weights: &[f64]) -> f64 {
        self.0.iter().zip(weights).map(|(sign, weight)| sign * weight).sum()
    }

    /// Whether anything in the question leads to this piece, and not only to its surroundings.
    pub(super) fn is_led_to(&self) -> bool {
        use Sign::*;
        let leads = [Whole, Literal, Frame, Named, OwnerNamed, FilePath, FromCallers, FromFarCallers, FromCallees];
        leads.into_iter().any(|sign| self[sign] > 0.0)
    }
}

impl Index<Sign> for Signs {
    type Output = f64;

    fn index(&self, sign: Sign) -> &f64 {
        &self.0[sign as usize]
    }
}

impl IndexMut<Sign> for Signs {
    fn index_mut(&mut self, sign: Sign) -> &mut f64 {
        &mut self.0[sign as usize]
    }
}
