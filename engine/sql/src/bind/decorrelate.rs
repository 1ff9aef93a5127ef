//! Makes a correlated subquery fit to be joined: whatever reads the outer query's columns is lifted
//! out of its plan, to be evaluated in the join or after it.
//!
//! A condition gets past an aggregate by making the aggregate group by what the condition reads.

use std::collections::{BTreeSet, HashMap, HashSet};

use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_expr::utils::split_conjunction;
use datafusion_expr::{Expr, JoinType, LogicalPlan, Operator, binary_expr};
use weir_functions::{self as functions, Typed, literal};
use weir_types::{Column, SqlType};

use super::join::join_plan;
use super::{Binder, Relation};
use crate::compile::{Aggregate, Fence, JoinSide, equated, key_type};
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical::{self, Step};

#[derive(Default)]
pub struct Lifted {
    /// Reads no outer column.
    pub plan: LogicalPlan,
    /// Which of its rows belong to an outer row.
    pub conditions: Vec<Expr>,
    /// The columns that it no longer has, by id, as expressions over a joined row.
    values: HashMap<String, Expr>,
    /// For an aggregate without `GROUP BY`, which has a row even for an outer row that matches
    /// nothing: the conditions on that row, which apply after a left join.
    pub having: Option<Vec<Expr>>,
}

impl Lifted {
    /// An expression over the subquery's columns, as one over a joined row.
    pub fn value(&self, expr: &Expr) -> Result<Expr> {
        replace_ids(expr, &self.values)
    }

    pub fn is_computed_later(&self, id: &str) -> bool {
        self.values.contains_key(id)
    }
}

fn replace_ids(expr: &Expr, values: &HashMap<String, Expr>) -> Result<Expr> {
    let replaced = expr.clone().unalias().transform_up(|node| {
        Ok(logical::passed_id(&node)
            .and_then(|id| values.get(id))
            .cloned()
            .map_or(Transformed::no(node), Transformed::yes))
    })?;
    Ok(replaced.data)
}

/// Whether a plan is an aggregate without `GROUP BY`, under nothing but projections and filters.
pub fn has_one_row(plan: &LogicalPlan) -> bool {
    match (plan, logical::as_step(plan)) {
        (LogicalPlan::Projection(_) | LogicalPlan::Filter(_), _) => has_one_row(plan.inputs()[0]),
        (_, step) => step.and_then(Step::get).is_some_and(Aggregate::is_global),
    }
}

/// The smallest part of a plan that has the same values of `ids`. It leaves out earlier subqueries,
/// with which each further one would double the plan.
fn source_of<'p>(plan: &'p LogicalPlan, ids: &BTreeSet<&str>) -> &'p LogicalPlan {
    let input = match plan {
        LogicalPlan::Projection(projection) => &projection.input,
        LogicalPlan::Join(join) if join.join_type == JoinType::Left => &join.left,
        _ => return plan,
    };
    if logical::ids_of(input).filter(|id| ids.contains(id)).count() == ids.len() { source_of(input, ids) } else { plan }
}

pub struct Lifter<'l, 'a> {
    binder: &'l mut Binder<'a>,
    outer: &'l Relation,
    outer_ids: HashSet<&'l str>,
    span: Span,
}

impl<'l, 'a> Lifter<'l, 'a> {
    pub fn new(binder: &'l mut Binder<'a>, outer: &'l Relation, span: Span) -> Self {
        let named = outer.fields.iter().map(|field| field.column.name.as_str());
        Self { binder, outer, outer_ids: logical::ids_of(&outer.plan).chain(named).collect(), span }
    }

    fn reads_outer(&self, expr: &Expr) -> bool {
        logical::ids_in(expr).any(|id| self.outer_ids.contains(id))
    }

    pub fn is_correlated(&self, plan: &LogicalPlan) -> bool {
        let reads_outer = |step: &Step| step.operator.reads().iter().any(|id| self.outer_ids.contains(id));
        plan.expressions().iter().any(|expr| self.reads_outer(expr))
            || logical::as_step(plan).is_some_and(reads_outer)
            || plan.inputs().into_iter().any(|input| self.is_correlated(input))
    }

