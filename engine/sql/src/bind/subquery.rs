//! Subqueries, which all become joins. `IN` and `EXISTS`, as conditions of `WHERE` or `HAVING`, are
//! semi and anti joins. Any other subquery is summed up in one row for each outer row, and left-joined.

use datafusion_expr::{JoinType, LogicalPlan};
use weir_functions::{self as functions, Typed, literal};
use weir_operators::aggregate::AggregateDefinition;

use super::aggregate::BoundCall;
use super::decorrelate::{Lifter, has_one_row};
use super::join::join_plan;
use super::{Binder, Relation};
use crate::compile::{Aggregate, JoinSide, Sort};
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical;
use crate::syntax::ast::{Expr, ExprKind, Query};

pub fn is_subquery(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Subquery(_) | ExprKind::Exists(_) | ExprKind::InSubquery(_) | ExprKind::Any(..))
}

/// `[NOT] EXISTS` or `[NOT] IN`: the test, its query, and whether it is negated.
fn as_membership(expr: &Expr) -> Option<(&Expr, &Query, bool)> {
    match &expr.kind {
        ExprKind::Exists(query) | ExprKind::InSubquery(query) => Some((expr, query, false)),
        ExprKind::Operator("NOT") => as_membership(&expr.args[0]).map(|(test, query, negated)| (test, query, !negated)),
        _ => None,
    }
}

/// A subquery, and each value before its `IN` or `ANY` with the column that it is compared to.
struct Compared {
    rows: Relation,
    pairs: Vec<[Typed; 2]>,
}

