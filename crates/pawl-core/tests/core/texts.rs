//! `sql_only_reads` and `url_is_local`.

use pawl_core::{Expr, Json, Scope};

/// Those of `texts` for which the function does not give `expected`.
fn wrong<'a>(function: &str, expected: bool, texts: &[&'a str]) -> Vec<&'a str> {
    let expr = Expr::compile(&format!("{function}(args)")).unwrap();
    let holds = |text: &str| expr.holds(&Scope::default().with("args", &Json::from(text))).unwrap();
    texts.iter().copied().filter(|text| holds(text) != expected).collect()
}

const NONE: [&str; 0] = [];

#[cfg(feature = "sql")]
#[test]
fn a_plain_query_only_reads() {
    let queries = [
        "select 1",
        "SELECT * FROM orders WHERE id IN (1, 2) AND NOT (a OR b) ORDER BY 1 LIMIT 5;",
        "-- a note\r\nselect /* delete */ 'a; drop table t', \"update\" from t -- ;",
        "select count(*), sum(o.total), pg_catalog.lower(name) from public.orders o group by 3 having max(x) > 1",
        "with recursive n(i) as (values (1) union all select i + 1 from n) select * from n",
        "select rank() over (partition by a order by b), count(*) filter (where a) from t join u using (id)",
        "select cast(a as varchar(10)), b::numeric(10, 2), extract(year from c), coalesce(d, 0), trim(e) from t",
        "select array['a'], x[1], j->>'k', a ~ '\\d+' from t where exists (select 1) and a = any(b) and c = $1",
        "select relname from pg_catalog.pg_class",
        "(select 1) union (select 2)",
        "select case when a then 1 end, now() - interval '1 day', 'it''s' from (select 1) as t(a)",
        "explain select 1",
        "explain (analyze, format json) select * from t",
        "table orders",
        "show search_path",
    ];
    assert_eq!(wrong("sql_only_reads", true, &queries), NONE);
}

#[cfg(feature = "sql")]
#[test]
#[rustfmt::skip]
fn what_may_change_something_does_not() {
    let texts = [
        "", ";", "-- select", "selec 1", "select (", "select 'a", "select 1 /* a",
        "insert into t values (1)", "drop table t", "begin", "set role x", "call f()", "copy t to stdout", "pragma x = 1",
        "select 1; select 2", "select 1; delete from t", "select 1 drop table t", "commit; select 1",
        "with d as (delete from t returning *) select * from d",
        "with a as (select 1) update t set b = 1",
        "select * from (with i as (insert into t values (1) returning *) select * from i) x",
        "select * into u from t", "select 1 into outfile 'a'", "select * from t for update",
        "explain analyze delete from t", "explain (analyze) create table u as select 1", "explain analyze execute p",
        "select nextval('s')", "select * from f()", "select 1 where x = (select pg_sleep(1))", "select mine.lower(a)",
        "select lower(f(a))", "select \"nextval\"('s')", "select f /* */ (1)", "select f(1) 'alias'", "select filter(1)",
        "select 1 order by f()", "select ('s'::regclass).nextval", "select p.pg_terminate_backend from unnest(a) p",
        "select 1 operator(mine.+) 2", "select [f](1)", "select @a := 1", "select * from t, lateral f(a)",
        "select * from rows from (f())", "select sum(a) over (order by f(b)) from t",
        "select (1).archive", "select @lower(');delete from t;--')", "select a, :lower(');delete from t;--')",
        // Other dialects end these strings and comments elsewhere.
        "select 'a\\', '; delete from t; -- '", "select $$; delete from t; $$", "select 1 /* /* */; delete from t; */",
        "select 1 /*!; delete from t */", "select 1 --1; delete from t", "select a['] ; delete from t; --']",
        "select 1 # '\n; delete from t; -- '", "select 1 -- a\r'\n; delete from t; -- '", "select `a'`; delete from t; -- '",
    ];
    assert_eq!(wrong("sql_only_reads", false, &texts), NONE);
}

#[cfg(feature = "sql")]
#[test]
fn long_and_deep_sql_is_answered() {
    let most = pawl_core::limits::SQL_BYTES_MAX - "select 1".len();
    assert_eq!(wrong("sql_only_reads", true, &[&format!("select 1{}", " ".repeat(most))]), NONE);
    let deep =
        ["(", "[", "+", "not ", "case ", "(select "].map(|part| format!("select {}", part.repeat(most / part.len())));
    for text in deep.iter().chain([&format!("select 1{}", " ".repeat(most + 1))]) {
        assert!(wrong("sql_only_reads", false, &[text]).is_empty());
    }
}

#[test]
#[rustfmt::skip]
fn only_this_machine_is_local() {
    let local = ["http://localhost", "HTTPS://a.LOCALHOST:1/b", "http://127.0.0.2:80?a", "http://[::1]:1/", "file:///a"];
    assert_eq!(wrong("url_is_local", true, &local), NONE);
    let others = [
        "", "localhost", "about:blank", "http://localhost.example", "http://localhost@a.example", "http://a.example#.localhost",
        "http://localhost:1@a.example", "http://a.example\\.localhost", "http://127.0.0.1.example", "http://10.0.0.1",
        "file://server/a", "file:////server/a", "javascript://localhost/", "- 0: [a](http://localhost/)",
    ];
    assert_eq!(wrong("url_is_local", false, &others), NONE);
}
