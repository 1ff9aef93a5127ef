//! The secret that a job's processes share, so that no other pod can join the job or stop it.

use std::sync::Arc;

use tokio::net::TcpListener;
use weir_core::rest::TOKEN_VARIABLE;
use weir_runtime::{JobError, Result};

/// With none, a process listens on loopback only.
#[derive(Clone)]
pub struct Token(Option<Arc<str>>);

impl Token {
    pub fn from_env() -> Result<Self> {
        let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
        if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(JobError::definition(format!(
                "{TOKEN_VARIABLE} may hold only ASCII letters, digits and punctuation"
            )));
        }
        Ok(Self(token.map(|token| format!("Bearer {token}").into())))
    }

    /// The value of the `authorization` header.
    pub(crate) fn header(&self) -> Option<&str> {
        self.0.as_deref()
    }

    /// Takes the same time wherever the first difference is.
    pub(crate) fn admits(&self, header: Option<&[u8]>) -> bool {
        let Some(expected) = self.header() else { return true };
        header.is_some_and(|given| {
            given.len() == expected.len() && expected.bytes().zip(given).fold(0, |differ, (a, b)| differ | (a ^ b)) == 0
        })
    }

    pub async fn listen(&self, host: &str, port: u16) -> Result<TcpListener> {
        let failed = |error| JobError::environment(error).at(format!("cannot listen on {host}:{port}"));
        let listener = TcpListener::bind((host, port)).await.map_err(failed)?;
        if self.0.is_none() && !listener.local_addr().map_err(failed)?.ip().is_loopback() {
            let message = format!(
                "listening on {host} needs a secret in {TOKEN_VARIABLE}, the same for all of a job's processes"
            );
            return Err(JobError::definition(message));
        }
        Ok(listener)
    }
}
