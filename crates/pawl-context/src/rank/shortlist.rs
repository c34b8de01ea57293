//! Searches every file, and picks those worth parsing.

use super::bm25::{Bm25, Document};
use super::pointers::Pointers;
use super::scale_to_one;
use crate::limits::SHORTLIST_BYTES_MAX;
use crate::parallel;
use crate::progress::Progress;
use crate::question::{Hit, Question, Scanner};
use crate::tree::{Role, Source, Tree};

/// How a file as a whole matches. Scores are from 0 to 1.
pub(super) struct Match {
    pub(super) file: usize,
    pub(super) hits: Vec<Hit>,
    pub(super) text: f64,
    pub(super) path: f64,
}

/// In the order of the tree.
pub(super) fn shortlist(tree: &Tree, question: &Question, pointers: &Pointers, progress: &Progress) -> Vec<Match> {
    let terms = &question.terms;
    let scan = |scanner: &mut Scanner, source: &Source| {
        let hits = scanner.scan(terms, &source.text);
        let path = source.path.rsplit_once('.').map_or(source.path.as_str(), |(stem, _)| stem);
        let documents =
            (Document::new(&hits, source.text.len()), Document::new(&scanner.scan(terms, path), path.len()));
        (hits, documents)
    };
    let (hits, (texts, paths)): (Vec<_>, (Vec<_>, Vec<_>)) =
        parallel::map("searching", progress, &tree.sources, scan).into_iter().unzip();
    let scores = |documents: &[Document]| {
        let bm25 = Bm25::new(terms, documents);
        scale_to_one(documents.iter().map(|document| bm25.score(document).total()).collect())
    };
    let (texts, paths) = (scores(&texts), scores(&paths));

    let mut matches: Vec<_> = hits
        .into_iter()
        .enumerate()
        .map(|(file, hits)| Match { file, hits, text: texts[file], path: paths[file] })
        .collect();
    let promise = |found: &Match| {
        let prior = if tree.sources[found.file].role == Role::Code { 1.0 } else { 0.4 };
        pointers.files[found.file] + prior * (found.text + found.path / 4.0)
    };
    matches.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
    let mut bytes = 0;
    matches.retain(|found| {
        bytes += tree.sources[found.file].text.len();
        bytes <= SHORTLIST_BYTES_MAX
    });
    matches.sort_by_key(|found| found.file);
    matches
}
