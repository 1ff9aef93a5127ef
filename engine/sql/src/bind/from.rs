//! The tables of `FROM`: names, subqueries and table functions.

use std::time::Duration;

use weir_core::config::Options;

use super::{Binder, Environment, Relation};
use crate::catalog::{Object, View};
use crate::diagnostic::{At, Diagnostic, Result};
use crate::syntax::ast::{Hint, Name, Path, Property, TableKind, TableRef};

impl Binder<'_> {
    pub(super) fn table_ref(&mut self, table: &TableRef) -> Result<Relation> {
        let relation = match &table.kind {
            TableKind::Named { as_of: Some(time), .. } => {
                return Err(Diagnostic::new(time.span, "FOR SYSTEM_TIME AS OF belongs on the right side of a join"));
            }
            TableKind::Named { path, hints, as_of: None } => self.named_table(path, hints)?,
            TableKind::Subquery { query, .. } => self.query(query)?,
            TableKind::Function { name, .. } if name.text == "UNNEST" => {
                let one_row = self.constant_rows(Vec::new(), vec![Vec::new()])?;
                return self.unnest(one_row, table, false);
            }
            TableKind::Function { name, with_ordinality: true, .. } => {
                return Err(Diagnostic::new(name.span, "only UNNEST takes WITH ORDINALITY"));
            }
            TableKind::Function { name, args, .. } => self.window_table(name, args)?,
            TableKind::Join(join) => self.join(join)?,
            TableKind::Pattern(input, clause) => {
                let input = self.table_ref(input)?;
                self.match_recognize(input, clause, table.span)?
            }
        };
        aliased(relation, table)
    }

    /// A query of `WITH`, a view or a table.
    pub fn named_table(&mut self, path: &Path, hints: &[Hint]) -> Result<Relation> {
        let options = table_options(hints)?;
        let not_a_table = || match options.first() {
            Some(option) => {
                Err(Diagnostic::new(option.key.span, format!("`{path}` is not a table, so it takes no OPTIONS")))
            }
            None => Ok(()),
        };
        let is_named = |name: &Name| path.0.len() == 1 && name.text == path.last().text;
        if let Some(at) = self.environment.ctes.iter().rposition(|cte| is_named(&cte.alias.name)) {
            not_a_table()?;
            let hidden = self.environment.ctes.split_off(at);
            let relation = self.query(&hidden[0].query);
            let relation = relation.and_then(|bound| bound.named(&[path.to_string()], &hidden[0].alias.columns));
            self.environment.ctes.extend(hidden);
            return relation;
        }
        let name = self.environment.database.object(path)?;
        let relation = match self.catalog.require(&name, path)? {
            Object::Table(table) => self.nested(path.span(), |binder| binder.scan(table, path, &options))?,
            Object::View(view) => not_a_table().and_then(|()| self.view(view))?,
        };
        relation.named(&name.parts(), &[])
    }

    pub fn view(&mut self, view: &View) -> Result<Relation> {
        let outside = std::mem::replace(&mut self.environment, Environment::new(&view.database));
        let relation = self.nested(view.query.span, |binder| binder.query(&view.query));
        self.environment = outside;
        relation?.named(&[], &view.columns)
    }

    /// The hints after `SELECT`.
    pub(super) fn query_hints(&self, hints: &[Hint], relation: &Relation) -> Result<()> {
        for hint in hints {
            if hint.name.text != "STATE_TTL" {
                return Err(Diagnostic::new(hint.name.span, "an OPTIONS hint belongs right after a table's name"));
            }
            let mut tables: Vec<_> =
                relation.fields.iter().filter_map(|field| field.table.last()).map(String::as_str).collect();
            tables.dedup();
            if let Some(Property { key, .. }) =
                hint.properties.iter().find(|ttl| !tables.contains(&ttl.key.text.as_str()))
            {
                return Err(Diagnostic::unknown(key.span, "table", &key.text, tables));
            }
            refuse_expiry(hint)?;
        }
        Ok(())
    }
}

pub fn aliased(relation: Relation, table: &TableRef) -> Result<Relation> {
    match &table.alias {
        Some(alias) => relation.named(std::slice::from_ref(&alias.name.text), &alias.columns),
        None => Ok(relation),
    }
}

/// The options of the hints after a table's name.
pub fn table_options(hints: &[Hint]) -> Result<Vec<Property>> {
    match hints.iter().find(|hint| hint.name.text != "OPTIONS") {
        Some(hint) => {
            Err(Diagnostic::new(hint.name.span, format!("a {} hint belongs right after SELECT", hint.name.text)))
        }
        None => Ok(hints.iter().flat_map(|hint| hint.properties.iter().cloned()).collect()),
    }
}

/// State does not expire, so the only time to live that can be honoured is 0, which means for ever.
fn refuse_expiry(hint: &Hint) -> Result<()> {
    for Property { key, value } in &hint.properties {
        let ttl: Duration = Options::new([(&key.text, &value.text)]).require(&key.text).at(value.span)?;
        if !ttl.is_zero() {
            return Err(Diagnostic::unsupported(value.span, "a STATE_TTL other than 0").hint("state does not expire"));
        }
    }
    Ok(())
}
