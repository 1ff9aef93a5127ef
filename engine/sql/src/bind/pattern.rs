//! `MATCH_RECOGNIZE`. Each value that `DEFINE` and `MEASURES` read from a match gets a column of its
//! own, and the rest of their expressions is bound like any other.

use weir_functions::{self as functions, Typed};
use weir_operators::pattern::{AfterMatch, MAX_VARIABLES, Quantifier};
use weir_types::{Column, SqlType};

use super::aggregate::is_aggregate;
use super::expr::{find_field, grouped, unknown_column};
use super::relation::refuse_repeats;
use super::sort::ordered_by;
use super::{Binder, Field, Relation};
use crate::compile::{MatchValue, Pattern, PatternVariable, Shown};
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical;
use crate::syntax::ast::{self, Expr, ExprKind, MatchRecognize, Name, Path, PatternTerm};

const OWN_FUNCTIONS: [&str; 8] =
    ["FIRST", "LAST", "PREV", "NEXT", "CLASSIFIER", "MATCH_NUMBER", "MATCH_ROWTIME", "MATCH_PROCTIME"];

/// What the expressions of one `DEFINE` entry, or of all `MEASURES`, can see and have read.
struct Scope<'c> {
    fields: &'c [Field],
    terms: &'c [PatternTerm],
    time: &'c SqlType,
    /// Has no fields: each column is resolved beforehand.
    relation: Relation,
    values: Vec<(Column, MatchValue)>,
}

fn variable(terms: &[PatternTerm], name: &Name) -> Result<usize> {
    let names = || terms.iter().map(|term| term.variable.text.as_str());
    names()
        .position(|own| own == name.text)
        .ok_or_else(|| Diagnostic::unknown(name.span, "pattern variable", &name.text, names()))
}

fn is_own(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Column(_))
        || is_aggregate(expr)
        || expr.call().is_some_and(|call| OWN_FUNCTIONS.contains(&call.function.as_str()))
}

/// As in Flink, only a choice between several counts above zero is greedy.
fn quantifiers(terms: &[PatternTerm]) -> Result<Vec<Quantifier>> {
    refuse_repeats(terms.iter().map(|term| &term.variable), "pattern variable")?;
    let mut all: Vec<Quantifier> = Vec::new();
    for PatternTerm { variable, min, max, reluctant } in terms {
        let (min, max) = (*min, max.unwrap_or(u32::MAX));
        let greedy = !reluctant && max > min.max(1);
        let unsupported = |what: &str| Diagnostic::unsupported(variable.span, what);
        if max < min.max(1) {
            return Err(Diagnostic::new(variable.span, format!("no number of rows fits `{}`", variable.text)));
        } else if all.len() == MAX_VARIABLES {
            return Err(unsupported(&format!("a pattern of more than {MAX_VARIABLES} variables")));
        } else if *reluctant && (min, max) == (0, 1) {
            return Err(unsupported("a reluctant optional variable"));
        } else if min == 0 && all.last().is_some_and(|previous| previous.greedy) {
            return Err(unsupported("an optional variable after a greedy one").hint("make the one before it reluctant"));
        } else if greedy && all.len() + 1 == terms.len() {
            return Err(unsupported("a greedy quantifier at the end of a pattern")
                .hint("make it reluctant with `?`, or add a variable for the row that ends the run"));
        }
        all.push(Quantifier { min, max, greedy });
    }
    if all.iter().all(|quantifier| quantifier.min == 0) {
        return Err(Diagnostic::unsupported(terms[0].variable.span, "a pattern that allows an empty match"));
    }
    Ok(all)
}

