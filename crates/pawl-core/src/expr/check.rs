//! Finds at load what CEL itself would report only on evaluation.

use cel::common::ast::{EntryExpr, Expr, LiteralValue};
use cel::{Context, IdedExpr};

use super::time::Time;
use super::{ENV, ExprError, functions};
use crate::limits::EXPRESSION_LOOPS_NESTED_MAX;

const TYPE_NAMES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
/// Only for suggestions: CEL's environment cannot be listed.
const COMMON_FUNCTIONS: &str = "contains double duration endsWith exists filter has indexOf int join json lowerAscii \
                                map matches replace size split sql_only_reads startsWith string substring sum timestamp \
                                trim upperAscii url_is_local";

/// The variables that an expression needs. Refuses a function that does not exist, a misspelt time, and loops nested too deep.
pub(super) fn free_variables(expr: &IdedExpr) -> Result<Vec<String>, ExprError> {
    let mut walk = Walk::default();
    walk.visit(expr, 0)?;
    Ok(walk.free)
}

#[derive(Default)]
struct Walk<'a> {
    bound: Vec<&'a str>,
    free: Vec<String>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, expr: &'a IdedExpr, loops: usize) -> Result<(), ExprError> {
        match &expr.expr {
            Expr::Ident(name) => {
                let known = name.starts_with('@') || TYPE_NAMES.contains(&name.as_str());
                if !known && !self.bound.contains(&name.as_str()) && !self.free.contains(name) {
                    self.free.push(name.clone());
                }
                return Ok(());
            }
            Expr::Call(call) => {
                if call.target.as_ref().is_some_and(|target| is_namespace(target, &call.func_name)) {
                    return call.args.iter().try_for_each(|arg| self.visit(arg, loops));
                }
                if call.func_name.starts_with(char::is_alphabetic) && !is_function(&call.func_name) {
                    let hint = crate::did_you_mean(&call.func_name, COMMON_FUNCTIONS.split_whitespace());
                    return Err(ExprError(format!("there is no function `{}`.{hint}", call.func_name)));
                }
                if let [IdedExpr { expr: Expr::Literal(LiteralValue::String(text)), .. }] = call.args.as_slice() {
                    match call.func_name.as_str() {
                        "timestamp" => _ = Time::parse_timestamp(text.inner()).map_err(ExprError)?,
                        "duration" => _ = Time::parse_duration(text.inner()).map_err(ExprError)?,
                        _ => {}
                    }
                }
            }
            Expr::Comprehension(each) => {
                if loops == EXPRESSION_LOOPS_NESTED_MAX {
                    return Err(ExprError(format!("it nests more than {EXPRESSION_LOOPS_NESTED_MAX} loops")));
                }
                self.visit(&each.iter_range, loops)?;
                self.visit(&each.accu_init, loops)?;
                let outer = self.bound.len();
                self.bound
                    .extend([each.iter_var.as_str(), &each.accu_var].into_iter().chain(each.iter_var2.as_deref()));
                self.visit(&each.loop_cond, loops + 1)?;
                self.visit(&each.loop_step, loops + 1)?;
                self.visit(&each.result, loops)?;
                self.bound.truncate(outer);
                return Ok(());
            }
            _ => {}
        }
        children(expr).into_iter().try_for_each(|child| self.visit(child, loops))
    }
}

/// Whether `target.function(…)` is a function with a dot in its name.
pub(super) fn is_namespace(target: &IdedExpr, function: &str) -> bool {
    matches!(&target.expr, Expr::Ident(space) if is_function(&format!("{space}.{function}")))
}

/// CEL has no way to ask, but it refuses to let a name be declared twice.
fn is_function(name: &str) -> bool {
    functions::is_added(name) || Context::with_env(ENV.clone()).add_function(name, || true).is_err()
}

pub(super) fn fields(expr: &IdedExpr, variable: &str) -> Vec<String> {
    let (mut pending, mut read, mut tested) = (vec![expr], Vec::new(), Vec::new());
    while let Some(expr) = pending.pop() {
        if let Expr::Select(select) = &expr.expr
            && matches!(&select.operand.expr, Expr::Ident(name) if name == variable)
        {
            if select.test { &mut tested } else { &mut read }.push(select.field.clone());
        }
        pending.extend(children(expr));
    }
    read.retain(|field| !tested.contains(field));
    read
}

pub(super) fn children(expr: &IdedExpr) -> Vec<&IdedExpr> {
    fn entry(entry: &EntryExpr) -> Vec<&IdedExpr> {
        match entry {
            EntryExpr::MapEntry(pair) => vec![&pair.key, &pair.value],
            EntryExpr::StructField(field) => vec![&field.value],
        }
    }
    match &expr.expr {
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::Comprehension(c) => vec![&c.iter_range, &c.accu_init, &c.loop_cond, &c.loop_step, &c.result],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => map.entries.iter().flat_map(|each| entry(&each.expr)).collect(),
        Expr::Struct(fields) => fields.entries.iter().flat_map(|each| entry(&each.expr)).collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    }
}
