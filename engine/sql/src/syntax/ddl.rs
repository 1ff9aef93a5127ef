//! `CREATE`, `ALTER` and `DROP`.

use std::rc::Rc;

use sqlparser::tokenizer::{Span, Token};

use super::ast::*;
use super::reader::{Reader, is_word};
use crate::diagnostic::{Diagnostic, Result};

const OBJECTS: [(&str, ObjectKind); 4] = [
    ("TABLE", ObjectKind::Table),
    ("VIEW", ObjectKind::View),
    ("DATABASE", ObjectKind::Database),
    ("CATALOG", ObjectKind::Catalog),
];

impl Reader<'_, '_> {
    /// The kind of object that a statement is about, and whether it is temporary.
    fn object_kind(&mut self) -> Result<(ObjectKind, bool)> {
        let temporary = self.eat_words("TEMPORARY");
        let start = self.here();
        if self.eat_words("FUNCTION") || self.eat_words("SYSTEM FUNCTION") {
            return Err(
                Diagnostic::unsupported(self.since(start), "a user-defined FUNCTION").hint("Weir runs no JVM code")
            );
        }
        self.refuse_any(&["OR ALTER", "MATERIALIZED TABLE", "MODEL"])?;
        Ok((self.expect_any(&OBJECTS[..if temporary { 2 } else { 4 }])?, temporary))
    }

    /// The rest of `REPLACE TABLE ... AS` or `CREATE OR REPLACE TABLE ... AS`.
    pub fn replace_table(&mut self, if_exists: IfExists) -> Result<StatementKind> {
        self.expect_words("TABLE")?;
        let (creation, table) =
            (Creation { path: self.path()?, temporary: false, if_exists }, self.table_definition()?);
        if table.query.is_none() {
            return Err(self.expected("AS and a query"));
        }
        Ok(StatementKind::CreateTable(creation, Box::new(table)))
    }

    pub fn create(&mut self) -> Result<StatementKind> {
        if self.eat_words("OR REPLACE") {
            return self.replace_table(IfExists::Replace);
        }
        let (kind, temporary) = self.object_kind()?;
        let if_exists = if self.eat_words("IF NOT EXISTS") { IfExists::Keep } else { IfExists::Fail };
        let creation = Creation { path: self.path()?, temporary, if_exists };
        Ok(match kind {
            ObjectKind::Table => StatementKind::CreateTable(creation, Box::new(self.table_definition()?)),
            ObjectKind::View => {
                let columns = if self.at(&Token::LParen) { self.list_in_parens(Self::name)? } else { Vec::new() };
                self.comment()?;
                self.expect_words("AS")?;
                StatementKind::CreateView(creation, ViewDefinition { columns, query: Rc::new(self.query()?) })
            }
            // A database's comment and properties only describe it.
            ObjectKind::Database => {
                self.comment()?;
                self.clause("WITH", Self::properties)?;
                StatementKind::CreateDatabase(creation)
            }
            ObjectKind::Catalog => {
                self.comment()?;
                StatementKind::CreateCatalog(creation, self.clause("WITH", Self::properties)?.unwrap_or_default())
            }
        })
    }

    fn comment(&mut self) -> Result<Option<String>> {
        Ok(self.clause("COMMENT", Self::string)?.map(|comment| comment.text))
    }

    fn table_definition(&mut self) -> Result<TableDefinition> {
        let mut table = TableDefinition::default();
        let start = self.here();
        if self.at(&Token::LParen) && matches!(self.peek(2), Token::Comma | Token::RParen) {
            table.column_order = self.list_in_parens(Self::name)?;
        } else if self.at(&Token::LParen) {
            self.list_in_parens(|reader| reader.table_element(&mut table.elements))?;
        }
        table.comment = self.comment()?;
        self.refuse_any(&["DISTRIBUTED"])?;
        table.partition_keys =
            self.clause("PARTITIONED BY", |reader| reader.list_in_parens(Self::name))?.unwrap_or_default();
        table.options = self.clause("WITH", Self::properties)?.unwrap_or_default();
        table.like = self.clause("LIKE", Self::like)?;
        if table.like.is_none() {
            table.query = self.clause("AS", Self::query)?;
        }
        if table.query.is_none() && !table.column_order.is_empty() {
            return Err(Diagnostic::new(start, "these columns have no types"));
        }
        Ok(table)
    }

    fn table_element(&mut self, elements: &mut TableElements) -> Result<()> {
        let start = self.here();
        if self.eat_words("WATERMARK FOR") {
            let column = self.name()?;
            self.expect_words("AS")?;
            let watermark = Watermark { column, expr: Rc::new(self.expr()?) };
            return only_one(&mut elements.watermark, watermark, start, "WATERMARK");
        }
        if self.at_words("CONSTRAINT") || self.at_words("PRIMARY KEY") || self.at_words("UNIQUE") {
            return self.primary_key(elements, None);
        }
        let name = self.name()?;
        let source = match self.clause("AS", Self::expr)? {
            Some(expr) => ColumnSource::Computed(Rc::new(expr)),
            None => self.stored_column()?,
        };
        if self.at_words("CONSTRAINT") || self.at_words("PRIMARY KEY") || self.at_words("UNIQUE") {
            self.primary_key(elements, Some(&name))?;
        }
        let comment = self.comment()?;
        let place = if self.eat_words("FIRST") {
            Some(Place::First)
        } else {
            self.clause("AFTER", Self::name)?.map(Place::After)
        };
        elements.columns.push(ColumnDefinition { name, source, comment, place });
        Ok(())
    }