impl Binder<'_> {
    /// Applies the condition of `WHERE` or `HAVING`.
    pub(super) fn filter(&mut self, relation: &mut Relation, condition: &Expr, clause: &str) -> Result<()> {
        let has_subquery = |part: &&Expr| !pending_subqueries(part, relation).is_empty();
        let parts = match has_subquery(&condition) {
            true => condition.find(&|part| !matches!(part.kind, ExprKind::Operator("AND"))),
            false => vec![condition],
        };
        let (later, plain): (Vec<_>, Vec<_>) = parts.into_iter().partition(has_subquery);
        for part in plain.into_iter().chain(later) {
            if let Some((test, query, negated)) = as_membership(part)
                && self.filter_by_join(relation, test, query, negated)?
            {
                continue;
            }
            self.subqueries(relation, &[part])?;
            let conditions = self.conditions(part, relation, clause)?;
            relation.map_plan(|plan| Ok(logical::filter(plan, conditions)))?;
        }
        Ok(())
    }

    /// Gives each subquery in `exprs` a value, unless it has one or is in an expression that has.
    pub(super) fn subqueries(&mut self, relation: &mut Relation, exprs: &[&Expr]) -> Result<()> {
        for expr in exprs {
            for subquery in pending_subqueries(expr, relation) {
                let value = match &subquery.kind {
                    ExprKind::Subquery(query) => self.scalar(relation, query, subquery.span)?,
                    ExprKind::Exists(query) => self.exists(relation, subquery, query, |_, _| Ok(Vec::new()))?,
                    ExprKind::InSubquery(query) => self.any(relation, subquery, query, "=")?,
                    ExprKind::Any(op, query) => self.any(relation, subquery, query, op)?,
                    _ => continue,
                };
                relation.resolve(subquery, value);
            }
        }
        Ok(())
    }

    /// Binds a query that may read the columns of `outer`.
    pub(super) fn inner_query(&mut self, outer: &Relation, query: &Query) -> Result<Relation> {
        self.environment.outer.push(outer.fields.clone());
        let relation = self.query(query);
        self.environment.outer.pop();
        relation
    }

    /// Each use of a subquery binds it anew, so that its columns have ids of their own.
    fn compared(&mut self, relation: &mut Relation, test: &Expr, query: &Query) -> Result<Compared> {
        self.subqueries(relation, &Vec::from_iter(&test.args))?;
        let mut rows = self.inner_query(relation, query)?;
        if let (ExprKind::Exists(_), Some(unlimited)) = (&test.kind, beneath_limit(&rows.plan)) {
            rows.plan = unlimited.clone();
        }
        let operands = match &test.args[..] {
            [Expr { kind: ExprKind::Row, args, .. }] if args.len() == rows.fields.len() => args,
            all => all,
        };
        if !operands.is_empty() && operands.len() != rows.fields.len() {
            let message = format!("the subquery of IN, ANY or ALL has {} columns", rows.fields.len());
            return Err(Diagnostic::new(query.span, message).hint("select one for each value that is compared"));
        }
        let values = self.exprs(operands, relation)?.into_iter();
        Ok(Compared {
            pairs: values.zip(&rows.fields).map(|(value, field)| [value, logical::typed(&field.column)]).collect(),
            rows,
        })
    }

    fn equalities(&self, pairs: &[[Typed; 2]], span: Span) -> Result<Vec<Typed>> {
        pairs.iter().map(|[value, column]| self.apply("=", [value, column], span)).collect()
    }

    /// Returns false, and does nothing, for a subquery that has a row even where nothing matches.
    fn filter_by_join(&mut self, relation: &mut Relation, test: &Expr, query: &Query, negated: bool) -> Result<bool> {
        let (Compared { rows, pairs }, span) = (self.compared(relation, test, query)?, test.span);
        if has_one_row(&rows.plan)
            && (negated || pairs.is_empty() || Lifter::new(self, relation, span).is_correlated(&rows.plan))
        {
            return Ok(false);
        }
        let mut conditions = self.equalities(&pairs, span)?;
        // `NOT IN` drops a row unless it surely differs from every row of the subquery.
        let may_be_unknown = negated && conditions.iter().any(|equal| equal.sql_type.nullable);
        if may_be_unknown && pairs.len() > 1 {
            for equal in conditions.iter_mut().filter(|equal| equal.sql_type.nullable) {
                *equal = self.apply("IS NOT FALSE", [&*equal], span)?;
            }
        }
        self.join_filtering(
            relation,
            &rows,
            conditions,
            if negated { JoinType::LeftAnti } else { JoinType::LeftSemi },
            span,
        )?;
        if may_be_unknown && pairs.len() == 1 {
            // A join of its own for the NULLs leaves the first one its key, and meets at most two different rows.
            let Compared { mut rows, pairs } = self.compared(relation, test, query)?;
            let [value, column] = &pairs[0];
            let is_null = vec![self.apply("IS NULL", [column], span)?];
            let is_null = logical::typed(&self.columns(&mut rows, is_null)?[0]);
            let unknown = match value.sql_type.nullable {
                true => self.apply("OR", [&self.apply("IS NULL", [value], span)?, &is_null], span)?,
                false => is_null,
            };
            self.join_filtering(relation, &rows, vec![unknown], JoinType::LeftAnti, span)?;
        }
        Ok(true)
    }

    fn join_filtering(
        &mut self,
        relation: &mut Relation,
        rows: &Relation,
        on: Vec<Typed>,
        kind: JoinType,
        span: Span,
    ) -> Result<()> {
        let lifted = Lifter::new(self, relation, span).lift(&rows.plan, false)?;
        let mut on = on.iter().map(|condition| lifted.value(&condition.expr)).collect::<Result<Vec<_>>>()?;
        on.splice(0..0, lifted.conditions);
        relation.map_plan(|plan| join_plan(plan, lifted.plan, kind, on, JoinSide::new(span)))
    }

    /// Aggregates a subquery's rows for each row of `relation`. Each function must give the value
    /// itself for one row, and NULL for none.
    fn sum_up<const N: usize>(
        &mut self,
        relation: &mut Relation,
        mut rows: Relation,
        mut calls: [(&str, Typed); N],
        span: Span,
    ) -> Result<[Typed; N]> {
        if !has_one_row(&rows.plan) {
            let mut measures = Vec::new();
            for (name, value) in &mut calls {
                let definition =
                    AggregateDefinition::find(name).ok_or_else(|| Diagnostic::internal(format!("no {name}")))?;
                let function = definition.resolve(false, std::slice::from_ref(&value.sql_type));
                let function = function.map_err(|message| Diagnostic::new(span, message))?;
                let measure = self.measure(
                    &mut rows,
                    BoundCall { function, arguments: vec![value.clone()], filter: None },
                    true,
                )?;
                *value = logical::typed(&measure.output);
                measures.push(measure);
            }
            rows.push(Aggregate::new(Vec::new(), measures, span))?;
        }
        let lifted = Lifter::new(self, relation, span).lift(&rows.plan, true)?;
        for (_, value) in &mut calls {
            let written_out = Typed::new(lifted.value(&value.expr)?, value.sql_type.clone());
            *value = self.value_if(written_out, lifted.having.as_deref().unwrap_or_default(), span)?;
        }
        relation
            .map_plan(|plan| join_plan(plan, lifted.plan, JoinType::Left, lifted.conditions, JoinSide::new(span)))?;
        Ok(calls.map(|(_, value)| value))
    }

    fn scalar(&mut self, relation: &mut Relation, query: &Query, span: Span) -> Result<Typed> {
        let rows = self.inner_query(relation, query)?;
        let [field] = &rows.fields[..] else {
            let message = format!("a subquery that is used as a value must have one column, not {}", rows.fields.len());
            return Err(Diagnostic::new(query.span, message));
        };
        let call = ("SINGLE_VALUE", logical::typed(&field.column));
        self.sum_up(relation, rows, [call], span).map(|[value]| value)
    }

    /// Whether a subquery has a row that meets the conditions which `wanted` gives.
    fn exists(
        &mut self,
        relation: &mut Relation,
        test: &Expr,
        query: &Query,
        wanted: impl FnOnce(&Self, &[[Typed; 2]]) -> Result<Vec<Typed>>,
    ) -> Result<Typed> {
        let Compared { mut rows, pairs } = self.compared(relation, test, query)?;
        let conditions = wanted(self, &pairs)?.into_iter().map(|condition| condition.expr);
        rows.map_plan(|plan| Ok(logical::filter(plan, conditions)))?;
        // Unlike a count, this does not change with each further row.
        let [found] = self.sum_up(relation, rows, [("MAX", literal::boolean(true))], test.span)?;
        self.apply("IS NOT NULL", [&found], test.span)
    }

    /// `value op ANY (query)`: true if it holds for some row, else unknown if it is for some row, and else false.
    fn any(&mut self, relation: &mut Relation, test: &Expr, query: &Query, op: &str) -> Result<Typed> {
        let (Compared { rows, pairs }, span) = (self.compared(relation, test, query)?, test.span);
        let is_equal = |binder: &Self, pairs: &[[Typed; 2]]| binder.equalities(pairs, span);
        let is_certain = self.equalities(&pairs, span)?.iter().all(|equal| !equal.sql_type.nullable);
        let (found, unknown) = match &pairs[..] {
            _ if op == "=" && is_certain => return self.exists(relation, test, query, is_equal),
            [[value, column]] => {
                let is_null = ("MAX", self.apply("IS NULL", [column], span)?);
                let (found, has_null) = if op == "=" {
                    let [has_null] = self.sum_up(relation, rows, [is_null], span)?;
                    (self.exists(relation, test, query, is_equal)?, has_null)
                } else {
                    let column = functions::comparable(value.clone(), column.clone(), &self.context).at(span)?.1;
                    let calls = [("MIN", column.clone()), ("MAX", column), is_null];
                    let [least, greatest, has_null] = self.sum_up(relation, rows, calls, span)?;
                    let [least, greatest] =
                        [self.apply(op, [value, &least], span)?, self.apply(op, [value, &greatest], span)?];
                    (self.apply("OR", [&least, &greatest], span)?, has_null)
                };
                // With no rows, `has_null` is NULL.
                let meets_a_row = self.apply("IS NOT NULL", [&has_null], span)?;
                let is_null = self.apply("AND", [&meets_a_row, &self.apply("IS NULL", [value], span)?], span)?;
                (found, self.apply("OR", [&has_null, &is_null], span)?)
            }
            _ if op == "=" => {
                let may_be_equal = |binder: &Self, pairs: &[[Typed; 2]]| {
                    is_equal(binder, pairs)?.iter().map(|equal| binder.apply("IS NOT FALSE", [equal], span)).collect()
                };
                (self.exists(relation, test, query, is_equal)?, self.exists(relation, test, query, may_be_equal)?)
            }
            _ => return Err(Diagnostic::unsupported(span, format!("`{op}` with ANY or ALL on several columns"))),
        };
        let branches = vec![(found, literal::boolean(true)), (unknown, literal::null())];
        functions::case(branches, Some(literal::boolean(false)), &self.context).at(span)
    }
}

/// The input of a `LIMIT` that tops a plan, if the plan has a row whenever that input has.
fn beneath_limit(plan: &LogicalPlan) -> Option<&LogicalPlan> {
    if let LogicalPlan::Projection(projection) = plan {
        return beneath_limit(&projection.input);
    }
    let step = logical::as_step(plan)?;
    step.get::<Sort>().filter(|sort| sort.start == 0 && sort.end != Some(0)).map(|_| &step.inputs[0])
}

/// The outermost subqueries of an expression that have no value yet.
fn pending_subqueries<'e>(expr: &'e Expr, relation: &Relation) -> Vec<&'e Expr> {
    let has_value = |part: &Expr| relation.resolved.contains_key(&std::ptr::from_ref(part));
    expr.find(&|part| has_value(part) || is_subquery(part)).into_iter().filter(|part| !has_value(part)).collect()
}
