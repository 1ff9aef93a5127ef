//! `UNNEST` of an array, a map or a multiset.

use weir_types::{Column, SqlType, TypeKind};

use super::from::aliased;
use super::{Binder, Field, Relation};
use crate::compile::Unnest;
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::Layout;
use crate::logical;
use crate::syntax::ast::{Join, JoinCondition, JoinKind, TableKind, TableRef};

impl Binder<'_> {
    pub(super) fn join_unnest(&mut self, left: Relation, join: &Join) -> Result<Relation> {
        let (span, keeps_empty) = (join.right.span, join.kind == JoinKind::Left);
        if !keeps_empty && join.kind != JoinKind::Inner {
            return Err(Diagnostic::unsupported(span, "a RIGHT or FULL join with UNNEST"));
        }
        let mut joined = self.unnest(left, &join.right, keeps_empty)?;
        let conditions = match &join.condition {
            JoinCondition::None => Vec::new(),
            JoinCondition::On(condition) => self.conditions(condition, &joined, "ON")?,
            _ => return Err(Diagnostic::unsupported(span, "USING or NATURAL with UNNEST")),
        };
        if keeps_empty && !conditions.is_empty() {
            return Err(Diagnostic::unsupported(span, "a LEFT JOIN UNNEST with a condition other than ON TRUE"));
        }
        joined.map_plan(|plan| Ok(logical::filter(plan, conditions)))?;
        Ok(joined)
    }

    /// Repeats each row for each element of the call's argument. With `keeps_empty`, a row that has none is kept once.
    pub(super) fn unnest(&mut self, mut relation: Relation, call: &TableRef, keeps_empty: bool) -> Result<Relation> {
        let (args, with_ordinality) = match &call.kind {
            TableKind::Function { args, with_ordinality, .. } if args.len() == 1 => (args, *with_ordinality),
            _ => return Err(Diagnostic::new(call.span, "UNNEST takes one array, map or multiset")),
        };
        let values = self.exprs(args, &relation)?;
        let collection = self.columns(&mut relation, values)?.remove(0);
        let single = |element: &SqlType| match &element.kind {
            TypeKind::Row(fields) => {
                let field = |field: &Column| {
                    (
                        field.name.clone(),
                        SqlType { nullable: field.sql_type.nullable || element.nullable, ..field.sql_type.clone() },
                    )
                };
                fields.iter().map(field).collect()
            }
            _ => vec![("EXPR$0".to_owned(), element.clone())],
        };
        let (layout, mut outputs) = match &collection.sql_type.kind {
            TypeKind::Array(element) => (Layout::Elements, single(element)),
            TypeKind::Multiset(element) => (Layout::Counted, single(element)),
            TypeKind::Map(key, value) => {
                (Layout::Elements, vec![("KEY".to_owned(), (**key).clone()), ("VALUE".to_owned(), (**value).clone())])
            }
            other => {
                return Err(Diagnostic::new(
                    args[0].span,
                    format!("UNNEST takes an array, a map or a multiset, not {other}"),
                ));
            }
        };
        // A lone column takes the name of its table.
        if let ([(name, _)], Some(alias)) = (&mut outputs[..], &call.alias)
            && name == "EXPR$0"
        {
            name.clone_from(&alias.name.text);
        }
        outputs.extend(with_ordinality.then(|| ("ORDINALITY".to_owned(), TypeKind::Int.not_null())));
        let field = |(name, sql_type): (String, SqlType)| {
            Field::new(name, self.shared.ids.column(SqlType { nullable: sql_type.nullable || keeps_empty, ..sql_type }))
        };
        let fields: Vec<_> = outputs.into_iter().map(field).collect();
        let outputs = fields.iter().map(|field| field.column.clone()).collect();
        relation.push(Unnest { collection: collection.name, layout, keeps_empty, with_ordinality, outputs })?;
        relation.fields.extend(aliased(Relation { fields, ..Relation::default() }, call)?.fields);
        Ok(relation)
    }
}