impl Binder<'_> {
    pub(super) fn match_recognize(
        &mut self,
        mut input: Relation,
        clause: &MatchRecognize,
        span: Span,
    ) -> Result<Relation> {
        let MatchRecognize { partition_by, order_by, measures, pattern: terms, define, .. } = clause;
        let mut output = self.partition_fields(partition_by, &input)?;
        if order_by.is_empty() || (measures.is_empty() && output.is_empty()) {
            let missing =
                if order_by.is_empty() { "an ORDER BY that starts with a time attribute" } else { "MEASURES" };
            return Err(Diagnostic::new(span, format!("MATCH_RECOGNIZE needs {missing}")));
        }
        let order = self.exprs(order_by.iter().map(|key| &key.expr), &input)?;
        let order = self.columns(&mut input, order)?;
        let (fields, time) = (&input.fields[..], &order[0].sql_type);
        let scope = || Scope { fields, terms, time, relation: Relation::default(), values: Vec::new() };

        let undefined = |(term, quantifier): (&PatternTerm, _)| PatternVariable {
            name: term.variable.text.clone(),
            quantifier,
            condition: None,
        };
        let mut variables: Vec<_> = terms.iter().zip(quantifiers(terms)?).map(undefined).collect();
        refuse_repeats(define.iter().map(|(name, _)| name), "pattern variable")?;
        for (name, condition) in define {
            // As in Flink, a variable that the pattern lacks may be defined, to no effect.
            let (Ok(at), mut scope) = (variable(terms, name), scope()) else { continue };
            self.resolve_values(&mut scope, condition)?;
            let test = self.condition(condition, &scope.relation, "DEFINE")?;
            variables[at].condition = Some((scope.values, Shown(test.expr)));
        }

        let mut scope = scope();
        measures.iter().try_for_each(|(expr, _)| self.resolve_values(&mut scope, expr))?;
        let results = self.exprs(measures.iter().map(|(expr, _)| expr), &scope.relation)?;
        let pattern = Pattern {
            partition: output.iter().map(|field| field.column.clone()).collect(),
            order: ordered_by(order_by, &order)?,
            variables,
            within: clause.within.as_ref().map(|within| self.within(within)).transpose()?,
            after_match: match &clause.after_match {
                Some(ast::AfterMatch::PastLastRow) => AfterMatch::PastLastRow,
                Some(ast::AfterMatch::ToNextRow) | None => AfterMatch::ToNextRow,
                Some(ast::AfterMatch::ToFirst(name)) => AfterMatch::ToFirst(variable(terms, name)?),
                Some(ast::AfterMatch::ToLast(name)) => AfterMatch::ToLast(variable(terms, name)?),
            },
            measures: scope.values,
            span,
        };
        input.push(pattern)?;
        for ((_, name), column) in measures.iter().zip(self.columns(&mut input, results)?) {
            if output.iter().any(|field| field.name == name.text) {
                return Err(Diagnostic::new(name.span, format!("the column `{}` is named twice", name.text)));
            }
            output.push(Field::new(&name.text, column));
        }
        input.narrowed(output)
    }

    fn partition_fields(&mut self, keys: &[Expr], input: &Relation) -> Result<Vec<Field>> {
        let field = |key: &Expr| match (&key.kind, self.expr(key, input)?) {
            (ExprKind::Column(path), Typed { expr: datafusion_expr::Expr::Column(column), sql_type }) => {
                Ok(Field::new(&path.last().text, Column::new(column.name, sql_type)))
            }
            _ => Err(Diagnostic::new(key.span, "MATCH_RECOGNIZE is partitioned by columns")
                .hint("compute this one in a view or a subquery")),
        };
        keys.iter().map(field).collect()
    }

    fn within(&mut self, expr: &Expr) -> Result<i64> {
        let millis = Some(self.constant_millis(expr, "WITHIN")?).filter(|millis| *millis > 0);
        millis.ok_or_else(|| Diagnostic::new(expr.span, "the interval of WITHIN must be above 0"))
    }

    /// Resolves each part of an expression that reads the match.
    fn resolve_values(&mut self, scope: &mut Scope, expr: &Expr) -> Result<()> {
        for part in expr.find(&is_own) {
            let Some(call) = part.call() else {
                self.resolve_rows(scope, part, true, 0)?;
                continue;
            };
            let name = call.function.as_str();
            if call.distinct || call.filter.is_some() || call.over.is_some() {
                return Err(Diagnostic::unsupported(part.span, "DISTINCT, FILTER or OVER in MATCH_RECOGNIZE"));
            }
            let value = match (name, &part.args[..]) {
                ("FIRST" | "LAST", [value, offset @ ..]) if offset.len() <= 1 => {
                    let offset = offset.first().map_or(Ok(0), |offset| self.constant_count(offset, "an offset"))?;
                    self.resolve_rows(scope, value, name == "LAST", offset.try_into().unwrap_or(u32::MAX))?;
                    self.expr(value, &scope.relation)?
                }
                ("PREV", [value, offset]) if self.constant_count(offset, "an offset")? == 0 => {
                    self.resolve_values(scope, value)?;
                    self.expr(value, &scope.relation)?
                }
                ("PREV" | "NEXT", _) => {
                    let refusal = Diagnostic::unsupported(part.span, format!("a physical offset such as {name}"));
                    return Err(refusal.hint("LAST(value, 1) reads the match's previous row"));
                }
                ("MATCH_PROCTIME", []) => functions::call("PROCTIME", Vec::new(), &self.context).at(part.span)?,
                ("MATCH_ROWTIME", [] | [Expr { kind: ExprKind::Column(_), .. }]) => {
                    part.args.iter().try_for_each(|time| scope.references(time).map(drop))?;
                    self.value(scope, MatchValue::Time, scope.time.clone())
                }
                _ if is_aggregate(part) => {
                    let mut variable = None;
                    for (own, column, field, rest) in scope.references_of_one_variable(part, &part.args)? {
                        let value = grouped(logical::typed(&field.column), &rest, &Path(Vec::new()), &scope.relation)?;
                        scope.relation.resolve(column, value);
                        variable = own;
                    }
                    let bound = self.aggregate_call(call, part, &scope.relation)?;
                    let result = bound.function.result_type(true);
                    let arguments = bound.arguments.into_iter().map(|argument| Shown(argument.expr)).collect();
                    self.value(scope, MatchValue::Aggregate { variable, function: bound.function, arguments }, result)
                }
                _ => return Err(Diagnostic::unsupported(part.span, format!("this form of {name}"))),
            };
            scope.relation.resolve(part, value);
        }
        Ok(())
    }

    /// Makes the columns of an expression read one row of their variable.
    fn resolve_rows(&mut self, scope: &mut Scope, expr: &Expr, from_last: bool, offset: u32) -> Result<()> {
        for (variable, column, field, rest) in scope.references_of_one_variable(expr, std::slice::from_ref(expr))? {
            let row = MatchValue::Row { variable, from_last, offset, id: field.column.name.clone() };
            let value = self.value(scope, row, field.column.sql_type.kind.clone().into());
            scope.relation.resolve(column, grouped(value, &rest, &Path(Vec::new()), &Relation::default())?);
        }
        Ok(())
    }

    fn value(&mut self, scope: &mut Scope, value: MatchValue, sql_type: SqlType) -> Typed {
        let at = scope.values.iter().position(|(_, known)| *known == value).unwrap_or_else(|| {
            scope.values.push((self.shared.ids.column(sql_type), value));
            scope.values.len() - 1
        });
        logical::typed(&scope.values[at].0)
    }
}

