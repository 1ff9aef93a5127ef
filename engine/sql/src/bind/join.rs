//! Joins in `FROM`: the names that they make visible, and their conditions.

use std::sync::Arc;

use datafusion_common::NullEquality;
use datafusion_expr::utils::conjunction;
use datafusion_expr::{Expr, JoinConstraint, JoinType, LogicalPlan};
use weir_functions::{self as functions, Typed};

use super::expr::{find_field, unknown_column};
use super::{Binder, Field, Relation};
use crate::compile::JoinSide;
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical;
use crate::syntax::ast::{Join, JoinCondition, JoinKind, Name, Path, TableKind};

impl Binder<'_> {
    pub(super) fn join(&mut self, join: &Join) -> Result<Relation> {
        let (mut left, span) = (self.table_ref(&join.left)?, join.right.span);
        let mut right = match &join.right.kind {
            TableKind::Function { name, .. } if name.text == "UNNEST" => return self.join_unnest(left, join),
            TableKind::Named { as_of: Some(time), .. } => {
                return Err(Diagnostic::unsupported(time.span, "a temporal join"));
            }
            TableKind::Subquery { lateral: true, .. } => {
                return Err(Diagnostic::unsupported(span, "a LATERAL subquery"));
            }
            _ => self.table_ref(&join.right)?,
        };
        let is_taken =
            |field: &&Field| !field.table.is_empty() && left.fields.iter().any(|own| own.table == field.table);
        if let Some(table) = right.fields.iter().find(is_taken).and_then(|field| field.table.last()) {
            return Err(Diagnostic::new(span, format!("two tables of this FROM are called `{table}`"))
                .hint("give one an alias"));
        }
        let shared = match &join.condition {
            JoinCondition::Using(names) => names.clone(),
            JoinCondition::Natural => common_names(&left, &right, span),
            JoinCondition::On(_) | JoinCondition::None => Vec::new(),
        };
        let mut conditions = Vec::new();
        if let JoinCondition::On(condition) = &join.condition {
            let both = Relation { fields: [&left.fields[..], &right.fields[..]].concat(), ..Relation::default() };
            conditions = self.conditions(condition, &both, "ON")?;
        }
        let mut keys = Vec::new();
        for name in &shared {
            let pair = [hide(&mut left, name)?, hide(&mut right, name)?];
            conditions
                .push(functions::call("=", pair.clone().map(Into::into).into(), &self.context).at(name.span)?.expr);
            keys.push(pair);
        }

        let (join_type, padded) = match join.kind {
            JoinKind::Inner => (JoinType::Inner, [false, false]),
            JoinKind::Left => (JoinType::Left, [false, true]),
            JoinKind::Right => (JoinType::Right, [true, false]),
            JoinKind::Full => (JoinType::Full, [true, true]),
        };
        let mut fields = Vec::new();
        for (side, is_padded) in [left.fields, right.fields].into_iter().zip(padded) {
            fields.extend(side.into_iter().map(|mut field| {
                field.column.sql_type.nullable |= is_padded;
                field
            }));
        }
        let mut joined = Relation::new(join_plan(left.plan, right.plan, join_type, conditions, span)?, Vec::new());
        let merged = keys.into_iter().map(|pair| self.merged_key(pair, join.kind).at(span)).collect::<Result<_>>()?;
        let merged = self.columns(&mut joined, merged)?;
        joined.fields =
            shared.iter().zip(merged).map(|(name, column)| Field::new(&name.text, column)).chain(fields).collect();
        Ok(joined)
    }

    /// The one column that stands for both sides' in `USING`.
    fn merged_key(&self, [mut left, mut right]: [Typed; 2], kind: JoinKind) -> functions::Result<Typed> {
        let common = functions::common_type([&left.sql_type, &right.sql_type])?;
        match kind {
            JoinKind::Inner | JoinKind::Left => functions::cast(left, &common.kind, &self.context),
            JoinKind::Right => functions::cast(right, &common.kind, &self.context),
            JoinKind::Full => {
                (left.sql_type.nullable, right.sql_type.nullable) = (true, true);
                functions::call("COALESCE", vec![left.into(), right.into()], &self.context)
            }
        }
    }
}

/// DataFusion's join, with every condition in its filter. `span` is the place that errors name.
pub fn join_plan(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    on: Vec<Expr>,
    span: Span,
) -> Result<LogicalPlan> {
    let (left, right) = (Arc::new(left), Arc::new(logical::step(JoinSide { span }, vec![right])?));
    let (constraint, nulls) = (JoinConstraint::On, NullEquality::NullEqualsNothing);
    Ok(LogicalPlan::Join(datafusion_expr::Join::try_new(
        left,
        right,
        Vec::new(),
        conjunction(on),
        kind,
        constraint,
        nulls,
        false,
    )?))
}

fn common_names(left: &Relation, right: &Relation, span: Span) -> Vec<Name> {
    let is_common =
        |field: &&Field| !field.is_hidden && right.fields.iter().any(|own| !own.is_hidden && own.name == field.name);
    left.fields.iter().filter(is_common).map(|field| Name { text: field.name.clone(), span }).collect()
}

/// Takes a key of `USING` out of one side's bare names.
fn hide(side: &mut Relation, name: &Name) -> Result<Typed> {
    let path = Path(vec![name.clone()]);
    let (field, _) = find_field(&side.fields, &path)?.ok_or_else(|| unknown_column(&path, &side.fields))?;
    let value = logical::typed(&field.column);
    side.fields.iter_mut().filter(|field| field.name == name.text).for_each(|field| field.is_hidden = true);
    Ok(value)
}
