//! The functions, a file to a family. A new function is one entry in its file's list.

mod arithmetic;
mod array;
pub(crate) mod comparison;
pub(crate) mod conditional;
pub(crate) mod construction;
mod dates;
pub(crate) mod encoding;
mod intervals;
mod json_reading;
mod json_writing;
mod map;
mod math;
mod network;
mod patterns;
mod printf;
mod random;
mod search;
pub(crate) mod string;
mod temporal;

use crate::registry::Function;

/// Under the headings of the reference page.
pub(crate) const FAMILIES: &[(&str, &[&[Function]])] = &[
    ("Comparison and logic", &[comparison::FUNCTIONS]),
    ("Conditions", &[conditional::FUNCTIONS]),
    ("Numbers", &[arithmetic::FUNCTIONS, math::FUNCTIONS, random::FUNCTIONS]),
    ("Strings", &[string::FUNCTIONS, search::FUNCTIONS, patterns::FUNCTIONS, printf::FUNCTIONS]),
    ("Encodings, hashes and addresses", &[encoding::FUNCTIONS, network::FUNCTIONS]),
    ("Dates and times", &[temporal::FUNCTIONS, intervals::FUNCTIONS, dates::FUNCTIONS]),
    ("Rows, arrays and maps", &[construction::FUNCTIONS, array::FUNCTIONS, map::FUNCTIONS]),
    ("JSON", &[json_reading::FUNCTIONS, json_writing::FUNCTIONS]),
];

/// Flink's functions that Weir lacks, and why.
pub(crate) const REFUSED: &[(&str, &str)] = &[
    ("PARSE_JSON, TRY_PARSE_JSON", "Weir has no VARIANT type; use JSON_VALUE or JSON_QUERY"),
    ("OBJECT_OF, OBJECT_UPDATE", "Weir has no structured types; use ROW"),
    (
        "BITMAP_AND, BITMAP_ANDNOT, BITMAP_BUILD, BITMAP_CARDINALITY, BITMAP_FROM_BYTES, BITMAP_OR, BITMAP_TO_ARRAY, \
         BITMAP_TO_BYTES, BITMAP_TO_STRING, BITMAP_XOR",
        "Weir has no BITMAP type; use ARRAY<INT> and the array functions",
    ),
    ("PRINT", "write the rows to a table with the print connector"),
];
