//! Lowers sqlparser's queries. Its structs are taken apart field by field, so that a clause which
//! a later version adds cannot pass unseen.

use std::rc::Rc;

use sqlparser::ast::{self as sql, Spanned as _};
use sqlparser::tokenizer::{Span, Token};

use super::ast::*;
use super::dialect::name;
use super::reader::{Reader, is_word};
use super::{Flink, new_parser};
use crate::diagnostic::{Diagnostic, Result};

/// The most joins of one `FROM`, and the most changes of operator in a run of set operations.
pub const MAX_CHAIN: usize = 200;

pub fn refuse_present(span: Span, clauses: &[(bool, &str)]) -> Result<()> {
    clauses.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, what)| Err(Diagnostic::unsupported(span, what)))
}

pub fn path(object: &sql::ObjectName) -> Result<Path> {
    let part = |part: &sql::ObjectNamePart| {
        part.as_ident().map_or_else(|| Err(Diagnostic::unsupported(Span::empty(), "a computed name")), name)
    };
    object.0.iter().map(part).collect::<Result<_>>().map(Path)
}

pub fn alias(alias: &sql::TableAlias) -> Result<Alias> {
    let sql::TableAlias { explicit: _, name: table, columns, at } = alias;
    let is_typed = columns.iter().any(|column| column.data_type.is_some());
    refuse_present(table.span, &[(at.is_some(), "AT"), (is_typed, "a type in a list of column names")])?;
    Ok(Alias { name: name(table)?, columns: columns.iter().map(|column| name(&column.name)).collect::<Result<_>>()? })
}

fn bare(body: QueryBody, span: Span) -> Query {
    Query { with: Vec::new(), body, order_by: Vec::new(), offset: None, limit: None, span }
}

impl Reader<'_, '_> {
    pub fn query(&mut self) -> Result<Query> {
        let (first, start) = (self.parser.index(), self.here());
        match self.parser.parse_query() {
            Ok(query) => self.dialect.query(&query).map_err(|error| error.or_at(start)),
            Err(error) => {
                let may_mislead = error != sqlparser::parser::ParserError::RecursionLimitExceeded;
                let error = self.library(|_| Err(error));
                if may_mislead { self.check_subqueries(first).and(error) } else { error }
            }
        }
    }

