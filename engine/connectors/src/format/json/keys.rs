//! Predicts an object's next key from the key before it, as they were last seen.
//!
//! A key is remembered with all the bytes between two values, such as `,"price":`. So one
//! comparison checks the punctuation and finds the field, and only a surprise is parsed.

use hashbrown::HashMap;
use weir_types::Column;

use super::lexer::Lexer;
use crate::format::decode::Flaw;
use crate::format::decode::scan::Expected;

/// Bounds the memory of input whose keys never repeat. Keys beyond it are parsed each time.
const MOST_UNKNOWN_KEYS: usize = 1024;
const LONGEST_REMEMBERED: usize = 256;

/// A position in [`Keys::known`].
#[derive(Clone, Copy)]
pub struct KeyId(u32);

impl KeyId {
    /// Stands before an object's first key, so only keys that start with `{` follow it.
    pub const START: Self = Self(0);
    const FORGOTTEN: Self = Self(1);
}

struct Known {
    text: Expected,
    field: Option<u32>,
    next: KeyId,
}

pub struct Keys {
    known: Vec<Known>,
    by_text: HashMap<Box<[u8]>, KeyId>,
    fields: HashMap<Box<[u8]>, u32>,
}

pub enum Next {
    Value { key: KeyId, field: Option<u32>, at: usize },
    End { at: usize },
}

impl Keys {
    pub fn new(fields: &[Column]) -> Self {
        // No UTF-8 has this byte, so a record that matches it is refused anyway.
        let placeholder = || Known { text: Expected::new(&[0xff]), field: None, next: KeyId::FORGOTTEN };
        Self {
            known: vec![placeholder(), placeholder()],
            by_text: HashMap::new(),
            fields: fields.iter().map(|field| field.name.as_bytes().into()).zip(0..).collect(),
        }
    }

    /// Reads from the `{` or from the end of a value, up to the next value or past the `}`.
    #[inline(always)]
    pub fn next(&mut self, lexer: &Lexer, at: usize, previous: KeyId, scratch: &mut Vec<u8>) -> Result<Next, Flaw> {
        let key = self.known[previous.0 as usize].next;
        let expected = &self.known[key.0 as usize];
        match expected.text.skip(lexer.input, at) {
            Some(at) => Ok(Next::Value { key, field: expected.field, at }),
            None if lexer.byte(at) == b'}' => Ok(Next::End { at: at + 1 }),
            None => self.surprise(lexer, at, previous, scratch),
        }
    }

    #[inline(never)]
    fn surprise(&mut self, lexer: &Lexer, start: usize, previous: KeyId, scratch: &mut Vec<u8>) -> Result<Next, Flaw> {
        let is_first = previous.0 == KeyId::START.0;
        let mut at = lexer.spaces(start + usize::from(is_first));
        match lexer.byte(at) {
            b'}' => return Ok(Next::End { at: at + 1 }),
            _ if is_first => {}
            b',' => at = lexer.spaces(at + 1),
            _ => return Err(lexer.expected("',' or '}'", at)),
        }
        let (name, at) = lexer.key(at, scratch)?;
        let text = &lexer.input[start..at];
        let key = match self.by_text.get(text) {
            Some(key) => *key,
            None => {
                let field = self.fields.get(name).copied();
                if text.len() > LONGEST_REMEMBERED || self.known.len() > MOST_UNKNOWN_KEYS + 2 * self.fields.len() {
                    return Ok(Next::Value { key: KeyId::FORGOTTEN, field, at });
                }
                let key = KeyId(self.known.len() as u32);
                self.known.push(Known { text: Expected::new(text), field, next: KeyId::FORGOTTEN });
                self.by_text.insert(text.into(), key);
                key
            }
        };
        self.known[previous.0 as usize].next = key;
        Ok(Next::Value { key, field: self.known[key.0 as usize].field, at })
    }
}
