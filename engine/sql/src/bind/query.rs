//! Queries: `WITH`, `VALUES`, and the stages of a `SELECT` in their order.

use weir_functions::{self as functions, Typed};
use weir_types::{Column, SqlType, TypeKind};

use super::expr::{grouped, unknown_column};
use super::relation::{Names, refuse_repeats};
use super::{Binder, Field, Relation};
use crate::compile::{CurrentWatermark, Values};
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical;
use crate::syntax::ast::{Expr, ExprKind, Literal, Name, OrderKey, Path, Query, QueryBody, Select, SelectItem};

impl Binder<'_> {
    pub fn query(&mut self, query: &Query) -> Result<Relation> {
        self.query_for(query, &[])
    }

    /// `targets` are the types of the columns that the rows are inserted into, if they are.
    pub(super) fn query_for(&mut self, query: &Query, targets: &[TypeKind]) -> Result<Relation> {
        refuse_repeats(query.with.iter().map(|cte| &cte.alias.name), "query")?;
        let visible = self.environment.ctes.len();
        self.environment.ctes.extend(query.with.iter().cloned());
        let relation = self.nested(query.span, |binder| {
            let relation = match &query.body {
                QueryBody::Select(select) => return binder.select(select, query),
                QueryBody::Values(rows) => binder.values(rows, targets)?,
                QueryBody::Nested(inner) => {
                    let only_wraps = usize::from(binder.depth == binder.ordered_depth && query.order_by.is_empty());
                    binder.ordered_depth += only_wraps;
                    let relation = binder.query_for(inner, targets);
                    binder.ordered_depth -= only_wraps;
                    relation?
                }
                QueryBody::Set { operator, all, inputs } => binder.set_operation(*operator, *all, inputs)?,
            };
            let output = relation.fields.clone();
            binder.order(relation, output, query, false)
        });
        self.environment.ctes.truncate(visible);
        relation
    }

    fn values(&mut self, rows: &[Vec<Expr>], targets: &[TypeKind]) -> Result<Relation> {
        let width = rows[0].len();
        if let Some(row) = rows.iter().find(|row| row.len() != width) {
            return Err(Diagnostic::new(
                row[0].span,
                format!("this row has {} values, and the first has {width}", row.len()),
            ));
        }
        let none = Relation::default();
        let mut cells = rows.iter().map(|row| self.exprs(row, &none)).collect::<Result<Vec<_>>>()?;
        for at in 0..width {
            let types = || cells.iter().map(|row| &row[at].sql_type);
            // Rows that are inserted need no type in common, as long as each fits its column.
            let target = targets.get(at).filter(|_| targets.len() == width);
            let kind = match (functions::common_type(types()), target) {
                (Ok(common), _) => common.kind,
                (Err(_), Some(target)) => target.clone(),
                (error, None) => error.at(rows[0][at].span)?.kind,
            };
            for (row, written) in cells.iter_mut().zip(rows) {
                row[at] = functions::assign(row[at].clone(), &kind, &self.context).at(written[at].span)?;
            }
        }
        self.constant_rows((0..width).map(|at| format!("EXPR${at}")).collect(), cells)
    }

    /// A relation of rows in which each column has one kind. With no rows, the columns are strings.
    pub fn constant_rows(&mut self, names: Vec<String>, rows: Vec<Vec<Typed>>) -> Result<Relation> {
        let column = |at: usize| {
            let kind = rows.first().map_or(TypeKind::STRING, |row| row[at].kind().clone());
            self.shared.ids.column(SqlType { kind, nullable: rows.iter().any(|row| row[at].sql_type.nullable) })
        };
        let columns: Vec<_> = (0..names.len()).map(column).collect();
        let fields = names.into_iter().zip(&columns).map(|(name, column)| Field::new(name, column.clone())).collect();
        let rows = rows.into_iter().map(|row| row.into_iter().map(|value| value.expr).collect()).collect();
        Ok(Relation::new(logical::step(Values::new(columns, rows), Vec::new())?, fields))
    }

    fn select(&mut self, select: &Select, query: &Query) -> Result<Relation> {
        let mut relation = self.hinted_from(select)?;
        let items = select.items.iter().filter_map(|item| match item {
            SelectItem::Expr(expr, _) => Some(expr),
            SelectItem::Star(..) => None,
        });
        // What is computed for each row of the result.
        let mut results: Vec<_> =
            items.chain(&select.qualify).chain(query.order_by.iter().map(|key| &key.expr)).collect();
        results.extend(select.windows.iter().flat_map(|(_, window)| window.exprs()));

        let everything = results.iter().copied().chain(&select.filter).chain(&select.group_by).chain(&select.having);
        self.current_watermarks(&mut relation, everything)?;
        if let Some(condition) = &select.filter {
            self.filter(&mut relation, condition, "WHERE")?;
        }
        self.aggregate(&mut relation, select, &results)?;
        if let Some(condition) = &select.having {
            self.filter(&mut relation, condition, "HAVING")?;
        }
        self.subqueries(&mut relation, &results)?;
        self.over(&mut relation, &results, &select.windows)?;
        let output = self.select_list(&mut relation, &select.items)?;
        if let Some(condition) = &select.qualify {
            self.resolve_aliases(&mut relation, &output, condition);
            let conditions = self.conditions(condition, &relation, "QUALIFY")?;
            relation.map_plan(|plan| Ok(logical::filter(plan, conditions)))?;
        }
        if select.distinct {
            self.distinct(&mut relation, &output, select.span)?;
        }
        self.order(relation, output, query, select.distinct)
    }

    fn select_list(&mut self, relation: &mut Relation, items: &[SelectItem]) -> Result<Vec<Field>> {
        let (mut named, mut taken) = (Vec::new(), Names::default());
        self.spend(items.len() * relation.fields.len() / 256, Span::empty())?;
        for item in items {
            match item {
                SelectItem::Star(table, span) => {
                    self.spend_on_columns(relation.fields.len(), *span)?;
                    let columns = self.star(table.as_ref(), *span, relation)?;
                    named.extend(columns.into_iter().map(|(name, value)| (taken.unique(&name), value)));
                }
                SelectItem::Expr(expr, alias) => {
                    let name = match (alias, &expr.kind) {
                        (Some(name), _) => name.text.clone(),
                        (None, ExprKind::Column(path)) => path.last().text.clone(),
                        (None, ExprKind::Call(call)) if call.name.span == expr.span => call.name.text.clone(),
                        (None, _) => format!("EXPR${}", named.len()),
                    };
                    taken.add(&name);
                    named.push((name, self.expr(expr, relation)?));
                }
            }
        }
        let (names, values): (Vec<_>, Vec<_>) = named.into_iter().unzip();
        let columns = self.columns(relation, values.clone())?;
        relation.selected = values.into_iter().zip(columns.iter().cloned()).collect();
        Ok(names.into_iter().zip(columns).map(|(name, column)| Field::new(name, column)).collect())
    }

    fn star(&mut self, table: Option<&Path>, span: Span, relation: &Relation) -> Result<Vec<(String, Typed)>> {
        let names = table.map_or(&[][..], |path| &path.0);
        let fields: Vec<_> = relation.fields.iter().filter(|field| field.is_in(names)).collect();
        let field = |field: &Field| {
            let path = Path(vec![Name { text: field.name.clone(), span }]);
            Ok((field.name.clone(), grouped(logical::typed(&field.column), &[], &path, relation)?))
        };
        match table {
            _ if !fields.is_empty() => fields.into_iter().map(field).collect(),
            None => Err(Diagnostic::new(span, "`*` needs a table").hint("add FROM")),
            Some(path) => {
                let as_table = || Path(path.0.iter().chain([path.last()]).cloned().collect());
                let row = self.column(path, relation).map_err(|_| unknown_column(&as_table(), &relation.fields))?;
                let TypeKind::Row(members) = row.kind() else {
                    return Err(Diagnostic::new(path.span(), format!("`{path}` is neither a table nor a ROW")));
                };
                let member =
                    |member: &Column| Ok((member.name.clone(), functions::field(row.clone(), &member.name).at(span)?));
                members.iter().map(member).collect()
            }
        }
    }

    /// Lets an expression use the names of the select list.
    fn resolve_aliases(&self, relation: &mut Relation, output: &[Field], expr: &Expr) {
        let is_computed = |part: &Expr| relation.resolved.contains_key(&std::ptr::from_ref(part));
        for part in expr.find(&|part| is_computed(part) || matches!(part.kind, ExprKind::Column(_))) {
            if let ExprKind::Column(Path(names)) = &part.kind
                && let [name] = &names[..]
                && let Some(field) = output.iter().find(|field| field.name == name.text)
            {
                relation.resolve(part, logical::typed(&field.column));
            }
        }
    }

    /// Applies `ORDER BY` and `LIMIT`, and keeps only the `output`.
    fn order(&mut self, mut relation: Relation, output: Vec<Field>, query: &Query, distinct: bool) -> Result<Relation> {
        let mut keys = Vec::new();
        for OrderKey { expr, .. } in &query.order_by {
            self.resolve_aliases(&mut relation, &output, expr);
            let key = match &expr.kind {
                ExprKind::Literal(Literal::Number(digits)) => {
                    let field = digits.parse::<usize>().ok().and_then(|number| output.get(number.checked_sub(1)?));
                    let message = || format!("the select list has no column number {digits}");
                    logical::typed(&field.ok_or_else(|| Diagnostic::new(expr.span, message()))?.column)
                }
                _ => self.expr(expr, &relation)?,
            };
            let selected = relation.selected.get(&key).filter(|_| distinct).map(logical::typed);
            let key = selected.unwrap_or(key);
            if distinct && logical::ids_in(&key.expr).any(|id| output.iter().all(|field| field.column.name != id)) {
                return Err(Diagnostic::new(expr.span, "with SELECT DISTINCT, ORDER BY can use only what is selected"));
            }
            keys.push(key);
        }
        // The rows of a subquery or a view have no order, unless a limit picks some of them.
        if query.limit.is_some() || query.offset.is_some() || (!keys.is_empty() && self.depth == self.ordered_depth) {
            let keys = self.columns(&mut relation, keys)?;
            self.sort(&mut relation, &keys, query)?;
        }
        relation.narrowed(output)
    }

    /// Adds a column for each `CURRENT_WATERMARK`.
    fn current_watermarks<'e>(&mut self, relation: &mut Relation, exprs: impl Iterator<Item = &'e Expr>) -> Result<()> {
        let is_wanted = |expr: &Expr| expr.call().is_some_and(|call| call.function == "CURRENT_WATERMARK");
        for call in exprs.flat_map(|expr| expr.find(&is_wanted)) {
            let values = self.exprs(&call.args, relation)?;
            let (time, kind) = match &self.columns(relation, values)?[..] {
                [
                    Column {
                        name,
                        sql_type: SqlType { kind: kind @ (TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_)), .. },
                    },
                ] => (name.clone(), kind.clone()),
                _ => return Err(Diagnostic::new(call.span, "CURRENT_WATERMARK takes one event-time column")),
            };
            let output = self.shared.ids.column(kind);
            relation.resolve(call, logical::typed(&output));
            relation.push(CurrentWatermark { time, output, span: call.span })?;
        }
        Ok(())
    }
}
