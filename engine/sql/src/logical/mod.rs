//! Logical plans: DataFusion's projections, filters, joins and unions, and a [`Relational`] node for all else.
//!
//! Each column has an id that is unique in the script. A column that is only passed on keeps its
//! id, whatever a query calls it, so neither DataFusion's naming nor a column's position matters.

mod optimize;
mod step;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_common::{DFSchema, DFSchemaRef};
use datafusion_expr::{Expr, Filter, LogicalPlan, Projection};
use weir_functions::Typed;
use weir_types::{Column, SqlType};

pub use self::optimize::optimize;
pub use self::step::{Relational, Step, as_step, step};
use crate::diagnostic::Result;

/// Stands on both sides of an id's number, so that ids can be found in a plan's text.
pub const ID_MARK: char = '¦';

/// Hands out ids. Inside the planner, the `name` of a [`Column`] is its id.
#[derive(Default)]
pub struct Ids {
    types: HashMap<String, SqlType>,
}

impl Ids {
    pub fn column(&mut self, sql_type: impl Into<SqlType>) -> Column {
        let column = Column::new(format!("{ID_MARK}{}{ID_MARK}", self.types.len()), sql_type);
        self.types.insert(column.name.clone(), column.sql_type.clone());
        column
    }

    /// The type of a column where it is made. An outer join may pad it with NULL later.
    pub fn sql_type(&self, id: &str) -> &SqlType {
        &self.types[id]
    }
}

pub fn column_expr(id: &str) -> Expr {
    Expr::Column(datafusion_common::Column::new_unqualified(id))
}

/// A column as an expression.
pub fn typed(column: &Column) -> Typed {
    Typed::new(column_expr(&column.name), column.sql_type.clone())
}

/// The id of the column that an expression merely passes on.
pub fn passed_id(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Column(column) => Some(&column.name),
        Expr::Alias(alias) => passed_id(&alias.expr),
        _ => None,
    }
}

/// The ids of the columns that an expression reads.
pub fn ids_in(expr: &Expr) -> impl Iterator<Item = &str> {
    expr.column_refs().into_iter().map(|column| column.name.as_str())
}

pub fn ids_of(plan: &LogicalPlan) -> impl Iterator<Item = &str> {
    plan.schema().fields().iter().map(|field| field.name().as_str())
}

pub fn schema(fields: impl IntoIterator<Item = arrow::datatypes::FieldRef>) -> Result<DFSchemaRef> {
    Ok(Arc::new(DFSchema::from_unqualified_fields(fields.into_iter().collect(), HashMap::new())?))
}

/// Passes on the columns `kept`, and then computes each of `added`.
pub fn project<'a>(
    input: LogicalPlan,
    kept: impl IntoIterator<Item = &'a str>,
    added: Vec<(Expr, Column)>,
) -> Result<LogicalPlan> {
    let by_id: HashMap<_, _> = input.schema().fields().iter().map(|field| (field.name().as_str(), field)).collect();
    let mut seen = std::collections::HashSet::new();
    let missing = |id| crate::diagnostic::Diagnostic::internal(format!("the plan has lost the column {id}"));
    let kept = kept.into_iter().filter(|id| seen.insert(*id));
    let kept = kept.map(|id| Ok((column_expr(id), Arc::clone(by_id.get(id).ok_or_else(|| missing(id))?))));
    let added = added.into_iter().map(|(expr, column)| Ok((expr.alias(&column.name), Arc::new(column.to_arrow()))));
    let (exprs, fields): (Vec<_>, Vec<_>) = kept.chain(added).collect::<Result<_>>()?;
    Ok(LogicalPlan::Projection(Projection::try_new_with_schema(exprs, Arc::new(input), schema(fields)?)?))
}

/// Passes on every column, and then computes each of `added`.
pub fn extend(input: LogicalPlan, added: Vec<(Expr, Column)>) -> Result<LogicalPlan> {
    let all = Arc::clone(input.schema());
    project(input, all.fields().iter().map(|field| field.name().as_str()), added)
}

/// Keeps the rows that meet every condition. A condition sees only rows that met those before it.
pub fn filter(input: LogicalPlan, conditions: impl IntoIterator<Item = Expr>) -> LogicalPlan {
    match datafusion_expr::utils::conjunction(conditions) {
        Some(predicate) => LogicalPlan::Filter(Filter::new(predicate, Arc::new(input))),
        None => input,
    }
}
