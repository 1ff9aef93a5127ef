//! `UNION`, `INTERSECT` and `EXCEPT`, in all of which NULLs are equal.

use std::borrow::Borrow;
use std::sync::Arc;

use datafusion_expr::{JoinType, LogicalPlan, Union};
use weir_functions::{self as functions, Typed, literal};
use weir_types::{Column, TypeKind};

use super::aggregate::BoundCall;
use super::join::join_plan;
use super::{Binder, Field, Relation};
use crate::compile::{Aggregate, JoinSide, Unnest, count_function};
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical;
use crate::syntax::ast::{Query, SetOperator};

impl Binder<'_> {
    pub(super) fn set_operation(&mut self, operator: SetOperator, all: bool, inputs: &[Query]) -> Result<Relation> {
        let span = inputs[1].span;
        let (fields, mut sides) = self.in_common_types(inputs)?;
        if all && operator != SetOperator::Union {
            return self.compare_counts(fields, sides, operator, span);
        }
        let mut relation = if operator == SetOperator::Union {
            Relation::new(union(&columns_of(&fields), sides)?, fields)
        } else {
            let (right, left) = (sides.remove(1), sides.remove(0));
            let is_equal = |(left, right): (&Column, &Column)| {
                Ok(self.apply("IS NOT DISTINCT FROM", [logical::typed(left), logical::typed(right)], span)?.expr)
            };
            let on = left.1.iter().zip(&right.1).map(is_equal).collect::<Result<_>>()?;
            let kind = if operator == SetOperator::Intersect { JoinType::LeftSemi } else { JoinType::LeftAnti };
            let fields = fields.into_iter().zip(left.1).map(|(field, column)| Field { column, ..field }).collect();
            Relation::new(join_plan(left.0, right.0, kind, on, JoinSide::new(span))?, fields)
        };
        if !all {
            let fields = relation.fields.clone();
            self.distinct(&mut relation, &fields, span)?;
        }
        Ok(relation)
    }

    pub(super) fn apply<const N: usize>(&self, name: &str, args: [impl Borrow<Typed>; N], span: Span) -> Result<Typed> {
        functions::call(name, args.map(|arg| arg.borrow().clone().into()).into(), &self.context).at(span)
    }

    /// The result's fields, and each input with its columns in their types.
    fn in_common_types(&mut self, inputs: &[Query]) -> Result<(Vec<Field>, Vec<Side>)> {
        let relations = inputs.iter().map(|input| self.query(input)).collect::<Result<Vec<_>>>()?;
        let width = relations[0].fields.len();
        if let Some((other, input)) = relations.iter().zip(inputs).find(|(other, _)| other.fields.len() != width) {
            let message = format!(
                "this query has {} columns, but the first of the set operation has {width}",
                other.fields.len()
            );
            return Err(Diagnostic::new(input.span, message));
        }
        let mut fields = Vec::new();
        for (at, first) in relations[0].fields.iter().enumerate() {
            let types = relations.iter().map(|relation| &relation.fields[at].column.sql_type);
            let common = functions::common_type(types).at(inputs[1].column_span(at, width))?;
            fields.push(Field::new(&first.name, self.shared.ids.column(common)));
        }
        let mut sides = Vec::new();
        for (mut relation, input) in relations.into_iter().zip(inputs) {
            let convert = |(own, common): (&Field, &Field)| {
                functions::assign(logical::typed(&own.column), &common.column.sql_type.kind, &self.context)
                    .at(input.span)
            };
            let values = relation.fields.iter().zip(&fields).map(convert).collect::<Result<_>>()?;
            let columns = self.columns(&mut relation, values)?;
            sides.push((relation.plan, columns));
        }
        Ok((fields, sides))
    }

    /// `INTERSECT ALL` and `EXCEPT ALL` count each row's copies on either side.
    fn compare_counts(
        &mut self,
        fields: Vec<Field>,
        sides: Vec<Side>,
        operator: SetOperator,
        span: Span,
    ) -> Result<Relation> {
        let mut marked = Vec::new();
        for ((plan, mut columns), is_left) in sides.into_iter().zip([true, false]) {
            let mut side = Relation::new(plan, Vec::new());
            columns.extend(self.columns(&mut side, vec![literal::boolean(is_left)])?);
            marked.push((side.plan, columns));
        }
        let (keys, is_left) = (columns_of(&fields), self.shared.ids.column(TypeKind::Boolean.not_null()));
        let mut relation = Relation::new(union(&[&keys[..], std::slice::from_ref(&is_left)].concat(), marked)?, fields);
        let mut measures = Vec::new();
        for side in [logical::typed(&is_left), self.apply("NOT", [logical::typed(&is_left)], span)?] {
            let call = BoundCall { function: count_function()?, arguments: Vec::new(), filter: Some(side) };
            measures.push(self.measure(&mut relation, call, false)?);
        }
        let counts = [0, 1].map(|side| logical::typed(&measures[side].output));
        relation.push(Aggregate::new(keys, measures, span))?;
        let copies = self.apply(if operator == SetOperator::Intersect { "LEAST" } else { "-" }, counts, span)?;
        let copies = self.columns(&mut relation, vec![copies])?.remove(0);
        relation.push(Unnest::copies(copies.name))?;
        Ok(relation)
    }
}

/// An input of a set operation, with the columns that it gives.
type Side = (LogicalPlan, Vec<Column>);

fn columns_of(fields: &[Field]) -> Vec<Column> {
    fields.iter().map(|field| field.column.clone()).collect()
}

fn union(output: &[Column], sides: Vec<Side>) -> Result<LogicalPlan> {
    let renamed = |(plan, columns): Side| {
        let values = columns.iter().map(|column| logical::column_expr(&column.name));
        logical::project(plan, [], values.zip(output.iter().cloned()).collect()).map(Arc::new)
    };
    let inputs: Vec<_> = sides.into_iter().map(renamed).collect::<Result<_>>()?;
    Ok(LogicalPlan::Union(Union { schema: Arc::clone(inputs[0].schema()), inputs }))
}
