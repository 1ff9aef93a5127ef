//! Lowers the tables and joins of sqlparser's `FROM`.

use sqlparser::ast as sql;
use sqlparser::tokenizer::Span;

use super::Flink;
use super::ast::*;
use super::dialect::name;
use super::query::{MAX_CHAIN, alias, path, refuse_present};
use crate::diagnostic::{Diagnostic, Result};

impl Flink {
    /// Commas and joins bind alike, from the left.
    pub fn from(&self, tables: &[sql::TableWithJoins]) -> Result<Option<TableRef>> {
        let (mut joined, mut chain) = (None, 0);
        for sql::TableWithJoins { relation, joins } in tables {
            let comma = (relation, false, &sql::JoinOperator::CrossJoin(sql::JoinConstraint::None));
            let joins = joins.iter().map(|join| (&join.relation, join.global, &join.join_operator));
            for (right, global, operator) in std::iter::once(comma).chain(joins) {
                let right = self.table(right)?;
                chain += 1;
                refuse_present(right.span, &[(global, "GLOBAL JOIN"), (chain > MAX_CHAIN, "so long a run of joins")])?;
                joined = Some(match joined {
                    Some(left) => self.join(left, right, operator)?,
                    None => right,
                });
            }
        }
        Ok(joined)
    }

    fn join(&self, left: TableRef, right: TableRef, operator: &sql::JoinOperator) -> Result<TableRef> {
        use sql::JoinOperator as Op;
        let span = right.span;
        let (kind, constraint) = match operator {
            Op::Join(on) | Op::Inner(on) | Op::CrossJoin(on) => (JoinKind::Inner, on),
            Op::Left(on) | Op::LeftOuter(on) => (JoinKind::Left, on),
            Op::Right(on) | Op::RightOuter(on) => (JoinKind::Right, on),
            Op::FullOuter(on) => (JoinKind::Full, on),
            _ => return Err(Diagnostic::unsupported(span, "this kind of join")),
        };
        let condition = match constraint {
            sql::JoinConstraint::On(expr) => JoinCondition::On(self.expr(expr)?),
            sql::JoinConstraint::Using(columns) => JoinCondition::Using(
                columns.iter().map(|column| Ok(path(column)?.last().clone())).collect::<Result<_>>()?,
            ),
            sql::JoinConstraint::Natural => JoinCondition::Natural,
            sql::JoinConstraint::None if matches!(operator, Op::CrossJoin(_)) => JoinCondition::None,
            sql::JoinConstraint::None => {
                return Err(Diagnostic::new(span, "the join has no condition").hint("add ON, or write CROSS JOIN"));
            }
        };
        Ok(TableRef { kind: TableKind::Join(Box::new(Join { left, right, kind, condition })), alias: None, span })
    }

