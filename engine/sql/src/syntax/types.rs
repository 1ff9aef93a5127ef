//! The names of Flink's types.

use std::ops::RangeInclusive;

use sqlparser::tokenizer::Token;
use weir_types::{Column, SqlType, TypeKind, UNBOUNDED};

use super::MAX_NESTING;
use super::reader::Reader;
use crate::diagnostic::{Diagnostic, Result};

const NAMES: &[&str] = &[
    "ARRAY",
    "BIGINT",
    "BINARY",
    "BOOLEAN",
    "BYTES",
    "CHAR",
    "DATE",
    "DECIMAL",
    "DOUBLE",
    "FLOAT",
    "INT",
    "INTEGER",
    "INTERVAL",
    "MAP",
    "MULTISET",
    "NUMERIC",
    "ROW",
    "SMALLINT",
    "STRING",
    "TIME",
    "TIMESTAMP",
    "TIMESTAMP_LTZ",
    "TINYINT",
    "VARBINARY",
    "VARCHAR",
];

impl Reader<'_, '_> {
    pub fn sql_type(&mut self) -> Result<SqlType> {
        self.nested_type(0)
    }

    fn nested_type(&mut self, mut depth: usize) -> Result<SqlType> {
        let mut kind = None;
        loop {
            depth += 1;
            if depth > MAX_NESTING {
                return Err(Diagnostic::new(self.here(), format!("the type is nested more than {MAX_NESTING} deep")));
            }
            let own = kind.map_or_else(|| self.type_kind(depth), Ok)?;
            let nullable = self.eat_any(&[("NOT NULL", false), ("NULL", true)]).unwrap_or(true);
            let sql_type = SqlType { kind: own, nullable };
            kind = match self.eat_any(&[("ARRAY", true), ("MULTISET", false)]) {
                Some(true) => Some(TypeKind::Array(Box::new(sql_type))),
                Some(false) => Some(TypeKind::Multiset(Box::new(sql_type))),
                None => return Ok(sql_type),
            };
        }
    }

    fn type_kind(&mut self, depth: usize) -> Result<TypeKind> {
        let (span, written) = (self.here(), self.peek(0).to_string());
        Ok(match self.word("a type")?.as_str() {
            "BOOLEAN" => TypeKind::Boolean,
            "TINYINT" => TypeKind::TinyInt,
            "SMALLINT" => TypeKind::SmallInt,
            "INT" | "INTEGER" => TypeKind::Int,
            "BIGINT" => TypeKind::BigInt,
            "FLOAT" | "REAL" => TypeKind::Float,
            "DOUBLE" => {
                self.eat_words("PRECISION");
                TypeKind::Double
            }
            "DECIMAL" | "DEC" | "NUMERIC" => self.decimal()?,
            "STRING" => TypeKind::STRING,
            "BYTES" => TypeKind::BYTES,
            "CHAR" | "CHARACTER" if !self.eat_words("VARYING") => TypeKind::Char(self.size(1..=UNBOUNDED, 1)?),
            "VARCHAR" | "CHAR" | "CHARACTER" => TypeKind::VarChar(self.size(1..=UNBOUNDED, UNBOUNDED)?),
            "BINARY" => TypeKind::Binary(self.size(1..=UNBOUNDED, 1)?),
            "VARBINARY" => TypeKind::VarBinary(self.size(1..=UNBOUNDED, UNBOUNDED)?),
            "DATE" => TypeKind::Date,
            "TIME" => {
                let precision = self.size(0..=9, 0)? as u8;
                self.eat_words("WITHOUT TIME ZONE");
                TypeKind::Time(precision)
            }
            "TIMESTAMP_LTZ" => TypeKind::TimestampLtz(self.size(0..=9, 6)? as u8),
            "TIMESTAMP" => {
                let precision = self.size(0..=9, 6)? as u8;
                self.refuse_any(&["WITH TIME ZONE"]).map_err(|error| error.hint("use TIMESTAMP_LTZ"))?;
                match self.eat_any(&[("WITH LOCAL TIME ZONE", true), ("WITHOUT TIME ZONE", false)]) {
                    Some(true) => TypeKind::TimestampLtz(precision),
                    _ => TypeKind::Timestamp(precision),
                }
            }
            "INTERVAL" => match self.interval_units()?.0.trim_end_matches('S') {
                "YEAR" | "MONTH" => TypeKind::IntervalYearMonth,
                "DAY" | "HOUR" | "MINUTE" | "SECOND" => TypeKind::IntervalDayTime,
                _ => {
                    return Err(Diagnostic::new(
                        self.since(span),
                        "an interval's unit must be one from YEAR to SECOND",
                    ));
                }
            },
            "ARRAY" => TypeKind::Array(self.type_argument(&Token::Lt, depth, true)?),
            "MULTISET" => TypeKind::Multiset(self.type_argument(&Token::Lt, depth, true)?),
            "MAP" => TypeKind::Map(
                self.type_argument(&Token::Lt, depth, false)?,
                self.type_argument(&Token::Comma, depth, true)?,
            ),
            "ROW" => TypeKind::Row(self.row_fields(depth)?),
            name @ ("RAW" | "VARIANT" | "STRUCTURED" | "BITMAP" | "DESCRIPTOR") => {
                return Err(Diagnostic::unsupported(span, format!("the type {name}")));
            }
            _ => return Err(Diagnostic::unknown(span, "type", &written, NAMES.iter().copied())),
        })
    }

