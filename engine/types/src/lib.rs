//! Flink SQL's types: what they are, how Arrow holds them, and how their values read as text.

pub mod calendar;
mod native;
mod sql_type;
pub mod text;

pub use self::native::native_values;
pub use self::sql_type::{Column, SqlType, TypeKind, UNBOUNDED, arrow_schema};
