//! Naming a symbol, and the limits on what comes with it.

use pawl_context::{Error, Filter, Request, pack};

use crate::project::Project;

fn ids(request: &Request) -> Vec<String> {
    pack(request).unwrap().nodes.into_iter().map(|node| node.id).collect()
}

fn chain() -> Project {
    Project::new(&[
        ("a.py", "from b import two\ndef one(): two()\n"),
        ("b.py", "from c import three\ndef two(): three()\n"),
        ("c.py", "from d import four\ndef three(): four()\n"),
        ("d.py", "from a import one\ndef four(): one()\n"),
    ])
}

#[test]
fn the_ways_to_name_a_definition() {
    let project = Project::new(&[
        ("shop/cart.py", "class Cart:\n    def add(self): pass\n\ndef add(): pass\ndef add(): pass\n"),
        ("bank.py", "def add(): pass\n"),
    ]);
    let roots = |symbol| {
        let mut request = project.symbol(symbol);
        request.depth = 0;
        ids(&request)
    };
    assert_eq!(roots("add"), ["bank.py#add", "shop/cart.py#Cart.add", "shop/cart.py#add", "shop/cart.py#add~2"]);
    for symbol in
        ["Cart.add", "Cart::add", "Cart.add()", "shop.cart.Cart.add", "cart.py#Cart.add", "./shop/cart.py#Cart.add"]
    {
        assert_eq!(roots(symbol), ["shop/cart.py#Cart.add"], "{symbol}");
    }
    for id in roots("add") {
        let mut request = project.symbol(&id);
        request.depth = 0;
        assert_eq!(ids(&request), [id]);
    }
}

#[test]
fn an_unknown_symbol_gets_the_nearest_names() {
    let error = pack(&chain().symbol("trhee")).unwrap_err();
    assert_eq!(error.to_string(), "no definition is named `trhee`; did you mean `c.py#three`?");
}

#[test]
fn depth_bounds_the_search_and_a_cycle_ends_it() {
    let project = chain();
    let mut request = project.symbol("one");
    request.filters = vec![Filter::Callees];
    for (depth, count) in [(0, 1), (1, 2), (2, 3), (16, 4)] {
        request.depth = depth;
        assert_eq!(ids(&request), ["a.py#one", "b.py#two", "c.py#three", "d.py#four"][..count]);
    }
    request.depth = 17;
    assert!(matches!(pack(&request), Err(Error::Invalid(_))));
}

#[test]
fn the_node_limit_takes_each_relation_in_turn_and_says_what_it_cut() {
    let code =
        "def root():\n    a()\n    b()\n    c()\ndef a(): pass\ndef b(): pass\ndef c(): pass\ndef top(): root()\n";
    let project = Project::new(&[("m.py", code)]);
    let mut request = project.symbol("root");
    request.nodes_max = 3;
    assert_eq!(
        pack(&request).unwrap().text,
        "== m.py:1-4\ndef root():\n    a()\n    b()\n    c()\n\
         == m.py:5-5 (callee of root)\ndef a(): pass\n\
         == m.py:8-8 (caller of root)\ndef top(): root()\n\
         == left out: 2 over the node limit; next: m.py:6-6 b, m.py:7-7 c\n"
    );
}

#[test]
fn a_symbol_larger_than_the_budget_is_cut_and_marked() {
    let project = Project::new(&[("m.py", &format!("def root():\n{}", "    pass\n".repeat(200)))]);
    let mut request = project.symbol("root");
    request.bytes_max = Some(300);
    let pack = pack(&request).unwrap();
    assert!(pack.text.contains("[root goes on to 201]\ndef root():\n"), "{}", pack.text);
    assert_eq!((pack.nodes[0].whole, pack.left_out.over_budget), (false, 1));
}

#[test]
fn a_filter_must_make_sense() {
    let project = Project::new(&[("a.go", "package a\nfunc f() {}\n")]);
    for (mut request, says) in
        [(project.symbol("f"), "Go does not offer"), (project.question("f"), "apply to a symbol")]
    {
        request.filters = vec![Filter::Implementations];
        assert!(pack(&request).unwrap_err().to_string().contains(says));
    }
}

#[test]
fn a_common_name_is_searched_up_to_a_limit_that_grows_with_the_node_limit() {
    let project = Project::new(&[
        ("core/a.py", "def subs(): pass\n"),
        ("tests/a.py", "from a import subs\ndef check(): subs()\n"),
    ]);
    let padding = format!("'''{}'''\n", format!("{}\n", "-".repeat(199)).repeat(4_500));
    for n in 0..7 {
        project.write(&format!("far/m{n}.py"), format!("from a import subs\ndef use(): subs()\n{padding}"));
    }
    let mut request = project.symbol("subs");
    let cut = pack(&request).unwrap();
    assert_eq!((cut.nodes.len(), cut.left_out.unsearched_files), (7, 2));
    assert!(
        cut.text.contains("def check") && cut.text.ends_with("== left out: 2 files not searched\n"),
        "{}",
        cut.text
    );
    request.nodes_max = 80;
    let whole = pack(&request).unwrap();
    assert_eq!((whole.nodes.len(), whole.left_out.unsearched_files), (9, 0));
}

#[test]
fn an_id_that_no_file_writes_is_found() {
    let project =
        Project::new(&[("a.js", "it('adds one', () => {});\nrun();\n"), ("a.rs", "impl Load for Store {}\n")]);
    for id in ["test_adds_one", "line-2", "Store+Load"] {
        assert!(ids(&project.symbol(id))[0].ends_with(id));
    }
}
