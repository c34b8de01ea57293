//! CEL expressions, checked as far as they can be when they are loaded.

mod arithmetic;
mod check;
pub mod command;
mod cost;
mod format;
mod functions;
mod literals;
mod meter;
mod number;
#[cfg(feature = "sql")]
mod sql;
mod stack;
mod template;
mod time;
mod url;
mod value;

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use cel::common::types::{CelBool, CelString};
use cel::common::value::{CowVal, Val};
use cel::{Context, Env, ExecutionError, FunctionContext, IdedExpr};
use serde::{Deserialize, Serialize};

use crate::limits::{EXPRESSION_BYTES_MAX, EXPRESSION_DEPTH_MAX};
use crate::nearest::cut;
use crate::{ActionId, Amount, Json, Labels, Time};

#[cfg(feature = "sql")]
use sql::only_reads as sql_only_reads;
pub use template::Template;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // Declaring can fail only on a name that is already there, and the tests call into each extension.
    _ = env.add_extension(cel::extensions::strings);
    _ = env.add_extension(cel::extensions::lists);
    _ = env.add_extension(cel::extensions::math);
    Arc::new(env)
});

static FUNCTIONS: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut context = Context::with_env(ENV.clone());
    cost::declare(&mut context, "json", json);
    cost::declare(&mut context, "sql_only_reads", |call| test_text(call, "sql_only_reads", sql_only_reads));
    cost::declare(&mut context, "url_is_local", |call| test_text(call, "url_is_local", |url| Ok(url::is_local(url))));
    cost::declare(&mut context, command::NAME, command::function);
    cost::declare(&mut context, functions::OWN, functions::own);
    cost::declare_meter(&mut context);
    context
});

fn json<'b, 'v>(call: &mut FunctionContext<'b, 'v>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    match call.args.as_slice() {
        [value] => value::to_json(&**value)
            .map(|json| CowVal::owned(CelString::from(json.canonical())))
            .map_err(|error| ExecutionError::function_error("json", error)),
        other => Err(ExecutionError::invalid_argument_count(1, other.len())),
    }
}

/// A function from one string to a boolean.
fn test_text<'b, 'v>(
    call: &mut FunctionContext<'b, 'v>,
    name: &str,
    test: fn(&str) -> Result<bool, String>,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let [value] = call.args.as_slice() else { return Err(ExecutionError::invalid_argument_count(1, call.args.len())) };
    let text = value.downcast_ref::<CelString>().ok_or_else(|| "it takes a string".to_owned());
    let answer = text.and_then(|text| test(text.inner()));
    answer.map(|it| CowVal::owned(CelBool::from(it))).map_err(|why| ExecutionError::function_error(name, why))
}

#[cfg(not(feature = "sql"))]
fn sql_only_reads(_: &str) -> Result<bool, String> {
    Err("it needs the feature `sql`, which this build of Pawl lacks".to_owned())
}

/// Why an expression could not be compiled or evaluated.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ExprError(pub String);

/// A compiled expression.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Expr(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: String,
    tree: IdedExpr,
    metered: IdedExpr,
    constants: functions::Constants,
    /// It spells out a number that no float holds.
    has_long_literal: bool,
    stack_bytes: usize,
    variables: Vec<String>,
}

/// The values that an expression can name. One is converted only if the expression names it.
#[derive(Clone, Default)]
pub struct Scope<'a> {
    values: Vec<(&'a str, Cow<'a, Json>)>,
    /// Those of [`Scope::TIMES`], as the clock read.
    times: Option<[Time; 2]>,
    /// See [`Scope::by_caller`].
    is_by_caller: bool,
}

