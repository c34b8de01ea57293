//! What an expression or a schema may cost. Bounding that changes no answer, and no way of spending escapes it.

use pawl_core::limits::EXPRESSION_DEPTH_MAX;
use pawl_core::{Expr, Json, Schema, Scope};

fn evaluate(source: &str, args: &Json) -> Result<String, String> {
    let value = Expr::compile(source).and_then(|expr| expr.evaluate(&Scope::default().with("args", args)));
    value.map(|value| value.canonical()).map_err(|error| error.0)
}

#[test]
fn every_metered_form_gives_its_usual_value_or_error() {
    let args = crate::parse(r#"{"l":[3,1,3],"m":{"k":"a,b"},"s":"a-b"}"#);
    for (source, value) in [
        ("args.l.map(x, [x + 1, {'x': x}])[1]", r#"[2,{"x":1}]"#),
        ("args.l.filter(x, x > 1).size() + size(args.s)", "5"),
        ("[args.l.exists_one(x, x == 1), args.l.all(x, x in args.l), 'k' in args.m]", "[true,true,true]"),
        ("args.l.distinct().sortBy(x, -x) + lists.range(2)", "[3,1,0,1]"),
        ("args.m['k'].split(',').join('+').replace('a', 'xx', 1)", r#""xx+b""#),
        ("[args.s.indexOf('b'), args.s.lastIndexOf('a', 1), math.abs(-2)]", "[2,0,2]"),
        ("[args.s.matches('^\\\\w-'), matches(args.s, '^b')]", "[true,false]"),
        ("[args.?none.orValue(1), args.?m.k.optMap(k, k + '!').value(), ?args.l[?9]]", r#"[1,"a,b!"]"#),
        ("has(args.m.k) && (args.none || true)", "true"),
    ] {
        assert_eq!(evaluate(source, &args).as_deref(), Ok(value), "{source}");
    }
    for (source, why) in [("args.s.matches('(')", "not a valid regex"), ("args.l.split(1)", "'split'")] {
        let error = evaluate(source, &args).unwrap_err();
        assert!(error.contains(why) && !error.contains('@'), "{source}: {error}");
    }
}

#[test]
fn no_way_of_spending_escapes_it() {
    let (list, text) = (Json::Array(vec!["x".into(); 20_000]), "a".repeat(8 << 20));
    let args = Json::object([("l", list), ("s", text.into())]);
    let doubled = format!("[args.s]{}", ".map(s, s + s)".repeat(20));
    for (source, why) in [
        ("args.l.exists(a, args.l.exists(b, true) && false) || true", "steps"),
        ("args.l.all(x, args.s.startsWith('a'))", "steps"),
        ("args.l.distinct()", "steps"),
        ("args.s.indexOf(args.s + 'b')", "steps"),
        ("args.s.matches(args.s)", "steps"),
        ("args.l.map(x, args.s)", "bytes"),
        ("args.l.map(x, {'all': args})", "bytes"),
        ("args.l.exists(x, args.?s.orValue('') == '')", "bytes"),
        ("args.s.replace('a', args.s)", "bytes"),
        ("args.l.join(args.s)", "bytes"),
        ("args.s.split('a')", "bytes"),
        (&doubled, "bytes"),
    ] {
        let error = evaluate(source, &args).unwrap_err();
        assert!(error.contains(why) && error.contains("give it less data"), "{source}: {error}");
    }
    assert_eq!(evaluate("args.l.all(x, x.matches('^\\\\w{1,64}$'))", &args).as_deref(), Ok("true"));
}

/// A test's thread has the 2 MiB of stack that a worker of Tokio's has.
#[test]
fn every_kind_of_depth_is_refused_before_the_stack_ends() {
    let most = usize::from(EXPRESSION_DEPTH_MAX);
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{'k': ", "}"),
        ("string(", ")"),
        ("", " + 'a'"),
        ("", ".trim()"),
        ("false ? '' : ", ""),
    ] {
        let nested = |depth| evaluate(&format!("{}'a'{}", open.repeat(depth), close.repeat(depth)), &Json::Null);
        assert_eq!(nested(most - 1).err(), None, "{open}{close}");
        assert!(nested(1000).unwrap_err().contains("levels deep"), "{open}{close}");
    }
    let chain = format!("'a'{}", ".replace('a', 'b')".repeat(most - 1));
    assert_eq!(evaluate(&chain, &Json::Null).as_deref(), Ok(r#""b""#));
}

#[test]
fn ordinary_loops_fit() {
    let of = |count| Json::Array(vec![Json::object([("id", "a-name".into())]); count]);
    assert_eq!(evaluate("size(args.filter(x, x.id != '').map(x, x.id))", &of(100_000)).as_deref(), Ok("100000"));
    let ids = Json::Array(vec!["a-name".into(); 1000]);
    assert_eq!(evaluate("args.all(x, args.exists(y, x == y))", &ids).as_deref(), Ok("true"));
}

#[test]
fn an_error_at_the_bottom_of_a_tree_is_found_without_trying_every_way_down() {
    let node = r##"{"properties": {"of": {"$ref": "#"}}, "type": "object"}"##;
    let tree = |leaf: &str| crate::parse(&format!("{}{leaf}{}", r#"{"of":"#.repeat(60), "}".repeat(60)));
    for draft in ["https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-04/schema#"] {
        for (word, other, told) in [
            ("anyOf", node.to_owned(), "args: the value is not valid under any"),
            (
                "oneOf",
                node.replace(r#""type""#, r#""required": ["x"], "type""#),
                "args: the value is not valid under any",
            ),
            ("allOf", node.to_owned(), r#".of.of: a number is not of type "object""#),
        ] {
            let schema = format!(r#"{{"$schema": "{draft}", "{word}": [{node}, {other}]}}"#);
            let schema = Schema::compile(&crate::parse(&schema)).unwrap();
            assert_eq!(schema.check(&tree("{}"), "args"), Ok(()));
            let error = schema.check(&tree("1"), "args").unwrap_err();
            assert!(error.contains(told), "{word}: {error}");
        }
    }
}

#[test]
fn an_open_slot_is_excused_beside_a_branch_and_the_branch_is_not() {
    let schema = r##"{"required": ["slot"], "properties": {"slot": {}}, "unevaluatedProperties": false,
        "oneOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"properties": {"n": {"type": "integer"}}}}}"##;
    let schema = Schema::compile(&crate::parse(schema)).unwrap();
    let check = |args| schema.check_leaving(&crate::parse(args), "args", &["slot".to_owned()]).is_ok();
    assert_eq!([r#"{"n": 1}"#, r#"{"n": "1"}"#].map(check), [true, false]);
}
