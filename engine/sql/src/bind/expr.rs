//! Scalar expressions. Their types and meanings are those of `weir_functions`.

use weir_core::time::TimeZone;
use weir_functions::{self as functions, Arg, Typed, literal};
use weir_operators::aggregate::AGGREGATES;
use weir_types::{SqlType, TypeKind};

use super::aggregate::{is_aggregate, refuse_outside_grouping};
use super::{Binder, Field, Relation};
use crate::diagnostic::{At, Diagnostic, Result};
use crate::logical;
use crate::syntax::MAX_NESTING;
use crate::syntax::ast::{Call, Expr, ExprKind, Literal, Name, Path};

/// Some forms repeat an operand, so nesting them doubles an expression at each level.
const MAX_NODES: usize = 200_000;

/// A row of a column with itself doubles its type.
const MAX_TYPE_PARTS: usize = 10_000;

/// The optimizer chains the conditions that it moves, and walks that chain by recursion.
const MAX_CONDITIONS: usize = 2000;

impl Binder<'_> {
    pub fn expr(&mut self, expr: &Expr, relation: &Relation) -> Result<Typed> {
        if let Some(value) = relation.resolved.get(&std::ptr::from_ref(expr)) {
            return Ok(value.clone());
        }
        if let Some(key) = self.group_key(expr, relation) {
            return Ok(key);
        }
        let value = self.compute(expr, relation)?;
        let (nodes, _) = self.size(&value.expr);
        let (parts, depth) = type_size(value.kind());
        if parts > MAX_TYPE_PARTS || depth > MAX_NESTING {
            return Err(Diagnostic::new(expr.span, "the type of this expression is too large or too deep"));
        }
        if nodes > MAX_NODES {
            return Err(
                Diagnostic::new(expr.span, "the expression is too large").hint("compute a part of it in a view")
            );
        }
        self.spend(1 + (nodes + parts) / 16, expr.span)?;
        Ok(value)
    }

    pub fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>, relation: &Relation) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.expr(expr, relation)).collect()
    }

    /// A `BOOLEAN` expression of the clause `clause`.
    pub fn condition(&mut self, expr: &Expr, relation: &Relation, clause: &str) -> Result<Typed> {
        let value = self.expr(expr, relation)?;
        match value.kind() {
            TypeKind::Boolean | TypeKind::Null => {
                functions::cast(value, &TypeKind::Boolean, &self.context).at(expr.span)
            }
            other => Err(Diagnostic::new(expr.span, format!("{clause} needs a BOOLEAN condition, not {other}"))),
        }
    }

    /// The operands of a condition's `AND`s, each of which the optimizer may move by itself.
    pub fn conditions(&mut self, expr: &Expr, relation: &Relation, clause: &str) -> Result<Vec<datafusion_expr::Expr>> {
        let is_key = self.group_key(expr, relation).is_some();
        let parts =
            if is_key { vec![expr] } else { expr.find(&|part| !matches!(part.kind, ExprKind::Operator("AND"))) };
        self.conditions += parts.len();
        if self.conditions > MAX_CONDITIONS {
            return Err(Diagnostic::new(expr.span, format!("the statement has more than {MAX_CONDITIONS} conditions"))
                .hint("use NOT IN, or a join"));
        }
        let mut bound = Vec::new();
        for part in parts {
            let condition = self.condition(part, relation, clause)?;
            bound.extend((condition != literal::boolean(true)).then_some(condition.expr));
        }
        Ok(bound)
    }

    /// A day-time interval that is known at planning, in milliseconds.
    pub fn constant_millis(&mut self, expr: &Expr, what: &str) -> Result<i64> {
        match self.expr(expr, &Relation::default())?.constant() {
            Some(datafusion_common::ScalarValue::DurationMillisecond(Some(millis))) => Ok(*millis),
            _ => Err(Diagnostic::new(expr.span, format!("{what} must be a constant interval of days or less"))
                .hint("write it like INTERVAL '10' SECOND")),
        }
    }

    /// The key of `GROUP BY` that an expression is.
    fn group_key(&mut self, expr: &Expr, relation: &Relation) -> Option<Typed> {
        let keys = relation.group_keys.as_ref()?;
        let is_computed = |part: &Expr| relation.resolved.contains_key(&std::ptr::from_ref(part));
        let all_are_columns = keys.iter().all(|(key, _)| logical::passed_id(&key.expr).is_some());
        if all_are_columns || matches!(expr.kind, ExprKind::Literal(_)) || !expr.find(&is_computed).is_empty() {
            return None;
        }
        let ungrouped = Relation { fields: relation.fields.clone(), ..Relation::default() };
        let value = self.expr(expr, &ungrouped).ok().filter(|value| value.constant().is_none())?;
        keys.iter().find(|(key, _)| *key == value).map(|(_, grouped)| grouped.clone())
    }

    fn compute(&mut self, expr: &Expr, relation: &Relation) -> Result<Typed> {
        let (span, context) = (expr.span, &self.context.clone());
        let misplaced = |what: &str| Err(Diagnostic::new(span, format!("{what} cannot be used here")));
        match &expr.kind {
            ExprKind::Column(path) => return self.column(path, relation),
            ExprKind::Call(call) => return self.call(call, expr, relation),
            ExprKind::Case { has_operand } => return self.case(*has_operand, expr, relation),
            ExprKind::Literal(value) => bind_literal(value),
            ExprKind::Operator(name) => functions::call(name, self.arguments(&expr.args, relation)?, context),
            ExprKind::Cast { to, or_null } => {
                let cast = if *or_null { functions::try_cast } else { functions::cast };
                cast(self.expr(&expr.args[0], relation)?, &to.kind, context)
            }
            ExprKind::InList => {
                functions::in_list(self.expr(&expr.args[0], relation)?, self.exprs(&expr.args[1..], relation)?, context)
            }
            ExprKind::Row if expr.args.is_empty() => return misplaced("`()`"),
            ExprKind::Row => functions::row(self.exprs(&expr.args, relation)?),
            ExprKind::Array => functions::array(self.exprs(&expr.args, relation)?, context),
            ExprKind::Map => functions::map(self.exprs(&expr.args, relation)?, context),
            ExprKind::Element => {
                functions::element(self.expr(&expr.args[0], relation)?, self.expr(&expr.args[1], relation)?, context)
            }
            ExprKind::Field(name) => return fields(self.expr(&expr.args[0], relation)?, std::slice::from_ref(name)),
            ExprKind::Subquery(_) | ExprKind::Exists(_) | ExprKind::InSubquery(_) | ExprKind::Any(..) => {
                return misplaced("a subquery");
            }
            ExprKind::Symbol(words) => return misplaced(&format!("`{words}`")),
            ExprKind::Type(_) => return misplaced("RETURNING"),
            ExprKind::Named(_) => return misplaced("a named argument"),
            ExprKind::Table(_) => return misplaced("a table"),
            ExprKind::Pattern(_) => return misplaced("MATCH_RECOGNIZE"),
        }
        .at(span)
    }

    pub fn arguments(&mut self, args: &[Expr], relation: &Relation) -> Result<Vec<Arg>> {
        let argument = |arg: &Expr| match &arg.kind {
            ExprKind::Symbol(words) => Ok(Arg::symbol(words)),
            ExprKind::Type(sql_type) => Ok(Arg::Type(sql_type.clone())),
            _ => self.expr(arg, relation).map(Arg::Value),
        };
        args.iter().map(argument).collect()
    }

    fn call(&mut self, call: &Call, expr: &Expr, relation: &Relation) -> Result<Typed> {
        let Call { name, function, .. } = call;
        if call.over.is_some() {
            return Err(Diagnostic::new(expr.span, "OVER cannot be used here")
                .hint("compute it in a subquery's select list, or filter by it with QUALIFY"));
        }
        if is_aggregate(expr) {
            return Err(Diagnostic::new(expr.span, format!("the aggregate {function} cannot be used here"))
                .hint("an aggregate belongs in the select list or in HAVING, and not inside another"));
        }
        refuse_outside_grouping(expr)?;
        if call.distinct || call.filter.is_some() {
            let message = format!("`{}` is not an aggregate, so it takes neither DISTINCT nor FILTER", name.text);
            return Err(Diagnostic::new(expr.span, message));
        }
        match function.as_str() {
            "CURRENT_DATABASE" if expr.args.is_empty() => {
                return functions::cast(literal::string(&self.catalog.current.name), &TypeKind::STRING, &self.context)
                    .at(expr.span);
            }
            "CURRENT_WATERMARK" => return Err(Diagnostic::new(expr.span, "CURRENT_WATERMARK cannot be used here")),
            ranking if super::over::RANKING.contains(&ranking) => {
                return Err(Diagnostic::new(expr.span, format!("{ranking} needs an OVER clause")));
            }
            "SOURCE_WATERMARK" => {
                return Err(
                    Diagnostic::unsupported(expr.span, function).hint("write the delay: ts - INTERVAL '5' SECOND")
                );
            }
            _ => {}
        }
        match functions::call(function, self.arguments(&expr.args, relation)?, &self.context) {
            Err(functions::Error::UnknownFunction { .. }) => {
                let names = functions::names().chain(AGGREGATES.iter().map(|aggregate| aggregate.sql_name()));
                Err(Diagnostic::unknown(name.span, "function", &name.text, names.map(|name| -> &str { name })))
            }
            bound => bound.at(expr.span),
        }
    }

    fn case(&mut self, has_operand: bool, expr: &Expr, relation: &Relation) -> Result<Typed> {
        let (operand, rest) = expr.args.split_at(usize::from(has_operand));
        let operand = self.exprs(operand, relation)?.pop();
        let (pairs, otherwise) = rest.as_chunks();
        let mut branches = Vec::new();
        for [when, then] in pairs {
            let condition = match &operand {
                Some(operand) => functions::in_list(operand.clone(), self.exprs(&when.args, relation)?, &self.context)
                    .at(when.span)?,
                None => self.condition(when, relation, "WHEN")?,
            };
            branches.push((condition, self.expr(then, relation)?));
        }
        functions::case(branches, self.exprs(otherwise, relation)?.pop(), &self.context).at(expr.span)
    }

    /// A column, of this query or else of an enclosing one, and then the fields after it.
    pub fn column(&self, path: &Path, relation: &Relation) -> Result<Typed> {
        if let Some((field, rest)) = find_field(&relation.fields, path)? {
            return grouped(logical::typed(&field.column), rest, path, relation);
        }
        for outer in self.environment.outer.iter().rev() {
            if let Some((field, rest)) = find_field(outer, path)? {
                return fields(logical::typed(&field.column), rest);
            }
        }
        match &path.0[..] {
            [name] if name.text.eq_ignore_ascii_case("PI") => {
                functions::call("PI", Vec::new(), &self.context).at(name.span)
            }
            _ => Err(unknown_column(path, &relation.fields)),
        }
    }
}

