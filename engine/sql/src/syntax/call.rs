//! Calls, and the keywords that some functions take among their arguments.

use sqlparser::tokenizer::Token;

use super::ast::{Call, Expr, ExprKind, TableKind, TableRef, WindowSpec};
use super::expr::MEMBERSHIP;
use super::reader::Reader;
use crate::diagnostic::Result;

const NULL_TREATMENTS: [(&str, &str); 2] = [("IGNORE NULLS", "IGNORE NULLS"), ("RESPECT NULLS", "RESPECT NULLS")];

impl Reader<'_, '_> {
    pub fn call(&mut self) -> Result<Expr> {
        let name = self.name()?;
        let start = name.span;
        let mut function = name.text.to_ascii_uppercase();
        if function == "GROUPING" && self.eat_words("SETS") {
            function += " SETS";
        }
        let (kind, args) = match function.as_str() {
            "CAST" | "TRY_CAST" => self.in_parens(|reader| {
                let value = reader.expr()?;
                reader.expect_words("AS")?;
                Ok((ExprKind::Cast { to: reader.sql_type()?, or_null: function != "CAST" }, vec![value]))
            })?,
            "ROW" => (ExprKind::Row, self.list_in_parens(Self::expr)?),
            "EXISTS" => (ExprKind::Exists(Box::new(self.in_parens(Self::query)?)), Vec::new()),
            "MATCH_RECOGNIZE" => (ExprKind::Pattern(Box::new(self.in_parens(Self::match_recognize)?)), Vec::new()),
            _ => {
                let mut call = Call { name, function, distinct: false, filter: None, over: None };
                let args = self.rest_of_call(&mut call)?;
                (ExprKind::Call(Box::new(call)), args)
            }
        };
        self.node(kind, args, start)
    }

    fn rest_of_call(&mut self, call: &mut Call) -> Result<Vec<Expr>> {
        let mut args = Vec::new();
        if self.eat(&Token::LParen) {
            call.distinct = self.eat_any(&[("DISTINCT", true), ("ALL", false)]) == Some(true);
            if !self.at(&Token::RParen) {
                args = self.arguments(&call.function)?;
            }
            self.null_treatment(&mut args)?;
            self.refuse_any(&["ORDER BY"])?;
            self.expect(&Token::RParen)?;
        }
        self.null_treatment(&mut args)?;
        self.refuse_any(&["WITHIN GROUP"])?;
        if self.peek(1) == &Token::LParen && self.eat_words("FILTER") {
            call.filter = Some(self.in_parens(|reader| reader.expect_words("WHERE").and_then(|()| reader.expr()))?);
        }
        call.over = self.clause("OVER", Self::over)?;
        Ok(args)
    }

    fn null_treatment(&mut self, args: &mut Vec<Expr>) -> Result<()> {
        args.extend(self.eat_any(&NULL_TREATMENTS).map(|words| self.symbol(words)).transpose()?);
        Ok(())
    }

    fn over(&mut self) -> Result<WindowSpec> {
        if !self.eat(&Token::LParen) {
            let base = Some(self.name()?);
            return Ok(WindowSpec { base, partition_by: Vec::new(), order_by: Vec::new(), frame: None });
        }
        let start = self.here();
        let spec = self.library(|parser| parser.parse_window_spec())?;
        self.dialect.window_spec(&spec).map_err(|error| error.or_at(start))
    }

