//! Why an expression cannot be planned. The binder adds the place in the script.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Its text says what is wrong, and [`Error::hint`] how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("unknown function `{name}`")]
    UnknownFunction { name: String, similar: Option<&'static str> },
    /// `call` is the name with the types that were given, and `accepted` what it takes.
    #[error("cannot apply {call}")]
    WrongArguments { call: String, accepted: String },
    /// A malformed literal, a cast that does not exist, a bad pattern, a refused function.
    #[error("{message}")]
    Invalid { message: String, hint: Option<String> },
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid { message: message.into(), hint: None }
    }

    pub(crate) fn hinted(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Invalid { message: message.into(), hint: Some(hint.into()) }
    }

    pub fn hint(&self) -> Option<String> {
        match self {
            Self::UnknownFunction { similar, .. } => similar.map(|name| format!("did you mean `{name}`?")),
            Self::WrongArguments { accepted, .. } => Some(format!("the accepted forms are: {accepted}")),
            Self::Invalid { hint, .. } => hint.clone(),
        }
    }
}

impl From<datafusion_common::DataFusionError> for Error {
    fn from(error: datafusion_common::DataFusionError) -> Self {
        Self::invalid(error.message())
    }
}

/// A user's value in a message, cut short if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("'{}...'", &text[..end]),
        None => format!("'{text}'"),
    }
}
