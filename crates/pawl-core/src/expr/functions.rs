//! Pawl's own numbers and times in an expression. CEL's operators cannot be overloaded, so the tree is rewritten once,
//! at load, to call [`OWN`] wherever a number or a time may be an operand.

use std::cmp::Ordering;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as op};
use cel::common::types::{CelBool, CelList, CelMap, CelString};
use cel::common::value::{CowVal, Val};
use cel::{ExecutionError, FunctionContext, IdedExpr};

use super::check::is_namespace;
use super::cost::{self, spend};
use super::number::{self, Exact, as_int, fraction, int, is_number};
use super::time::{ACCESSORS, Time};
use super::{arithmetic, format};
use crate::Number;

/// `@own(name, is_method, operands…)`.
pub(super) const OWN: &str = "@own";

const ARITHMETIC: [&str; 5] = [op::ADD, op::SUBSTRACT, op::MULTIPLY, op::DIVIDE, op::MODULO];
const ORDERINGS: [&str; 4] = [op::LESS, op::LESS_EQUALS, op::GREATER, op::GREATER_EQUALS];
const FUNCTIONS: [&str; 8] = [op::NEGATE, op::IN, "double", "duration", "int", "string", "timestamp", "uint"];
const SORT_BY: &str = "@sortByAssociatedKeys";
const METHODS: [&str; 4] = ["format", "sort", "sum", SORT_BY];
/// What a call costs that may read a calendar or a time zone.
const TIME_STEPS: u64 = 8;

/// The literals that CEL's `int` cannot hold. The tree names each by a variable.
pub(super) type Constants = Vec<(String, Box<dyn Val>)>;

/// Whether it is a function that CEL's own environment lacks.
pub(super) fn is_added(name: &str) -> bool {
    ["duration", "is_command", "json", "sql_only_reads", "sum", "timestamp", "url_is_local"].contains(&name)
        || ACCESSORS.contains(&name)
}

