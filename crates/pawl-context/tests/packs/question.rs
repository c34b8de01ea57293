//! Each thing that a question offers leads to the code, when the budget has room for little else.

use pawl_context::pack;

use crate::project::{Project, filler, paths};

#[track_caller]
fn shows(project: &Project, question: &str, line: &str) {
    let pack = project.ask(question, 220);
    assert!(pack.text.contains(line), "{question:?} gave:\n{}", pack.text);
}

fn amid_filler(code: &str) -> String {
    format!("{}{code}\n\n{}", filler(20), filler(20))
}

#[test]
fn words_in_any_form() {
    let project = Project::new(&[("a.py", &amid_filler("def run():\n    return maxRetries > 3\n"))]);
    shows(&project, "Why does it stop retrying?", "maxRetries");
    shows(&project, "--max-retries is ignored", "maxRetries");
}

#[test]
fn a_qualified_name_picks_among_namesakes() {
    let class =
        |name| format!("class {name}:\n    def close(self):\n        return {}\n\n{}", str::len(name), filler(9));
    let project = Project::new(&[("a.py", &(class("Door") + &class("LineItem") + &class("Socket")))]);
    shows(&project, "line_item.close() hangs", "return 8");
    shows(&project, "Socket::close hangs", "return 6");
}

#[test]
fn an_error_string_beats_the_same_words_in_another_order() {
    let jumbled = "def one():\n    print('account the was closed already for writing')\n\n\n";
    let exact = "def two(name):\n    print(f'{name}: the account was already closed for writing')\n";
    let project = Project::new(&[("a.py", &(jumbled.repeat(5) + exact))]);
    shows(&project, "savings: the account was already closed for writing", "def two");
}

#[test]
fn a_path_picks_among_files_of_one_name() {
    let project = Project::new(
        &["shop", "bank", "post"].map(|it| format!("src/{it}/main.py")).each_ref().map(|it| (it.as_str(), "x = 1\n")),
    );
    for question in ["look at bank/main.py", r"look at C:\work\src\bank\main.py", "look at src.bank.main"] {
        assert_eq!(project.ask(question, 900).spans[0].path, "src/bank/main.py", "{question}");
    }
}

#[test]
fn a_stack_trace_in_each_language() {
    let many = |template: &str| (0..60).map(|n| template.replace('N', &n.to_string())).collect::<String>();
    let project = Project::new(&[
        ("app/a.py", &many("def step(x):\n    return N\n\n")),
        ("app/b.js", &many("function step(x) {\n  return N;\n}\n")),
        ("app/c.go", &many("func step() int {\n\treturn N\n}\n")),
        ("app/d.rs", &many("fn step() -> u8 {\n    return N;\n}\n")),
    ]);
    for (trace, path) in [
        ("  File \"/srv/app/a.py\", line 122, in step", "app/a.py"),
        ("    at step (/srv/app/b.js:122:3)", "app/b.js"),
        ("main.step()\n\t/srv/app/c.go:122 +0x1d", "app/c.go"),
        ("thread 'main' panicked at app/d.rs:122:5:", "app/d.rs"),
    ] {
        let pack = project.ask(&format!("It crashes\n\n{trace}"), 150);
        assert!(pack.spans.iter().any(|it| it.path == path && (it.start..=it.end).contains(&122)), "{}", pack.text);
    }
}

#[test]
fn a_frame_from_another_version_is_found_by_its_function() {
    let project = Project::new(&[("app/a.py", &amid_filler("def settle():\n    return 1 / 0\n"))]);
    shows(&project, "Crash\n\nFile \"app/a.py\", line 2, in settle", "1 / 0");
}

#[test]
fn callees_and_callers_that_share_no_word_with_the_question() {
    let project = Project::new(&[
        ("a.py", "from b import tidy\n\ndef export_invoice(x):\n    return tidy(x)\n"),
        ("b.py", &amid_filler("def tidy(x):\n    return x[1:]\n")),
        ("c.py", "from a import export_invoice as go\n\ndef nightly():\n    go(1)\n"),
    ]);
    let text = project.ask("export_invoice drops a character", 4_000).text;
    assert!(text.contains("x[1:]") && text.contains("def nightly") && !text.contains("spare"), "{text}");
}

