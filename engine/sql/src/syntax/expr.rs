//! Flink's operators, literals and constructors, read from sqlparser's hooks.

use sqlparser::tokenizer::{Span, Token};

use super::ast::{Expr, ExprKind, Literal};
use super::reader::{Reader, is_reserved, is_word};
use crate::diagnostic::{Diagnostic, Result};

// How tightly operators bind, as in Calcite.
const OR: u8 = 22;
const AND: u8 = 24;
const NOT: u8 = 26;
const IS: u8 = 28;
const COMPARISON: u8 = 30;
pub const MEMBERSHIP: u8 = 32;
const SUM: u8 = 40;
const PRODUCT: u8 = 60;
const SIGN: u8 = 80;

fn symbol(token: &Token) -> Option<(&'static str, u8)> {
    Some(match token {
        Token::Eq => ("=", COMPARISON),
        Token::Neq => ("<>", COMPARISON),
        Token::Lt => ("<", COMPARISON),
        Token::LtEq => ("<=", COMPARISON),
        Token::Gt => (">", COMPARISON),
        Token::GtEq => (">=", COMPARISON),
        Token::Plus => ("+", SUM),
        Token::Minus => ("-", SUM),
        Token::Mul => ("*", PRODUCT),
        Token::Div => ("/", PRODUCT),
        Token::Mod => ("%", PRODUCT),
        Token::StringConcat => ("||", PRODUCT),
        _ if is_word(token, "AND") => ("AND", AND),
        _ if is_word(token, "OR") => ("OR", OR),
        _ => return None,
    })
}

/// The level of the operator that starts with these two tokens, or 0 if none does.
pub fn precedence(next: &Token, then: &Token) -> u8 {
    let tested = if is_word(next, "NOT") { then } else { next };
    match symbol(next) {
        Some((_, level)) => level,
        None if is_word(next, "IS") => IS,
        None if ["IN", "BETWEEN", "LIKE", "SIMILAR", "OVERLAPS"].iter().any(|word| is_word(tested, word)) => MEMBERSHIP,
        None => 0,
    }
}

fn operator(name: &'static str, args: Vec<Expr>, span: Span) -> Result<Expr> {
    Expr::new(ExprKind::Operator(name), args, span)
}

fn negated_if(negated: bool, expr: Expr) -> Result<Expr> {
    if negated { operator("NOT", vec![expr], Span::empty()) } else { Ok(expr) }
}

/// The text of `U&'text' UESCAPE 'escape'`.
fn unescaped(text: &str, escape: &str) -> Option<String> {
    let (escape, mut rest, mut units) = (escape.parse::<char>().ok()?, text, Vec::new());
    while let Some((plain, after)) = rest.split_once(escape) {
        units.extend(plain.encode_utf16());
        let is_doubled = after.starts_with(escape);
        units.push(if is_doubled {
            u16::try_from(escape).ok()?
        } else {
            u16::from_str_radix(after.get(..4)?, 16).ok()?
        });
        rest = &after[if is_doubled { escape.len_utf8() } else { 4 }..];
    }
    String::from_utf16(&units).ok().map(|start| start + rest)
}

impl Reader<'_, '_> {
    /// A node that spans from `start` to the last token that was read.
    pub fn node(&self, kind: ExprKind, args: Vec<Expr>, start: Span) -> Result<Expr> {
        Expr::new(kind, args, self.since(start))
    }

    pub fn symbol(&self, words: impl Into<String>) -> Result<Expr> {
        self.node(ExprKind::Symbol(words.into()), Vec::new(), Span::empty())
    }

    /// Reads the start of an expression, unless that is a column's name.
    pub fn prefix(&mut self) -> Result<Option<Expr>> {
        let start = self.here();
        if let Some(literal) = self.literal()? {
            return self.node(ExprKind::Literal(literal), Vec::new(), start).map(Some);
        }
        let word = self.peek_word().unwrap_or_default();
        let expr = match (self.peek(0), word.as_str(), self.peek(1)) {
            (Token::LParen, ..) => self.parenthesized()?,
            (Token::Plus, ..) => self.unary("+", SIGN)?,
            (Token::Minus, ..) => self.unary("-", SIGN)?,
            (_, "NOT", _) => self.unary("NOT", NOT)?,
            (_, "CASE", _) => self.case()?,
            (_, "INTERVAL", _) => self.interval()?,
            (_, "ARRAY", Token::LBracket) => self.collection(ExprKind::Array)?,
            (_, "MAP", Token::LBracket) => self.collection(ExprKind::Map)?,
            (_, "TABLE", Token::Word(_)) => self.table_argument()?,
            (_, "GROUPING", sets) if is_word(sets, "SETS") => self.call()?,
            (_, "LEFT" | "RIGHT", Token::LParen) => self.call()?,
            (first, ..) if is_reserved(first) => {
                return Err(self
                    .expected("an expression")
                    .hint(format!("if it is a name, write `{first}` in backticks")));
            }
            (Token::Word(_), _, Token::LParen) => self.call()?,
            (_, "CURRENT_TIMESTAMP" | "CURRENT_DATE" | "CURRENT_TIME" | "LOCALTIMESTAMP" | "LOCALTIME", _) => {
                self.call()?
            }
            (Token::Word(_), ..) => return Ok(None),
            _ => return Err(self.expected("an expression")),
        };
        Ok(Some(expr))
    }