pub(super) fn rewrite(expr: &mut IdedExpr, constants: &mut Constants) {
    let children: Vec<&mut IdedExpr> = match &mut expr.expr {
        Expr::Literal(literal) => {
            if let Some(value) = number_in(literal) {
                expr.expr = constant(value, constants);
            }
            return;
        }
        Expr::Call(call) => {
            take_over(call);
            call.target.as_deref_mut().into_iter().chain(&mut call.args).collect()
        }
        Expr::Comprehension(each) => {
            vec![&mut each.iter_range, &mut each.accu_init, &mut each.loop_cond, &mut each.loop_step, &mut each.result]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => (map.entries.iter_mut())
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(pair) => vec![&mut pair.key, &mut pair.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Struct(_) | Expr::Ident(_) | Expr::Unspecified => Vec::new(),
    };
    children.into_iter().for_each(|child| rewrite(child, constants));
}

/// A float in the tree prints as it was written: [`super::literals`] has taken out the others.
fn number_in(literal: &LiteralValue) -> Option<Box<dyn Val>> {
    let number = match literal {
        LiteralValue::Double(float) => Number::from_f64(*float.inner())?,
        LiteralValue::UInt(whole) => Number::from_integer(*whole.inner()),
        _ => return None,
    };
    Some(number::of_number(&number))
}

fn constant(value: Box<dyn Val>, constants: &mut Constants) -> Expr {
    if let Some(whole) = as_int(&*value) {
        return Expr::Literal(LiteralValue::Int(whole.into()));
    }
    let name = format!("@number{}", constants.len());
    constants.push((name.clone(), value));
    Expr::Ident(name)
}

fn take_over(call: &mut CallExpr) {
    let name = match call.target.as_deref() {
        Some(target @ IdedExpr { expr: Expr::Ident(space), .. }) if is_namespace(target, &call.func_name) => {
            format!("{space}.{}", call.func_name)
        }
        _ => call.func_name.clone(),
    };
    let is_method = call.target.is_some() && name == call.func_name;
    let is_own = match is_method {
        true => METHODS.iter().chain(&ACCESSORS).any(|own| *own == name),
        false => {
            name.starts_with("math.") || ARITHMETIC.iter().chain(&ORDERINGS).chain(&FUNCTIONS).any(|it| *it == name)
        }
    };
    // A loop's own step, `@result + …`, must keep its shape for CEL to append in place.
    let is_step =
        matches!(call.args.first().map(|first| &first.expr), Some(Expr::Ident(name)) if name.starts_with('@'));
    if is_own && !is_step {
        let head = [LiteralValue::String(name.into()), LiteralValue::Boolean(is_method.into())];
        let head = head.into_iter().map(|value| IdedExpr { id: 0, expr: Expr::Literal(value) });
        let target = call.target.take().filter(|_| is_method).map(|target| *target);
        call.args = head.chain(target).chain(std::mem::take(&mut call.args)).collect();
        call.func_name = OWN.to_owned();
    }
}

pub(super) fn own<'b, 'v>(call: &mut FunctionContext<'b, 'v>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let mut operands = call.args.split_off(2);
    let (name, is_method) = (cost::text(&*call.args[0]), cost::flag(call, 1));
    let failed = |why: String| ExecutionError::function_error(name.trim_matches('_').trim_start_matches('@'), why);
    if let Some(answer) = answer(name, &operands.iter().map(AsRef::as_ref).collect::<Vec<_>>()) {
        return answer.map(CowVal::Owned).map_err(failed);
    }
    if let ("format", [text, values]) = (name, operands.as_slice())
        && let (Some(text), Some(values)) = (text.downcast_ref::<CelString>(), values.downcast_ref::<CelList>())
    {
        let spelt = format::operands(text.inner(), values).map_err(failed)?;
        operands = spelt.into_iter().map(CowVal::Owned).collect();
    }
    cost::call_builtin(call.ptx, name, is_method, operands)
}

/// `None` leaves the call to CEL.
fn answer<'v>(name: &str, operands: &[&(dyn Val + 'v)]) -> Option<Result<Box<dyn Val + 'v>, String>> {
    let time = |value: &dyn Val| value.downcast_ref::<Time>().copied();
    let wanted = if name == "math.@max" { Ordering::Greater } else { Ordering::Less };
    match (name, operands) {
        (_, &[a, b]) if ARITHMETIC.contains(&name) => Some(calculate(name, a, b)),
        (_, &[a, b]) if ORDERINGS.contains(&name) => Some(compare(name, a, b).map(flag)),
        (op::IN, &[item, all]) => Some(contains(item, all).map(flag)),
        ("math.@max" | "math.@min", _) => Some(match operands.first()?.downcast_ref::<CelList>() {
            Some(list) if operands.len() == 1 => arithmetic::extreme(wanted, list.inner().iter().cloned()),
            _ => arithmetic::extreme(wanted, operands.iter().map(|value| value.clone_as_boxed())),
        }),
        ("sort", &[items]) => sort(items, items),
        (SORT_BY, &[items, keys]) => sort(items, keys),
        ("sum", _) => Some(sum(operands)),
        (_, &[value, ref zone @ ..]) if ACCESSORS.contains(&name) => {
            let zone = match zone {
                [] => Ok(None),
                [zone] => zone.downcast_ref::<CelString>().map(|zone| Some(zone.inner())).ok_or(()),
                _ => Err(()),
            };
            Some(match (time(value), zone) {
                (Some(time), Ok(zone)) => spend(TIME_STEPS).and_then(|()| time.part(name, zone)).map(|it| int(it) as _),
                _ => Err(unfit(operands)),
            })
        }
        ("timestamp" | "duration", &[value]) => Some(to_time(name, value).map(|time| Box::new(time) as _)),
        ("timestamp" | "duration", _) => Some(Err(unfit(operands))),
        (_, &[value]) if is_number(value) => arithmetic::of_one(name, value).map(|answer| answer.map(|it| it as _)),
        ("int" | "uint" | "double", &[value]) if value.downcast_ref::<CelString>().is_some() => {
            Some(arithmetic::parse(name, cost::text(value)).map(|it| it as _))
        }
        (_, &[value]) => Some(match (name, time(value)?) {
            ("string", time) => Ok(Box::new(CelString::from(time.to_string()))),
            ("int", time @ Time::Timestamp(_)) => Ok(int(time.seconds())),
            (op::NEGATE, time @ Time::Duration(_)) => calculate(op::SUBSTRACT, &Time::Duration(0), &time),
            _ => Err(unfit(operands)),
        }),
        _ => None,
    }
}

