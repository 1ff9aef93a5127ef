//! `ORDER BY`, `LIMIT` and `OFFSET`.

use datafusion_common::ScalarValue;
use weir_functions as functions;
use weir_types::{Column, TypeKind};

use super::{Binder, Relation};
use crate::compile::{OrderedBy, Sort};
use crate::diagnostic::{At, Diagnostic, Result};
use crate::syntax::ast::{Expr, OrderKey, Query};

/// Pairs the keys of an `ORDER BY` with the columns that hold them.
pub fn ordered_by<'k>(keys: impl IntoIterator<Item = &'k OrderKey>, columns: &[Column]) -> Result<Vec<OrderedBy>> {
    let pair = |(key, column): (&OrderKey, &Column)| match &column.sql_type.kind {
        kind @ (TypeKind::Map(..) | TypeKind::Multiset(_)) => {
            Err(Diagnostic::new(key.expr.span, format!("values of {kind} have no order")))
        }
        _ => {
            let OrderKey { descending, nulls_first, .. } = *key;
            Ok(OrderedBy { id: column.name.clone(), descending, nulls_first, span: key.expr.span })
        }
    };
    keys.into_iter().zip(columns).map(pair).collect()
}

impl Binder<'_> {
    /// `keys` has a column for each key of the query's `ORDER BY`.
    pub(super) fn sort(&mut self, relation: &mut Relation, keys: &[Column], query: &Query) -> Result<()> {
        let mut count =
            |expr: &Option<Expr>, what| expr.as_ref().map(|expr| self.constant_count(expr, what)).transpose();
        let (offset, limit) = (count(&query.offset, "OFFSET")?, count(&query.limit, "LIMIT")?);
        if let (Some(offset), None, false) = (&query.offset, limit, self.settings.batch_mode) {
            return Err(Diagnostic::unsupported(offset.span, "OFFSET without LIMIT or FETCH on a stream"));
        }
        let start = offset.unwrap_or(0) as usize;
        let end = limit.map(|limit| start.saturating_add(limit as usize));
        relation.push(Sort { order: ordered_by(&query.order_by, keys)?, start, end, span: query.span })
    }

    /// An integer that is known at planning.
    pub(super) fn constant_integer(&mut self, expr: &Expr, what: &str) -> Result<i64> {
        let value = self.expr(expr, &Relation::default()).ok().filter(|value| {
            matches!(value.kind(), TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::BigInt)
        });
        let value = value.map(|value| functions::cast(value, &TypeKind::BigInt, &self.context)).transpose();
        match value.at(expr.span)?.as_ref().and_then(|value| value.constant()) {
            Some(ScalarValue::Int64(Some(number))) => Ok(*number),
            _ => Err(Diagnostic::new(expr.span, format!("{what} must be a constant integer"))),
        }
    }

    pub(super) fn constant_count(&mut self, expr: &Expr, what: &str) -> Result<u64> {
        let count = self.constant_integer(expr, what)?.try_into();
        count.map_err(|_| Diagnostic::new(expr.span, format!("{what} cannot be negative")))
    }
}
