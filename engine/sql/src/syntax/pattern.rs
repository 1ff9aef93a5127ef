//! The clauses of `MATCH_RECOGNIZE`.

use sqlparser::tokenizer::Token;

use super::ast::{AfterMatch, MatchRecognize, PatternTerm};
use super::reader::{Reader, is_word};
use crate::diagnostic::{Diagnostic, Result};

impl Reader<'_, '_> {
    pub fn match_recognize(&mut self) -> Result<MatchRecognize> {
        let partition_by = self.clause("PARTITION BY", |reader| reader.list(Self::expr))?.unwrap_or_default();
        let order_key = |reader: &mut Self| {
            let key = reader.library(|parser| parser.parse_order_by_expr())?;
            reader.dialect.order_key(&key)
        };
        let order_by = self.clause("ORDER BY", |reader| reader.list(order_key))?.unwrap_or_default();
        let measure = |reader: &mut Self| {
            // With one row for each match, every measure is final.
            if is_word(reader.peek(0), "FINAL") && reader.peek(2) == &Token::LParen {
                reader.eat_words("FINAL");
            }
            let expr = reader.expr()?;
            reader.expect_words("AS")?;
            Ok((expr, reader.name()?))
        };
        let measures = self.clause("MEASURES", |reader| reader.list(measure))?.unwrap_or_default();
        self.refuse_any(&["ALL ROWS PER MATCH"])?;
        self.eat_words("ONE ROW PER MATCH");
        let after_match = self.clause("AFTER MATCH SKIP", Self::after_match)?;
        self.expect_words("PATTERN")?;
        self.expect(&Token::LParen)?;
        let pattern = self.pattern_terms()?;
        let within = self.clause("WITHIN", Self::expr)?;
        self.refuse_any(&["SUBSET"])?;
        self.expect_words("DEFINE")?;
        let define = self.list(|reader| {
            let variable = reader.name()?;
            reader.expect_words("AS")?;
            Ok((variable, reader.expr()?))
        })?;
        Ok(MatchRecognize { partition_by, order_by, measures, after_match, pattern, within, define })
    }

    fn after_match(&mut self) -> Result<AfterMatch> {
        if self.eat_words("PAST LAST ROW") {
            return Ok(AfterMatch::PastLastRow);
        }
        self.expect_words("TO")?;
        if self.eat_words("NEXT ROW") {
            return Ok(AfterMatch::ToNextRow);
        }
        let is_bare = is_word(self.peek(1), "PATTERN");
        let first = !is_bare && self.expect_any(&[("FIRST", true), ("LAST", false)])?;
        self.name().map(if first { AfterMatch::ToFirst } else { AfterMatch::ToLast })
    }

    /// Up to the pattern's last parenthesis. Inner ones mean nothing, since a group takes no quantifier.
    fn pattern_terms(&mut self) -> Result<Vec<PatternTerm>> {
        let (mut terms, mut depth) = (Vec::new(), 1);
        while depth > 0 {
            while self.eat(&Token::LParen) {
                depth += 1;
            }
            terms.push(self.pattern_term()?);
            while depth > 0 && self.eat(&Token::RParen) {
                depth -= 1;
                if matches!(self.peek(0), Token::Mul | Token::Plus | Token::LBrace | Token::Placeholder(_)) {
                    return Err(Diagnostic::unsupported(self.here(), "a quantifier on a group in a pattern"));
                }
            }
        }
        Ok(terms)
    }

    fn pattern_term(&mut self) -> Result<PatternTerm> {
        let refused = match self.peek(0) {
            Token::Pipe => Some("an alternative"),
            Token::Caret => Some("an anchor"),
            Token::LBrace => Some("an exclusion"),
            _ => None,
        };
        if let Some(what) = refused {
            return Err(Diagnostic::unsupported(self.here(), format!("{what} in a pattern")));
        }
        self.refuse_any(&["PERMUTE"])?;
        let variable = self.name()?;
        let question_mark = Token::Placeholder("?".to_owned());
        let (min, max) = if self.eat(&Token::Mul) {
            (0, None)
        } else if self.eat(&Token::Plus) {
            (1, None)
        } else if self.eat(&question_mark) {
            (0, Some(1))
        } else if self.eat(&Token::LBrace) {
            self.repetitions()?
        } else {
            (1, Some(1))
        };
        Ok(PatternTerm { variable, min, max, reluctant: self.eat(&question_mark) })
    }

    /// The rest of `{n}`, `{n,}`, `{n,m}` or `{,m}`.
    fn repetitions(&mut self) -> Result<(u32, Option<u32>)> {
        let min = if self.at(&Token::Comma) { 0 } else { self.number()? };
        let max = match self.eat(&Token::Comma) {
            true => (!self.at(&Token::RBrace)).then(|| self.number()).transpose()?,
            false => Some(min),
        };
        self.expect(&Token::RBrace)?;
        Ok((min, max))
    }
}
