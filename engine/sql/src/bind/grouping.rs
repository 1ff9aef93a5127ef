//! The keys of `GROUP BY`, with `ROLLUP`, `CUBE` and `GROUPING SETS`, and the functions that tell sets apart.

use std::collections::BTreeSet;

use weir_functions::{self as functions, Typed, literal};
use weir_types::{Column, TypeKind};

use super::{Binder, Relation};
use crate::compile::Expand;
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical;
use crate::syntax::ast::{Expr, ExprKind};

/// Each input row is aggregated once for each set.
const MAX_SETS: usize = 4096;

/// Positions in [`Grouping::keys`].
type Set = BTreeSet<usize>;

pub struct Grouping {
    /// Each key once.
    pub keys: Vec<Typed>,
    sets: Vec<Set>,
}

fn function_of(expr: &Expr) -> &str {
    expr.call().map_or("", |call| &call.function)
}

/// Whether an expression asks which grouping set a row is of.
pub fn is_set_function(expr: &Expr) -> bool {
    matches!(function_of(expr), "GROUPING" | "GROUPING_ID" | "GROUP_ID")
}

/// Whether an expression of `GROUP BY` is a key, rather than a list of them.
pub fn is_key(expr: &Expr) -> bool {
    !matches!(expr.kind, ExprKind::Row) && !matches!(function_of(expr), "ROLLUP" | "CUBE" | "GROUPING SETS")
}

fn refuse_too_many(count: usize, span: Span) -> Result<()> {
    if count > MAX_SETS {
        return Err(Diagnostic::new(span, format!("GROUP BY has more than {MAX_SETS} grouping sets")));
    }
    Ok(())
}

/// The union of each of `left` with each of `right`.
fn product(left: &[Set], right: &[Set], span: Span) -> Result<Vec<Set>> {
    refuse_too_many(left.len() * right.len(), span)?;
    Ok(left.iter().flat_map(|left| right.iter().map(move |right| left | right)).collect())
}

impl Binder<'_> {
    pub(super) fn grouping(&mut self, group_by: &[&Expr], relation: &Relation) -> Result<Grouping> {
        let mut keys = Vec::new();
        let sets = self.sets_of_all(group_by.iter().copied(), relation, &mut keys)?;
        Ok(Grouping { keys, sets })
    }

    fn sets_of_all<'e>(
        &mut self,
        mut parts: impl Iterator<Item = &'e Expr>,
        relation: &Relation,
        keys: &mut Vec<Typed>,
    ) -> Result<Vec<Set>> {
        parts.try_fold(vec![Set::new()], |sets, part| product(&sets, &self.sets_of(part, relation, keys)?, part.span))
    }

    fn sets_of(&mut self, expr: &Expr, relation: &Relation, keys: &mut Vec<Typed>) -> Result<Vec<Set>> {
        if is_key(expr) {
            let key = self.expr(expr, relation)?;
            let position = keys.iter().position(|known| *known == key).unwrap_or(keys.len());
            keys.extend((position == keys.len()).then_some(key));
            return Ok(vec![Set::from([position])]);
        }
        let Some(call) = expr.call() else { return self.sets_of_all(expr.args.iter(), relation, keys) };
        if expr.args.is_empty() || call.distinct || call.filter.is_some() || call.over.is_some() {
            return Err(Diagnostic::new(
                expr.span,
                format!("{} takes a list of keys, and nothing else", call.function),
            ));
        }
        let mut sets = if call.function == "GROUPING SETS" { Vec::new() } else { vec![Set::new()] };
        for arg in &expr.args {
            let own = self.sets_of(arg, relation, keys)?;
            let added = match call.function.as_str() {
                "ROLLUP" => product(&sets[sets.len() - 1..], &own, arg.span)?,
                "CUBE" => product(&sets, &own, arg.span)?,
                _ => own,
            };
            sets.extend(added);
            refuse_too_many(sets.len(), arg.span)?;
        }
        Ok(sets)
    }

    /// Repeats the rows for each set, if there are several. `columns` are those of the keys: each that
    /// some set leaves out is replaced, and then comes the set's number.
    pub(super) fn expand(
        &mut self,
        grouping: &Grouping,
        columns: &mut Vec<Column>,
        relation: &mut Relation,
    ) -> Result<()> {
        if grouping.sets.len() == 1 {
            return Ok(());
        }
        let varying: Vec<_> =
            (0..columns.len()).filter(|key| grouping.sets.iter().any(|set| !set.contains(key))).collect();
        let sets = grouping.sets.iter().map(|set| varying.iter().map(|key| set.contains(key)).collect()).collect();
        let mut replace = |key: &usize| {
            let nullable = self.shared.ids.column(columns[*key].sql_type.kind.clone());
            (std::mem::replace(&mut columns[*key], nullable.clone()).name, nullable)
        };
        let keys = varying.iter().map(&mut replace).collect();
        let number = self.shared.ids.column(TypeKind::Int.not_null());
        columns.push(number.clone());
        relation.push(Expand { keys, sets, number })
    }

    /// The value of `GROUPING`, `GROUPING_ID` or `GROUP_ID`, over the `columns` that [`Self::expand`] left.
    pub(super) fn set_function(
        &mut self,
        call: &Expr,
        grouping: &Grouping,
        columns: &[Column],
        relation: &Relation,
    ) -> Result<Typed> {
        let (function, Grouping { keys, sets }) = (function_of(call), grouping);
        if (function == "GROUP_ID") != call.args.is_empty() || call.args.len() > 62 {
            return Err(Diagnostic::new(
                call.span,
                "GROUPING and GROUPING_ID take up to 62 keys, and GROUP_ID takes none",
            ));
        }
        let mut asked = Vec::new();
        for arg in &call.args {
            let value = self.expr(arg, relation)?;
            let not_a_key =
                || Diagnostic::new(arg.span, format!("an argument of {function} must be a key of GROUP BY"));
            asked.push(keys.iter().position(|key| *key == value).ok_or_else(not_a_key)?);
        }
        let value_in = |(number, set): (usize, &Set)| {
            let value = match function {
                "GROUP_ID" => sets[..number].iter().filter(|earlier| *earlier == set).count(),
                _ => asked.iter().fold(0, |bits, key| 2 * bits + usize::from(!set.contains(key))),
            };
            functions::cast(literal::number(&value.to_string())?, &TypeKind::BigInt, &self.context)
        };
        let mut values = sets.iter().enumerate().map(value_in).collect::<functions::Result<Vec<_>>>().at(call.span)?;
        let Some(number) = columns.get(keys.len()) else { return Ok(values.remove(0)) };
        let values = functions::array(values, &self.context).at(call.span)?;
        let value = functions::element(values, logical::typed(number), &self.context).at(call.span)?;
        Ok(Typed::new(value.expr, TypeKind::BigInt.not_null()))
    }
}