fn flag<'v>(value: bool) -> Box<dyn Val + 'v> {
    Box::new(CelBool::from(value))
}

fn unfit(operands: &[&(dyn Val + '_)]) -> String {
    let kind = |value: &&dyn Val| if is_number(*value) { "number".into() } else { value.get_type().name().to_owned() };
    format!("it does not work on ({})", operands.iter().map(kind).collect::<Vec<_>>().join(", "))
}

fn calculate<'v>(operator: &str, a: &(dyn Val + 'v), b: &(dyn Val + 'v)) -> Result<Box<dyn Val + 'v>, String> {
    if is_number(a) && is_number(b) {
        return arithmetic::calculate(operator, a, b);
    }
    let times = a.downcast_ref::<Time>().zip(b.downcast_ref::<Time>());
    if let Some(time) = times.and_then(|(a, b)| Time::calculate(operator, *a, *b)) {
        return Ok(Box::new(time?));
    }
    let joined = a.as_adder().filter(|_| operator == op::ADD).and_then(|a| a.add(b).ok());
    joined.map(CowVal::into_owned).ok_or_else(|| unfit(&[a, b]))
}

fn compare<'v>(operator: &str, a: &(dyn Val + 'v), b: &(dyn Val + 'v)) -> Result<bool, String> {
    let order = match is_number(a) && is_number(b) {
        true => arithmetic::compare(a, b)?,
        false => a.as_comparer().and_then(|a| a.compare(b).ok()).ok_or_else(|| unfit(&[a, b]))?,
    };
    Ok(match operator {
        op::LESS => order.is_lt(),
        op::LESS_EQUALS => order.is_le(),
        op::GREATER => order.is_gt(),
        _ => order.is_ge(),
    })
}

fn contains<'v>(item: &(dyn Val + 'v), all: &(dyn Val + 'v)) -> Result<bool, String> {
    // No map has such a key.
    if item.downcast_ref::<Exact>().is_some() && all.downcast_ref::<CelMap>().is_some() {
        return Ok(false);
    }
    all.as_container().and_then(|all| all.contains(item).ok()).ok_or_else(|| unfit(&[item, all]))
}

/// CEL has no way to add up a list.
fn sum<'v>(operands: &[&(dyn Val + 'v)]) -> Result<Box<dyn Val + 'v>, String> {
    let list = if let [list] = operands { list.downcast_ref::<CelList>() } else { None };
    let items = list.ok_or_else(|| unfit(operands))?.inner();
    spend(items.len() as u64)?;
    items.iter().try_fold(int(0) as Box<dyn Val + 'v>, |total, item| calculate(op::ADD, &*total, &**item))
}

/// CEL can sort all but the numbers that it does not know.
fn sort<'v>(items: &(dyn Val + 'v), keys: &(dyn Val + 'v)) -> Option<Result<Box<dyn Val + 'v>, String>> {
    let (items, keys) = (items.downcast_ref::<CelList>()?, keys.downcast_ref::<CelList>()?);
    keys.inner().iter().any(|key| key.downcast_ref::<Exact>().is_some()).then(|| arithmetic::sort(items, keys))
}

/// `timestamp(value)` or `duration(value)`.
fn to_time(name: &str, value: &dyn Val) -> Result<Time, String> {
    spend(TIME_STEPS + cost::text(value).len() as u64)?;
    match (name, value.downcast_ref::<CelString>(), value.downcast_ref::<Time>()) {
        ("timestamp", Some(text), _) => Time::parse_timestamp(text.inner()),
        ("duration", Some(text), _) => Time::parse_duration(text.inner()),
        ("timestamp", _, Some(time @ Time::Timestamp(_))) | ("duration", _, Some(time @ Time::Duration(_))) => {
            Ok(*time)
        }
        ("timestamp", ..) if is_number(value) => Time::from_seconds(&fraction(value)?),
        _ => Err(unfit(&[value])),
    }
}
