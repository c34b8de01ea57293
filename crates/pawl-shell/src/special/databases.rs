//! Database clients, which pass if all that they are given is a plain query.

use crate::access::Access;
use crate::judgement::Rule;
use crate::marks;
use crate::walk::{Call, Walk};

const QUERY_STARTS: &str = "select show describe desc explain with table values \\l \\list \\conninfo \\x \\q .tables \
                            .schema .headers .header .mode .indexes .dump .databases";
const CHANGING_WORDS: &str = "insert update delete drop truncate alter create grant revoke merge into call copy setval \
                              nextval pg_terminate_backend pg_cancel_backend set_config lo_unlink dblink_exec writefile";

fn only_queries(sql: &str) -> bool {
    let sql = sql.to_ascii_lowercase();
    let starts_well = |statement: &str| {
        let first = statement.split_whitespace().next();
        first.is_none_or(|first| first.starts_with("\\d") || QUERY_STARTS.split(' ').any(|start| start == first))
    };
    let mut words = sql.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    !marks::is_unknown(&sql)
        && !sql.contains("\\g")
        && sql.split(';').all(starts_well)
        && !words.any(|word| CHANGING_WORDS.split(' ').any(|changing| changing == word))
}

pub(super) fn changes_data(sql: &str) -> bool {
    let first = sql.split_whitespace().next().unwrap_or_default();
    CHANGING_WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(first))
}

impl Walk<'_> {
    pub(super) fn sql(&mut self, call: &Call, _: &[String]) {
        let input = self.input.clone();
        let mut statements = call.arguments.values("-c --command -e --execute -q --query -Q");
        statements.extend(input.as_deref());
        let is_seen = (!statements.is_empty() || call.arguments.has("-l --list")) && !call.arguments.has("-f --file");
        // A query can still call a function that writes, so it is never taken to only read.
        self.raise(
            call,
            if is_seen && statements.into_iter().all(only_queries) { Rule::UnknownProgram } else { Rule::Database },
            "",
        );
    }

    pub(super) fn sqlite(&mut self, call: &Call, _: &[String]) {
        self.raise(call, Rule::Project, "");
        let Some((file, statements)) = call.operands.split_first() else { return };
        let queries = statements.iter().copied().chain(self.input.as_deref()).all(only_queries);
        self.touch(call, if queries { Access::Read } else { Access::Write }, &[file]);
    }
}
