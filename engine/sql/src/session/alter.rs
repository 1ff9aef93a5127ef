//! `ALTER TABLE` and renaming. A changed table is checked as a new one is.

use std::rc::Rc;

use super::Session;
use super::ddl::is_new;
use crate::catalog::{Object, ObjectName, Table};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::ast::{IfExists, Name, ObjectKind, Path, Place, TableChange, TableElements};

impl Session<'_> {
    pub(super) fn rename(&mut self, kind: ObjectKind, path: &Path, to: &Path) -> Result<()> {
        let name = self.catalog.current.object(path)?;
        let object = self.catalog.require(&name, path)?.clone();
        if object.kind() != kind {
            return Err(Diagnostic::new(
                path.span(),
                format!("`{path}` is not a {}", if kind == ObjectKind::View { "view" } else { "table" }),
            ));
        }
        let temporary = self.catalog.get(&name).is_some_and(|(_, temporary)| temporary);
        let renamed = (ObjectName { name: to.last().text.clone(), ..name.clone() }, temporary);
        if name.database.object(to)? != renamed.0 {
            return Err(Diagnostic::unsupported(to.span(), "a move to another database"));
        }
        is_new(self.catalog.objects.contains_key(&renamed), IfExists::Fail, "a table or view", to)?;
        self.catalog.objects.remove(&(name, temporary));
        self.catalog.objects.insert(renamed, object);
        Ok(())
    }

    pub(super) fn alter_table(&mut self, path: &Path, if_exists: bool, change: &TableChange) -> Result<()> {
        let name = self.catalog.current.object(path)?;
        let temporary = match self.catalog.get(&name) {
            None if if_exists => return Ok(()),
            found => found.is_some_and(|(_, temporary)| temporary),
        };
        let mut table = Table::clone(&*self.catalog.require_table(&name, path)?);
        let lacks = |what: &str| Diagnostic::new(path.span(), format!("`{path}` has no {what}"));
        match change {
            TableChange::RenameTo(to) => return self.rename(ObjectKind::Table, path, to),
            TableChange::RenameColumn(from, to) => {
                let at = position(&table.elements, from)?;
                table.elements.columns[at].name = to.clone();
                table
                    .elements
                    .primary_key
                    .iter_mut()
                    .flatten()
                    .filter(|key| key.text == from.text)
                    .for_each(|key| *key = to.clone());
            }
            TableChange::Add(added) => change_elements(&mut table.elements, added, false, path)?,
            TableChange::Modify(changed) => change_elements(&mut table.elements, changed, true, path)?,
            TableChange::DropColumns(columns) => {
                for column in columns {
                    let at = position(&table.elements, column)?;
                    table.elements.columns.remove(at);
                }
            }
            TableChange::DropPrimaryKey => drop(table.elements.primary_key.take().ok_or_else(|| lacks("primary key"))?),
            TableChange::DropWatermark => drop(table.elements.watermark.take().ok_or_else(|| lacks("watermark"))?),
            TableChange::Set(options) => table.options.extend(options.iter().cloned()),
            TableChange::Reset(keys) => {
                table.options.retain(|option| keys.iter().all(|key| key.text != option.key.text))
            }
        }
        self.check_table(&table, path)
            .map_err(|error| Diagnostic { message: format!("after ALTER TABLE {path}: {}", error.message), ..error })?;
        self.catalog.objects.insert((name, temporary), Object::Table(Rc::new(table)));
        Ok(())
    }
}

fn position(elements: &TableElements, column: &Name) -> Result<usize> {
    let names = || elements.columns.iter().map(|own| own.name.text.as_str());
    names()
        .position(|name| name == column.text)
        .ok_or_else(|| Diagnostic::unknown(column.span, "column", &column.text, names()))
}

/// `ADD`, whose parts must be new, or `MODIFY`, whose parts must exist.
fn change_elements(own: &mut TableElements, given: &TableElements, modifies: bool, path: &Path) -> Result<()> {
    for column in &given.columns {
        let mut at = own.columns.len();
        if modifies {
            at = position(own, &column.name)?;
            own.columns.remove(at);
        }
        let at = match &column.place {
            Some(Place::First) => 0,
            Some(Place::After(other)) => position(own, other)? + 1,
            None => at,
        };
        own.columns.insert(at, column.clone());
    }
    let check = |had: bool, what: &str| match (had, modifies) {
        (true, false) => {
            Err(Diagnostic::new(path.span(), format!("`{path}` has a {what} already")).hint("write MODIFY"))
        }
        (false, true) => Err(Diagnostic::new(path.span(), format!("`{path}` has no {what}")).hint("write ADD")),
        _ => Ok(()),
    };
    if let Some(watermark) = &given.watermark {
        check(own.watermark.replace(watermark.clone()).is_some(), "watermark")?;
    }
    if let Some(key) = &given.primary_key {
        check(own.primary_key.replace(key.clone()).is_some(), "primary key")?;
    }
    Ok(())
}
