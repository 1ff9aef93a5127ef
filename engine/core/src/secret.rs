//! Which keys and variables hold a secret, by the words in their names.

/// In any letter case, and with `.` or `_` for `-`.
const WORDS: &[&str] = &[
    "password",
    "passwd",
    "secret",
    "token",
    "credential",
    "jaas",
    "auth",
    "headers",
    "apikey",
    "api-key",
    "access-key",
    "account-key",
    "private-key",
    "service-key",
    "keystore-key",
];

/// The byte at which each word that marks a secret starts.
pub fn word_starts(text: &str) -> Vec<usize> {
    let plain = text.to_ascii_lowercase().replace(['.', '_'], "-");
    WORDS.iter().flat_map(|word| plain.match_indices(word)).map(|(at, _)| at).collect()
}

pub fn is_secret(name: &str) -> bool {
    !word_starts(name).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secrets_name_is_known_in_any_spelling() {
        for name in ["s3.access.key", "AWS_ACCESS_KEY_ID", "API_KEY", "ssl.keystore.key", "sasl.jaas.config"] {
            assert!(is_secret(name), "{name}");
        }
        assert!(!is_secret("key.format"));
        assert_eq!(word_starts("é Token"), [3]);
    }
}
