//! Filters and projects rows. A projection sees only the rows that passed, so it cannot fail on the others.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion_common::DataFusionError;
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::utils::collect_columns;
use weir_runtime::{Batch, JobError, Operator, OperatorFactory, Output, Result, TaskContext};

/// Computes an expression for each of `rows`. An error speaks of the values, not of the library.
pub fn evaluate(expression: &dyn PhysicalExpr, rows: &RecordBatch) -> Result<ArrayRef> {
    expression.evaluate(rows).and_then(|value| value.into_array_of_size(rows.num_rows())).map_err(evaluation_error)
}

/// Computes a `BOOLEAN` expression.
pub fn evaluate_condition(condition: &dyn PhysicalExpr, rows: &RecordBatch) -> Result<BooleanArray> {
    let values = evaluate(condition, rows)?;
    let mistyped = || JobError::internal(format!("a condition gave {}", values.data_type()));
    values.as_boolean_opt().cloned().ok_or_else(mistyped)
}

fn evaluation_error(error: DataFusionError) -> JobError {
    use arrow::error::ArrowError::{ArithmeticOverflow, CastError, ComputeError, DivideByZero, ParseError};
    match error.find_root() {
        DataFusionError::ArrowError(cause, _) => match &**cause {
            DivideByZero => JobError::input("division by zero"),
            ArithmeticOverflow(text) | CastError(text) | ComputeError(text) | ParseError(text) => JobError::input(text),
            other => JobError::input(other),
        },
        DataFusionError::Internal(text) => JobError::internal(text),
        other => JobError::input(other.message()),
    }
}

#[derive(Clone)]
pub struct Calc {
    /// Keeps the rows for which it is true.
    pub filter: Option<Arc<dyn PhysicalExpr>>,
    pub projection: Vec<Arc<dyn PhysicalExpr>>,
    /// Has a field for each expression of `projection`.
    pub schema: SchemaRef,
}

impl OperatorFactory for Calc {
    fn create(&self, _: &TaskContext) -> Result<Box<dyn Operator>> {
        let projected = self.projection.iter().flat_map(collect_columns).map(|column| column.index()).collect();
        Ok(Box::new(CalcOperator { calc: self.clone(), projected }))
    }
}

struct CalcOperator {
    calc: Calc,
    /// The input columns that the projection reads.
    projected: Vec<usize>,
}

impl CalcOperator {
    /// Copies only the columns that are read later. The others keep their place, with any values.
    fn keep(&self, batch: &Batch, passed: &BooleanArray) -> Result<Batch> {
        let read: Vec<_> = (0..batch.rows.num_columns()).filter(|column| self.projected.contains(column)).collect();
        let kept = Batch { rows: batch.rows.project(&read)?, kinds: batch.kinds.clone() }.filter(passed)?;
        let mut columns = batch.rows.slice(0, kept.len()).columns().to_vec();
        read.iter().zip(kept.rows.columns()).for_each(|(position, values)| columns[*position] = Arc::clone(values));
        Batch::new(batch.rows.schema(), columns, kept.len(), kept.kinds)
    }
}

impl Operator for CalcOperator {
    fn process(&mut self, _: usize, mut batch: Batch, out: &mut dyn Output) -> Result<()> {
        if let Some(filter) = &self.calc.filter {
            let passed = evaluate_condition(filter.as_ref(), &batch.rows)?;
            match passed.true_count() {
                0 => return Ok(()),
                count if count < batch.len() => batch = self.keep(&batch, &passed)?,
                _ => {}
            }
        }
        let columns = self.calc.projection.iter().map(|expression| evaluate(expression.as_ref(), &batch.rows));
        out.push(Batch::new(Arc::clone(&self.calc.schema), columns.collect::<Result<_>>()?, batch.len(), batch.kinds)?)
    }
}
