//! `ON CONFLICT`: of the current rows with one primary key, an aggregate picks the one that the table holds.

use weir_functions as functions;
use weir_operators::aggregate::AggregateDefinition;
use weir_types::Column;

use super::{Aggregate, Compiler, Measure, Stream};
use crate::diagnostic::{At, Diagnostic, Result, Span};
use crate::logical;
use crate::syntax::ast::OnConflict;

impl Compiler<'_> {
    pub(super) fn resolve_conflicts(
        &mut self,
        input: Stream,
        key: &[usize],
        action: OnConflict,
        span: Span,
    ) -> Result<Stream> {
        if input.unique_keys.iter().any(|unique| unique.iter().all(|at| key.contains(at))) {
            return Ok(input);
        }
        let columns: Vec<_> =
            input.columns.iter().map(|column| Column::new(&column.id, column.sql_type.clone())).collect();
        let row = functions::row(columns.iter().map(logical::typed).collect()).at(span)?;
        let name = match action {
            OnConflict::Error => "SINGLE_VALUE",
            OnConflict::Nothing => "FIRST_VALUE",
            OnConflict::Deduplicate => "LAST_VALUE",
        };
        let function = AggregateDefinition::find(name)
            .and_then(|pick| pick.resolve(false, std::slice::from_ref(&row.sql_type)).ok());
        let function = function.ok_or_else(|| Diagnostic::internal(format!("{name} takes no row")))?;
        let [packed, picked] = [(); 2].map(|()| self.ids.column(row.sql_type.clone()));
        let keys: Vec<_> = key.iter().map(|at| self.ids.column(columns[*at].sql_type.clone())).collect();

        let key_values = keys.iter().zip(key).map(|(own, at)| (own.name.clone(), logical::typed(&columns[*at]).expr));
        let rows = self.project(&input, &[], key_values.chain([(packed.name.clone(), row.expr)]).collect())?;
        let measure = Measure { function, arguments: vec![packed.name], filter: None, output: picked.clone() };
        let picks = Aggregate::new(keys, vec![measure], span).by_key(self, &rows)?;
        let mut unpacked = Vec::new();
        for at in 0..columns.len() {
            let value = functions::field(logical::typed(&picked), &format!("EXPR${at}")).at(span)?;
            unpacked.push((self.ids.column(value.sql_type).name, value.expr));
        }
        self.project(&picks, &[], unpacked)
    }
}
