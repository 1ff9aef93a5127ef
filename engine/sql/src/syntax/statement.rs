//! A script's statements, other than those that define objects.

use sqlparser::tokenizer::Token;

use super::ast::*;
use super::reader::{Reader, is_word};
use crate::diagnostic::{Diagnostic, Lines, Result};

const MAX_STATEMENTS: usize = 10_000;

const STARTS: &[&str] = &[
    "ALTER", "BEGIN", "CREATE", "DESCRIBE", "DROP", "EXECUTE", "EXPLAIN", "INSERT", "RESET", "SELECT", "SET", "SHOW",
    "USE", "VALUES", "WITH",
];

const UNSUPPORTED: &[&str] = &[
    "ADD JAR",
    "REMOVE JAR",
    "ANALYZE",
    "CALL",
    "COMPILE",
    "DELETE",
    "EXECUTE PLAN",
    "LOAD MODULE",
    "UNLOAD MODULE",
    "USE MODULES",
    "MERGE",
    "STOP JOB",
    "TRUNCATE",
    "UPDATE",
    "UPSERT",
];

impl Reader<'_, '_> {
    pub fn script(&mut self, lines: &Lines) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            while self.eat(&Token::SemiColon) {}
            if self.at(&Token::EOF) {
                return Ok(statements);
            }
            let span = self.here();
            if statements.len() == MAX_STATEMENTS {
                return Err(Diagnostic::new(span, format!("the script has more than {MAX_STATEMENTS} statements")));
            }
            statements.push(Statement { kind: self.statement(lines).map_err(|error| error.or_at(span))?, span });
            if !self.at_end() {
                return Err(self.expected("the end of the statement").hint("is a comma, a keyword or `;` missing?"));
            }
        }
    }

    fn at_end(&self) -> bool {
        matches!(self.peek(0), Token::SemiColon | Token::EOF)
    }

    fn statement(&mut self, lines: &Lines) -> Result<StatementKind> {
        self.refuse_any(UNSUPPORTED)?;
        let word = self.peek_word().unwrap_or_default();
        if self.at(&Token::LParen)
            || ["SELECT", "WITH", "VALUES", "INSERT", "EXECUTE", "BEGIN"].contains(&word.as_str())
        {
            return self.work().map(StatementKind::Run);
        }
        let span = self.here();
        Ok(match self.word("a statement")?.as_str() {
            "SET" if self.at_end() => StatementKind::Show(Show::Settings),
            "SET" => {
                let key = self.setting_text(lines, &Token::Eq)?;
                self.expect(&Token::Eq)?;
                StatementKind::Set(Property { key, value: self.setting_text(lines, &Token::SemiColon)? })
            }
            "RESET" if self.at_end() => StatementKind::Reset(None),
            "RESET" => StatementKind::Reset(Some(self.setting_text(lines, &Token::SemiColon)?)),
            "CREATE" => self.create()?,
            "REPLACE" => self.replace_table(IfExists::OnlyReplace)?,
            "ALTER" => self.alter()?,
            "DROP" => self.drop()?,
            "USE" if self.eat_words("CATALOG") => StatementKind::UseCatalog(self.name()?),
            "USE" => StatementKind::UseDatabase(self.path()?),
            "SHOW" => StatementKind::Show(self.show()?),
            "DESCRIBE" | "DESC" => {
                if matches!(self.peek(1), Token::Word(_) | Token::SingleQuotedString(_)) {
                    self.refuse_any(&["CATALOG", "DATABASE", "FUNCTION", "JOB", "MODEL", "EXTENDED"])?;
                }
                StatementKind::Describe(self.path()?)
            }
            "EXPLAIN" => {
                self.refuse_any(&["ESTIMATED_COST", "JSON_EXECUTION_PLAN", "PLAN_ADVICE"])?;
                // The plan always says which streams update.
                self.eat_any(&[("PLAN FOR", ()), ("CHANGELOG_MODE", ())]);
                StatementKind::Explain(self.work()?)
            }
            _ => return Err(Diagnostic::unknown(span, "statement", &word, STARTS.iter().copied())),
        })
    }

    /// A string or, in the SQL client's older spelling, the line's text up to `end`.
    fn setting_text(&mut self, lines: &Lines, end: &Token) -> Result<Name> {
        if matches!(self.peek(0), Token::SingleQuotedString(_)) || self.at_end() || self.at(end) {
            return self.string();
        }
        let start = self.here();
        while !self.at_end() && !self.at(end) && self.here().end.line == start.start.line {
            self.parser.advance_token();
        }
        let span = self.since(start);
        Ok(Name { text: lines.excerpt(span), span })
    }

    fn work(&mut self) -> Result<Work> {
        self.eat_words("EXECUTE");
        if self.eat_any(&[("STATEMENT SET BEGIN", ()), ("BEGIN STATEMENT SET", ())]).is_none() {
            return match self.at_words("INSERT") {
                true => Ok(Work::Inserts(vec![self.insert()?])),
                false => Ok(Work::Query(Box::new(self.query()?))),
            };
        }
        let mut inserts = Vec::new();
        loop {
            while self.eat(&Token::SemiColon) {}
            if !inserts.is_empty() && self.eat_words("END") {
                return Ok(Work::Inserts(inserts));
            }
            if !self.at_words("INSERT") {
                return Err(self.expected("INSERT").hint("a statement set holds INSERTs, and ends with END"));
            }
            inserts.push(self.insert()?);
            self.expect(&Token::SemiColon)?;
        }
    }

    fn insert(&mut self) -> Result<Insert> {
        self.expect_words("INSERT")?;
        let overwrite = self.expect_any(&[("INTO", false), ("OVERWRITE", true)])?;
        if matches!(self.peek(1), Token::Word(_)) {
            self.eat_words("TABLE");
        }
        let table = self.path()?;
        let hints = self.dialect.hints_after(table.last().span);
        let fixed_column = |reader: &mut Self| {
            let column = reader.name()?;
            reader.expect(&Token::Eq)?;
            Ok((column, reader.expr()?))
        };
        let partition = self.clause("PARTITION", |reader| reader.list_in_parens(fixed_column))?.unwrap_or_default();
        let starts_query = ["SELECT", "WITH", "VALUES"].iter().any(|word| is_word(self.peek(1), word));
        let has_columns = self.at(&Token::LParen) && matches!(self.peek(1), Token::Word(_)) && !starts_query;
        let columns = if has_columns { self.list_in_parens(Self::name)? } else { Vec::new() };
        let query = self.query()?;
        let start = self.here();
        let actions =
            [("ERROR", OnConflict::Error), ("NOTHING", OnConflict::Nothing), ("DEDUPLICATE", OnConflict::Deduplicate)];
        let action = self.clause("ON CONFLICT DO", |reader| reader.expect_any(&actions))?;
        Ok(Insert {
            table,
            overwrite,
            hints,
            partition,
            columns,
            query,
            on_conflict: action.map(|action| (action, self.since(start))),
        })
    }

    fn show(&mut self) -> Result<Show> {
        if let Some(kind) =
            self.eat_any(&[("CURRENT CATALOG", ObjectKind::Catalog), ("CURRENT DATABASE", ObjectKind::Database)])
        {
            return Ok(Show::Current(kind));
        }
        if self.eat_words("CREATE TABLE") {
            return self.path().map(Show::CreateTable);
        }
        let what = self.expect_any(&[
            ("CATALOGS", Listing::Objects(ObjectKind::Catalog)),
            ("DATABASES", Listing::Objects(ObjectKind::Database)),
            ("TABLES", Listing::Objects(ObjectKind::Table)),
            ("VIEWS", Listing::Objects(ObjectKind::View)),
            ("COLUMNS", Listing::Columns),
            ("FUNCTIONS", Listing::Functions),
        ])?;
        let has_place = !matches!(what, Listing::Objects(ObjectKind::Catalog) | Listing::Functions);
        let within =
            (has_place && (self.eat_words("FROM") || self.eat_words("IN"))).then(|| self.path()).transpose()?;
        let forms = [
            ("LIKE", (false, false)),
            ("NOT LIKE", (true, false)),
            ("ILIKE", (false, true)),
            ("NOT ILIKE", (true, true)),
        ];
        let like = match self.eat_any(&forms) {
            Some((negated, ignore_case)) => Some(NamePattern { pattern: self.string()?, negated, ignore_case }),
            None => None,
        };
        Ok(Show::List { what, within, like })
    }
}