    fn stored_column(&mut self) -> Result<ColumnSource> {
        let sql_type = self.sql_type()?;
        if !self.eat_words("METADATA") {
            return Ok(ColumnSource::Physical(sql_type));
        }
        let key = self.clause("FROM", Self::string)?;
        Ok(ColumnSource::Metadata { sql_type, key, is_virtual: self.eat_words("VIRTUAL") })
    }

    fn primary_key(&mut self, elements: &mut TableElements, column: Option<&Name>) -> Result<()> {
        let start = self.here();
        self.clause("CONSTRAINT", Self::name)?;
        self.refuse_any(&["UNIQUE"])?;
        self.expect_words("PRIMARY KEY")?;
        let columns = column.map_or_else(|| self.list_in_parens(Self::name), |column| Ok(vec![column.clone()]))?;
        if !self.eat_words("NOT ENFORCED") {
            return Err(Diagnostic::unsupported(self.since(start), "an ENFORCED primary key").hint("add NOT ENFORCED"));
        }
        only_one(&mut elements.primary_key, columns, start, "PRIMARY KEY")
    }

    fn like(&mut self) -> Result<Like> {
        let mut like = Like { path: self.path()?, options: Vec::new() };
        let merges =
            [("INCLUDING", Merge::Including), ("EXCLUDING", Merge::Excluding), ("OVERWRITING", Merge::Overwriting)];
        let features = [
            ("GENERATED", Feature::Generated),
            ("METADATA", Feature::Metadata),
            ("OPTIONS", Feature::Options),
            ("WATERMARKS", Feature::Watermarks),
            ("ALL", Feature::All),
            ("CONSTRAINTS", Feature::Constraints),
            ("DISTRIBUTION", Feature::Distribution),
            ("PARTITIONS", Feature::Partitions),
        ];
        if self.eat(&Token::LParen) {
            while !self.eat(&Token::RParen) {
                let merge = self.expect_any(&merges)?;
                let allowed = if merge == Merge::Overwriting { &features[..4] } else { &features };
                like.options.push((merge, self.expect_any(allowed)?));
                self.eat(&Token::Comma);
            }
        }
        Ok(like)
    }

    pub fn alter(&mut self) -> Result<StatementKind> {
        self.refuse_any(&["DATABASE", "CATALOG", "FUNCTION", "MODEL", "MATERIALIZED TABLE"])?;
        if self.expect_any(&OBJECTS[..2])? == ObjectKind::View {
            let path = self.path()?;
            if self.expect_any(&[("AS", true), ("RENAME TO", false)])? {
                let view = ViewDefinition { columns: Vec::new(), query: Rc::new(self.query()?) };
                return Ok(StatementKind::CreateView(
                    Creation { path, temporary: false, if_exists: IfExists::OnlyReplace },
                    view,
                ));
            }
            return Ok(StatementKind::RenameView { path, to: self.path()? });
        }
        let if_exists = self.eat_words("IF EXISTS");
        Ok(StatementKind::AlterTable { if_exists, path: self.path()?, change: self.table_change()? })
    }

    fn table_change(&mut self) -> Result<TableChange> {
        if ["PARTITION", "DISTRIBUTION"].iter().any(|word| is_word(self.peek(1), word)) {
            return Err(Diagnostic::unsupported(self.here(), format!("{} {}", self.peek(0), self.peek(1))));
        }
        let verbs = ["RENAME TO", "RENAME", "ADD", "MODIFY", "DROP", "SET", "RESET"];
        Ok(match self.expect_any(&verbs.map(|verb| (verb, verb)))? {
            "RENAME TO" => TableChange::RenameTo(self.path()?),
            "RENAME" => TableChange::RenameColumn(self.name()?, self.expect_words("TO").and_then(|()| self.name())?),
            "ADD" => TableChange::Add(self.changed_elements()?),
            "MODIFY" => TableChange::Modify(self.changed_elements()?),
            "SET" => TableChange::Set(self.properties()?),
            "RESET" => TableChange::Reset(self.list_in_parens(Self::string)?),
            _ if self.eat_words("PRIMARY KEY") => TableChange::DropPrimaryKey,
            _ if self.eat_words("WATERMARK") => TableChange::DropWatermark,
            _ if self.at(&Token::LParen) => TableChange::DropColumns(self.list_in_parens(Self::name)?),
            _ => {
                self.refuse_any(&["CONSTRAINT"]).map_err(|error| error.hint("write DROP PRIMARY KEY"))?;
                TableChange::DropColumns(vec![self.name()?])
            }
        })
    }

    fn changed_elements(&mut self) -> Result<TableElements> {
        let mut elements = TableElements::default();
        if self.at(&Token::LParen) {
            self.list_in_parens(|reader| reader.table_element(&mut elements))?;
        } else {
            self.table_element(&mut elements)?;
        }
        Ok(elements)
    }

    pub fn drop(&mut self) -> Result<StatementKind> {
        let (kind, temporary) = self.object_kind()?;
        let if_exists = self.eat_words("IF EXISTS");
        let path = self.path()?;
        let cascade =
            kind == ObjectKind::Database && self.eat_any(&[("CASCADE", true), ("RESTRICT", false)]) == Some(true);
        Ok(StatementKind::Drop { kind, path, temporary, if_exists, cascade })
    }
}

fn only_one<T>(slot: &mut Option<T>, value: T, span: Span, what: &str) -> Result<()> {
    slot.replace(value).map_or(Ok(()), |_| Err(Diagnostic::new(span, format!("a table can have only one {what}"))))
}