    fn literal(&mut self) -> Result<Option<Literal>> {
        if self.eat_words("TIMESTAMP WITH LOCAL TIME ZONE") {
            return Ok(Some(Literal::Instant(self.string()?.text)));
        }
        let word = self.peek_word().unwrap_or_default();
        let (literal, tokens) = match (self.peek(0), word.as_str(), self.peek(1)) {
            (Token::Number(digits, false), ..) => (Literal::Number(digits.clone()), 1),
            (Token::Minus, _, Token::Number(digits, false)) => (Literal::Number(format!("-{digits}")), 2),
            (Token::HexStringLiteral(digits), ..) => (Literal::Binary(digits.clone()), 1),
            (Token::UnicodeStringLiteral(text), _, next) if is_word(next, "UESCAPE") => {
                let text = text.clone();
                self.parser.advance_token();
                self.parser.advance_token();
                let escape = self.string()?;
                let malformed =
                    || Diagnostic::new(escape.span, "each escape must be followed by four hexadecimal digits");
                (Literal::String(unescaped(&text, &escape.text).ok_or_else(malformed)?), 0)
            }
            (
                Token::SingleQuotedString(text)
                | Token::UnicodeStringLiteral(text)
                | Token::EscapedStringLiteral(text)
                | Token::NationalStringLiteral(text),
                ..,
            ) => {
                let mut text = text.clone();
                let mut line = self.parser.next_token().span.end.line;
                // Strings on successive lines are one.
                while matches!(self.peek(0), Token::SingleQuotedString(_)) && self.here().start.line > line {
                    line = self.here().end.line;
                    text += &self.string()?.text;
                }
                (Literal::String(text), 0)
            }
            (_, "NULL", _) => (Literal::Null, 1),
            (_, "TRUE" | "FALSE", _) => (Literal::Boolean(word == "TRUE"), 1),
            (_, "DATE", Token::SingleQuotedString(text)) => (Literal::Date(text.clone()), 2),
            (_, "TIME", Token::SingleQuotedString(text)) => (Literal::Time(text.clone()), 2),
            (_, "TIMESTAMP", Token::SingleQuotedString(text)) => (Literal::Timestamp(text.clone()), 2),
            _ => return Ok(None),
        };
        (0..tokens).for_each(|_| self.parser.advance_token());
        Ok(Some(literal))
    }

    fn unary(&mut self, name: &'static str, level: u8) -> Result<Expr> {
        let start = self.parser.next_token().span;
        operator(name, vec![self.expr_above(level)?], start)
    }

    fn at_subquery(&self) -> bool {
        self.at(&Token::LParen) && ["SELECT", "WITH", "VALUES"].iter().any(|word| is_word(self.peek(1), word))
    }

    fn parenthesized(&mut self) -> Result<Expr> {
        let start = self.here();
        if self.at_subquery() {
            let query = self.in_parens(Self::query)?;
            return self.node(ExprKind::Subquery(Box::new(query)), Vec::new(), start);
        }
        let mut items = self.in_parens(|reader| reader.exprs_until(&Token::RParen))?;
        let alone = items.len() == 1;
        items.pop_if(|_| alone).map_or_else(|| self.node(ExprKind::Row, items, start), Ok)
    }

    pub fn exprs_until(&mut self, end: &Token) -> Result<Vec<Expr>> {
        if self.at(end) { Ok(Vec::new()) } else { self.list(Self::expr) }
    }

    fn collection(&mut self, kind: ExprKind) -> Result<Expr> {
        let start = self.parser.next_token().span;
        self.expect(&Token::LBracket)?;
        let items = self.exprs_until(&Token::RBracket)?;
        self.expect(&Token::RBracket)?;
        self.node(kind, items, start)
    }

    fn case(&mut self) -> Result<Expr> {
        let start = self.parser.next_token().span;
        let has_operand = !self.at_words("WHEN");
        let mut args = if has_operand { vec![self.expr()?] } else { Vec::new() };
        self.expect_words("WHEN")?;
        loop {
            let when = match has_operand {
                true => Expr::new(ExprKind::Row, self.list(Self::expr)?, Span::empty())?,
                false => self.expr()?,
            };
            self.expect_words("THEN")?;
            args.extend([when, self.expr()?]);
            if !self.eat_words("WHEN") {
                break;
            }
        }
        args.extend(self.clause("ELSE", Self::expr)?);
        self.expect_words("END")?;
        self.node(ExprKind::Case { has_operand }, args, start)
    }