impl<'a> Scope<'a> {
    /// The variables that need the clock.
    pub const TIMES: [&'static str; 2] = ["now", "called_at"];

    /// What every expression about a call can name.
    pub fn of_call(args: impl Into<Option<&'a Json>>, caller: &str, vars: impl Into<Option<&'a Json>>) -> Self {
        Self::default().with("args", args).with("vars", vars).with_owned("caller", Some(caller.into()))
    }

    /// Adds what the calling program has said of the call.
    #[must_use]
    pub fn in_run(self, run: &str, labels: &Labels) -> Self {
        self.with_owned("run", Some(run.into())).with_owned("labels", Some(labels.to_json()))
    }

    /// Adds the time. `called_at` is that too, unless the call was made earlier. Without the time, an expression that
    /// names either cannot be evaluated.
    #[must_use]
    pub fn at(self, now: Option<Time>, called_at: Option<Time>) -> Self {
        Self { times: now.map(|now| [now, called_at.unwrap_or(now)]), ..self }
    }

    /// Says whether a coding agent executes the call. Its `path` or `url` may then be one of several `paths` or `urls`.
    #[must_use]
    pub fn by_caller(self, is_by_caller: bool) -> Self {
        Self { is_by_caller, ..self }
    }

    /// For such a call, what `expr` would see if each of the several were its `path` or `url`.
    pub(crate) fn of_each_subject(&self, expr: &Expr) -> impl Iterator<Item = Self> {
        let args = self.get("args").filter(|_| self.is_by_caller);
        [("path", "paths"), ("url", "urls")].into_iter().flat_map(move |(one, several)| {
            let all = args.and_then(|args| args.get(several));
            let subjects = if let Some(Json::Array(subjects)) = all { &subjects[..] } else { &[] };
            // The list may be long, so it is not copied for an expression that has no use for it.
            let list = all.filter(|_| expr.source().contains(several));
            subjects.iter().map(move |subject| {
                let args = [(one, Some(subject)), (several, list)].into_iter();
                let args = args.filter_map(|(name, value)| Some((name.to_owned(), value?.clone())));
                let others = self.values.iter().filter(|(name, _)| *name != "args").cloned();
                Self { values: others.collect(), ..*self }.with_owned("args", Some(Json::Object(args.collect())))
            })
        })
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Json> {
        self.values.iter().find(|(other, _)| *other == name).map(|(_, value)| &**value)
    }

    #[must_use]
    pub fn with_action(self, id: &ActionId) -> Self {
        self.with_owned("action", Some(Json::object([("id", id.0.as_str().into())])))
    }

    #[must_use]
    pub fn with(self, name: &'a str, value: impl Into<Option<&'a Json>>) -> Self {
        self.set(name, value.into().map(Cow::Borrowed))
    }

    #[must_use]
    pub fn with_owned(self, name: &'a str, value: Option<Json>) -> Self {
        self.set(name, value.map(Cow::Owned))
    }

    fn set(mut self, name: &'a str, value: Option<Cow<'a, Json>>) -> Self {
        if let Some(value) = value {
            self.values.retain(|(other, _)| *other != name);
            self.values.push((name, value));
        }
        self
    }
}

impl Expr {
    pub fn compile(source: &str) -> Result<Self, ExprError> {
        if source.len() > EXPRESSION_BYTES_MAX {
            return Err(ExprError(format!("the expression is longer than {EXPRESSION_BYTES_MAX} bytes")));
        }
        let exact = literals::kept_whole(source);
        stack::with(stack::bytes_to_parse(&exact), || Self::parse(source, &exact))
    }

    fn parse(source: &str, exact: &str) -> Result<Self, ExprError> {
        let tree = ENV.parser().max_recursion_depth(EXPRESSION_DEPTH_MAX).parse(exact).map_err(|errors| {
            if errors.errors.iter().any(|error| error.to_string().contains("Recursion limit of")) {
                let why = "Each bracket, and each link of a chain such as `a + b + c`, is a level.";
                return ExprError(format!("the expression is over {EXPRESSION_DEPTH_MAX} levels deep. {why}"));
            }
            let first = errors.errors.first().map(|error| (cut(&error.msg), error.pos.0, error.pos.1));
            let (cause, line, column) = first.unwrap_or_default();
            ExprError(format!("this is not a CEL expression: {cause} (its line {line}, column {column})"))
        })?;
        let variables = check::free_variables(&tree)?;
        let (mut metered, mut constants) = (meter::metered(tree.clone()), Vec::new());
        functions::rewrite(&mut metered, &mut constants);
        let stack_bytes = stack::bytes_to_evaluate(&metered);
        let (has_long_literal, source) = (exact != source, source.to_owned());
        Ok(Self(Arc::new(Compiled { source, tree, metered, constants, has_long_literal, stack_bytes, variables })))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    pub fn names(&self, variable: &str) -> bool {
        self.0.variables.iter().any(|name| name == variable)
    }

    /// Refuses a variable that is not in `known`, and a field of `vars` that is not set.
    pub fn check(&self, known: &[&str], vars: &Json) -> Result<(), ExprError> {
        if let Some(name) = self.0.variables.iter().find(|name| !known.contains(&name.as_str())) {
            let hint = crate::did_you_mean(name, known.iter().copied());
            return Err(ExprError(format!("`{name}` does not exist here, only {}.{hint}", known.join(", "))));
        }
        match self.fields_of("vars").into_iter().find(|field| vars.get(field).is_none()) {
            None => Ok(()),
            Some(field) => {
                let hint = crate::did_you_mean(&field, vars.members().iter().map(|(name, _)| name.as_str()));
                Err(ExprError(format!("[vars] does not set `{field}`.{hint}")))
            }
        }
    }

    /// The fields that it reads straight from `variable`, less those that it tests with `has`.
    pub fn fields_of(&self, variable: &str) -> Vec<String> {
        check::fields(&self.0.tree, variable)
    }

    pub fn evaluate(&self, scope: &Scope<'_>) -> Result<Json, ExprError> {
        self.run(scope, &mut value::Numbers::Exact { met_long: false }, value::to_json)
    }

    /// Evaluates a budget's sum, which may be a third, as JSON cannot. `None` if it is negative or not a number.
    pub(crate) fn amount(&self, scope: &Scope<'_>) -> Result<Option<Amount>, ExprError> {
        self.run(scope, &mut value::Numbers::Exact { met_long: false }, |value| match value.downcast_ref() {
            Some(number::Exact::Repeating(fraction)) => Ok(Amount::from_fraction(fraction)),
            _ => value::to_json(value).map(|value| Amount::from_json(&value)),
        })
    }

    /// Evaluates a condition. The recipient may read 99.99999999999999999999 whole, or as the float 100, so the answer
    /// counts only if it is the same both ways. Whoever writes such digits in the condition means them.
    pub fn holds(&self, scope: &Scope<'_>) -> Result<bool, ExprError> {
        let mut numbers = value::Numbers::Exact { met_long: false };
        let answer = self.run(scope, &mut numbers, value::to_json)?;
        if numbers == (value::Numbers::Exact { met_long: true })
            && !self.0.has_long_literal
            && self.run(scope, &mut value::Numbers::Rounded, value::to_json)? != answer
        {
            return Err(self.failed("a number has too many digits to be compared safely"));
        }
        match answer {
            Json::Bool(holds) => Ok(holds),
            other => Err(self.failed(&format!("it gives {}, not true or false", other.kind()))),
        }
    }

    fn run<T: Send>(
        &self,
        scope: &Scope<'_>,
        numbers: &mut value::Numbers,
        convert: fn(&dyn Val) -> Result<T, String>,
    ) -> Result<T, ExprError> {
        let mut context = FUNCTIONS.new_inner_scope();
        for (name, json) in scope.values.iter().filter(|(name, _)| self.names(name)) {
            context.add_variable_as_val(*name, value::from_json(json, numbers));
        }
        for (name, at) in Scope::TIMES.into_iter().zip(scope.times.into_iter().flatten()) {
            if self.names(name) {
                let at = time::Time::from_clock(at).map_err(|why| self.failed(&why))?;
                context.add_variable_as_val(name, Box::new(at));
            }
        }
        for (name, value) in &self.0.constants {
            context.add_variable_as_val(name.as_str(), value.clone());
        }
        stack::with(self.0.stack_bytes, || {
            cost::evaluate(&self.0.metered, &context, convert).map_err(|cause| self.failed(&cause))
        })
    }

    fn failed(&self, cause: &str) -> ExprError {
        ExprError(format!("`{}` cannot be evaluated: {}", cut(self.source().trim()), cut(cause)))
    }
}

impl TryFrom<String> for Expr {
    type Error = ExprError;
    fn try_from(source: String) -> Result<Self, ExprError> {
        Self::compile(&source)
    }
}

impl From<Expr> for String {
    fn from(expr: Expr) -> Self {
        expr.source().to_owned()
    }
}
