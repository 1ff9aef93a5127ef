//! Flink SQL's types: what they are, how Arrow holds them, and how their values read as text.

mod sql_type;

pub use self::sql_type::{Column, SqlType, TypeKind, UNBOUNDED, arrow_schema};
