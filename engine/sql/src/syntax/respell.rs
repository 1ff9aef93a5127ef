//! Respells the three forms of a query that sqlparser has no hook for, in tokens that it does read.
//!
//! | Flink | sqlparser |
//! | --- | --- |
//! | `VALUES 1, 2` | `VALUES (1), (2)` |
//! | `TABLE t` as a query | `SELECT * FROM t` |
//! | `t MATCH_RECOGNIZE (...)` | `t UNPIVOT (MATCH_RECOGNIZE (...) FOR x IN (x))` |
//!
//! `UNPIVOT` may stand wherever `MATCH_RECOGNIZE` may, and hands the clause to the hook for expressions.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::reader::is_word;

/// What a parenthesis, or a statement, has to close.
#[derive(Clone, Copy, Default)]
struct Level {
    is_pattern: bool,
    in_bare_row: bool,
}

fn is_any(token: &Token, words: &[&str]) -> bool {
    words.iter().any(|word| is_word(token, word))
}

fn ends_query(token: &Token) -> bool {
    matches!(token, Token::RParen | Token::SemiColon | Token::EOF)
        || is_any(token, &["UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH", "ON"])
}

/// Whether the `TABLE` at this position, and the name after it, are a whole query.
fn is_table_query(tokens: &[TokenWithSpan], at: usize) -> bool {
    let before = at.checked_sub(1).map_or(&Token::SemiColon, |before| &tokens[before].token);
    let starts = matches!(before, Token::LParen | Token::SemiColon)
        || is_any(before, &["AS", "UNION", "INTERSECT", "EXCEPT", "ALL", "DISTINCT"]);
    let mut parts = tokens[at + 1..].as_chunks().0.iter().map(|[name, next]| (&name.token, &next.token));
    starts
        && parts
            .find(|(_, next)| **next != Token::Period)
            .is_some_and(|(name, next)| matches!(name, Token::Word(_)) && ends_query(next))
}

/// The last token is the end of the script.
pub fn respell(tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let (mut out, mut outer, mut level) = (Vec::new(), Vec::new(), Level::default());
    let word = Token::make_keyword;
    for (at, TokenWithSpan { token, span }) in tokens.iter().enumerate() {
        let next = tokens.get(at + 1).map_or(&Token::EOF, |next| &next.token);
        let follows = |words| at > 0 && is_word(&tokens[at - 1].token, words);
        let mut add = |added: &[Token]| out.extend(added.iter().map(|token| TokenWithSpan::new(token.clone(), *span)));
        if level.in_bare_row && ends_query(token) {
            level.in_bare_row = false;
            add(&[Token::RParen]);
        }
        match token {
            Token::Comma if level.in_bare_row => add(&[Token::RParen, Token::Comma, Token::LParen]),
            Token::LParen | Token::LBracket => {
                outer.push(std::mem::replace(
                    &mut level,
                    Level { is_pattern: follows("MATCH_RECOGNIZE"), in_bare_row: false },
                ));
                add(std::slice::from_ref(token));
            }
            Token::RParen | Token::RBracket => {
                add(std::slice::from_ref(token));
                if std::mem::replace(&mut level, outer.pop().unwrap_or_default()).is_pattern {
                    add(&[word("FOR"), word("x"), word("IN"), Token::LParen, word("x"), Token::RParen, Token::RParen]);
                }
            }
            _ if is_word(token, "MATCH_RECOGNIZE") && *next == Token::LParen => {
                add(&[word("UNPIVOT"), Token::LParen, token.clone()])
            }
            _ if is_word(token, "TABLE") && is_table_query(tokens, at) => {
                add(&[word("SELECT"), Token::Mul, word("FROM")])
            }
            _ if is_word(token, "VALUES") && starts_bare_row(next) => {
                level.in_bare_row = true;
                add(&[token.clone(), Token::LParen]);
            }
            _ => add(std::slice::from_ref(token)),
        }
    }
    out
}

/// After a column that is called `values` comes no value.
fn starts_bare_row(token: &Token) -> bool {
    let is_value = matches!(token, Token::Number(..) | Token::SingleQuotedString(_) | Token::Minus);
    is_value || is_any(token, &["TRUE", "FALSE", "CAST", "DATE", "TIME", "TIMESTAMP", "CASE", "ARRAY", "MAP"])
}