    fn arguments(&mut self, function: &str) -> Result<Vec<Expr>> {
        let mut args = Vec::new();
        match function {
            _ if self.eat(&Token::Mul) => args.push(self.symbol("*")?),
            "EXTRACT" => {
                args.push(self.unit()?);
                self.expect_words("FROM")?;
                args.push(self.expr()?);
            }
            "TIMESTAMPADD" | "TIMESTAMPDIFF" => {
                args.push(self.unit()?);
                self.expect(&Token::Comma)?;
                args.extend(self.list(Self::expr)?);
            }
            "FLOOR" | "CEIL" | "CEILING" => {
                args = self.list(Self::expr)?;
                args.extend(self.clause("TO", Self::unit)?);
            }
            "TRIM" => args = self.trim_arguments()?,
            "POSITION" => args = self.separated_by_words(&["IN", "FROM"])?,
            "SUBSTRING" | "SUBSTR" => args = self.separated_by_words(&["FROM", "FOR"])?,
            "OVERLAY" => args = self.separated_by_words(&["PLACING", "FROM", "FOR"])?,
            "JSON_OBJECT" | "JSON_OBJECTAGG" | "JSON_ARRAY" | "JSON_ARRAYAGG"
                if self.at_words("NULL ON") || self.at_words("ABSENT ON") => {}
            "JSON_OBJECT" | "JSON_OBJECTAGG" => args.extend(self.list(Self::json_member)?.into_iter().flatten()),
            _ => args = self.list(Self::argument)?,
        }
        while function.starts_with("JSON_") && self.peek_word().is_some() {
            self.json_clause(&mut args)?;
        }
        Ok(args)
    }

    fn argument(&mut self) -> Result<Expr> {
        if self.peek(1) != &Token::RArrow {
            return self.expr();
        }
        let name = self.name()?;
        self.expect(&Token::RArrow)?;
        let span = name.span;
        Expr::new(ExprKind::Named(name), vec![self.expr()?], span)
    }

    fn unit(&mut self) -> Result<Expr> {
        let unit = self.word("a unit of time, such as DAY")?;
        self.symbol(unit)
    }

    /// Values with these words between them, or else commas.
    fn separated_by_words(&mut self, words: &[&str]) -> Result<Vec<Expr>> {
        let mut args = vec![self.expr_above(MEMBERSHIP)?];
        for word in words {
            if !self.eat_words(word) && !self.eat(&Token::Comma) {
                break;
            }
            args.push(self.expr()?);
        }
        Ok(args)
    }

    fn trim_arguments(&mut self) -> Result<Vec<Expr>> {
        let side = self.eat_any(&["BOTH", "LEADING", "TRAILING"].map(|side| (side, side)));
        let mut args: Vec<_> = side.map(|side| self.symbol(side)).transpose()?.into_iter().collect();
        let first = (!self.at_words("FROM")).then(|| self.expr()).transpose()?;
        args.extend(self.clause("FROM", Self::expr)?);
        args.extend(first);
        Ok(args)
    }

    fn json_member(&mut self) -> Result<[Expr; 2]> {
        self.eat_words("KEY");
        let key = self.expr()?;
        if !self.eat(&Token::Colon) && !self.eat(&Token::Comma) {
            self.expect_words("VALUE")?;
        }
        Ok([key, self.expr()?])
    }

    /// `RETURNING type`, or words that end in `WRAPPER` or `ON ...`, with a value after `DEFAULT`.
    fn json_clause(&mut self, args: &mut Vec<Expr>) -> Result<()> {
        let start = self.here();
        if let Some(sql_type) = self.clause("RETURNING", Self::sql_type)? {
            args.push(self.node(ExprKind::Type(sql_type), Vec::new(), start)?);
            return Ok(());
        }
        let default = self.clause("DEFAULT", Self::expr)?;
        let mut words: Vec<_> = default.iter().map(|_| "DEFAULT".to_owned()).collect();
        while !words.iter().rev().zip(["WRAPPER", "ON"]).any(|(word, last)| word == last) {
            words.push(self.word("ON EMPTY, ON ERROR, ON NULL or WRAPPER")?);
        }
        args.push(self.node(ExprKind::Symbol(words.join(" ")), Vec::new(), start)?);
        args.extend(default);
        Ok(())
    }

    /// `TABLE t [PARTITION BY k]`.
    pub fn table_argument(&mut self) -> Result<Expr> {
        let start = self.parser.next_token().span;
        let path = self.path()?;
        let (span, hints) = (path.span(), self.dialect.hints_after(path.last().span));
        let table = TableRef { kind: TableKind::Named { path, hints, as_of: None }, alias: None, span };
        let keys = self.clause("PARTITION BY", |reader| match reader.at(&Token::LParen) {
            true => reader.list_in_parens(Self::expr),
            false => Ok(vec![reader.expr()?]),
        })?;
        self.node(ExprKind::Table(Box::new(table)), keys.unwrap_or_default(), start)
    }
}