/// A column as it is written: its variable, its expression, its field, and the names after that.
type Reference<'e, 'c> = (Option<usize>, &'e Expr, &'c Field, Vec<Name>);

impl<'c> Scope<'c> {
    fn references<'e>(&self, expr: &'e Expr) -> Result<Vec<Reference<'e, 'c>>> {
        let reference = |part: &'e Expr| {
            let ExprKind::Column(path) = &part.kind else {
                return Err(Diagnostic::new(part.span, "FIRST, LAST and aggregates cannot be nested in each other"));
            };
            let named = variable(self.terms, &path.0[0]);
            let own = named.as_ref().ok().copied().filter(|_| path.0.len() > 1);
            let path = Path(path.0[usize::from(own.is_some())..].to_vec());
            match (find_field(self.fields, &path)?, named) {
                (Some((field, rest)), _) => Ok((own, part, field, rest.to_vec())),
                (None, Err(unknown)) if path.0.len() > 1 => Err(unknown),
                (None, _) => Err(unknown_column(&path, self.fields)),
            }
        };
        expr.find(&is_own).into_iter().map(reference).collect()
    }

    fn references_of_one_variable<'e>(&self, whole: &Expr, parts: &'e [Expr]) -> Result<Vec<Reference<'e, 'c>>> {
        let all = parts.iter().map(|part| self.references(part)).collect::<Result<Vec<_>>>()?.concat();
        if all.iter().any(|(variable, ..)| *variable != all[0].0) {
            return Err(Diagnostic::new(whole.span, "FIRST, LAST and aggregates can read only one pattern variable"));
        }
        Ok(all)
    }
}
