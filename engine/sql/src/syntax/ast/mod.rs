//! Flink SQL as the binder sees it. Every part of this tree is honoured or refused.

mod statement;

use std::fmt;
use std::rc::Rc;

use weir_types::SqlType;

pub use self::statement::*;
use crate::diagnostic::{Diagnostic, Result, Span};

/// How deep an expression may be. A run of `AND`s or of `OR`s counts once.
const MAX_DEPTH: usize = 250;

/// An identifier, or the text of a string.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// A name with dots in it. Never empty.
#[derive(Clone, Debug)]
pub struct Path(pub Vec<Name>);

impl Path {
    pub fn last(&self) -> &Name {
        &self.0[self.0.len() - 1]
    }

    pub fn span(&self) -> Span {
        self.0[0].span.union(&self.last().span)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|name| name.text.as_str()).collect::<Vec<_>>().join("."))
    }
}

/// `'key' = 'value'`.
#[derive(Clone, Debug)]
pub struct Property {
    pub key: Name,
    pub value: Name,
}

/// One hint of a `/*+ ... */` comment.
#[derive(Clone, Debug)]
pub struct Hint {
    /// In upper case.
    pub name: Name,
    pub properties: Vec<Property>,
}

impl Hint {
    /// The hints that only pick among Flink's ways to run a join.
    pub const TUNING: &[&str] = &["BROADCAST", "SHUFFLE_HASH", "SHUFFLE_MERGE", "NEST_LOOP", "MULTI_JOIN"];
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub args: Vec<Expr>,
    pub span: Span,
    depth: usize,
}