/// How many types a type is made of, and how deep they nest.
fn type_size(kind: &TypeKind) -> (usize, usize) {
    let inner: Vec<&SqlType> = match kind {
        TypeKind::Array(element) | TypeKind::Multiset(element) => vec![element],
        TypeKind::Map(key, value) => vec![key, value],
        TypeKind::Row(fields) => fields.iter().map(|field| &field.sql_type).collect(),
        _ => Vec::new(),
    };
    let sizes = inner.into_iter().map(|inner| type_size(&inner.kind));
    sizes.fold((1, 1), |(parts, depth), (own, own_depth)| (parts + own, depth.max(own_depth + 1)))
}

fn bind_literal(value: &Literal) -> functions::Result<Typed> {
    match value {
        Literal::Null => Ok(literal::null()),
        Literal::Boolean(value) => Ok(literal::boolean(*value)),
        Literal::Number(text) => literal::number(text),
        Literal::String(text) => Ok(literal::string(text)),
        Literal::Binary(digits) => literal::binary(digits),
        Literal::Date(text) => literal::date(text),
        Literal::Time(text) => literal::time(text),
        Literal::Timestamp(text) => literal::timestamp(text),
        Literal::Instant(text) => {
            let clock = literal::timestamp(text)?;
            let precision = if let TypeKind::Timestamp(precision) = clock.kind() { *precision } else { 0 };
            functions::cast(clock, &TypeKind::TimestampLtz(precision), &functions::Context { zone: TimeZone::UTC })
        }
        Literal::Interval { text, leading, trailing } => literal::interval(text, leading, trailing.as_deref()),
    }
}