#[test]
fn code_comes_before_tests_documents_and_vendored_copies() {
    let files =
        ["a/vendor/x.py", "docs/x.md", "src/x.py", "tests/x.py"].map(|path| (path, "def rounding():\n    pass\n"));
    assert_eq!(Project::new(&files).ask("rounding", 900).spans[0].path, "src/x.py");
}

#[test]
fn other_text_is_searched() {
    let project = Project::new(&[("a.py", &filler(9)), ("Tax.kt", "fun levy() = 1\n"), ("a.md", "保存に失敗\n")]);
    assert_eq!(paths(&project.ask("levy", 900)), ["Tax.kt"]);
    assert_eq!(paths(&project.ask("なぜ失敗する", 900)), ["a.md"]);
}

#[test]
fn a_definition_comes_whole_with_its_place_and_enclosing_signature() {
    let code = "class Cart(Base):\n    size = 1\n\n    # Before tax.\n    @cached\n    def subtotal(self):\n        return 2\n";
    assert_eq!(
        Project::new(&[("shop.py", code)]).ask("subtotal", 900).text,
        "== shop.py:4-7 in class Cart(Base)\n    # Before tax.\n    @cached\n    def subtotal(self):\n        return 2\n"
    );
}

#[test]
fn a_long_definition_is_whole_if_it_fits_and_else_says_where_it_was_cut() {
    let steps = "    total += 1\n".repeat(100);
    let project = Project::new(&[("a.py", &format!("def run(total):\n{steps}    needle()\n{steps}"))]);
    let whole = project.ask("needle", 8_000);
    assert_eq!((whole.spans.len(), whole.spans[0].start, whole.spans[0].end), (1, 1, 202));
    let cut = project.ask("needle", 300).text;
    assert!(cut.contains(" in def run(total) [run goes on to 202]\n") && cut.contains("needle()"), "{cut}");
}

#[test]
fn what_was_left_out_is_said() {
    let pack = Project::new(&[("a.py", &filler(50))]).ask("both", 1_000);
    assert!(pack.left_out.over_budget > 30 && pack.left_out.next[0].name.as_ref().unwrap().starts_with("spare"));
    let says = format!("== left out: {} over the budget", pack.left_out.over_budget);
    assert!(pack.text.lines().last().unwrap().starts_with(&says), "{}", pack.text);
}

#[test]
fn no_match_gives_an_empty_pack_and_no_question_an_error() {
    for project in [Project::new(&[("a.py", &filler(3))]), Project::new(&[])] {
        assert_eq!(project.ask("zebra ???", 900), Default::default());
        assert!(pack(&project.question(" \n")).unwrap_err().to_string().contains("the question is empty"));
    }
}

#[test]
fn the_same_files_give_the_same_pack_wherever_and_however_they_were_written() {
    let (code, names) = (filler(3), (0..40).map(|n| format!("m{n}/a.py")).collect::<Vec<_>>());
    let mut files: Vec<_> = names.iter().map(|name| (name.as_str(), code.as_str())).collect();
    let first = Project::new(&files).ask("left right", 2_000);
    files.reverse();
    assert_eq!(Project::new(&files).ask("left right", 2_000), first);
    assert!(first.left_out.over_budget > 0);
}

#[test]
fn the_best_file_is_found_in_a_tree_too_large_to_parse() {
    let project = Project::new(&[("z/last.py", "def needle():\n    return 1\n")]);
    let noise = format!("{}\n", "-".repeat(99)).repeat(9_000);
    for n in 0..6 {
        project.write(&format!("a/{n}.txt"), &noise);
    }
    assert_eq!(paths(&project.ask("needle", 900)), ["z/last.py"]);
}

#[test]
fn an_option_as_it_is_typed_beats_its_words() {
    let words: String = (0..9).map(|n| format!("def other{n}(parser):\n    parser.add(dry, run)\n\n\n")).collect();
    let project = Project::new(&[("a.py", &(words + "def options(parser):\n    parser.add('--dry-run')\n"))]);
    let text = project.ask("Give --dry-run a short form", 220).text;
    assert!(text.contains("'--dry-run'"), "{text}");
}

#[test]
fn words_that_a_name_writes_as_one() {
    let project = Project::new(&[("a.py", &amid_filler("def _showtotals_main():\n    return 7\n"))]);
    shows(&project, "It does not show totals", "return 7");
}

