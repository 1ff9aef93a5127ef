//! `SHOW`, `DESCRIBE` and `EXPLAIN`, each a job of constant rows with Flink's columns. None shows a secret.

use std::collections::{BTreeMap, BTreeSet};

use weir_functions::{self as functions, Context, Typed, literal};
use weir_operators::aggregate::AGGREGATES;
use weir_runtime::{NodeId, Partitioning};
use weir_types::TypeKind;

use super::{Job, Session, result_output};
use crate::catalog::{Object, Table};
use crate::compile::{self, Compiled, Target, is_processing_time};
use crate::diagnostic::{At, Diagnostic, Result, Span, is_secret, mask_secrets};
use crate::syntax::ast::{ColumnDefinition, ColumnSource, Listing, Name, NamePattern, ObjectKind, Path, Show, Work};

impl Session<'_> {
    pub(super) fn show(&mut self, show: &Show, span: Span) -> Result<()> {
        let catalog = &self.catalog;
        let (title, names, like): (_, BTreeSet<String>, _) = match show {
            Show::Settings => {
                let row = |(key, value)| [Some(str::to_owned(key)), Some(shown(key, value))];
                let rows = self.config.entries().map(row).map(|row| self.texts(row)).collect::<Result<_>>()?;
                return self.answer(&["key", "value"], rows, span);
            }
            Show::Current(ObjectKind::Catalog) => {
                ("current catalog name", [catalog.current.catalog.clone()].into(), &None)
            }
            Show::Current(_) => ("current database name", [catalog.current.name.clone()].into(), &None),
            Show::CreateTable(path) => ("result", [self.create_statement(path)?].into(), &None),
            Show::List { what: Listing::Columns, within, like } => {
                let lacking = || Diagnostic::new(span, "SHOW COLUMNS needs a table").hint("add FROM and its name");
                return self.describe(within.as_ref().ok_or_else(lacking)?, like.as_ref(), span);
            }
            Show::List { what: Listing::Functions, like, .. } => {
                let names = functions::names().chain(AGGREGATES.iter().map(|aggregate| aggregate.sql_name()));
                ("function name", names.map(str::to_owned).collect(), like)
            }
            Show::List { what: Listing::Objects(ObjectKind::Catalog), like, .. } => {
                ("catalog name", catalog.catalogs.keys().cloned().collect(), like)
            }
            Show::List { what: Listing::Objects(ObjectKind::Database), within, like } => {
                let own = within.as_ref().map_or_else(|| catalog.current.catalog.clone(), Path::to_string);
                within.iter().try_for_each(|path| catalog.require_catalog(&own, path).map(drop))?;
                ("database name", catalog.databases_of(&own).map(str::to_owned).collect(), like)
            }
            Show::List { what: Listing::Objects(kind), within, like } => {
                let database = catalog.current.sibling(within.as_ref().map_or(&[], |path| &path.0))?;
                within.iter().try_for_each(|path| catalog.require_database(&database, path))?;
                let listed = catalog
                    .within(&database)
                    .filter(|(_, object)| *kind == ObjectKind::Table || object.kind() == *kind);
                (
                    if *kind == ObjectKind::Table { "table name" } else { "view name" },
                    listed.map(|(name, _)| name.to_owned()).collect(),
                    like,
                )
            }
        };
        let mut rows = Vec::new();
        for name in names {
            if self.matches(&name, like.as_ref())? {
                rows.push(self.texts([Some(name)])?);
            }
        }
        self.answer(&[title], rows, span)
    }

    pub(super) fn describe(&mut self, path: &Path, like: Option<&NamePattern>, span: Span) -> Result<()> {
        let (fields, table, computed) = match self.catalog.require(&self.catalog.current.object(path)?, path)?.clone() {
            Object::View(view) => (self.binder().view(&view)?.fields, Default::default(), Vec::new()),
            Object::Table(table) => {
                let schema = self.binder().table_schema(&table)?;
                (schema.fields, table, schema.computed)
            }
        };
        let Table { elements, .. } = &*table;
        let has_comments = elements.columns.iter().any(|column| column.comment.is_some());
        let mut rows = Vec::new();
        for (at, field) in fields.iter().enumerate() {
            let (declared, sql_type) = (elements.columns.get(at), &field.column.sql_type);
            let watermark = elements.watermark.as_ref().filter(|watermark| watermark.column.text == field.name);
            let is_clock =
                computed.get(at).and_then(Option::as_ref).is_some_and(|value| is_processing_time(&value.expr));
            let attribute = if watermark.is_some() {
                " *ROWTIME*"
            } else if is_clock {
                " *PROCTIME*"
            } else {
                ""
            };
            let key = elements.primary_key.as_ref().filter(|key| key.iter().any(|column| column.text == field.name));
            let mut row = self.texts([
                Some(field.name.clone()),
                Some(format!("{}{attribute}", sql_type.kind)),
                key.map(|key| format!("PRI({})", listed(key, ""))),
                declared.and_then(|column| self.extras(column)),
                watermark.map(|watermark| self.lines.excerpt(watermark.expr.span)),
                declared.and_then(|column| column.comment.clone()),
            ])?;
            row.insert(2, literal::boolean(sql_type.nullable));
            row.truncate(6 + usize::from(has_comments));
            rows.extend(self.matches(&field.name, like)?.then_some(row));
        }
        let titles = ["name", "type", "null", "key", "extras", "watermark", "comment"];
        self.answer(&titles[..6 + usize::from(has_comments)], rows, span)
    }

    /// What makes a column other than a physical one.
    fn extras(&self, column: &ColumnDefinition) -> Option<String> {
        match &column.source {
            ColumnSource::Physical(_) => None,
            ColumnSource::Computed(expr) => Some(format!("AS {}", self.lines.excerpt(expr.span))),
            ColumnSource::Metadata { key, is_virtual, .. } => {
                let key = key.as_ref().map(|key| format!(" FROM {}", quoted(&key.text, "'"))).unwrap_or_default();
                Some(format!("METADATA{key}{}", if *is_virtual { " VIRTUAL" } else { "" }))
            }
        }
    }

    fn create_statement(&self, path: &Path) -> Result<String> {
        let name = self.catalog.current.object(path)?;
        let table = self.catalog.require_table(&name, path)?;
        let comment = |comment: &Option<String>, before| {
            comment.as_ref().map(|text| format!("{before}COMMENT {}", quoted(text, "'")))
        };
        let column = |column: &ColumnDefinition| {
            let sql_type = match &column.source {
                ColumnSource::Physical(sql_type) | ColumnSource::Metadata { sql_type, .. } => {
                    Some(sql_type.to_string())
                }
                ColumnSource::Computed(_) => None,
            };
            let parts =
                [Some(quoted(&column.name.text, "`")), sql_type, self.extras(column), comment(&column.comment, "")];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        let mut elements: Vec<_> = table.elements.columns.iter().map(column).collect();
        elements.extend(table.elements.watermark.iter().map(|watermark| {
            format!(
                "WATERMARK FOR {} AS {}",
                quoted(&watermark.column.text, "`"),
                self.lines.excerpt(watermark.expr.span)
            )
        }));
        elements.extend(
            table.elements.primary_key.iter().map(|key| format!("PRIMARY KEY ({}) NOT ENFORCED", listed(key, "`"))),
        );
        let options: BTreeMap<_, _> =
            table.options.iter().map(|option| (&option.key.text, &option.value.text)).collect();
        let options: Vec<_> = options
            .iter()
            .map(|(key, value)| format!("{} = {}", quoted(key, "'"), quoted(&shown(key, value), "'")))
            .collect();
        let temporary = if self.catalog.get(&name).is_some_and(|(_, temporary)| temporary) { "TEMPORARY " } else { "" };
        let name = name.parts().iter().map(|part| quoted(part, "`")).collect::<Vec<_>>().join(".");
        let mut text = format!("CREATE {temporary}TABLE {name} (\n  {}\n)", elements.join(",\n  "));
        text.extend(comment(&table.comment, "\n"));
        text.extend(
            table.partition_keys.first().map(|_| format!("\nPARTITIONED BY ({})", listed(&table.partition_keys, "`"))),
        );
        text.extend(options.first().map(|_| format!("\nWITH (\n  {}\n)", options.join(",\n  "))));
        Ok(text + "\n")
    }

    pub(super) fn explain(&mut self, work: &Work, span: Span) -> Result<()> {
        let job = self.bind(work, Target::Results(None), span)?;
        let compiled = compile::compile(&job.outputs, &mut self.shared.ids, &job.settings)?;
        let lines = (0..compiled.graph.nodes.len()).map(|node| self.texts([Some(explained(&compiled, node))]));
        self.answer(&["plan"], lines.collect::<Result<_>>()?, span)
    }

    fn matches(&self, name: &str, like: Option<&NamePattern>) -> Result<bool> {
        let Some(NamePattern { pattern, negated, ignore_case }) = like else { return Ok(true) };
        let text =
            |text: &str| literal::string(&if *ignore_case { text.to_lowercase() } else { text.to_owned() }).into();
        let is_like =
            functions::call("LIKE", vec![text(name), text(&pattern.text)], &self.context()).at(pattern.span)?;
        Ok((is_like.expr == literal::boolean(true).expr) != *negated)
    }

    fn context(&self) -> Context {
        Context { zone: self.settings.time_zone }
    }

    fn texts<const N: usize>(&self, texts: [Option<String>; N]) -> Result<Vec<Typed>> {
        let value = |text: Option<String>| text.map_or_else(literal::null, |text| literal::string(&text));
        texts
            .into_iter()
            .map(|text| functions::cast(value(text), &TypeKind::STRING, &self.context()).at(Span::empty()))
            .collect()
    }

    fn answer(&mut self, titles: &[&str], rows: Vec<Vec<Typed>>, span: Span) -> Result<()> {
        let relation = self.binder().constant_rows(titles.iter().map(|title| (*title).to_owned()).collect(), rows)?;
        let outputs = vec![result_output(relation, self.results(span)?, span)?];
        self.submit(Job { outputs, settings: self.settings.clone(), unbounded_table: None }, span)
    }
}

fn explained(Compiled { graph, updating }: &Compiled, id: NodeId) -> String {
    let node = &graph.nodes[id];
    let mut line = format!(
        "{}: {}, x{}, {}",
        id + 1,
        node.name,
        node.parallelism,
        if updating[id] { "updates" } else { "appends" }
    );
    for edge in &node.inputs {
        line += &format!(
            ", from {}{}",
            edge.from + 1,
            if edge.partitioning == Partitioning::Forward { "" } else { " by key" }
        );
    }
    line
}

fn shown(key: &str, value: &str) -> String {
    if is_secret(key) { "******".to_owned() } else { mask_secrets(value) }
}

fn quoted(text: &str, quote: &str) -> String {
    if quote.is_empty() { text.to_owned() } else { format!("{quote}{}{quote}", text.replace(quote, &quote.repeat(2))) }
}

fn listed(names: &[Name], quote: &str) -> String {
    names.iter().map(|name| quoted(&name.text, quote)).collect::<Vec<_>>().join(", ")
}
