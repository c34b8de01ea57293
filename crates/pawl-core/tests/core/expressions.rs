//! CEL over JSON, templates, and lengths of time.

use pawl_core::{Expr, Scope, Span, Template};

use crate::parse;

fn evaluate(source: &str, args: &str) -> Result<String, String> {
    let args = parse(args);
    let value = Expr::compile(source).and_then(|expr| expr.evaluate(&Scope::default().with("args", &args)));
    value.map(|value| value.canonical()).map_err(|error| error.0)
}

#[test]
fn numbers_behave_as_numbers() {
    for (source, args, value) in [
        ("args.n + 1", r#"{"n":3}"#, "4"),
        ("args.n == 3", r#"{"n":3.0}"#, "true"),
        ("args.n <= 20", r#"{"n":19.5}"#, "true"),
        ("args.n", r#"{"n":9007199254740993}"#, "9007199254740993"),
        ("{'n': args.n}", r#"{"n":1180591620717411303425}"#, r#"{"n":1180591620717411303425}"#),
        ("json(args)", r#"{"b":1.0,"a":[]}"#, r#""{\"a\":[],\"b\":1}""#),
        ("args.s.lowerAscii().split(',')", r#"{"s":"A,B"}"#, r#"["a","b"]"#),
        ("math.greatest(args.l.sort())", r#"{"l":[2,9,1]}"#, "9"),
        ("[args.l.sum(), [].sum()]", r#"{"l":[0.1,0.2,9007199254740993]}"#, "[9007199254740993.3,0]"),
    ] {
        assert_eq!(evaluate(source, args).as_deref(), Ok(value), "{source}");
    }
}

#[test]
fn only_a_list_of_numbers_has_a_sum() {
    for source in ["['1'].sum()", "[1, null].sum()", "'12'.sum()", "[1].sum(2)", "sum([1])"] {
        assert!(evaluate(source, "{}").is_err(), "{source}");
    }
}

#[test]
fn faults_are_errors_and_are_found_at_load_where_they_can_be() {
    for source in [
        "args.",
        "frobnicate(args)",
        "args.a.map(a, args.a.map(b, args.a.map(c, args.a.map(d, d))))",
        &"1+".repeat(9000),
    ] {
        assert!(Expr::compile(source).is_err(), "{source}");
    }
    let check =
        |source| Expr::compile(source).unwrap().check(&["args", "vars"], &parse(r#"{"small":1}"#)).unwrap_err().0;
    assert!(check("arg.n").contains("Did you mean `args`?") && check("vars.smal").contains("Did you mean `small`?"));
    for source in ["args.missing", "1 / args.n", "1e999999 + args.n", "[1][args.n + 5]"] {
        assert!(evaluate(source, r#"{"n":0}"#).unwrap_err().contains("cannot be evaluated"), "{source}");
    }
}

#[test]
fn a_value_is_never_read_as_a_template() {
    let args = parse(r#"{"a":"{{args.b}}","b":2}"#);
    let render = |source| Template::compile(source).unwrap().render(&Scope::default().with("args", &args)).unwrap();
    assert_eq!(render("<{{args.a}}> {{ {'x': {'y': '}}'}}.x.y }} {{args.b}}"), "<{{args.b}}> }} 2");
    assert!(Template::compile("{{args.a").is_err());
}

#[test]
fn a_template_passes_over_every_kind_of_string_and_comment() {
    for (source, text) in [
        (r"{{r'\'}}'", r"\'"),
        ("{{'''it's }}'''}}", "it's }}"),
        (r#"{{"""a"b""" + '\'}}'}}"#, r#"a"b'}}"#),
        ("{{1 // it's }} or {\n}}!", "1!"),
        ("{{1 // it's}}!", "1!"),
        ("{{''}}{{'//'}}", "//"),
    ] {
        assert_eq!(Template::compile(source).unwrap().render(&Scope::default()).as_deref(), Ok(text), "{source}");
    }
}

#[test]
fn lengths_of_time_read_as_people_write_them() {
    for (text, ms) in [
        ("500ms", 500),
        ("90s", 90_000),
        ("1h 30m", 5_400_000),
        ("1.5h", 5_400_000),
        ("7d", 604_800_000),
        (".5 d", 43_200_000),
        ("1s1w", 604_801_000),
    ] {
        let span: Span = text.parse().unwrap();
        assert_eq!((span.0.as_millis(), span.to_string().parse()), (ms, Ok(span)));
    }
    for text in ["", "10", "-1s", "1x", "s", "99999999w", "1h30", "1 30m", "1M", "1e3s"] {
        assert!(text.parse::<Span>().is_err(), "{text}");
    }
}
