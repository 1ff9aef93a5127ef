//! Calls with `OVER`. Those that share a window are computed by one operator.

use datafusion_common::ScalarValue;
use weir_functions::{self as functions, Typed};
use weir_operators::aggregate::AGGREGATES;
use weir_operators::over::{Frame, OverFunction};
use weir_types::{SqlType, TypeKind};

use super::aggregate::BoundCall;
use super::relation::refuse_repeats;
use super::sort::ordered_by;
use super::{Binder, Relation};
use crate::compile::{Over, OverCall};
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical;
use crate::syntax::ast::{self, Call, Expr, FrameBound, Name, OrderKey, WindowSpec};

pub const RANKING: [&str; 8] =
    ["ROW_NUMBER", "RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST", "NTILE", "LAG", "LEAD"];

/// The most windows of one `SELECT`.
const MAX_WINDOWS: usize = 100;

const UP_TO_PEERS: Frame = Frame { rows: false, start: None, end: Some(0) };

/// A window, with the parts that it takes from the `WINDOW` clause.
#[derive(Clone, Copy)]
struct Written<'e> {
    partition_by: &'e [Expr],
    order_by: &'e [OrderKey],
    frame: Option<&'e ast::Frame>,
}

#[derive(PartialEq)]
struct Keys {
    partition: Vec<Typed>,
    order: Vec<Typed>,
    /// Whether each key of the order descends, and whether it has NULLs first.
    directions: Vec<(bool, bool)>,
}

/// The function's positions are in its arguments.
#[derive(PartialEq)]
struct Bound {
    function: OverFunction,
    arguments: Vec<Typed>,
    result: SqlType,
}

struct Group<'e> {
    written: Written<'e>,
    keys: Keys,
    frame: Frame,
    /// Each call, with the expressions that are it.
    calls: Vec<(Bound, Vec<&'e Expr>)>,
}

/// A window can build only on those before it in `windows`.
fn written<'e>(spec: &'e WindowSpec, windows: &'e [(Name, WindowSpec)]) -> Result<Written<'e>> {
    let own = Written { partition_by: &spec.partition_by, order_by: &spec.order_by, frame: spec.frame.as_ref() };
    let Some(name) = &spec.base else { return Ok(own) };
    let Some(at) = windows.iter().position(|(known, _)| known.text == name.text) else {
        let names = windows.iter().map(|(known, _)| known.text.as_str());
        return Err(Diagnostic::unknown(name.span, "window", &name.text, names));
    };
    let base = written(&windows[at].1, &windows[..at])?;
    let overridden = [
        (!own.partition_by.is_empty(), "PARTITION BY"),
        (!own.order_by.is_empty() && !base.order_by.is_empty(), "ORDER BY"),
        (own.frame.is_some() && base.frame.is_some(), "frame"),
    ];
    if let Some((_, part)) = overridden.iter().find(|(is_overridden, _)| *is_overridden) {
        return Err(Diagnostic::new(name.span, format!("a window cannot change the {part} of `{}`", name.text)));
    }
    let order_by = if own.order_by.is_empty() { base.order_by } else { own.order_by };
    Ok(Written { order_by, frame: own.frame.or(base.frame), ..base })
}

