//! A cursor over sqlparser's tokens, whose errors have a place and never quote a string.

use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token};

use super::Flink;
use super::ast::{Expr, Name, Path, Property};
use crate::diagnostic::{Diagnostic, Result};

/// Words that shape a query, and so can be neither a bare column nor an alias without `AS`.
const RESERVED: &[&str] = &[
    "AND",
    "AS",
    "BY",
    "CREATE",
    "CROSS",
    "DISTINCT",
    "ELSE",
    "END",
    "EXCEPT",
    "FETCH",
    "FOR",
    "FROM",
    "FULL",
    "GROUP",
    "HAVING",
    "INNER",
    "INSERT",
    "INTERSECT",
    "INTO",
    "JOIN",
    "LATERAL",
    "LEFT",
    "LIMIT",
    "MINUS",
    "NATURAL",
    "OFFSET",
    "ON",
    "OR",
    "ORDER",
    "OUTER",
    "PIVOT",
    "QUALIFY",
    "RIGHT",
    "SELECT",
    "TABLESAMPLE",
    "THEN",
    "UNION",
    "UNPIVOT",
    "USING",
    "VALUES",
    "WHEN",
    "WHERE",
    "WINDOW",
    "WITH",
];

pub fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(own) if own.quote_style.is_none() && own.value.eq_ignore_ascii_case(word))
}

pub fn is_reserved(token: &Token) -> bool {
    RESERVED.iter().any(|word| is_word(token, word))
}

pub struct Reader<'r, 'p> {
    pub parser: &'r mut Parser<'p>,
    pub dialect: &'r Flink,
}

impl Reader<'_, '_> {
    pub fn peek(&self, ahead: usize) -> &Token {
        &self.parser.peek_nth_token_ref(ahead).token
    }

    /// Where the next token is.
    pub fn here(&self) -> Span {
        self.parser.peek_token_ref().span
    }

    /// From `start` to the last token that was read.
    pub fn since(&self, start: Span) -> Span {
        start.union(&self.parser.get_current_token().span)
    }

    pub fn at(&self, token: &Token) -> bool {
        self.peek(0) == token
    }

