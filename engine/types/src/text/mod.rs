//! How values print and parse in Flink. Writers append UTF-8 to a buffer, and none of the primitives allocates.

mod formatter;
mod number;
mod temporal;

pub use self::formatter::Formatter;
pub use self::number::{
    DecimalError, parse_decimal, parse_double, parse_float, write_decimal, write_double, write_float, write_integer,
    write_padded,
};
pub use self::temporal::{
    parse_date, parse_fraction, parse_time, parse_timestamp, write_date, write_time, write_timestamp,
};