    fn table(&self, factor: &sql::TableFactor) -> Result<TableRef> {
        use sql::TableFactor as Factor;
        let (kind, span, own) = match factor {
            Factor::Table {
                name: object,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_hints,
            } => {
                let path = path(object)?;
                let span = path.span();
                let is_foreign =
                    !with_hints.is_empty() || !partitions.is_empty() || json_path.is_some() || !index_hints.is_empty();
                let is_foreign = is_foreign || if args.is_some() { version.is_some() } else { *with_ordinality };
                refuse_present(
                    span,
                    &[(sample.is_some(), "TABLESAMPLE"), (is_foreign, "the clause after this table")],
                )?;
                let as_of = match version {
                    Some(sql::TableVersion::ForSystemTimeAsOf(time)) => Some(self.expr(time)?),
                    Some(_) => return Err(Diagnostic::unsupported(span, "this version of a table")),
                    None => None,
                };
                let kind = match args {
                    Some(args) => self.table_function(&path, &args.args, *with_ordinality)?,
                    None => TableKind::Named { hints: self.hints_after(path.last().span), path, as_of },
                };
                (kind, span, alias)
            }
            Factor::Function { lateral: _, name, args, with_ordinality, alias } => {
                let path = path(name)?;
                (self.table_function(&path, args, *with_ordinality)?, path.span(), alias)
            }
            Factor::TableFunction { expr, alias } => {
                let call = self.expr(expr)?;
                let span = call.call().map_or(call.span, |call| call.name.span);
                (called(call, false)?, span, alias)
            }
            Factor::Derived { lateral, subquery, alias, sample } => {
                let query = Box::new(self.query(subquery)?);
                let span = query.span;
                refuse_present(span, &[(sample.is_some(), "TABLESAMPLE")])?;
                (TableKind::Subquery { query, lateral: *lateral }, span, alias)
            }
            Factor::NestedJoin { table_with_joins, alias } => {
                let joined = self.from(std::slice::from_ref(table_with_joins))?;
                let joined = joined.ok_or_else(|| Diagnostic::internal("a join of no table"))?;
                (joined.kind, joined.span, alias)
            }
            Factor::Unpivot { table, value, name: label, columns, null_inclusion, alias } => {
                let (input, value) = (self.table(table)?, self.expr(value)?);
                let span = value.span;
                let kind = match value.kind {
                    ExprKind::Pattern(clause) => TableKind::Pattern(Box::new(input), clause),
                    _ => TableKind::Unpivot(Box::new(Unpivot {
                        input,
                        value: lone_name(&value)?.clone(),
                        label: name(label)?,
                        columns: columns.iter().map(|column| self.labelled(column)).collect::<Result<_>>()?,
                        includes_nulls: *null_inclusion == Some(sql::NullInclusion::IncludeNulls),
                    })),
                };
                (kind, span, alias)
            }
            Factor::Pivot { table, .. } => return Err(Diagnostic::unsupported(self.table(table)?.span, "PIVOT")),
            _ => return Err(Diagnostic::unsupported(Span::empty(), "a table of this FROM")),
        };
        Ok(TableRef { kind, alias: own.as_ref().map(alias).transpose()?, span })
    }

    /// A column of `UNPIVOT`, with the text after its `AS`, or else its name.
    fn labelled(&self, column: &sql::ExprWithAlias) -> Result<(Expr, String)> {
        let expr = self.expr(&column.expr)?;
        let own = lone_name(&expr)?.text.clone();
        Ok((expr, column.alias.as_ref().map_or(own, |label| label.value.clone())))
    }

    fn table_function(&self, path: &Path, args: &[sql::FunctionArg], with_ordinality: bool) -> Result<TableKind> {
        let argument = |arg: &sql::FunctionArg| match arg {
            sql::FunctionArg::Unnamed(sql::FunctionArgExpr::Expr(expr)) => self.expr(expr),
            sql::FunctionArg::Named { name: own, arg: sql::FunctionArgExpr::Expr(expr), .. } => {
                Expr::new(ExprKind::Named(name(own)?), vec![self.expr(expr)?], own.span)
            }
            _ => Err(Diagnostic::unsupported(path.span(), "an argument of this function")),
        };
        let mut args = args.iter().map(argument).collect::<Result<Vec<_>>>()?;
        let name = Name { text: path.to_string().to_ascii_uppercase(), span: path.span() };
        let is_wrapper = name.text == "TABLE" && args.len() == 1;
        match args.pop_if(|_| is_wrapper) {
            Some(call) => called(call, with_ordinality),
            None => Ok(TableKind::Function { name, args, with_ordinality }),
        }
    }
}

fn lone_name(expr: &Expr) -> Result<&Name> {
    match &expr.kind {
        ExprKind::Column(path) if path.0.len() == 1 => Ok(path.last()),
        _ => Err(Diagnostic::unsupported(expr.span, "anything but one column's name at this place of UNPIVOT")),
    }
}

/// The call inside `TABLE(...)`.
fn called(expr: Expr, with_ordinality: bool) -> Result<TableKind> {
    match expr.kind {
        ExprKind::Call(call) if !call.distinct && call.filter.is_none() && call.over.is_none() => {
            let name = Name { text: call.function, span: call.name.span };
            Ok(TableKind::Function { name, args: expr.args, with_ordinality })
        }
        _ => Err(Diagnostic::new(expr.span, "syntax error: TABLE(...) must hold a call, such as TUMBLE(...)")),
    }
}
