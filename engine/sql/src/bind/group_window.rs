//! The older form of windows: `GROUP BY TUMBLE(time, size)`, with `TUMBLE_START` and its kin in the select list.

use weir_functions::Typed;
use weir_operators::window::Window;
use weir_types::Column;

use super::{Binder, Relation};
use crate::compile::WindowTable;
use crate::diagnostic::{Diagnostic, Result};
use crate::logical;
use crate::syntax::ast::Expr;

/// Each function with the lengths that follow its time.
const FUNCTIONS: &[(&str, &[&str])] = &[("TUMBLE", &["SIZE"]), ("HOP", &["SLIDE", "SIZE"]), ("SESSION", &["GAP"])];

/// The ending of each helper's name, with the position of its value among the window's columns.
const HELPERS: &[(&str, usize)] = &[("_START", 0), ("_END", 1), ("_ROWTIME", 2), ("_PROCTIME", 2)];

/// The function that a call is of, or is a helper of, and what follows its name.
fn split(expr: &Expr) -> Option<(&'static str, &'static [&'static str], &str)> {
    let called = &expr.call()?.function;
    FUNCTIONS.iter().find_map(|(function, lengths)| Some((*function, *lengths, called.strip_prefix(function)?)))
}

pub fn is_window(expr: &Expr) -> bool {
    split(expr).is_some_and(|(.., ending)| ending.is_empty())
}

/// The position of a helper's value among the window's columns, if the expression is a helper.
pub fn helper_column(expr: &Expr) -> Option<usize> {
    let (.., ending) = split(expr)?;
    HELPERS.iter().find(|(own, _)| *own == ending).map(|(_, column)| *column)
}

impl Binder<'_> {
    /// The window, and its time column, that a call of a window function or of a helper names.
    fn named_window(&mut self, call: &Expr, relation: &Relation) -> Result<(Window, Column)> {
        let (function, lengths, ending) = split(call).ok_or_else(|| Diagnostic::internal("not a window"))?;
        if call.args.len() != 1 + lengths.len() {
            let message = format!("{function}{ending} takes: the time, {}", lengths.join(", "));
            return Err(Diagnostic::new(call.span, message).hint("for an offset, use the window table function"));
        }
        let time = self.time_column(&call.args[0], relation)?;
        Ok((self.window(function, lengths, &call.args[1..].iter().collect::<Vec<_>>(), &time)?, time))
    }

    /// Gives each row its window, if there is one among `windows`, and adds the window's columns to
    /// `keys`. Gives the value of each of `helpers`.
    pub(super) fn group_window(
        &mut self,
        windows: &[&Expr],
        helpers: &[&Expr],
        keys: &mut Vec<Column>,
        relation: &mut Relation,
    ) -> Result<Vec<Typed>> {
        if let [_, second, ..] = windows {
            return Err(Diagnostic::new(second.span, "GROUP BY can have only one window"));
        }
        let grouped = windows.first().map(|call| self.named_window(call, relation)).transpose()?;
        for helper in helpers {
            if Some(self.named_window(helper, relation)?) != grouped {
                let (function, _, ending) = split(helper).unwrap_or_default();
                let message = format!("{function}{ending} needs a {function} with the same arguments in GROUP BY");
                return Err(Diagnostic::new(helper.span, message));
            }
        }
        let Some((window, time)) = grouped else { return Ok(Vec::new()) };
        let columns = window.columns().map(|column| self.shared.ids.column(column.sql_type));
        let values =
            helpers.iter().filter_map(|helper| helper_column(helper)).map(|at| logical::typed(&columns[at])).collect();
        let partition = keys.iter().filter(|_| window.is_session()).map(|key| key.name.clone()).collect();
        keys.extend(columns.clone());
        let span = windows[0].args[0].span;
        let time = self.usable_time(time, relation, span)?;
        relation.push(WindowTable { window, time, partition, columns, span })?;
        Ok(values)
    }
}
