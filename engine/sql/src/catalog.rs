//! The tables and views that a script has declared. A temporary object hides a permanent one of its name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::ast::{Name, ObjectKind, Path, Property, Query, TableElements};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Database {
    pub catalog: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectName {
    pub database: Database,
    pub name: String,
}

impl ObjectName {
    pub fn parts(&self) -> Vec<String> {
        vec![self.database.catalog.clone(), self.database.name.clone(), self.name.clone()]
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[derive(Clone)]
pub enum Object {
    Table(Rc<Table>),
    View(Rc<View>),
}

impl Object {
    pub fn kind(&self) -> ObjectKind {
        if matches!(self, Self::Table(_)) { ObjectKind::Table } else { ObjectKind::View }
    }
}

/// A table as it was declared. Its expressions are bound where it is used, in the time zone that holds there.
#[derive(Clone, Default)]
pub struct Table {
    pub elements: TableElements,
    pub comment: Option<String>,
    pub partition_keys: Vec<Name>,
    /// Of two with one key, the later holds.
    pub options: Vec<Property>,
}

pub struct View {
    pub columns: Vec<Name>,
    pub query: Rc<Query>,
    /// The columns that the query gave when the view was made, which a `*` in it keeps to. None until then.
    pub selected: Option<Vec<String>>,
    /// Where the query's names are looked up.
    pub database: Database,
}

pub struct Catalog {
    pub current: Database,
    /// Each catalog, with its default database.
    pub catalogs: BTreeMap<String, String>,
    pub databases: BTreeSet<Database>,
    /// By name, and by whether they are temporary.
    pub objects: BTreeMap<(ObjectName, bool), Object>,
}

impl Default for Catalog {
    fn default() -> Self {
        let current = Database { catalog: "default_catalog".to_owned(), name: "default_database".to_owned() };
        let catalogs = BTreeMap::from([(current.catalog.clone(), current.name.clone())]);
        Self { catalogs, databases: BTreeSet::from([current.clone()]), objects: BTreeMap::new(), current }
    }
}

impl Database {
    /// The database that `[catalog.]database` names, seen from this one. No parts name this one.
    pub fn sibling(&self, parts: &[Name]) -> Result<Self> {
        match parts {
            [] => Ok(self.clone()),
            [name] => Ok(Self { catalog: self.catalog.clone(), name: name.text.clone() }),
            [catalog, name] => Ok(Self { catalog: catalog.text.clone(), name: name.text.clone() }),
            [first, ..] => Err(Diagnostic::new(first.span, "this name has too many parts")),
        }
    }

    /// The object that a path names, seen from this database.
    pub fn object(&self, path: &Path) -> Result<ObjectName> {
        Ok(ObjectName { database: self.sibling(&path.0[..path.0.len() - 1])?, name: path.last().text.clone() })
    }
}

impl Catalog {
    /// The object, and whether it is temporary.
    pub fn get(&self, name: &ObjectName) -> Option<(&Object, bool)> {
        [true, false].into_iter().find_map(|temporary| Some((self.objects.get(&(name.clone(), temporary))?, temporary)))
    }

    pub fn require(&self, name: &ObjectName, path: &Path) -> Result<&Object> {
        if let Some((object, _)) = self.get(name) {
            return Ok(object);
        }
        self.require_database(&name.database, path)?;
        Err(Diagnostic::unknown(path.span(), "table", &name.name, self.within(&name.database).map(|(name, _)| name)))
    }

    /// The table that a path names, for a statement that takes no view.
    pub fn require_table(&self, name: &ObjectName, path: &Path) -> Result<Rc<Table>> {
        match self.require(name, path)? {
            Object::Table(table) => Ok(Rc::clone(table)),
            Object::View(_) => Err(Diagnostic::new(path.span(), format!("`{name}` is a view, not a table"))),
        }
    }

    pub fn require_catalog(&self, catalog: &str, path: &Path) -> Result<&str> {
        let unknown = || Diagnostic::unknown(path.span(), "catalog", catalog, self.catalogs.keys().map(String::as_str));
        self.catalogs.get(catalog).map(String::as_str).ok_or_else(unknown)
    }

    pub fn require_database(&self, database: &Database, path: &Path) -> Result<()> {
        self.require_catalog(&database.catalog, path)?;
        match self.databases.contains(database) {
            true => Ok(()),
            false => {
                Err(Diagnostic::unknown(path.span(), "database", &database.name, self.databases_of(&database.catalog)))
            }
        }
    }

    pub fn databases_of(&self, catalog: &str) -> impl Iterator<Item = &str> {
        self.databases.iter().filter(move |database| database.catalog == catalog).map(|database| database.name.as_str())
    }

    /// The objects of a database, in order of name.
    pub fn within(&self, database: &Database) -> impl Iterator<Item = (&str, &Object)> {
        let own = self.objects.iter().filter(move |((name, _), _)| name.database == *database);
        own.map(|((name, _), object)| (name.name.as_str(), object))
    }
}
