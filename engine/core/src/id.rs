//! Identifiers in Flink's shape: 32 hexadecimal digits.

use serde::{Deserialize, Serialize};

/// Names a job for as long as its log lives, across restarts and upgrades.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(String);

impl JobId {
    pub fn random() -> Self {
        Self(random_hex())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for JobId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// 128 bits from the operating system, fit for a name that must not collide and for a token.
pub fn random_hex() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the operating system provides random bytes");
    format!("{:032x}", u128::from_le_bytes(bytes))
}
