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

// Each with its rough and its fitted weight. Most signs are from 0 to about 1.
signs! {
    /// BM25 of the piece, for each kind of term.
    Words: 1.0, 0.59;
    Compounds: 0.5, 0.0;
    Quotes: 1.0, 0.15;
    /// BM25 with more for the terms that are rare in its file. What a whole file is about picks out no part of it.
    RareInFile: 3.0, 3.6;
    /// BM25 of the whole definition that it is part of, and the same for the question's first line.
    Whole: 0.5, 0.0;
    WholeTitle: 1.0, 0.38;
    /// It has a string that the question writes, such as an option or the key of a handler.
    Literal: 1.0, 1.41;
    /// A stack frame lands in it, or elsewhere in its definition.
    Frame: 1.5, 1.0;

    /// How much of its definition's name the question's words cover.
    NameWords: 1.0, 0.58;
    /// The same for shortened words and parts of words.
    NameParts: 0.5, 0.98;
    /// How much of its type's name they cover.
    OwnerWords: 1.0, 0.97;
    /// The question names its definition, and does so in the first line.
    Named: 1.0, 0.0;
    NamedInTitle: 1.0, 1.74;
    /// It refers to a name of the question that few others do, in its body or in a decorator.
    UsesNamed: 1.0, 1.31;
    /// Its name ends in one that the question has, as `visit_Call` does in `Call`.
    Handler: 1.0, 0.5;
    /// The question names its type, or one that extends that.
    OwnerNamed: 0.5, 0.0;
    /// The question names its type, in any case, and that type has few members.
    SmallOwnerNamed: 5.0, 6.03;
    /// The question names a type that its type extends.
    BaseNamed: 0.5, 0.3;
    /// Its type is named, and it runs without being named: a constructor or an operator.
    Implicit: 1.0, 1.3;

    /// BM25 of its file's text and path, and of the text for the question's first line and for its sentences.
    FileText: 2.5, 1.85;
    FilePath: 1.5, 1.54;
    FileTitle: 1.0, 1.33;
    FileSentences: 1.0, 1.3;
    /// Logarithm of its file's place among the files of code, by their text.
    FileRank: -0.2, -0.06;
    /// BM25 of the best piece in its file.
    FileBest: 1.0, 1.57;
    /// How much of its module's name the first line covers.
    ModuleInTitle: 0.5, 0.55;
    /// The question gives its file's path or module.
    FileNamed: 1.0, 0.84;

    /// Tests and documents repeat a question's words more than the code does that it is about.
    IsTest: -6.0, -6.0;
    IsText: -5.0, -5.0;
    IsFunction: 1.5, 1.29;
    IsConstant: 1.0, 1.4;
    IsConstructor: -0.5, -1.42;
    /// The share of its lines that are comments and docstrings.
    Prose: -2.0, -1.54;
    /// Logarithm of its bytes. A longer piece more likely holds what is wanted.
    Length: 0.4, 0.32;
    /// Logarithm of its calls.
    Calls: 0.3, 0.25;
    /// Logarithm of its file's bytes. A longer file matches more words by luck.
    FileLength: -0.4, -0.46;
    /// How dense its file is with conditions. Faults are in logic more often than in declarations.
    FileBranches: 1.5, 1.52;
    /// Logarithm of the files that use its file. What everything uses is reached by luck, and is well tried.
    FileUsers: -0.3, -0.35;

    /// Logarithm of its place in its file, in the first round.
    RankInFile: -0.3, -0.4;
    /// The first round's chance that reaches it. A report names the door that its author used, and the fault often lies
    /// a few calls behind it.
    FromCallers: 1.0, 0.86;
    FromFarCallers: 1.0, 0.17;
    FromCallees: 1.0, 0.49;
    /// From the definitions that the first line names, through calls.
    FromTitle: 3.0, 2.96;
    /// From methods of the same name, in a base, a subclass or a sibling.
    FromNamesakes: 1.0, 0.5;
    /// To a constructor, from the members whose state it sets up.
    FromMembers: 1.0, 1.29;
    /// From the pieces of other files that lead to anything in its file, and from those that its file refers to.
    FromFileUsers: 2.0, 2.56;
    FromFileCallees: 1.0, 0.97;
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
        let leads = [
            Whole,
            Literal,
            Frame,
            NameParts,
            Named,
            OwnerNamed,
            SmallOwnerNamed,
            FilePath,
            FromFarCallers,
            FromCallees,
        ];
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