#[test]
fn a_helper_two_calls_away() {
    let code = "def export_invoice(x):\n    return tidy(x)\n\ndef tidy(x):\n    return chop(x)\n";
    let project =
        Project::new(&[("a.py", &format!("from b import chop\n{code}")), ("b.py", "def chop(x): return x[1:]\n")]);
    assert!(project.ask("export_invoice drops a character", 4_000).text.contains("x[1:]"));
}

#[test]
fn code_is_shown_without_a_long_docstring_if_both_do_not_fit() {
    let docstring = "    This goes on about nothing much.\n".repeat(30);
    let code = format!("def settle(debt):\n    \"\"\"\n{docstring}    \"\"\"\n    return debt.rounded()\n");
    let project = Project::new(&[("a.py", &code)]);
    let text = project.ask("settle gives a rounded debt", 400).text;
    assert!(text.contains("def settle(debt)") && text.contains("debt.rounded()") && !text.contains("much"), "{text}");
    assert_eq!(project.ask("settle gives a rounded debt", 4_000).spans.len(), 1);
}

#[test]
fn a_span_takes_in_a_gap_that_is_shorter_than_a_heading_and_the_blank_lines_after_it() {
    let code = format!("def one(needle): pass\nGAP = 1\ndef two(needle): pass\n\n\n{}", filler(3));
    let pack = Project::new(&[("a.py", &code)]).ask("needle", 900);
    assert_eq!(pack.text, "== a.py:1-5\ndef one(needle): pass\nGAP = 1\ndef two(needle): pass\n\n\n");
}

#[test]
fn the_place_of_a_first_import_comes_with_the_code() {
    let project = Project::new(&[("a.py", &format!("\"\"\"Odds and ends.\"\"\"\n{}", amid_filler("def needle(): 1")))]);
    assert!(project.ask("needle", 900).text.contains("Odds and ends"));
}

#[test]
fn a_type_that_the_question_writes_as_one_word() {
    let class =
        |name: &str| format!("class {name}:\n    def render(self):\n        return {}\n\n{}", name.len(), filler(9));
    let project = Project::new(&[("a.py", &(class("Between") + &class("IsNull") + &class("Like")))]);
    shows(&project, "isnull takes any value", "return 6");
}

#[test]
fn a_name_that_shortens_a_word() {
    let project = Project::new(&[("a.py", &amid_filler("def _calc_det(m):\n    return 7\n"))]);
    shows(&project, "The determinant is wrong", "return 7");
}

#[test]
fn a_helper_four_calls_behind_the_title() {
    let chain = [("export_invoice", "aa"), ("aa", "bb"), ("bb", "cc"), ("cc", "dd")];
    let chain: String = chain.map(|(from, to)| format!("def {from}(x):\n    return {to}(x)\n\n{}", filler(3))).concat();
    let project = Project::new(&[("a.py", &format!("{chain}def dd(x):\n    return x[1:]\n"))]);
    let text = project.ask("export_invoice drops a character", 4_000).text;
    assert!(text.contains("x[1:]") && !text.contains("def spare"), "{text}");
}

#[test]
fn a_handler_that_a_decorator_registers() {
    let handler =
        |kind: &str| format!("@draw.register({kind})\ndef _(it):\n    return {}\n\n{}", kind.len(), filler(9));
    let project = Project::new(&[("a.py", &(handler("Box") + &handler("Ellipse") + &handler("Line")))]);
    shows(&project, "Wrong size\n\n>>> draw(Ellipse(2))\n3", "return 7");
}

#[test]
fn near_duplicates_make_way_for_other_code() {
    let body =
        "    first = invoice.read()\n    second = first.clean()\n    third = second.check()\n    return third.save()\n";
    let project = Project::new(&[(
        "z.py",
        &format!("def other(invoice):\n{}", body.replace("    ", "    z_").replace("z_return", "return")),
    )]);
    for copy in 0..9 {
        project.write(&format!("a{copy}.py"), format!("def copy{copy}(invoice):\n{body}"));
    }
    let pack = project.ask("invoice", 400);
    assert_eq!(paths(&pack), ["a0.py", "z.py"], "{}", pack.text);
}
