//! The statements of a script.

use std::rc::Rc;

use weir_types::SqlType;

use super::{Expr, Hint, Name, Path, Property, Query};
use crate::diagnostic::Span;

#[derive(Debug)]
pub struct Statement {
    pub kind: StatementKind,
    /// The first keyword.
    pub span: Span,
}

#[derive(Debug)]
pub enum StatementKind {
    Set(Property),
    Reset(Option<Name>),
    CreateTable(Creation, Box<TableDefinition>),
    CreateView(Creation, ViewDefinition),
    CreateDatabase(Creation),
    CreateCatalog(Creation, Vec<Property>),
    AlterTable { path: Path, if_exists: bool, change: TableChange },
    RenameView { path: Path, to: Path },
    Drop { kind: ObjectKind, path: Path, temporary: bool, if_exists: bool, cascade: bool },
    UseCatalog(Name),
    UseDatabase(Path),
    Show(Show),
    Describe(Path),
    Explain(Work),
    Run(Work),
}

/// A statement that makes a job.
#[derive(Debug)]
pub enum Work {
    Query(Box<Query>),
    /// One `INSERT`, or a statement set.
    Inserts(Vec<Insert>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Catalog,
    Database,
    Table,
    View,
}

#[derive(Debug)]
pub struct Creation {
    pub path: Path,
    pub temporary: bool,
    pub if_exists: IfExists,
}

/// What becomes of an object that has the name already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Keep,
    Replace,
    /// And there must be one.
    OnlyReplace,
}

#[derive(Debug)]
pub struct ViewDefinition {
    pub columns: Vec<Name>,
    pub query: Rc<Query>,
}

#[derive(Debug, Default)]
pub struct TableDefinition {
    pub elements: TableElements,
    pub comment: Option<String>,
    pub partition_keys: Vec<Name>,
    pub options: Vec<Property>,
    pub like: Option<Like>,
    pub query: Option<Query>,
    /// In place of elements, the query's columns in another order.
    pub column_order: Vec<Name>,
}

#[derive(Clone, Debug, Default)]
pub struct TableElements {
    pub columns: Vec<ColumnDefinition>,
    pub watermark: Option<Watermark>,
    pub primary_key: Option<Vec<Name>>,
}

#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    pub name: Name,
    pub source: ColumnSource,
    pub comment: Option<String>,
    /// Only in `ALTER TABLE`.
    pub place: Option<Place>,
}

#[derive(Clone, Debug)]
pub enum ColumnSource {
    Physical(SqlType),
    Metadata { sql_type: SqlType, key: Option<Name>, is_virtual: bool },
    Computed(Rc<Expr>),
}

#[derive(Clone, Debug)]
pub enum Place {
    First,
    After(Name),
}

#[derive(Clone, Debug)]
pub struct Watermark {
    pub column: Name,
    pub expr: Rc<Expr>,
}

#[derive(Debug)]
pub struct Like {
    pub path: Path,
    /// A later one overrides an earlier one.
    pub options: Vec<(Merge, Feature)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    Including,
    Excluding,
    Overwriting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    All,
    Constraints,
    Distribution,
    Generated,
    Metadata,
    Options,
    Partitions,
    Watermarks,
}

#[derive(Debug)]
pub enum TableChange {
    RenameTo(Path),
    RenameColumn(Name, Name),
    Add(TableElements),
    Modify(TableElements),
    DropColumns(Vec<Name>),
    DropPrimaryKey,
    DropWatermark,
    Set(Vec<Property>),
    Reset(Vec<Name>),
}

#[derive(Debug)]
pub enum Show {
    Settings,
    Current(ObjectKind),
    CreateTable(Path),
    List { what: Listing, within: Option<Path>, like: Option<NamePattern> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Objects(ObjectKind),
    Columns,
    Functions,
}

#[derive(Debug)]
pub struct NamePattern {
    pub pattern: Name,
    pub negated: bool,
    pub ignore_case: bool,
}

#[derive(Debug)]
pub struct Insert {
    pub table: Path,
    pub overwrite: bool,
    pub hints: Vec<Hint>,
    pub partition: Vec<(Name, Expr)>,
    pub columns: Vec<Name>,
    pub query: Query,
    pub on_conflict: Option<(OnConflict, Span)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    Error,
    Nothing,
    Deduplicate,
}