fn fields(row: Typed, names: &[Name]) -> Result<Typed> {
    names.iter().try_fold(row, |row, name| functions::field(row, &name.text).at(name.span))
}

/// A column and the fields after it. Once rows are grouped, the column or one of those must be a key.
pub fn grouped(mut value: Typed, mut rest: &[Name], path: &Path, relation: &Relation) -> Result<Typed> {
    while let Some(keys) = &relation.group_keys {
        if let Some((_, grouped)) = keys.iter().find(|(key, _)| key.expr == value.expr) {
            return fields(grouped.clone(), rest);
        }
        let Some((next, later)) = rest.split_at_checked(1) else {
            return Err(Diagnostic::new(path.span(), format!("the column `{path}` is neither grouped nor aggregated"))
                .hint("add it to GROUP BY, or put it in an aggregate such as MAX"));
        };
        (value, rest) = (fields(value, next)?, later);
    }
    fields(value, rest)
}

/// The field that a path starts with, and the rest of the path. A table's name wins over a column's.
pub fn find_field<'f, 'p>(fields: &'f [Field], path: &'p Path) -> Result<Option<(&'f Field, &'p [Name])>> {
    for at in (0..path.0.len().min(4)).rev() {
        let (table, name) = (&path.0[..at], &path.0[at]);
        let mut found = fields.iter().filter(|field| field.name == name.text && field.is_in(table));
        match (found.next(), found.next()) {
            (Some(field), None) => return Ok(Some((field, &path.0[at + 1..]))),
            (Some(first), Some(second)) => {
                let spelled =
                    |field: &Field| format!("`{}.{}`", field.table.last().map_or("alias", String::as_str), field.name);
                return Err(Diagnostic::new(name.span, format!("the column `{}` is ambiguous", name.text))
                    .hint(format!("write {} or {}", spelled(first), spelled(second))));
            }
            _ => {}
        }
    }
    Ok(None)
}

pub fn table_names(fields: &[Field]) -> Vec<&str> {
    let mut names: Vec<_> = fields.iter().filter_map(|field| field.table.last()).map(String::as_str).collect();
    names.dedup();
    names
}

pub fn unknown_column(path: &Path, fields: &[Field]) -> Diagnostic {
    let tables = (0..path.0.len()).rev().map(|at| &path.0[..at]);
    let table = tables.into_iter().find(|table| fields.iter().any(|field| field.is_in(table))).unwrap_or_default();
    let name = &path.0[table.len()];
    if table.is_empty() && path.0.len() > 1 {
        return Diagnostic::unknown(name.span, "table", &name.text, table_names(fields));
    }
    let names = fields.iter().filter(|field| field.is_in(table)).map(|field| field.name.as_str());
    Diagnostic::unknown(name.span, "column", &name.text, names)
}
