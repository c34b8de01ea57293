//! The budget is hard, and the spans tell the truth about the text.

use pawl_context::{Pack, Tokenizer, pack};
use proptest::prelude::*;

use crate::project::{Project, filler};

#[test]
fn tokens_are_counted_by_the_named_tokenizer() {
    let code = filler(80) + "def spare():\n    return spare1('<|endoftext|> 日本語のテキスト', spare2())\n";
    let project = Project::new(&[("a.py", &code)]);
    let encodings = [
        (Tokenizer::O200kBase, tiktoken_rs::o200k_base_singleton()),
        (Tokenizer::Cl100kBase, tiktoken_rs::cl100k_base_singleton()),
    ];
    for (tokenizer, encoding) in encodings {
        for tokens_max in [1, 20, 60, 500] {
            for mut request in [project.question("spare endoftext"), project.symbol("spare")] {
                (request.tokens_max, request.tokenizer) = (Some(tokens_max), tokenizer);
                let pack = pack(&request).unwrap();
                let tokens = encoding.encode_ordinary(&pack.text).len();
                assert!(tokens <= tokens_max && (tokens > 0 || tokens_max < 60), "{tokens} of {tokens_max}");
                assert_eq!(pack.tokens, Some(tokens));
            }
        }
    }
}

#[test]
fn the_default_byte_budget_gives_way_to_a_token_budget_but_a_named_one_holds() {
    let project = Project::new(&[("a.py", &filler(700))]);
    let mut request = project.question("both");
    assert!((31_000..=32_000).contains(&pack(&request).unwrap().text.len()));
    request.tokens_max = Some(100_000);
    assert!(pack(&request).unwrap().text.len() > 40_000);
    request.bytes_max = Some(500);
    assert!((300..=500).contains(&pack(&request).unwrap().text.len()));
    request.bytes_max = Some(0);
    assert!(pack(&request).unwrap_err().to_string().contains("give at least 1"));
}

/// Reads the text back by its spans: each is a heading and then exactly those lines, and no line comes twice.
fn check_spans(pack: &Pack, source: &str) {
    let (lines, mut text) = (source.lines().collect::<Vec<_>>(), pack.text.lines());
    let mut seen = std::collections::HashSet::new();
    for span in &pack.spans {
        assert!(text.next().unwrap().starts_with(&format!("== {}:{}-{}", span.path, span.start, span.end)));
        for number in span.start..=span.end {
            assert_eq!(text.next(), Some(lines[number - 1]));
            assert!(seen.insert(number));
        }
    }
    assert!(text.all(|line| line.starts_with("== left out: ")));
}

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "def f():", "class C(B):", "fn f() {", "impl T for C {", "function f() {", "func (c *C) f() {", "const g = () => {",
    "mod m {", "}", "f()", "self.g(x)", "C::f()", "import f", "use a::f;", "// f", "# f", "#[test]", "@f", "\"\"\"", "é日",
    "int f() {", "int C::f() {", "class C {", "struct API C {", "template <class T>", "#define f 1", "c->f()", "TEST(f) {",
    "(", ")", "x = ", "\n", "\n", "\n", "\n\n", "\n    ", "\n    ", " ", ";",
];

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_code_and_any_budget(
        fragments in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..400),
        path in prop::sample::select(&["a.rs", "a.py", "a.ts", "a.tsx", "a.js", "a.go", "a.java", "a.c", "a.cc", "a.cs", "a.txt"][..]),
        line in 0..90_usize,
        bytes_max in 1..1_500_usize,
    ) {
        let source = fragments.concat();
        let project = Project::new(&[(path, &source)]);
        let mut symbol = project.symbol("f");
        symbol.depth = 3;
        for mut request in [project.question(&format!("self C.f() at {path}:{line}")), symbol] {
            request.bytes_max = Some(bytes_max);
            match pack(&request) {
                Ok(pack) => {
                    prop_assert!(pack.text.len() <= bytes_max);
                    check_spans(&pack, &source);
                }
                Err(error) => prop_assert!(matches!(error, pawl_context::Error::UnknownSymbol { .. }), "{}", error),
            }
        }
    }
}