    fn type_argument(&mut self, before: &Token, depth: usize, is_last: bool) -> Result<Box<SqlType>> {
        self.expect(before)?;
        let argument = self.nested_type(depth)?;
        if is_last {
            self.expect(&Token::Gt)?;
        }
        Ok(Box::new(argument))
    }

    fn row_fields(&mut self, depth: usize) -> Result<Vec<Column>> {
        let close =
            if self.eat(&Token::LParen) { Token::RParen } else { self.expect(&Token::Lt).map(|()| Token::Gt)? };
        let mut names = std::collections::HashSet::new();
        let fields = self.list(|reader| {
            let name = reader.name()?;
            if !names.insert(name.text.clone()) {
                return Err(Diagnostic::new(name.span, format!("the field `{}` is declared twice", name.text)));
            }
            let field = Column::new(name.text, reader.nested_type(depth)?);
            if reader.eat_words("COMMENT") || matches!(reader.peek(0), Token::SingleQuotedString(_)) {
                reader.string()?;
            }
            Ok(field)
        })?;
        self.expect(&close)?;
        Ok(fields)
    }

    fn decimal(&mut self) -> Result<TypeKind> {
        if !self.at(&Token::LParen) {
            return Ok(TypeKind::Decimal { precision: 10, scale: 0 });
        }
        self.in_parens(|reader| {
            let precision = reader.number_in(1..=38)?;
            let scale = if reader.eat(&Token::Comma) { reader.number_in(0..=precision)? } else { 0 };
            Ok(TypeKind::Decimal { precision: precision as u8, scale: scale as u8 })
        })
    }

    fn size(&mut self, allowed: RangeInclusive<u32>, default: u32) -> Result<u32> {
        if self.at(&Token::LParen) { self.in_parens(|reader| reader.number_in(allowed)) } else { Ok(default) }
    }

    fn number_in(&mut self, allowed: RangeInclusive<u32>) -> Result<u32> {
        let (span, number) = (self.here(), self.number()?);
        let message = || format!("this size must be from {} to {}", allowed.start(), allowed.end());
        if allowed.contains(&number) { Ok(number) } else { Err(Diagnostic::new(span, message())) }
    }

    /// `DAY(3) TO SECOND`. An interval is held in months or milliseconds, whatever its precision.
    pub fn interval_units(&mut self) -> Result<(String, Option<String>)> {
        let unit = |reader: &mut Self| {
            let unit = reader.word("a unit of time, such as SECOND")?;
            if reader.at(&Token::LParen) {
                reader.list_in_parens(Self::number)?;
            }
            Ok(unit)
        };
        Ok((unit(self)?, self.clause("TO", unit)?))
    }
}
