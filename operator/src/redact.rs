//! Takes a job's secrets out of messages that are bound for its status, its events or the log.
//!
//! An engine's error quotes the SQL that caused it, and that SQL may not even parse, so secrets are found by the
//! words ahead of them and not by grammar.

use std::collections::HashSet;

use weir_core::secret::{is_secret, word_starts};

use crate::blueprint::Blueprint;

const MASK: &str = "******";
/// An excerpt may cut a secret short, so any piece of this length is masked too.
const PIECE: usize = 8;
const LONGEST_MESSAGE: usize = 4000;

/// The message without the blueprint's secrets, and short enough for a status.
pub fn redact(message: &str, blueprint: &Blueprint) -> String {
    let kept = &message[..message.floor_char_boundary(LONGEST_MESSAGE)];
    let is_in_word = |at: usize| kept.as_bytes().get(at).is_some_and(u8::is_ascii_alphanumeric);
    let mut hidden = vec![false; kept.len()];
    for secret in secrets(blueprint).into_iter().map(str::as_bytes).filter(|secret| !secret.is_empty()) {
        let length = secret.len().min(PIECE);
        let pieces: HashSet<_> = secret.windows(length).collect();
        for (at, _) in kept.as_bytes().windows(length).enumerate().filter(|(_, piece)| pieces.contains(piece)) {
            // A short secret is hidden only as a whole word, or one letter would blot out the message.
            if length == PIECE || !(is_in_word(at.wrapping_sub(1)) || is_in_word(at + length)) {
                hidden[at..at + length].fill(true);
            }
        }
    }
    let mut redacted = String::new();
    for (at, character) in kept.char_indices() {
        if !hidden[at] {
            redacted.push(character);
        } else if !redacted.ends_with(MASK) {
            redacted.push_str(MASK);
        }
    }
    redacted
}

fn secrets(blueprint: &Blueprint) -> Vec<&str> {
    let config = blueprint.config.iter().map(|(key, value)| (key, value.as_str()));
    let env = blueprint.pods.env.iter().filter_map(|variable| Some((&variable.name, variable.value.as_deref()?)));
    let mut secrets = option_values(&blueprint.sql);
    secrets.extend(url_passwords(&blueprint.sql));
    for (name, value) in config.chain(env) {
        secrets.extend(is_secret(name).then_some(value));
        secrets.extend(url_passwords(value));
    }
    // A reference to a variable is no secret, and its name is what an error about it has to show.
    secrets.retain(|secret| !(secret.starts_with("${env:") && secret.find('}') == Some(secret.len() - 1)));
    secrets
}

/// What follows each quoted key with a sensitive word in it, and each `word=` inside a URL.
fn option_values(sql: &str) -> Vec<&str> {
    const QUOTES: [char; 3] = ['\'', '"', '`'];
    let values = word_starts(sql).into_iter().filter_map(|at| {
        // No key is longer, and the bound keeps the scan linear.
        let (length, _) =
            sql[at..].char_indices().take(100).find(|(_, c)| !(c.is_alphanumeric() || "._-".contains(*c)))?;
        let after_key = &sql[at + length..];
        let value = after_key.trim_start_matches(QUOTES).trim_start().trim_start_matches(['=', ':']).trim_start();
        match value.chars().next().filter(|first| QUOTES.contains(first)) {
            Some(quote) => Some(literal(&value[1..], quote)),
            None if after_key.starts_with(['\'', '=']) => value.split([' ', '\n', '\'', '&', ',', ')']).next(),
            None => None,
        }
    });
    values.flat_map(|value| value.split("''")).collect()
}

/// Up to the closing quote. A doubled quote does not close.
fn literal(text: &str, quote: char) -> &str {
    let mut characters = text.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        if character == quote && characters.next_if(|(_, next)| *next == quote).is_none() {
            return &text[..at];
        }
    }
    text.lines().next().unwrap_or_default()
}

fn url_passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let (user_info, _) = rest.split(['\'', ' ', '\n']).next()?.rsplit_once('@')?;
        Some(user_info.split_once(':')?.1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quoting(sql: &str) -> String {
        redact(&format!("3 | {sql}"), &Blueprint { sql: sql.into(), ..Blueprint::default() })
    }

    #[test]
    fn a_secret_is_masked_even_in_sql_that_does_not_parse() {
        for sql in [
            "WITH ('password' = 'hunter2')",
            "WITH ('PASSWORD'='x''hunter2', 'a' = 'b')",
            "WITH ('password' 'hunter2')",
            "WITH ('ssl.private-key' = 'hunter2')",
            "WITH ('password' = 'hunter2",
            "WITH ('password' = hunter2)",
            "WITH (password = \"hunter2\")",
            "-- it's\nSET 's3.secret-key' = 'hunter2'",
            "'url' = 'postgres://me:hunter2@db/shop'",
            "'url' = 'jdbc:mysql://db/shop?password=hunter2&ssl=true'",
            "'properties.sasl.jaas.config' = 'Plain required username=\"é\" password=\"hunter2\";'",
        ] {
            let redacted = quoting(sql);
            assert!(!redacted.contains("hunter2") && redacted.contains(MASK), "{redacted}");
        }
    }

    #[test]
    fn what_is_no_secret_is_kept() {
        for sql in ["SELECT token, secret FROM t WHERE name = 'é'", "WITH ('password' = '${env:DB_PASSWORD}')"] {
            assert_eq!(quoting(sql), format!("3 | {sql}"));
        }
    }

    #[test]
    fn a_short_secret_does_not_blot_out_other_words() {
        assert_eq!(quoting("'password' = 'a'"), "3 | 'password' = '******'");
    }

    #[test]
    fn part_of_a_configured_secret_is_masked() {
        let config = [("s3.secret-key".to_owned(), "correct-horse-battery".to_owned())].into();
        let blueprint = Blueprint { config, ..Blueprint::default() };
        assert_eq!(redact("near ...horse-battery', 'a'", &blueprint), "near ...******', 'a'");
    }
}