    /// sqlparser reads a faulty subquery in `FROM` again as a join, and reports why that fails. So
    /// this reads each subquery alone, from the inside out, to find the real fault.
    fn check_subqueries(&self, first: usize) -> Result<()> {
        let token = |index| self.parser.token_at(index);
        let mut open = Vec::new();
        for index in first.. {
            let at_end = matches!(token(index).token, Token::SemiColon | Token::EOF);
            if token(index).token == Token::LParen {
                open.push(index + 1);
            }
            while at_end || token(index).token == Token::RParen {
                let Some(start) = open.pop() else { return Ok(()) };
                if ["SELECT", "WITH", "VALUES"].iter().any(|word| is_word(&token(start).token, word)) {
                    let mut parser = new_parser(self.dialect, (start..=index).map(token).cloned().collect());
                    let mut alone = Reader { parser: &mut parser, dialect: self.dialect };
                    alone.library(|parser| parser.parse_query())?;
                    alone.expect(&Token::RParen)?;
                }
                if !at_end {
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Flink {
    fn exprs(&self, exprs: &[sql::Expr]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn optional(&self, expr: Option<&sql::Expr>) -> Result<Option<Expr>> {
        expr.map(|expr| self.expr(expr)).transpose()
    }

    pub fn query(&self, query: &sql::Query) -> Result<Query> {
        let sql::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let mut query = self.body(body)?;
        let span = query.span;
        let has_for = !locks.is_empty() || for_clause.is_some();
        let is_foreign = settings.is_some() || format_clause.is_some() || !pipe_operators.is_empty();
        refuse_present(span, &[(has_for, "FOR after a query"), (is_foreign, "the last clause of this query")])?;
        if let Some(sql::With { with_token, recursive, cte_tables }) = with {
            refuse_present(with_token.0.span, &[(*recursive, "WITH RECURSIVE")])?;
            for sql::Cte { alias: own, query: body, from, materialized, closing_paren_token: _ } in cte_tables {
                refuse_present(
                    own.name.span,
                    &[(from.is_some(), "FROM here"), (materialized.is_some(), "MATERIALIZED")],
                )?;
                query.with.push(Rc::new(Cte { alias: alias(own)?, query: self.query(body)? }));
            }
        }
        match order_by {
            Some(sql::OrderBy { kind: sql::OrderByKind::Expressions(keys), interpolate: None }) => {
                query.order_by = self.order_keys(keys)?;
            }
            Some(_) => return Err(Diagnostic::unsupported(span, "this form of ORDER BY")),
            None => {}
        }
        let (limit, offset) = match limit_clause {
            Some(sql::LimitClause::LimitOffset { limit, offset, limit_by }) => {
                refuse_present(span, &[(!limit_by.is_empty(), "LIMIT BY")])?;
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(sql::LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
            None => (None, None),
        };
        query.offset = self.optional(offset)?;
        query.limit = self.optional(limit)?;
        if let Some(sql::Fetch { with_ties, percent, quantity }) = fetch {
            let both = (query.limit.is_some(), "LIMIT together with FETCH");
            refuse_present(span, &[(*with_ties, "WITH TIES"), (*percent, "PERCENT"), both])?;
            // sqlparser reads this count as a value, past the hook.
            let count = quantity.as_ref().map_or("1".to_owned(), ToString::to_string);
            let place = quantity.as_ref().map_or(span, |count| count.span());
            query.limit = Some(Expr::new(ExprKind::Literal(Literal::Number(count)), Vec::new(), place)?);
        }
        Ok(query)
    }

    fn body(&self, mut body: &sql::SetExpr) -> Result<Query> {
        let mut operations = Vec::new();
        while let sql::SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            operations.push((op, set_quantifier, right));
            body = left;
        }
        let mut query = self.operand(body)?;
        let mut chain = 0;
        for (op, quantifier, right) in operations.into_iter().rev() {
            let (span, right) = (query.span, self.body(right)?);
            let operator = match op {
                sql::SetOperator::Union => SetOperator::Union,
                sql::SetOperator::Intersect => SetOperator::Intersect,
                sql::SetOperator::Except | sql::SetOperator::Minus => SetOperator::Except,
            };
            let all = match quantifier {
                sql::SetQuantifier::All => true,
                sql::SetQuantifier::Distinct | sql::SetQuantifier::None => false,
                _ => return Err(Diagnostic::unsupported(right.span, "BY NAME")),
            };
            match &mut query.body {
                QueryBody::Set { operator: SetOperator::Union, all: same, inputs }
                    if operator == SetOperator::Union && *same == all =>
                {
                    inputs.push(right);
                }
                _ => {
                    chain += 1;
                    refuse_present(right.span, &[(chain > MAX_CHAIN, "so long a run of set operations")])?;
                    query = bare(QueryBody::Set { operator, all, inputs: vec![query, right] }, span);
                }
            }
        }
        Ok(query)
    }

    fn operand(&self, body: &sql::SetExpr) -> Result<Query> {
        Ok(match body {
            sql::SetExpr::Select(select) => {
                let span = select.select_token.0.span;
                bare(QueryBody::Select(Box::new(self.select(select).map_err(|error| error.or_at(span))?)), span)
            }
            sql::SetExpr::Query(inner) => {
                let inner = self.query(inner)?;
                let span = inner.span;
                bare(QueryBody::Nested(Box::new(inner)), span)
            }
            sql::SetExpr::Values(values) => {
                let rows = values.rows.iter().map(|row| self.exprs(&row.content)).collect::<Result<_>>()?;
                bare(QueryBody::Values(rows), values.rows.first().map_or(Span::empty(), |row| row.opening_token.0.span))
            }
            _ => return Err(Diagnostic::unsupported(Span::empty(), "this kind of query").hint("write SELECT ... FROM")),
        })
    }

    fn select(&self, select: &sql::Select) -> Result<Select> {
        let sql::Select {
            select_token,
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor: _,
        } = select;
        let span = select_token.0.span;
        refuse_present(
            span,
            &[
                (matches!(distinct, Some(sql::Distinct::On(_))), "DISTINCT ON"),
                (select_modifiers.is_some() || value_table_mode.is_some(), "this form of SELECT"),
                (top.is_some(), "TOP"),
                (exclude.is_some(), "EXCLUDE"),
                (into.is_some(), "SELECT INTO"),
                (!lateral_views.is_empty(), "LATERAL VIEW"),
                (prewhere.is_some(), "PREWHERE"),
                (!connect_by.is_empty(), "CONNECT BY"),
                (!cluster_by.is_empty(), "CLUSTER BY"),
                (!distribute_by.is_empty(), "DISTRIBUTE BY"),
                (!sort_by.is_empty(), "SORT BY"),
            ],
        )?;
        let group_by = match group_by {
            sql::GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() => self.exprs(keys)?,
            _ => return Err(Diagnostic::unsupported(span, "this form of GROUP BY")),
        };
        let window = |sql::NamedWindowDefinition(own, definition): &sql::NamedWindowDefinition| match definition {
            sql::NamedWindowExpr::WindowSpec(spec) => Ok((name(own)?, self.window_spec(spec)?)),
            sql::NamedWindowExpr::NamedWindow(_) => {
                Err(Diagnostic::unsupported(own.span, "a second name for a window"))
            }
        };
        Ok(Select {
            hints: self.hints_after(span),
            distinct: matches!(distinct, Some(sql::Distinct::Distinct)),
            items: projection.iter().map(|item| self.select_item(item)).collect::<Result<_>>()?,
            from: self.from(from)?,
            filter: self.optional(selection.as_ref())?,
            group_by,
            having: self.optional(having.as_ref())?,
            windows: named_window.iter().map(window).collect::<Result<_>>()?,
            qualify: self.optional(qualify.as_ref())?,
            span,
        })
    }

    fn select_item(&self, item: &sql::SelectItem) -> Result<SelectItem> {
        let star = |table: Option<Path>, options: &sql::WildcardAdditionalOptions| {
            let span = options.wildcard_token.0.span;
            refuse_present(span, &[(*options != sql::WildcardAdditionalOptions::default(), "a clause after `*`")])?;
            Ok(SelectItem::Star(table, span))
        };
        match item {
            sql::SelectItem::UnnamedExpr(expr) => Ok(SelectItem::Expr(self.expr(expr)?, None)),
            sql::SelectItem::ExprWithAlias { expr, alias } => {
                let expr = self.expr(expr)?;
                let alias = name(alias).map_err(|error| error.or_at(expr.span))?;
                Ok(SelectItem::Expr(expr, Some(alias)))
            }
            sql::SelectItem::Wildcard(options) => star(None, options),
            sql::SelectItem::QualifiedWildcard(sql::SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                star(Some(path(table)?), options)
            }
            _ => Err(Diagnostic::unsupported(Span::empty(), "an item of this SELECT")),
        }
    }

    fn order_keys(&self, keys: &[sql::OrderByExpr]) -> Result<Vec<OrderKey>> {
        keys.iter().map(|key| self.order_key(key)).collect()
    }

    pub fn order_key(&self, key: &sql::OrderByExpr) -> Result<OrderKey> {
        let sql::OrderByExpr { expr, options: sql::OrderByOptions { sort, nulls_first }, with_fill } = key;
        let expr = self.expr(expr)?;
        let uses_operator = matches!(sort, Some(sql::OrderBySort::Using(_)));
        refuse_present(expr.span, &[(with_fill.is_some(), "WITH FILL"), (uses_operator, "ORDER BY with USING")])?;
        let descending = matches!(sort, Some(sql::OrderBySort::Desc));
        Ok(OrderKey { expr, descending, nulls_first: nulls_first.unwrap_or(!descending) })
    }

    pub fn window_spec(&self, spec: &sql::WindowSpec) -> Result<WindowSpec> {
        let sql::WindowSpec { window_name, partition_by, order_by, window_frame } = spec;
        let bound = |bound: &sql::WindowFrameBound| match bound {
            sql::WindowFrameBound::Preceding(distance) => self.optional(distance.as_deref()).map(FrameBound::Preceding),
            sql::WindowFrameBound::CurrentRow => Ok(FrameBound::CurrentRow),
            sql::WindowFrameBound::Following(distance) => self.optional(distance.as_deref()).map(FrameBound::Following),
        };
        let frame = |sql::WindowFrame { units, start_bound, end_bound }: &sql::WindowFrame| {
            refuse_present(Span::empty(), &[(*units == sql::WindowFrameUnits::Groups, "a frame of GROUPS")])?;
            let end = end_bound.as_ref().map_or(Ok(FrameBound::CurrentRow), bound)?;
            Ok::<_, Diagnostic>(Frame { rows: *units == sql::WindowFrameUnits::Rows, start: bound(start_bound)?, end })
        };
        Ok(WindowSpec {
            base: window_name.as_ref().map(name).transpose()?,
            partition_by: self.exprs(partition_by)?,
            order_by: self.order_keys(order_by)?,
            frame: window_frame.as_ref().map(frame).transpose()?,
        })
    }
}
