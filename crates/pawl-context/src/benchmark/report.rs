//! The benchmark's output.
//!
//! It is canonical because every struct lists its fields in byte order, and holds no map and no float.

use std::ops::Add;

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::fraction::Fraction;
use super::manifest::{Case, FORMAT, VERSION};
use super::size::{Sizes, Texts};
use crate::{Filter, Pack, Tokenizer};

#[derive(Serialize)]
pub(crate) struct Report {
    cases: Vec<CaseReport>,
    format: &'static str,
    manifest_sha256: String,
    /// Of the sums over all cases, not a mean of their ratios. A manifest has at least one case.
    total: Option<Measures>,
    version: usize,
}

#[derive(Serialize)]
pub(super) struct CaseReport {
    case: String,
    emitted: Vec<String>,
    evidence: Vec<String>,
    filters: Vec<Filter>,
    limits: Limits,
    measures: Measures,
    missing_evidence: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pack: Option<String>,
    pack_sha256: String,
    question: String,
    relevant: Vec<String>,
    source: String,
    source_sha256: String,
    symbol: String,
    truncated: Truncated,
}

#[derive(Serialize)]
struct Limits {
    depth: usize,
    max_bytes: usize,
    max_nodes: usize,
}

/// Which limits kept something out.
#[derive(Serialize)]
struct Truncated {
    max_bytes: bool,
    max_nodes: bool,
}

#[derive(Clone, Copy, Serialize)]
struct Measures {
    bytes: Sizes,
    evidence_emitted: usize,
    evidence_recall: Fraction,
    evidence_required: usize,
    lexical_units: Sizes,
    nodes_emitted: usize,
    relevance_precision: Fraction,
    relevant_emitted: usize,
    tokens: Tokens,
}

#[derive(Clone, Copy, Serialize)]
struct Tokens {
    cl100k_base: Sizes,
    o200k_base: Sizes,
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Report {
    pub(super) fn new(manifest: &[u8], cases: Vec<CaseReport>) -> Self {
        let total = cases.iter().map(|case| case.measures).reduce(Add::add);
        Self { cases, format: FORMAT, manifest_sha256: sha256(manifest), total, version: VERSION }
    }
}

impl CaseReport {
    pub(super) fn new(case: &Case, source: &[u8], pack: Pack, with_pack: bool) -> Result<Self, String> {
        let prefix = format!("{}#", case.source);
        let nodes: Vec<_> =
            pack.nodes.iter().map(|node| (node.id.strip_prefix(&prefix).unwrap_or(&node.id), node.whole)).collect();
        let emitted: Vec<_> = nodes.iter().map(|(id, _)| (*id).to_owned()).collect();
        // A definition that was cut short may have lost the very line that made it evidence.
        let missing_evidence: Vec<_> =
            case.evidence.iter().filter(|id| !nodes.contains(&(id, true))).cloned().collect();
        let evidence_emitted = case.evidence.len() - missing_evidence.len();
        let relevant_emitted = emitted.iter().filter(|id| case.relevant.contains(id)).count();

        let texts = Texts { source: &String::from_utf8_lossy(source), question: &case.question, pack: &pack.text };
        let measures = Measures {
            bytes: texts.bytes(),
            evidence_emitted,
            evidence_recall: Fraction::new(evidence_emitted, case.evidence.len()),
            evidence_required: case.evidence.len(),
            lexical_units: texts.lexical_units(),
            nodes_emitted: emitted.len(),
            relevance_precision: Fraction::new(relevant_emitted, emitted.len()),
            relevant_emitted,
            tokens: Tokens {
                cl100k_base: texts.tokens(Tokenizer::Cl100kBase)?,
                o200k_base: texts.tokens(Tokenizer::O200kBase)?,
            },
        };
        Ok(Self {
            case: case.name.clone(),
            emitted,
            evidence: case.evidence.clone(),
            filters: case.filters.clone(),
            limits: Limits { depth: case.depth, max_bytes: case.bytes_max, max_nodes: case.nodes_max },
            measures,
            missing_evidence,
            pack_sha256: sha256(pack.text.as_bytes()),
            question: case.question.clone(),
            relevant: case.relevant.clone(),
            source: case.source.clone(),
            source_sha256: sha256(source),
            symbol: case.symbol.clone(),
            truncated: Truncated {
                max_bytes: pack.left_out.over_budget > 0,
                max_nodes: pack.left_out.over_node_limit > 0,
            },
            pack: with_pack.then_some(pack.text),
        })
    }
}

impl Add for Measures {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let evidence_emitted = self.evidence_emitted + other.evidence_emitted;
        let evidence_required = self.evidence_required + other.evidence_required;
        let nodes_emitted = self.nodes_emitted + other.nodes_emitted;
        let relevant_emitted = self.relevant_emitted + other.relevant_emitted;
        Self {
            bytes: self.bytes + other.bytes,
            evidence_emitted,
            evidence_recall: Fraction::new(evidence_emitted, evidence_required),
            evidence_required,
            lexical_units: self.lexical_units + other.lexical_units,
            nodes_emitted,
            relevance_precision: Fraction::new(relevant_emitted, nodes_emitted),
            relevant_emitted,
            tokens: Tokens {
                cl100k_base: self.tokens.cl100k_base + other.tokens.cl100k_base,
                o200k_base: self.tokens.o200k_base + other.tokens.o200k_base,
            },
        }
    }
}