    /// Whether the next tokens are these keywords, which spaces separate.
    pub fn at_words(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(ahead, word)| is_word(self.peek(ahead), word))
    }

    pub fn eat(&mut self, token: &Token) -> bool {
        self.parser.consume_token(token)
    }

    pub fn eat_words(&mut self, words: &str) -> bool {
        let found = self.at_words(words);
        words.split(' ').filter(|_| found).for_each(|_| self.parser.advance_token());
        found
    }

    /// Reads the first of these phrases that comes next.
    pub fn eat_any<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(words, _)| self.eat_words(words)).map(|(_, choice)| *choice)
    }

    pub fn expect(&mut self, token: &Token) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn expect_words(&mut self, words: &str) -> Result<()> {
        if self.eat_words(words) { Ok(()) } else { Err(self.expected(words)) }
    }

    pub fn expect_any<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let words = || choices.iter().map(|(words, _)| *words).collect::<Vec<_>>().join(" or ");
        self.eat_any(choices).ok_or_else(|| self.expected(&words()))
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        syntax_error(self.here(), self.peek(0), what)
    }

    /// Refuses the first of these phrases that comes next.
    pub fn refuse_any(&mut self, phrases: &[&str]) -> Result<()> {
        let start = self.here();
        let found = phrases.iter().find(|words| self.eat_words(words));
        found.map_or(Ok(()), |words| Err(Diagnostic::unsupported(self.since(start), words)))
    }

    /// The next token in upper case, if it is a word without quotes.
    pub fn peek_word(&self) -> Option<String> {
        match self.peek(0) {
            Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_ascii_uppercase()),
            _ => None,
        }
    }

    pub fn word(&mut self, what: &str) -> Result<String> {
        let word = self.peek_word().ok_or_else(|| self.expected(what))?;
        self.parser.advance_token();
        Ok(word)
    }

    pub fn name(&mut self) -> Result<Name> {
        let Token::Word(word) = self.peek(0) else { return Err(self.expected("a name")) };
        Ok(Name { text: word.value.clone(), span: self.parser.next_token().span })
    }

    pub fn path(&mut self) -> Result<Path> {
        self.separated(&Token::Period, Self::name).map(Path)
    }

    pub fn string(&mut self) -> Result<Name> {
        let Token::SingleQuotedString(text) = self.peek(0) else { return Err(self.expected("a string in quotes")) };
        Ok(Name { text: text.clone(), span: self.parser.next_token().span })
    }

    pub fn number(&mut self) -> Result<u32> {
        let number = if let Token::Number(digits, false) = self.peek(0) { digits.parse().ok() } else { None };
        let number = number.ok_or_else(|| self.expected("a whole number"))?;
        self.parser.advance_token();
        Ok(number)
    }

    /// `('key' = 'value', ...)`.
    pub fn properties(&mut self) -> Result<Vec<Property>> {
        if self.parser.consume_tokens(&[Token::LParen, Token::RParen]) {
            return Ok(Vec::new());
        }
        self.list_in_parens(|reader| {
            let key = reader.string()?;
            reader.expect(&Token::Eq)?;
            // What stands there may be a secret, so the message does not repeat it.
            let unquoted = Diagnostic::new(reader.here(), "syntax error: an option's value must be in single quotes");
            Ok(Property { key, value: reader.string().or(Err(unquoted))? })
        })
    }

    fn separated<T>(&mut self, by: &Token, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(by) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.separated(&Token::Comma, item)
    }

    pub fn in_parens<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(&Token::LParen)?;
        let inner = inner(self)?;
        self.expect(&Token::RParen)?;
        Ok(inner)
    }

    pub fn list_in_parens<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.in_parens(|reader| reader.list(item))
    }

    /// Reads a clause if its keywords come next.
    pub fn clause<T>(&mut self, words: &str, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat_words(words).then(|| body(self)).transpose()
    }

    pub fn expr(&mut self) -> Result<Expr> {
        self.expr_above(0)
    }

    /// An expression whose operators bind tighter than `level`.
    pub fn expr_above(&mut self, level: u8) -> Result<Expr> {
        let expr = self.library(|parser| parser.parse_subexpr(level))?;
        self.dialect.expr(&expr)
    }

    /// Has sqlparser read something, and places its error.
    pub fn library<T>(&mut self, read: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
        read(self.parser).map_err(|error| self.place(error))
    }

    fn place(&self, error: ParserError) -> Diagnostic {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
            let too_deep = || Diagnostic::new(self.here(), "the query is nested too deep");
            return self.dialect.take_failure().unwrap_or_else(too_deep);
        };
        // sqlparser gives an error's place only as the end of its text.
        let location = message.rsplit_once(" at Line: ").and_then(|(_, place)| {
            let (line, column) = place.split_once(", Column: ")?;
            Some(Location::new(line.parse().ok()?, column.parse().ok()?))
        });
        let mut tokens = (0..).map(|index| self.parser.token_at(index)).take_while(|token| token.span != Span::empty());
        let found = tokens.find(|token| Some(token.span.start) == location).unwrap_or(self.parser.peek_token_ref());
        match message.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found")) {
            Some((what, _)) => syntax_error(found.span, &found.token, what),
            None => Diagnostic::new(found.span, "syntax error"),
        }
    }
}

fn syntax_error(span: Span, found: &Token, expected: &str) -> Diagnostic {
    let found = match found {
        Token::EOF => "the end of the script".to_owned(),
        Token::Word(word) => format!("`{}`", word.value),
        other if other.to_string().contains('\'') => "a string".to_owned(),
        other => format!("`{other}`"),
    };
    Diagnostic::new(span, format!("syntax error: expected {expected}, found {found}"))
}
