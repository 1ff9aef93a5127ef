//! `GROUP BY`, aggregate calls and `SELECT DISTINCT`.

use weir_functions::{self as functions, Typed};
use weir_operators::aggregate::{AggregateDefinition, AggregateFunction};

use super::group_window::{helper_column, is_window};
use super::grouping::{is_key, is_set_function};
use super::{Binder, Field, Relation};
use crate::compile::{Aggregate, Measure};
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical;
use crate::syntax::ast::{Call, Expr, ExprKind, Select};

/// Whether an expression is a call of an aggregate function, without `OVER`.
pub fn is_aggregate(expr: &Expr) -> bool {
    expr.call().is_some_and(|call| call.over.is_none() && AggregateDefinition::find(&call.function).is_some())
}

/// Refuses a call that only `GROUP BY`, or what is computed from its groups, can hold.
pub fn refuse_outside_grouping(expr: &Expr) -> Result<()> {
    let Some(call) = expr.call() else { return Ok(()) };
    let place = match expr {
        _ if is_set_function(expr) || helper_column(expr).is_some() => {
            "the select list or HAVING, outside any aggregate"
        }
        _ if is_window(expr) => "FROM, or directly in GROUP BY",
        _ if !is_key(expr) => "GROUP BY",
        _ => return Ok(()),
    };
    Err(Diagnostic::new(expr.span, format!("{} cannot be used here", call.function))
        .hint(format!("it belongs in {place}")))
}

/// An aggregate call, over the rows that it aggregates.
#[derive(Clone, PartialEq)]
pub struct BoundCall {
    pub function: AggregateFunction,
    pub arguments: Vec<Typed>,
    pub filter: Option<Typed>,
}

impl Binder<'_> {
    /// Groups the rows, if the query does. `results` are the expressions that may hold aggregates, besides `HAVING`.
    pub(super) fn aggregate(&mut self, relation: &mut Relation, select: &Select, results: &[&Expr]) -> Result<()> {
        let find = |wanted: fn(&Expr) -> bool| -> Vec<_> {
            results.iter().copied().chain(&select.having).flat_map(|expr| expr.find(&wanted)).collect()
        };
        let (calls, set_functions) = (find(is_aggregate), find(is_set_function));
        let helpers = find(|expr| helper_column(expr).is_some());
        if calls.len() + set_functions.len() + helpers.len() + select.group_by.len() == 0 && select.having.is_none() {
            return Ok(());
        }
        let (windows, group_by): (Vec<_>, Vec<_>) = select.group_by.iter().partition(|key| is_window(key));
        let key_exprs: Vec<_> = group_by.iter().flat_map(|key| key.find(&is_key)).collect();
        self.subqueries(relation, &[&key_exprs[..], &calls[..]].concat())?;
        let grouping = self.grouping(&group_by, relation)?;
        let mut keys = self.columns(relation, grouping.keys.clone())?;

        // Only now do results have values, so that none can be an argument of an aggregate.
        let mut resolved = Vec::new();
        let (mut bound, mut measures) = (Vec::new(), Vec::new());
        for expr in calls {
            let Some(call) = expr.call() else { continue };
            let call = self.aggregate_call(call, expr, relation)?;
            let at = bound.iter().position(|known| *known == call).unwrap_or(bound.len());
            if at == bound.len() {
                measures.push(self.measure(relation, call.clone(), keys.is_empty() && windows.is_empty())?);
                bound.push(call);
            }
            resolved.push((expr, logical::typed(&measures[at].output)));
        }
        self.expand(&grouping, &mut keys, relation)?;
        for call in set_functions {
            resolved.push((call, self.set_function(call, &grouping, &keys, relation)?));
        }
        resolved.extend(helpers.iter().copied().zip(self.group_window(&windows, &helpers, &mut keys, relation)?));
        resolved.into_iter().for_each(|(expr, value)| relation.resolve(expr, value));
        relation.group_keys = Some(grouping.keys.into_iter().zip(keys.iter().map(logical::typed)).collect());
        relation.push(Aggregate::new(keys, measures, select.span))
    }

    /// Computes a call's arguments, and gives its result a column.
    pub(super) fn measure(&mut self, relation: &mut Relation, call: BoundCall, is_global: bool) -> Result<Measure> {
        let BoundCall { function, arguments, filter } = call;
        let output = self.shared.ids.column(function.result_type(is_global || filter.is_some()));
        let has_filter = filter.is_some();
        let columns = self.columns(relation, arguments.into_iter().chain(filter).collect())?;
        let mut arguments: Vec<_> = columns.into_iter().map(|column| column.name).collect();
        Ok(Measure { function, filter: arguments.pop_if(|_| has_filter), arguments, output })
    }

    /// Binds the function, arguments and `FILTER` of a call, with or without `OVER`.
    pub(super) fn aggregate_call(&mut self, call: &Call, expr: &Expr, relation: &Relation) -> Result<BoundCall> {
        let (mut name, mut arguments) = (call.function.clone(), Vec::new());
        for arg in &expr.args {
            match (&arg.kind, name.as_str()) {
                (ExprKind::Symbol(words), own) => match (own, words.as_str()) {
                    ("COUNT", "*")
                    | ("ARRAY_AGG", "RESPECT NULLS")
                    | ("FIRST_VALUE" | "LAST_VALUE", "IGNORE NULLS") => {}
                    ("JSON_ARRAYAGG", "ABSENT ON NULL") | ("JSON_OBJECTAGG", "NULL ON NULL") => {}
                    _ => name = format!("{name}${}", words.replace(' ', "_")),
                },
                (_, "JSON_ARRAYAGG" | "JSON_OBJECTAGG") if name == "JSON_ARRAYAGG" || !arguments.is_empty() => {
                    let value = self.expr(arg, relation)?;
                    arguments.push(functions::call("JSON_STRING", vec![value.into()], &self.context).at(arg.span)?);
                }
                _ => arguments.push(self.expr(arg, relation)?),
            }
        }
        let definition = AggregateDefinition::find(&name).filter(|_| !expr.args.is_empty());
        let definition =
            definition.ok_or_else(|| Diagnostic::unsupported(expr.span, format!("this form of {}", call.function)))?;
        let types: Vec<_> = arguments.iter().map(|argument| argument.sql_type.clone()).collect();
        let function =
            definition.resolve(call.distinct, &types).map_err(|message| Diagnostic::new(expr.span, message))?;
        if call.function == "PERCENTILE" && arguments[1].constant().is_none() {
            return Err(Diagnostic::new(expr.args[1].span, "the percentage of PERCENTILE must be a constant"));
        }
        let filter = call.filter.as_ref().map(|filter| self.condition(filter, relation, "FILTER")).transpose()?;
        Ok(BoundCall { function, arguments, filter })
    }

    /// Keeps one row for each value of `output`.
    pub(super) fn distinct(&mut self, relation: &mut Relation, output: &[Field], span: Span) -> Result<()> {
        relation.push(Aggregate::new(output.iter().map(|field| field.column.clone()).collect(), Vec::new(), span))
    }
}
