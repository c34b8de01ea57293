//! The shipped corpus gives its golden report, and that report holds what it claims.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::run;

const RENEW: &str = "pawl context-benchmark benchmarks/context/manifest.tsv > benchmarks/context/golden.json";

fn corpus(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benchmarks/context").join(name)
}

fn golden() -> String {
    fs::read_to_string(corpus("golden.json")).unwrap()
}

fn case(name: &str) -> Value {
    let report: Value = serde_json::from_str(&golden()).unwrap();
    report["cases"].as_array().unwrap().iter().find(|case| case["case"] == name).unwrap().clone()
}

#[test]
fn the_corpus_gives_the_golden_bytes() {
    let report = serde_json::to_string(&run(&corpus("manifest.tsv"), false).unwrap()).unwrap() + "\n";
    assert!(report == golden(), "the report has changed; if that is meant, run `{RENEW}`");
}

/// Written again with sorted keys and no white space. A float is refused.
fn canonical(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(canonical).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key);
            let fields: Vec<_> = fields.iter().map(|(key, value)| format!("\"{key}\":{}", canonical(value))).collect();
            format!("{{{}}}", fields.join(","))
        }
        Value::Number(number) => number.as_u64().unwrap().to_string(),
        other => other.to_string(),
    }
}

#[test]
fn the_report_is_canonical_and_binds_the_manifest_the_sources_and_the_packs() {
    let text = serde_json::to_string(&run(&corpus("manifest.tsv"), true).unwrap()).unwrap();
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(canonical(&report), text);

    let sha256 = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
    assert_eq!(report["manifest_sha256"], sha256(&fs::read(corpus("manifest.tsv")).unwrap()));
    let unit = regex::Regex::new(r"[A-Za-z0-9_]+|\S").unwrap();
    for case in report["cases"].as_array().unwrap() {
        let source = fs::read_to_string(corpus(case["source"].as_str().unwrap())).unwrap();
        let (question, pack) = (case["question"].as_str().unwrap(), case["pack"].as_str().unwrap());
        assert_eq!(case["source_sha256"], sha256(source.as_bytes()));
        assert_eq!(case["pack_sha256"], sha256(pack.as_bytes()));
        let measures = &case["measures"];
        for (name, text) in [("source", source.as_str()), ("question", question), ("pack", pack)] {
            assert_eq!(measures["bytes"][name], text.len());
            assert_eq!(measures["lexical_units"][name], unit.find_iter(text).count());
            for (tokenizer, encoding) in [
                ("cl100k_base", tiktoken_rs::cl100k_base_singleton()),
                ("o200k_base", tiktoken_rs::o200k_base_singleton()),
            ] {
                assert_eq!(measures["tokens"][tokenizer][name], encoding.encode_ordinary(text).len());
                assert_eq!(measures["tokens"][tokenizer]["model_tokens"], true);
            }
        }
        assert_eq!(measures["lexical_units"]["model_tokens"], false);
    }
}

#[test]
fn the_corpus_keeps_a_case_that_the_node_limit_truncates() {
    let case = case("grace-node-limit");
    assert_eq!(case["truncated"], json!({"max_bytes": false, "max_nodes": true}));
    assert_eq!(case["measures"]["nodes_emitted"], case["limits"]["max_nodes"]);
    assert_eq!(case["measures"]["evidence_recall"], json!({"numerator": 1, "denominator": 2}));
}

#[test]
fn the_corpus_keeps_a_case_whose_pack_is_larger_than_its_source() {
    let bytes = &case("larger-than-source")["measures"]["bytes"];
    assert!(bytes["pack"].as_u64().unwrap() > bytes["source"].as_u64().unwrap());
}
