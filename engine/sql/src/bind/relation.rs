//! A plan, with the names by which a query knows its columns.

use std::collections::HashMap;

use datafusion_expr::LogicalPlan;
use weir_functions::Typed;
use weir_types::Column;

use crate::diagnostic::{Diagnostic, Result, Span};
use crate::logical::{self, Relational};
use crate::syntax::ast::{Expr, Name};

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    /// The table's alias, or its full name. A query may write any end of it.
    pub table: Vec<String>,
    pub column: Column,
    /// Reached only through its table's name, as a key of `USING` is.
    pub is_hidden: bool,
}

impl Field {
    pub fn new(name: impl Into<String>, column: Column) -> Self {
        Self { name: name.into(), table: Vec::new(), column, is_hidden: false }
    }

    /// Whether these names, of which there may be none, lead to this field.
    pub fn is_in(&self, table: &[Name]) -> bool {
        let names_match = self.table.iter().rev().zip(table.iter().rev()).all(|(own, name)| *own == name.text);
        if table.is_empty() { !self.is_hidden } else { table.len() <= self.table.len() && names_match }
    }
}

#[derive(Default)]
pub struct Relation {
    /// May have more columns than `fields` names.
    pub plan: LogicalPlan,
    pub fields: Vec<Field>,
    /// Once rows are grouped: each key over `fields`, with its value in `plan`. No other field can be read.
    pub group_keys: Option<Vec<(Typed, Typed)>>,
    /// The expressions that a stage has computed, by their address.
    pub(super) resolved: HashMap<*const Expr, Typed>,
    /// The values of the select list, with their columns.
    pub(super) selected: HashMap<Typed, Column>,
}

impl Relation {
    pub fn new(plan: LogicalPlan, fields: Vec<Field>) -> Self {
        Self { plan, fields, ..Self::default() }
    }

    /// From now on, this very expression binds to `value`.
    pub fn resolve(&mut self, expr: &Expr, value: Typed) {
        self.resolved.insert(expr, value);
    }

    pub fn map_plan(&mut self, wrap: impl FnOnce(LogicalPlan) -> Result<LogicalPlan>) -> Result<()> {
        self.plan = wrap(std::mem::take(&mut self.plan))?;
        Ok(())
    }

    /// Puts an operator on top of the plan.
    pub fn push(&mut self, operator: impl Relational) -> Result<()> {
        self.map_plan(|plan| logical::step(operator, vec![plan]))
    }

    /// The relation with these fields, and no other column.
    pub fn narrowed(self, fields: Vec<Field>) -> Result<Self> {
        let plan = logical::project(self.plan, fields.iter().map(|field| field.column.name.as_str()), Vec::new())?;
        Ok(Self::new(plan, fields))
    }

    /// The relation as a result, a view or a table, in which no two columns have one name.
    #[must_use]
    pub fn with_unique_names(mut self) -> Self {
        let mut taken = Names::default();
        self.fields.iter_mut().for_each(|field| field.name = taken.unique(&field.name));
        self
    }

    /// The names and types that a user sees.
    pub fn visible_columns(&self) -> Vec<Column> {
        self.fields.iter().map(|field| Column::new(&field.name, field.column.sql_type.clone())).collect()
    }

    /// Gives the relation a table's name and, unless there are none, new column names.
    pub fn named(mut self, table: &[String], columns: &[Name]) -> Result<Self> {
        self.fields.retain(|field| !field.is_hidden);
        if !columns.is_empty() && columns.len() != self.fields.len() {
            let message = format!("{} column names are given for {} columns", columns.len(), self.fields.len());
            return Err(Diagnostic::new(Span::union_iter(columns.iter().map(|name| name.span)), message));
        }
        refuse_repeats(columns, "column")?;
        self.fields.iter_mut().zip(columns).for_each(|(field, name)| field.name.clone_from(&name.text));
        self.fields.iter_mut().for_each(|field| field.table = table.to_vec());
        Ok(self)
    }
}

/// Names that are taken, each with the next suffix to try for it.
#[derive(Default)]
pub struct Names(HashMap<String, usize>);

impl Names {
    pub fn add(&mut self, name: &str) {
        self.0.entry(name.to_owned()).or_default();
    }

    /// As in Flink, a name that is taken gets the first free number as a suffix.
    pub fn unique(&mut self, name: &str) -> String {
        let mut unique = name.to_owned();
        while self.0.contains_key(&unique) {
            let number = self.0.entry(name.to_owned()).or_default();
            unique = format!("{name}{number}");
            *number += 1;
        }
        self.add(&unique);
        unique
    }
}

pub fn refuse_repeats<'a>(names: impl IntoIterator<Item = &'a Name>, what: &str) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    let repeat = names.into_iter().find(|name| !seen.insert(&name.text));
    repeat.map_or(Ok(()), |name| Err(Diagnostic::new(name.span, format!("the {what} `{}` is named twice", name.text))))
}