#[derive(Debug)]
pub enum ExprKind {
    /// A column, perhaps with its table before it and fields after it.
    Column(Path),
    Literal(Literal),
    /// An operator, by its name in [`weir_functions::call`].
    Operator(&'static str),
    Call(Box<Call>),
    Cast {
        to: SqlType,
        or_null: bool,
    },
    /// The arguments are the operand if there is one, each `WHEN` and its `THEN`, and the `ELSE`
    /// if there is one. With an operand, each `WHEN` is a `Row` of the values that it lists.
    Case {
        has_operand: bool,
    },
    /// The first argument is among the others.
    InList,
    /// `ROW(a, b)` or `(a, b)`.
    Row,
    Array,
    Map,
    /// `a[b]`.
    Element,
    Field(Name),
    /// `(SELECT ...)`.
    Subquery(Box<Query>),
    Exists(Box<Query>),
    /// The argument is among the query's rows. `NOT IN` is a `NOT` of it.
    InSubquery(Box<Query>),
    /// `argument op ANY (query)`, for a comparison other than `=`. `ALL` is a `NOT` of the opposite `ANY`.
    Any(&'static str, Box<Query>),
    /// Keywords among a call's arguments, in upper case. The `*` of `COUNT(*)` is one.
    Symbol(String),
    /// The type after `RETURNING`.
    Type(SqlType),
    /// `name => argument`.
    Named(Name),
    /// `TABLE t` as an argument. Its own arguments are those of its `PARTITION BY`.
    Table(Box<TableRef>),
    /// On its way to a [`TableKind::Pattern`].
    Pattern(Box<MatchRecognize>),
}

#[derive(Debug)]
pub enum Literal {
    Null,
    Boolean(bool),
    Number(String),
    String(String),
    Binary(String),
    Date(String),
    Time(String),
    Timestamp(String),
    /// `TIMESTAMP WITH LOCAL TIME ZONE '...'`, which is read in UTC.
    Instant(String),
    Interval {
        text: String,
        leading: String,
        trailing: Option<String>,
    },
}

#[derive(Debug)]
pub struct Call {
    /// As written.
    pub name: Name,
    /// In upper case.
    pub function: String,
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub over: Option<WindowSpec>,
}

impl Expr {
    pub fn new(kind: ExprKind, args: Vec<Self>, span: Span) -> Result<Self> {
        Self { kind, args: Vec::new(), span, depth: 1 }.with_args(args)
    }

    pub fn with_args(mut self, args: Vec<Self>) -> Result<Self> {
        for arg in args {
            self.depth = self.depth.max(arg.depth + 1);
            self.span = self.span.union(&arg.span);
            self.args.push(arg);
        }
        if self.depth > MAX_DEPTH {
            let message = format!("the expression is nested more than {MAX_DEPTH} deep");
            return Err(Diagnostic::new(self.span, message).hint("compute a part of it in a view"));
        }
        Ok(self)
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.kind {
            ExprKind::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The arguments, and the expressions of a call's `FILTER` and `OVER`. Never those of a subquery.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let filter = self.call().and_then(|call| call.filter.as_ref());
        let over = self.call().and_then(|call| call.over.as_ref());
        self.args.iter().chain(filter).chain(over.into_iter().flat_map(WindowSpec::exprs))
    }

    /// The outermost expressions, this one included, that are `wanted`.
    pub fn find(&self, wanted: &impl Fn(&Self) -> bool) -> Vec<&Self> {
        if wanted(self) { vec![self] } else { self.children().flat_map(|child| child.find(wanted)).collect() }
    }
}

#[derive(Debug)]
pub struct WindowSpec {
    /// The entry of the `WINDOW` clause that this one is, or builds on.
    pub base: Option<Name>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<OrderKey>,
    pub frame: Option<Frame>,
}

impl WindowSpec {
    /// The keys of `PARTITION BY` and `ORDER BY`.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.partition_by.iter().chain(self.order_by.iter().map(|key| &key.expr))
    }
}

#[derive(Debug)]
pub struct Frame {
    /// `ROWS`, rather than `RANGE`.
    pub rows: bool,
    pub start: FrameBound,
    pub end: FrameBound,
}

/// A bound without a distance is `UNBOUNDED`.
#[derive(Debug)]
pub enum FrameBound {
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

#[derive(Debug)]
pub struct OrderKey {
    pub expr: Expr,
    pub descending: bool,
    /// Unless the query says otherwise, NULL is the smallest value.
    pub nulls_first: bool,
}

#[derive(Debug)]
pub struct Query {
    pub with: Vec<Rc<Cte>>,
    pub body: QueryBody,
    pub order_by: Vec<OrderKey>,
    pub offset: Option<Expr>,
    pub limit: Option<Expr>,
    /// The first keyword of the body.
    pub span: Span,
}

impl Query {
    /// Where one of the query's `width` columns is written, or else where the query is.
    pub fn column_span(&self, position: usize, width: usize) -> Span {
        match &self.body {
            QueryBody::Select(select) if select.items.len() == width => match &select.items[position] {
                SelectItem::Expr(Expr { span, .. }, _) | SelectItem::Star(_, span) => *span,
            },
            QueryBody::Values(rows) => rows[0][position].span,
            _ => self.span,
        }
    }
}

#[derive(Debug)]
pub struct Cte {
    pub alias: Alias,
    pub query: Query,
}

#[derive(Debug)]
pub enum QueryBody {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>),
    Nested(Box<Query>),
    /// Only a `UNION` has more than two inputs.
    Set {
        operator: SetOperator,
        all: bool,
        inputs: Vec<Query>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Debug)]
pub struct Select {
    pub hints: Vec<Hint>,
    pub distinct: bool,
    pub items: Vec<SelectItem>,
    pub from: Option<TableRef>,
    pub filter: Option<Expr>,
    /// `ROLLUP`, `CUBE` and `GROUPING SETS` are calls, and `()` is an empty row.
    pub group_by: Vec<Expr>,
    pub having: Option<Expr>,
    pub windows: Vec<(Name, WindowSpec)>,
    pub qualify: Option<Expr>,
    /// The keyword.
    pub span: Span,
}

#[derive(Debug)]
pub enum SelectItem {
    /// `*`, `t.*` or `t.row.*`.
    Star(Option<Path>, Span),
    Expr(Expr, Option<Name>),
}

#[derive(Debug)]
pub struct Alias {
    pub name: Name,
    pub columns: Vec<Name>,
}

#[derive(Debug)]
pub struct TableRef {
    pub kind: TableKind,
    pub alias: Option<Alias>,
    /// A table's or function's name, or a subquery's first keyword. For a join, its right side's.
    pub span: Span,
}

#[derive(Debug)]
pub enum TableKind {
    /// `as_of` is the expression of `FOR SYSTEM_TIME AS OF`.
    Named {
        path: Path,
        hints: Vec<Hint>,
        as_of: Option<Expr>,
    },
    Subquery {
        query: Box<Query>,
        lateral: bool,
    },
    /// A window function or `UNNEST`. The name is in upper case.
    Function {
        name: Name,
        args: Vec<Expr>,
        with_ordinality: bool,
    },
    Join(Box<Join>),
    Pattern(Box<TableRef>, Box<MatchRecognize>),
    Unpivot(Box<Unpivot>),
}

/// `input UNPIVOT (value FOR label IN (columns))`.
#[derive(Debug)]
pub struct Unpivot {
    pub input: TableRef,
    pub value: Name,
    pub label: Name,
    /// Each with its label.
    pub columns: Vec<(Expr, String)>,
    pub includes_nulls: bool,
}

#[derive(Debug)]
pub struct Join {
    pub left: TableRef,
    pub right: TableRef,
    pub kind: JoinKind,
    pub condition: JoinCondition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Debug)]
pub enum JoinCondition {
    /// A comma or `CROSS JOIN`.
    None,
    On(Expr),
    Using(Vec<Name>),
    Natural,
}

/// Always `ONE ROW PER MATCH`.
#[derive(Debug)]
pub struct MatchRecognize {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<OrderKey>,
    pub measures: Vec<(Expr, Name)>,
    pub after_match: Option<AfterMatch>,
    pub pattern: Vec<PatternTerm>,
    pub within: Option<Expr>,
    pub define: Vec<(Name, Expr)>,
}

#[derive(Debug)]
pub enum AfterMatch {
    PastLastRow,
    ToNextRow,
    ToFirst(Name),
    ToLast(Name),
}

#[derive(Debug)]
pub struct PatternTerm {
    pub variable: Name,
    pub min: u32,
    pub max: Option<u32>,
    pub reluctant: bool,
}