impl Binder<'_> {
    /// Gives each call with `OVER` in `exprs` a column. `windows` is the `WINDOW` clause.
    pub(super) fn over(
        &mut self,
        relation: &mut Relation,
        exprs: &[&Expr],
        windows: &[(Name, WindowSpec)],
    ) -> Result<()> {
        refuse_repeats(windows.iter().map(|(name, _)| name), "window")?;
        let too_many = |span| Err(Diagnostic::new(span, format!("a SELECT can have at most {MAX_WINDOWS} windows")));
        if let Some((name, _)) = windows.get(MAX_WINDOWS) {
            return too_many(name.span);
        }
        let has_over = |expr: &Expr| expr.call().is_some_and(|call| call.over.is_some());
        let mut groups: Vec<Group> = Vec::new();
        for expr in exprs.iter().flat_map(|expr| expr.find(&has_over)) {
            let Some(call @ Call { over: Some(spec), .. }) = expr.call() else { continue };
            let written = written(spec, windows)?;
            let keys = Keys {
                partition: self.exprs(written.partition_by, relation)?,
                order: self.exprs(written.order_by.iter().map(|key| &key.expr), relation)?,
                directions: written.order_by.iter().map(|key| (key.descending, key.nulls_first)).collect(),
            };
            if !self.settings.batch_mode && groups.first().is_some_and(|first| first.keys != keys) {
                let message = "on a stream, all OVER windows of a SELECT must have the same PARTITION BY and ORDER BY";
                return Err(Diagnostic::new(expr.span, message).hint("compute this one in a subquery"));
            }
            let bound = self.over_call(call, expr, written, relation)?;
            let frame = written.frame.map_or(Ok(UP_TO_PEERS), |frame| self.frame(frame, &keys.order, expr.span))?;
            let at =
                groups.iter().position(|group| (&group.keys, group.frame) == (&keys, frame)).unwrap_or(groups.len());
            match at {
                MAX_WINDOWS => return too_many(expr.span),
                _ if at == groups.len() => groups.push(Group { written, keys, frame, calls: Vec::new() }),
                _ => {}
            }
            match groups[at].calls.iter_mut().find(|(known, _)| *known == bound) {
                Some((_, uses)) => uses.push(expr),
                None => groups[at].calls.push((bound, vec![expr])),
            }
        }
        groups.into_iter().try_for_each(|group| self.push_over(relation, group))
    }

    fn push_over(&mut self, relation: &mut Relation, group: Group) -> Result<()> {
        let Group { written, keys, frame, calls } = group;
        let arguments = calls.iter().flat_map(|(call, _)| &call.arguments);
        let columns =
            self.columns(relation, keys.partition.iter().chain(&keys.order).chain(arguments).cloned().collect())?;
        let order = ordered_by(written.order_by, &columns[keys.partition.len()..])?;
        let mut ids = columns.into_iter().map(|column| column.name);
        let partition = ids.by_ref().take(keys.partition.len()).collect();
        let mut ids = ids.skip(order.len());
        let calls = calls.into_iter().map(|(Bound { function, arguments, result }, uses)| {
            let output = self.shared.ids.column(result);
            uses.iter().for_each(|expr| relation.resolve(expr, logical::typed(&output)));
            OverCall { function, arguments: ids.by_ref().take(arguments.len()).collect(), output, span: uses[0].span }
        });
        let calls = calls.collect();
        relation.push(Over { partition, order, frame, calls, is_batch: self.settings.batch_mode, ranks: None })
    }

    fn over_call(&mut self, call: &Call, expr: &Expr, window: Written, relation: &Relation) -> Result<Bound> {
        let (name, refuse) = (call.function.as_str(), |message: String| Err(Diagnostic::new(expr.span, message)));
        if let Some(filter) = &call.filter {
            return Err(Diagnostic::unsupported(filter.span, "FILTER with OVER").hint("use CASE in the argument"));
        }
        if AGGREGATES.iter().any(|aggregate| aggregate.name == name) {
            let BoundCall { function, arguments, .. } = self.aggregate_call(call, expr, relation)?;
            let result = function.result_type(true);
            let function = OverFunction::Aggregate { function, arguments: (0..arguments.len()).collect() };
            return Ok(Bound { function, arguments, result });
        }
        if !RANKING.contains(&name) {
            let names = RANKING.into_iter().chain(AGGREGATES.iter().map(|aggregate| aggregate.sql_name()));
            return Err(Diagnostic::unknown(call.name.span, "window function", &call.name.text, names));
        }
        if call.distinct || window.frame.is_some() {
            return refuse(format!("{name} takes neither DISTINCT nor a frame of ROWS or RANGE"));
        }
        let (function, kind) = match (name, &expr.args[..]) {
            ("LAG" | "LEAD", [value, rest @ ..]) if rest.len() <= 2 => return self.lag(name, value, rest, relation),
            ("LAG" | "LEAD", _) => return refuse(format!("it is written {name}(value [, offset [, default]])")),
            _ if window.order_by.is_empty() => return refuse(format!("{name} needs an ORDER BY in its window")),
            ("NTILE", [tiles]) => match self.constant_count(tiles, "the number of tiles")? {
                0 => return refuse("NTILE needs at least one tile".to_owned()),
                tiles => (OverFunction::Ntile(tiles), TypeKind::BigInt),
            },
            ("NTILE", _) => return refuse("it is written NTILE(number of tiles)".to_owned()),
            (_, [_, ..]) => return refuse(format!("{name} takes no arguments")),
            ("ROW_NUMBER", _) => (OverFunction::RowNumber, TypeKind::BigInt),
            ("RANK", _) => (OverFunction::Rank, TypeKind::BigInt),
            ("DENSE_RANK", _) => (OverFunction::DenseRank, TypeKind::BigInt),
            ("PERCENT_RANK", _) => (OverFunction::PercentRank, TypeKind::Double),
            _ => (OverFunction::CumeDist, TypeKind::Double),
        };
        Ok(Bound { function, arguments: Vec::new(), result: kind.not_null() })
    }

    /// `rest` has the offset and the default, if they are given.
    fn lag(&mut self, name: &str, value: &Expr, rest: &[Expr], relation: &Relation) -> Result<Bound> {
        let offset =
            rest.first().map_or(Ok(1), |offset| self.constant_integer(offset, &format!("the offset of {name}")))?;
        let offset = offset.max(-i64::MAX) * if name == "LAG" { 1 } else { -1 };
        let mut arguments = vec![self.expr(value, relation)?];
        let result = SqlType::from(arguments[0].kind().clone());
        if let Some(default) = rest.get(1) {
            arguments
                .push(functions::cast(self.expr(default, relation)?, &result.kind, &self.context).at(default.span)?);
        }
        let function = OverFunction::Lag { value: 0, offset, default: rest.get(1).map(|_| 1) };
        Ok(Bound { function, arguments, result })
    }

    fn frame(&mut self, frame: &ast::Frame, order: &[Typed], span: Span) -> Result<Frame> {
        let mut distance = |bound: &FrameBound| match bound {
            FrameBound::CurrentRow => Ok(Some(0)),
            FrameBound::Preceding(None) | FrameBound::Following(None) => Ok(None),
            FrameBound::Preceding(Some(distance)) => self.distance(frame.rows, distance, order).map(|it| Some(-it)),
            FrameBound::Following(Some(distance)) => self.distance(frame.rows, distance, order).map(Some),
        };
        let (start, end) = (distance(&frame.start)?, distance(&frame.end)?);
        let is_inverted = matches!(frame.start, FrameBound::Following(None))
            || matches!(frame.end, FrameBound::Preceding(None))
            || start.zip(end).is_some_and(|(start, end)| start > end);
        if is_inverted {
            return Err(Diagnostic::new(span, "the window's frame ends before it starts"));
        }
        Ok(Frame { rows: frame.rows, start, end })
    }

    /// In rows, or in the unit that the sort key is held in.
    fn distance(&mut self, rows: bool, expr: &Expr, order: &[Typed]) -> Result<i128> {
        const WHAT: &str = "the distance of a frame";
        let distance = match (rows, order.first().map(Typed::kind).filter(|_| order.len() == 1)) {
            (true, _) | (_, Some(TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::BigInt)) => {
                self.constant_integer(expr, WHAT)?.into()
            }
            (_, Some(TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits))) => {
                i128::from(self.constant_millis(expr, WHAT)?) * 1000_i128.pow((digits.saturating_sub(1) / 3).into())
            }
            (_, Some(TypeKind::Time(_))) => self.constant_millis(expr, WHAT)?.into(),
            (_, Some(TypeKind::Date)) => self.constant_millis(expr, WHAT)?.div_euclid(86_400_000).into(),
            (_, Some(&TypeKind::Decimal { scale, .. })) => {
                let (value, kind) =
                    (self.expr(expr, &Relation::default())?, TypeKind::Decimal { precision: 38, scale });
                match functions::cast(value, &kind, &self.context).at(expr.span)?.constant() {
                    Some(ScalarValue::Decimal128(Some(units), ..)) => *units,
                    _ => return Err(Diagnostic::new(expr.span, format!("{WHAT} must be a constant number"))),
                }
            }
            (_, Some(other)) => return Err(Diagnostic::unsupported(expr.span, format!("a RANGE of {other} values"))),
            (_, None) => {
                return Err(Diagnostic::new(expr.span, "a RANGE with a distance needs exactly one ORDER BY key"));
            }
        };
        if distance < 0 { Err(Diagnostic::new(expr.span, format!("{WHAT} cannot be negative"))) } else { Ok(distance) }
    }
}