    /// With `keeps_empty`, an aggregate of no rows gives its row even if it is not correlated.
    pub fn lift(mut self, plan: &LogicalPlan, keeps_empty: bool) -> Result<Lifted> {
        let lifted = self.node(plan, has_one_row(plan) && (keeps_empty || self.is_correlated(plan)))?;
        let exprs = lifted.conditions.iter().chain(lifted.values.values()).chain(lifted.having.iter().flatten());
        self.refuse_unreadable(exprs.flat_map(logical::ids_in))?;
        Ok(lifted)
    }

    fn refuse_unreadable<'e>(&self, mut ids: impl Iterator<Item = &'e str>) -> Result<()> {
        let is_gone =
            |id: &&str| self.outer_ids.contains(id) && logical::ids_of(&self.outer.plan).all(|own| own != *id);
        match ids.find(is_gone).and_then(|id| self.outer.fields.iter().find(|field| field.column.name == id)) {
            Some(field) => Err(Diagnostic::new(self.span, format!("the subquery cannot read `{}` here", field.name))
                .hint("after GROUP BY it can read only the keys, and in the ON of an outer join only one side")),
            None => Ok(()),
        }
    }

    fn unsupported<T>(&self, what: &str) -> Result<T> {
        Err(Diagnostic::unsupported(self.span, format!("a subquery that reads the outer query's columns {what}"))
            .hint("write it as a join"))
    }

    fn node(&mut self, plan: &LogicalPlan, has_one_row: bool) -> Result<Lifted> {
        if !has_one_row && !self.is_correlated(plan) {
            return Ok(Lifted { plan: plan.clone(), ..Lifted::default() });
        }
        let step = logical::as_step(plan);
        if let Some(aggregate) = step.and_then(Step::get::<Aggregate>) {
            let input = self.node(plan.inputs()[0], false)?;
            return self.aggregate(aggregate, input, has_one_row);
        }
        match plan {
            LogicalPlan::Projection(projection) => {
                let input = self.node(&projection.input, has_one_row)?;
                self.projection(logical::ids_of(plan).zip(&projection.expr), input)
            }
            LogicalPlan::Filter(filter) => {
                let mut lifted = self.node(&filter.input, has_one_row)?;
                let local = self.take_correlated(&filter.predicate, &mut lifted)?;
                Ok(Lifted { plan: logical::filter(lifted.plan, local), ..lifted })
            }
            LogicalPlan::Join(join) => self.join(join),
            _ if step.is_some_and(|step| step.get::<Fence>().is_some()) => self.node(plan.inputs()[0], false),
            _ => self.unsupported("beneath a LIMIT, an OVER, a window, UNNEST or a set operation"),
        }
    }

    fn written_out(&mut self, expr: &Expr, lifted: &Lifted) -> Result<Expr> {
        let value = lifted.value(expr)?;
        self.binder.spend(self.binder.size(&value).0, self.span)?;
        Ok(value)
    }

    /// Passes on every column, since the lifted expressions may read any.
    fn projection<'e>(
        &mut self,
        outputs: impl Iterator<Item = (&'e str, &'e Expr)>,
        mut lifted: Lifted,
    ) -> Result<Lifted> {
        let mut added = Vec::new();
        for (id, expr) in outputs.filter(|(id, expr)| logical::passed_id(expr) != Some(id)) {
            let value = self.written_out(expr, &lifted)?;
            if lifted.having.is_some() || self.reads_outer(&value) {
                lifted.values.insert(id.to_owned(), value);
            } else {
                added.push((value, Column::new(id, self.binder.shared.ids.sql_type(id).clone())));
            }
        }
        Ok(Lifted { plan: logical::extend(lifted.plan, added)?, ..lifted })
    }

    /// Lifts the parts of a condition that must be, and gives the others.
    fn take_correlated(&mut self, condition: &Expr, lifted: &mut Lifted) -> Result<Vec<Expr>> {
        let mut local = Vec::new();
        for part in split_conjunction(condition) {
            let part = self.written_out(part, lifted)?;
            match &mut lifted.having {
                Some(having) => having.push(part),
                None if self.reads_outer(&part) => lifted.conditions.push(part),
                None => local.push(part),
            }
        }
        Ok(local)
    }

    fn join(&mut self, join: &datafusion_expr::Join) -> Result<Lifted> {
        let plain =
            logical::as_step(&join.right).filter(|step| step.get().is_some_and(|side: &JoinSide| side.as_of.is_none()));
        let Some(step) = plain else { return self.unsupported("in a temporal join") };
        let (mut lifted, right) = (self.node(&join.left, false)?, self.node(&step.inputs[0], false)?);
        let is_lifted = |side: &Lifted| !(side.conditions.is_empty() && side.values.is_empty());
        let mut on = join.filter.iter().map(|filter| self.written_out(filter, &lifted)).collect::<Result<Vec<_>>>()?;
        match join.join_type {
            JoinType::Inner => {
                lifted.conditions.extend(right.conditions);
                lifted.values.extend(right.values);
                on = on.pop().map_or(Ok(Vec::new()), |filter| self.take_correlated(&filter, &mut lifted))?;
            }
            JoinType::Right | JoinType::Full if is_lifted(&lifted) => return self.unsupported("in an outer join"),
            _ if !is_lifted(&right) && !on.iter().any(|filter| self.reads_outer(filter)) => {}
            JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti if right.values.is_empty() => {
                on.extend(right.conditions);
                lifted = self.by_outer_values(lifted, &mut on)?.0;
            }
            _ => return self.unsupported("in an outer join"),
        }
        let span = step.get::<JoinSide>().map_or(self.span, |side| side.span);
        let plan = join_plan(lifted.plan, right.plan, join.join_type, on, JoinSide::new(span))?;
        Ok(Lifted { plan, ..lifted })
    }

    fn aggregate(&mut self, aggregate: &Aggregate, mut input: Lifted, has_one_row: bool) -> Result<Lifted> {
        if aggregate.is_global() && !has_one_row {
            return self.unsupported("in an aggregate that is joined or aggregated again");
        }
        input.values.retain(|id, _| logical::Relational::reads(aggregate).contains(&id.as_str()));
        let (mut lifted, keys) = match self.by_equalities(&input)? {
            Some(grouped) => grouped,
            None => self.by_outer_values(input, &mut [])?,
        };
        let mut aggregate = aggregate.with_keys(keys);
        if has_one_row {
            lifted.having = Some(Vec::new());
            // Where no row matches, the join pads with NULL, which is the right result of all but a count.
            for measure in
                aggregate.measures_mut().iter_mut().filter(|measure| measure.function.name().contains("COUNT"))
            {
                let padded =
                    self.binder.shared.ids.column(SqlType { nullable: true, ..measure.output.sql_type.clone() });
                let operands = vec![logical::typed(&padded).into(), literal::number("0").at(self.span)?.into()];
                let count = functions::call("COALESCE", operands, &self.binder.context).at(self.span)?;
                lifted.values.insert(std::mem::replace(&mut measure.output, padded).name, count.expr);
            }
        }
        Ok(Lifted { plan: logical::step(aggregate, vec![lifted.plan])?, ..lifted })
    }

    /// If the outer columns are only equated with inner values, those values are the keys.
    fn by_equalities(&mut self, input: &Lifted) -> Result<Option<(Lifted, Vec<Column>)>> {
        let (mut conditions, mut keys, mut added) = (Vec::new(), Vec::new(), Vec::new());
        for condition in &input.conditions {
            if logical::ids_in(condition).all(|id| self.outer_ids.contains(id)) {
                conditions.push(condition.clone());
                continue;
            }
            let Some(([outer, inner], nulls_match)) = equated(condition, |id| self.outer_ids.contains(id)) else {
                return Ok(None);
            };
            let ids = &mut self.binder.shared.ids;
            let key = match (logical::passed_id(inner), key_type(inner, input.plan.schema())) {
                (Some(id), _) => Column::new(id, ids.sql_type(id).kind.clone()),
                (None, Some(sql_type)) => {
                    added.push((inner.clone(), ids.column(sql_type)));
                    added[added.len() - 1].1.clone()
                }
                (None, None) => return Ok(None),
            };
            let op = if nulls_match { Operator::IsNotDistinctFrom } else { Operator::Eq };
            conditions.push(binary_expr(outer.clone(), op, logical::column_expr(&key.name)));
            keys.push(key);
        }
        let lifted = Lifted { plan: logical::extend(input.plan.clone(), added)?, conditions, ..Lifted::default() };
        Ok(input.values.is_empty().then_some((lifted, keys)))
    }

    /// Otherwise the input is joined to each different value of the outer columns, and those are the keys.
    /// The expressions `above` are made to read them too.
    fn by_outer_values(&mut self, input: Lifted, above: &mut [Expr]) -> Result<(Lifted, Vec<Column>)> {
        let read = input.conditions.iter().chain(input.values.values()).chain(&*above).flat_map(logical::ids_in);
        let read: BTreeSet<_> = read.filter(|id| self.outer_ids.contains(id)).collect();
        self.refuse_unreadable(read.iter().copied())?;
        let source = source_of(&self.outer.plan, &read);
        let mut nodes = 0;
        source.apply(|node| {
            nodes += 100 + node.schema().fields().len();
            Ok(TreeNodeRecursion::Continue)
        })?;
        self.binder.spend(nodes, self.span)?;

        let ids = &mut self.binder.shared.ids;
        let mut copy = |id: &str| (logical::column_expr(id), ids.column(ids.sql_type(id).kind.clone()));
        let copies: Vec<_> =
            logical::ids_of(&self.outer.plan).filter(|id| read.contains(id)).map(|id| (id, copy(id))).collect();
        let renamed: HashMap<_, _> =
            copies.iter().map(|(id, (_, copy))| ((*id).to_owned(), logical::column_expr(&copy.name))).collect();
        for expr in above {
            *expr = replace_ids(expr, &renamed)?;
        }
        let copies: Vec<_> = copies.into_iter().map(|(_, copy)| copy).collect();
        let keys: Vec<_> = copies.iter().map(|(_, copy)| copy.clone()).collect();
        let is_same = |(outer, copy): &(Expr, Column)| {
            binary_expr(outer.clone(), Operator::IsNotDistinctFrom, logical::column_expr(&copy.name))
        };
        let conditions = copies.iter().map(is_same).collect();

        let outer = logical::project(source.clone(), [], copies)?;
        let distinct = logical::step(Aggregate::new(keys.clone(), Vec::new(), self.span), vec![outer])?;
        let on = input.conditions.iter().map(|condition| replace_ids(condition, &renamed)).collect::<Result<_>>()?;
        let joined = join_plan(input.plan, distinct, JoinType::Inner, on, JoinSide::new(self.span))?;
        let mut values: Vec<_> = input.values.iter().collect();
        values.sort_by_key(|(id, _)| *id);
        let value =
            |(id, value): (&String, _)| Ok((replace_ids(value, &renamed)?, Column::new(id, ids.sql_type(id).clone())));
        let plan = logical::extend(joined, values.into_iter().map(value).collect::<Result<_>>()?)?;
        Ok((Lifted { plan, conditions, ..Lifted::default() }, keys))
    }
}

impl Binder<'_> {
    /// A value of a subquery of one row, which is NULL if that row does not meet `conditions`.
    pub(super) fn value_if(&self, value: Typed, conditions: &[Expr], span: Span) -> Result<Typed> {
        let value = Typed::new(value.expr, value.sql_type.kind);
        match datafusion_expr::utils::conjunction(conditions.iter().cloned()) {
            Some(all) => {
                functions::case(vec![(Typed::new(all, weir_types::TypeKind::Boolean), value)], None, &self.context)
                    .at(span)
            }
            None => Ok(value),
        }
    }
}