    /// `INTERVAL '1' DAY`, or `INTERVAL n DAY` as a multiple of it.
    fn interval(&mut self) -> Result<Expr> {
        let start = self.parser.next_token().span;
        let negative = self.eat(&Token::Minus);
        let (text, factor) = match self.peek(0) {
            Token::SingleQuotedString(_) => (self.string()?.text, None),
            _ => ("1".to_owned(), Some(self.expr_above(SIGN)?)),
        };
        let (leading, trailing) = self.interval_units()?;
        let mut expr =
            self.node(ExprKind::Literal(Literal::Interval { text, leading, trailing }), Vec::new(), start)?;
        if let Some(factor) = factor {
            expr = operator("*", vec![factor, expr], start)?;
        }
        if negative { operator("-", vec![expr], start) } else { Ok(expr) }
    }

    pub fn infix(&mut self, left: Expr, level: u8) -> Result<Expr> {
        if let Some((name, _)) = symbol(self.peek(0)) {
            self.parser.advance_token();
            if level == COMPARISON
                && self.peek(1) == &Token::LParen
                && let Some(is_all) = self.eat_any(&[("ANY", false), ("SOME", false), ("ALL", true)])
            {
                return self.quantified(left, name, is_all);
            }
            let right = self.expr_above(level)?;
            return match left.kind {
                ExprKind::Operator(same) if same == name && level <= AND => left.with_args(vec![right]),
                _ => operator(name, vec![left, right], Span::empty()),
            };
        }
        let is = self.eat_words("IS");
        let negated = self.eat_words("NOT");
        if is { self.is(left, negated) } else { negated_if(negated, self.membership(left)?) }
    }

    /// The subquery after `left op ANY` or `left op ALL`.
    fn quantified(&mut self, left: Expr, op: &'static str, is_all: bool) -> Result<Expr> {
        const OPPOSITES: [[&str; 2]; 3] = [["=", "<>"], ["<", ">="], [">", "<="]];
        let opposite = OPPOSITES.iter().find(|pair| pair.contains(&op)).map(|pair| pair[usize::from(pair[0] == op)]);
        let query = Box::new(self.in_parens(Self::query)?);
        let kind = match opposite.filter(|_| is_all).unwrap_or(op) {
            "=" => ExprKind::InSubquery(query),
            other => ExprKind::Any(other, query),
        };
        negated_if(is_all, self.node(kind, vec![left], Span::empty())?)
    }

    fn is(&mut self, left: Expr, negated: bool) -> Result<Expr> {
        let mut args = vec![left];
        if self.eat_words("JSON") {
            let kinds = ["VALUE", "SCALAR", "ARRAY", "OBJECT"].map(|kind| (kind, kind));
            args.extend(self.eat_any(&kinds).map(|kind| self.symbol(kind)).transpose()?);
            return negated_if(negated, self.node(ExprKind::Operator("IS JSON"), args, Span::empty())?);
        }
        let names = self.expect_any(&[
            ("NULL", ["IS NULL", "IS NOT NULL"]),
            ("TRUE", ["IS TRUE", "IS NOT TRUE"]),
            ("FALSE", ["IS FALSE", "IS NOT FALSE"]),
            ("UNKNOWN", ["IS UNKNOWN", "IS NOT UNKNOWN"]),
            ("DISTINCT FROM", ["IS DISTINCT FROM", "IS NOT DISTINCT FROM"]),
        ])?;
        if names[0] == "IS DISTINCT FROM" {
            args.push(self.expr_above(COMPARISON)?);
        }
        self.node(ExprKind::Operator(names[usize::from(negated)]), args, Span::empty())
    }

    fn membership(&mut self, left: Expr) -> Result<Expr> {
        let mut args = vec![left];
        let name = self.expect_any(&["IN", "BETWEEN", "LIKE", "SIMILAR TO", "OVERLAPS"].map(|name| (name, name)))?;
        let mut kind = ExprKind::Operator(name);
        match name {
            "IN" if self.at_subquery() => kind = ExprKind::InSubquery(Box::new(self.in_parens(Self::query)?)),
            "IN" => {
                args.extend(self.list_in_parens(Self::expr)?);
                kind = ExprKind::InList;
            }
            "BETWEEN" => {
                let symmetric = self.eat_any(&[("SYMMETRIC", true), ("ASYMMETRIC", false)]) == Some(true);
                args.push(self.expr_above(MEMBERSHIP)?);
                self.expect_words("AND")?;
                args.push(self.expr_above(MEMBERSHIP)?);
                args.extend(symmetric.then(|| self.symbol("SYMMETRIC")).transpose()?);
            }
            "OVERLAPS" => {
                args.push(self.expr_above(MEMBERSHIP)?);
                if let Some(other) = args.iter().find(|arg| !matches!(arg.kind, ExprKind::Row) || arg.args.len() != 2) {
                    return Err(Diagnostic::new(other.span, "each side of OVERLAPS must be a pair: (start, end)"));
                }
                args = args.into_iter().flat_map(|period| period.args).collect();
            }
            _ => {
                args.push(self.expr_above(MEMBERSHIP)?);
                args.extend(self.clause("ESCAPE", |reader| reader.expr_above(MEMBERSHIP))?);
            }
        }
        self.node(kind, args, Span::empty())
    }
}
