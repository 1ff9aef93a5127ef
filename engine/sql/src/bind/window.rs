//! The window table functions.

use weir_operators::window::{Window, WindowKind};
use weir_types::{Column, TypeKind};

use super::{Binder, Field, Relation};
use crate::compile::WindowTable;
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical;
use crate::syntax::ast::{Expr, ExprKind, Name};

/// Each function with its parameters. `OFFSET` may be left out.
const FUNCTIONS: &[(&str, &[&str])] = &[
    ("TUMBLE", &["DATA", "TIMECOL", "SIZE", "OFFSET"]),
    ("HOP", &["DATA", "TIMECOL", "SLIDE", "SIZE", "OFFSET"]),
    ("CUMULATE", &["DATA", "TIMECOL", "STEP", "SIZE", "OFFSET"]),
    ("SESSION", &["DATA", "TIMECOL", "GAP"]),
];

/// The longest window, so that no sum of times overflows: about 10,000 years.
const MAX_MILLIS: i64 = 10_000 * 366 * 86_400_000;

impl Binder<'_> {
    pub(super) fn window_table(&mut self, name: &Name, args: &[Expr]) -> Result<Relation> {
        let Some((_, parameters)) = FUNCTIONS.iter().find(|(function, _)| *function == name.text) else {
            let names = FUNCTIONS.iter().map(|(function, _)| *function).chain(["UNNEST"]);
            return Err(Diagnostic::unknown(name.span, "table function", &name.text, names));
        };
        let args = in_order(name, parameters, args)?;
        let mut relation = match &args[0].kind {
            ExprKind::Table(_) if !args[0].args.is_empty() && name.text != "SESSION" => {
                return Err(Diagnostic::new(args[0].args[0].span, format!("{} takes no PARTITION BY", name.text)));
            }
            ExprKind::Table(table) => self.table_ref(table)?,
            ExprKind::Subquery(query) => self.query(query)?,
            _ => return Err(Diagnostic::new(args[0].span, "a window's input is written TABLE name, or (SELECT ...)")),
        };
        let time = self.descriptor(args[1], &relation)?;
        let window = self.window(&name.text, &parameters[2..], &args[2..], &time)?;
        let keys = args[0].args.iter().flat_map(|key| key.find(&|key| !matches!(key.kind, ExprKind::Row)));
        let keys = self.exprs(keys, &relation)?;
        let partition = self.columns(&mut relation, keys)?.into_iter().map(|key| key.name).collect();
        let added = window.columns().map(|column| Field::new(column.name, self.shared.ids.column(column.sql_type)));
        if let Some(field) = relation.fields.iter().find(|own| added.iter().any(|field| field.name == own.name)) {
            return Err(Diagnostic::new(
                args[0].span,
                format!("the window's input has a column `{}` already", field.name),
            )
            .hint("rename it in a view or a subquery"));
        }
        let columns = added.clone().map(|field| field.column);
        let time = self.usable_time(time, &mut relation, args[1].span)?;
        relation.push(WindowTable { window, time, partition, columns, span: args[1].span })?;
        relation.fields.extend(added);
        relation.named(&[], &[])
    }

    /// The window of a function over `time`, from the arguments that give its lengths.
    pub(super) fn window(
        &mut self,
        function: &str,
        parameters: &[&str],
        args: &[&Expr],
        time: &Column,
    ) -> Result<Window> {
        let mut lengths = Vec::new();
        for (arg, parameter) in args.iter().zip(parameters) {
            let millis = self.constant_millis(arg, &format!("a window's {parameter}"))?;
            if !(if *parameter == "OFFSET" { -MAX_MILLIS } else { 1 }..=MAX_MILLIS).contains(&millis) {
                let message = format!("a window's {parameter} must be above 0, and below 10,000 years");
                return Err(Diagnostic::new(arg.span, message));
            }
            lengths.push(millis);
        }
        let (kind, offset) = match (function, &lengths[..]) {
            ("HOP", [slide, size, offset @ ..]) => (WindowKind::Hop { slide: *slide, size: *size }, offset),
            ("CUMULATE", [step, size, ..]) if size % step != 0 => {
                return Err(Diagnostic::new(args[1].span, "the SIZE of CUMULATE must be a multiple of its STEP"));
            }
            ("CUMULATE", [step, size, offset @ ..]) => (WindowKind::Cumulate { step: *step, size: *size }, offset),
            ("SESSION", _) => (WindowKind::Session { gap: lengths[0] }, &[][..]),
            _ => (WindowKind::Tumble { size: lengths[0] }, &lengths[1..]),
        };
        let zone = matches!(time.sql_type.kind, TypeKind::TimestampLtz(_)).then_some(self.context.zone);
        Ok(Window { kind, offset: offset.first().copied().unwrap_or(0), zone })
    }

    /// The id of a window's time. In batch mode any timestamp will do: it is cut to milliseconds,
    /// and a row that has none is in no window.
    pub(super) fn usable_time(&mut self, time: Column, relation: &mut Relation, span: Span) -> Result<String> {
        if !self.settings.batch_mode {
            return Ok(time.name);
        }
        let mut value = logical::typed(&time);
        if time.sql_type.nullable {
            relation.map_plan(|plan| Ok(logical::filter(plan, [value.expr.clone().is_not_null()])))?;
        }
        let millis = match time.sql_type.kind {
            TypeKind::Timestamp(4..) => Some(TypeKind::Timestamp(3)),
            TypeKind::TimestampLtz(4..) => Some(TypeKind::TimestampLtz(3)),
            _ => None,
        };
        if let Some(millis) = millis {
            value = weir_functions::cast(value, &millis, &self.context).at(span)?;
        }
        Ok(self.columns(relation, vec![value])?.remove(0).name)
    }

    /// The column of `DESCRIPTOR(column)`.
    fn descriptor(&mut self, arg: &Expr, relation: &Relation) -> Result<Column> {
        match (arg.call().map(|call| call.function.as_str()), &arg.args[..]) {
            (Some("DESCRIPTOR"), [named]) => self.time_column(named, relation),
            _ => Err(Diagnostic::new(arg.span, "a window's time is written DESCRIPTOR(column)")),
        }
    }

    pub(super) fn time_column(&mut self, named: &Expr, relation: &Relation) -> Result<Column> {
        let ExprKind::Column(path) = &named.kind else {
            return Err(Diagnostic::new(named.span, "a window needs a time attribute, and an expression is none")
                .hint("name a column that has a WATERMARK, or that is computed by PROCTIME()"));
        };
        let time = self.expr(named, relation)?;
        match (logical::passed_id(&time.expr), time.kind()) {
            (Some(id), TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits))
                if *digits <= 3 || self.settings.batch_mode =>
            {
                Ok(Column::new(id, time.sql_type.clone()))
            }
            (_, other) => {
                Err(Diagnostic::new(named.span, format!("a window needs a time attribute, but `{path}` is a {other}"))
                    .hint("use a TIMESTAMP(3) or TIMESTAMP_LTZ(3) column that has a WATERMARK, or PROCTIME()"))
            }
        }
    }
}

/// The arguments in the order of the parameters, whether they are given by position or by name.
fn in_order<'e>(function: &Name, parameters: &[&str], args: &'e [Expr]) -> Result<Vec<&'e Expr>> {
    let usage = || format!("it takes: {}", parameters.join(", "));
    let mut ordered = vec![None; parameters.len()];
    for (position, arg) in args.iter().enumerate() {
        let (slot, value) = match &arg.kind {
            ExprKind::Named(name) => {
                (parameters.iter().position(|own| own.eq_ignore_ascii_case(&name.text)), &arg.args[0])
            }
            _ => (Some(position), arg),
        };
        match slot.and_then(|slot| ordered.get_mut(slot)) {
            Some(slot @ None) => *slot = Some(value),
            _ => {
                return Err(
                    Diagnostic::new(arg.span, format!("{} has no use for this argument", function.text)).hint(usage())
                );
            }
        }
    }
    match parameters.iter().zip(&ordered).find(|(parameter, arg)| arg.is_none() && **parameter != "OFFSET") {
        Some((missing, _)) => {
            Err(Diagnostic::new(function.span, format!("{} lacks its {missing}", function.text)).hint(usage()))
        }
        None => Ok(ordered.into_iter().flatten().collect()),
    }
}
