//! Casts of arrays, maps and rows: the cast of each part, applied to the column of those parts.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion_common::DFSchema;
use datafusion_expr::col;
use datafusion_physical_expr::PhysicalExpr;
use weir_types::TypeKind::{self, *};
use weir_types::{Column, SqlType, arrow_schema};

use super::Cast;
use crate::families::construction::field_of;
use crate::kernel::{Run, flatten, list_of};
use crate::{Result, Typed, compile};

/// The element of an array or a map, or the fields of a row.
fn parts(kind: &TypeKind) -> Vec<SqlType> {
    let pair = |key: &SqlType, value: SqlType| {
        vec![Row(vec![Column::new("key", key.clone()), Column::new("value", value)]).into()]
    };
    match kind {
        Array(element) => vec![(**element).clone()],
        Map(key, value) => pair(key, (**value).clone()),
        Multiset(element) => pair(element, Int.into()),
        Row(fields) => fields.iter().map(|field| field.sql_type.clone()).collect(),
        _ => Vec::new(),
    }
}

/// Whether `kind`, or a part of it at any depth, is as `wanted`.
pub(super) fn holds(kind: &TypeKind, wanted: fn(&TypeKind) -> bool) -> bool {
    wanted(kind) || parts(kind).iter().any(|part| holds(&part.kind, wanted))
}

struct PartCast {
    schema: SchemaRef,
    expr: Arc<dyn PhysicalExpr>,
}

impl PartCast {
    fn apply(&self, part: ArrayRef) -> Run {
        let rows = part.len();
        self.expr.evaluate(&RecordBatch::try_new(self.schema.clone(), vec![part])?)?.into_array(rows)
    }
}

impl Cast<'_> {
    pub(super) fn nested(self, value: Typed) -> Result<Typed> {
        let (from, to) = (value.kind().clone(), self.to.clone());
        let (sources, targets) = (parts(&from), parts(&to));
        if std::mem::discriminant(&from) != std::mem::discriminant(&to) || sources.len() != targets.len() {
            return Err(self.impossible(&from));
        }
        let (mut casts, mut changes) = (Vec::new(), from.to_arrow() != to.to_arrow());
        for (source, target) in sources.into_iter().zip(targets) {
            let schema = arrow_schema(&[Column::new("part", source.clone())]);
            let part = Cast { to: &target.kind, null_on_failure: false, ..self }.of(Typed::new(col("part"), source))?;
            changes |= part.expr != col("part");
            casts.push(PartCast { expr: compile(&part.expr, &DFSchema::try_from(schema.clone())?)?, schema });
        }
        if !changes {
            return Ok(value.relabeled(to));
        }
        let is_zoned = [&from, &to].iter().any(|kind| holds(kind, |kind| matches!(kind, TimestampLtz(_))));
        let call = if is_zoned { self.call(value).detail(self.context.zone) } else { self.call(value) };
        let null_on_failure = self.null_on_failure;
        call.returns(to, move |batch| {
            let column = batch.column(0)?;
            match convert(&column, &casts, batch.result) {
                // One bad part makes its whole row NULL.
                Err(_) if null_on_failure => {
                    let one = |row| {
                        convert(&column.slice(row, 1), &casts, batch.result)
                            .unwrap_or_else(|_| new_null_array(batch.result, 1))
                    };
                    let rows: Vec<_> = (0..batch.rows).map(one).collect();
                    Ok(concat(&rows.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
                }
                outcome => outcome,
            }
        })
    }
}

fn convert(column: &ArrayRef, casts: &[PartCast], result: &DataType) -> Run {
    let nulls = column.nulls().cloned();
    if let DataType::Struct(fields) = result {
        let converted = casts.iter().enumerate().map(|(index, cast)| cast.apply(field_of(column.as_struct(), index)?));
        return Ok(Arc::new(StructArray::try_new_with_length(
            fields.clone(),
            converted.collect::<Run<_>>()?,
            nulls,
            column.len(),
        )?));
    }
    let (offsets, elements) = flatten(column)?;
    list_of(offsets, casts[0].apply(elements)?, nulls)
}
