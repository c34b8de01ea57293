//! The signs that come from the words that a piece shares with a question.

use std::iter::repeat_n;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::bm25::{Bm25, Document, Score};
use super::pieces::Piece;
use super::shortlist::Match;
use super::signs::{Sign, Signs};
use super::{abbreviations, log_scale, saturate, scale_to_code, scale_to_one};
use crate::question::{Hit, Question, Scanner};
use crate::tree::Tree;

/// The hits of a file that lie in these lines.
fn within<'a>(hits: &'a [Hit], lines: &Range<usize>) -> &'a [Hit] {
    let from = |line: usize| hits.partition_point(|hit| (hit.line as usize) < line);
    &hits[from(lines.start)..from(lines.end)]
}

/// Returns the line of each piece that matches best. Pieces are in the order of the tree.
pub(super) fn add(
    tree: &Tree,
    question: &Question,
    matches: &[Match],
    pieces: &[Piece],
    signs: &mut [Signs],
) -> Vec<usize> {
    let matches: FxHashMap<_, _> = matches.iter().map(|found| (found.file, found)).collect();
    let hits =
        |file: usize, lines: &Range<usize>| matches.get(&file).map_or(&[][..], |found| within(&found.hits, lines));
    let bytes = |file: usize, lines: &Range<usize>| tree.sources[file].lines(lines.clone()).len();
    let document = |file, lines: &Range<usize>| Document::new(hits(file, lines), bytes(file, lines));
    let documents: Vec<_> = pieces.iter().map(|piece| document(piece.file, &piece.lines)).collect();
    let bm25 = Bm25::new(&question.terms, &documents);
    let scores: Vec<_> = documents.iter().map(|document| bm25.score(document)).collect();
    let mut set =
        |sign: Sign, values: Vec<f64>| signs.iter_mut().zip(values).for_each(|(signs, value)| signs[sign] = value);

    // One rare phrase is weak evidence even when nothing else has one, so phrases are not scaled up without limit.
    let scaled = |floor: f64, score: fn(&Score) -> f64| {
        let best = scores.iter().map(score).fold(floor, f64::max);
        scores.iter().map(|it| score(it) / best).collect()
    };
    set(Sign::Words, scaled(f64::MIN_POSITIVE, |score| score.words));
    set(Sign::Compounds, scaled(2.0 * bm25.rarity_max, |score| score.compounds));
    set(Sign::Quotes, scaled(2.0 * bm25.rarity_max, |score| score.quotes));

    let (mut wholes, mut in_file, mut file_bests, mut modules) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for parts in pieces.chunk_by(|a, b| (a.file, &a.whole) == (b.file, &b.whole)) {
        wholes.extend(repeat_n(bm25.score(&document(parts[0].file, &parts[0].whole)), parts.len()));
    }
    for file in pieces.chunk_by(|a, b| a.file == b.file) {
        let own = in_file.len()..in_file.len() + file.len();
        in_file.extend(bm25.totals_among(&documents[own.clone()]));
        file_bests.extend(repeat_n(scores[own].iter().map(|score| score.total()).fold(0.0, f64::max), file.len()));
        let mut words = Scanner::word_terms(&question.terms, tree.sources[file[0].file].module());
        for word in &mut words {
            word.take_if(|term| !question.terms.all[*term as usize].is_in_title);
        }
        modules.extend(repeat_n(name_score(&bm25, &words), file.len()));
    }
    let is_code: Vec<_> = pieces.iter().map(|piece| piece.is_code(tree)).collect();
    set(Sign::RareInFile, scale_to_code(in_file, &is_code).into_iter().map(|it| log_scale(it, 0.05)).collect());
    set(Sign::Whole, scale_to_one(wholes.iter().map(|score| score.total()).collect()));
    set(Sign::WholeTitle, scale_to_code(wholes.iter().map(|score| score.title).collect(), &is_code));
    set(Sign::FileBest, scale_to_code(file_bests, &is_code));
    set(Sign::ModuleInTitle, scale_to_code(modules, &is_code));
    set(Sign::NameParts, scale_to_code(abbreviations::scores(tree, question, pieces), &is_code));
    set(Sign::Literal, literal_scores(tree, question, pieces));

    let mut known = FxHashMap::default();
    let mut name_scores = |is_owner: bool| {
        let score = |piece: &Piece| {
            let definition = piece.definition(tree)?;
            let name = definition.owner.as_deref().filter(|_| is_owner).unwrap_or(&definition.name);
            let words = known.entry(name).or_insert_with(|| Scanner::word_terms(&question.terms, name));
            Some(name_score(&bm25, words))
        };
        scale_to_one(pieces.iter().map(score).map(Option::unwrap_or_default).collect())
    };
    set(Sign::NameWords, name_scores(false));
    set(Sign::OwnerWords, name_scores(true));

    for (piece, signs) in pieces.iter().zip(signs) {
        let Some(found) = matches.get(&piece.file) else { continue };
        (signs[Sign::FileText], signs[Sign::FilePath]) = (found.text, found.path);
        (signs[Sign::FileTitle], signs[Sign::FileSentences]) = (found.title, found.sentences);
        signs[Sign::FileRank] = found.place;
    }
    let focus = |piece: &Piece| {
        let worth = |hits: &[Hit]| hits.iter().map(|hit| bm25.worth(hit.term as usize)).sum::<f64>();
        let lines =
            hits(piece.file, &piece.lines).chunk_by(|a, b| a.line == b.line).map(|hits| (worth(hits), hits[0].line));
        lines.rev().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(piece.lines.start, |(_, line)| line as usize)
    };
    pieces.iter().map(focus).collect()
}

/// The worth of a name's words that the question has, less the more of its words the question lacks.
fn name_score(bm25: &Bm25, words: &[Option<u32>]) -> f64 {
    let worth: f64 = words.iter().flatten().map(|&term| bm25.worth(term as usize)).sum();
    worth * (words.iter().flatten().count() as f64 / words.len().max(1) as f64).sqrt()
}

/// A string that many pieces have says little about any of them.
fn literal_scores(tree: &Tree, question: &Question, pieces: &[Piece]) -> Vec<f64> {
    let shared = |piece: &Piece| {
        let lines = tree.sources[piece.file].lines(piece.lines.clone()).lines();
        let strings = lines.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
        let mut shared: Vec<_> = strings.filter_map(|string| question.literals.get_key_value(string)).collect();
        shared.sort_by_key(|(string, _)| *string);
        shared.dedup();
        shared
    };
    let shared: Vec<_> = pieces.iter().map(shared).collect();
    let mut spreads = FxHashMap::<_, f64>::default();
    for (string, _) in shared.iter().flatten() {
        *spreads.entry(*string).or_default() += 1.0;
    }
    let score = |shared: &Vec<(&String, &f64)>| {
        saturate(shared.iter().map(|(string, weight)| *weight / spreads[string].sqrt()).sum())
    };
    shared.iter().map(score).collect()
}
