//! Searches every file, and picks those worth parsing.

use rustc_hash::FxHashMap;

use super::bm25::{Bm25, Document, Score};
use super::pointers::Pointers;
use super::{log_places, scale_to_code, scale_to_one};
use crate::limits::SHORTLIST_BYTES_MAX;
use crate::parallel;
use crate::parse::identifiers;
use crate::progress::Progress;
use crate::question::{Hit, Question, Scanner, TermKind, Terms};
use crate::tree::{Role, Source, Tree};

/// How a file as a whole matches. Scores are from 0 to about 1.
pub(super) struct Match {
    pub(super) file: usize,
    pub(super) hits: Vec<Hit>,
    pub(super) text: f64,
    pub(super) path: f64,
    /// Its text, for the question's first line alone.
    pub(super) title: f64,
    pub(super) sentences: f64,
    /// The logarithm of its place among the files of code, by their text.
    pub(super) place: f64,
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
    let [texts, paths] = [texts, paths].map(|documents| {
        let bm25 = Bm25::new(terms, &documents);
        documents.iter().map(|document| bm25.score(document)).collect::<Vec<_>>()
    });
    let is_code: Vec<_> = tree.sources.iter().map(|source| source.role == Role::Code).collect();
    let titles = scale_to_code(texts.iter().map(|score| score.title).collect(), &is_code);
    let sentences = scale_to_code(texts.iter().map(|score| score.sentences).collect(), &is_code);
    let [texts, paths] = [texts, paths].map(|scores| scale_to_one(scores.into_iter().map(Score::total).collect()));
    let places = log_places(&texts, (0..texts.len()).filter(|&file| is_code[file]).map(|file| texts[file]).collect());
    let definers = definers(tree, terms, &hits);

    let mut matches: Vec<_> = hits
        .into_iter()
        .enumerate()
        .map(|(file, hits)| Match {
            file,
            hits,
            text: texts[file],
            path: paths[file],
            title: titles[file],
            sentences: sentences[file],
            place: places[file],
        })
        .collect();
    let promise = |found: &Match| {
        let prior = if is_code[found.file] { 1.0 } else { 0.4 };
        pointers.files[found.file] + prior * (found.text + found.path / 4.0) + definers[found.file] / 2.0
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

/// For each file, how surely it is the one that defines an identifier of the question. In a large tree, the files that
/// use a name can crowd out that one.
fn definers(tree: &Tree, terms: &Terms, hits: &[Vec<Hit>]) -> Vec<f64> {
    let mut files = FxHashMap::<_, Vec<_>>::default();
    for (file, source) in tree.sources.iter().enumerate().filter(|(_, source)| source.role == Role::Code) {
        let Some(language) = source.language else { continue };
        for hit in hits[file].iter().filter(|hit| terms.all[hit.term as usize].kind == TermKind::Identifier) {
            let (line, files) = (source.line(hit.line as usize), files.entry(hit.term).or_default());
            let defines = |word| terms.identifier(word) == Some(hit.term) && language.may_define(line, word);
            if files.last() != Some(&file) && identifiers(line).any(defines) {
                files.push(file);
            }
        }
    }
    let mut strengths = vec![0.0_f64; hits.len()];
    for files in files.values() {
        files.iter().for_each(|&file| strengths[file] = strengths[file].max(1.0 / files.len() as f64));
    }
    strengths
}
