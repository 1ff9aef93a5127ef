//! Tests of what holds for every function. Flink's answers for each are in `tests/conformance`.

mod decimals;
mod edges;
mod planning;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::col;
use weir_core::time::TimeZone;
use weir_types::text::Formatter;
use weir_types::{Column, TypeKind, arrow_schema};

use crate::kernel::Run;
use crate::{Context, Typed, cast, compile, literal};

const UTC: Context = Context { zone: TimeZone::UTC };

fn context(zone: &str) -> Context {
    Context { zone: TimeZone::parse(zone).unwrap() }
}

/// Columns, given as constants of their types.
struct Table {
    columns: Vec<Typed>,
    batch: RecordBatch,
}

impl Table {
    fn new(constants: Vec<Vec<Typed>>) -> Self {
        let column = |(index, values): (usize, &Vec<Typed>)| Column::new(format!("c{index}"), values[0].kind().clone());
        let columns: Vec<_> = constants.iter().enumerate().map(column).collect();
        let array = |values: &Vec<Typed>| {
            ScalarValue::iter_to_array(values.iter().map(|value| value.constant().unwrap().clone())).unwrap()
        };
        let batch = RecordBatch::try_new(arrow_schema(&columns), constants.iter().map(array).collect()).unwrap();
        Self {
            columns: columns.into_iter().map(|column| Typed::new(col(column.name), column.sql_type)).collect(),
            batch,
        }
    }

    fn evaluate(&self, value: &Typed) -> Run {
        evaluate(value, &self.batch)
    }
}

fn evaluate(value: &Typed, batch: &RecordBatch) -> Run {
    let schema = DFSchema::try_from(Arc::clone(batch.schema_ref())).unwrap();
    compile(&value.expr, &schema).unwrap().evaluate(batch)?.into_array(batch.num_rows())
}

fn of_text(text: &str, kind: &TypeKind) -> Typed {
    cast(literal::string(text), kind, &UTC).unwrap()
}

fn texts(array: &ArrayRef, value: &Typed) -> Vec<Option<String>> {
    let (formatter, nulls) = (Formatter::new(array, &value.sql_type, TimeZone::UTC), array.logical_nulls());
    let text = |row| {
        let mut out = Vec::new();
        formatter.write(row, &mut out);
        String::from_utf8(out).unwrap()
    };
    (0..array.len()).map(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| text(row))).collect()
}
