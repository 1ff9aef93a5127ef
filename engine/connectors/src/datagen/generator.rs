//! The values of one `datagen` column, from its `fields.NAME.*` options.

use std::ops::RangeInclusive;
use std::time::Duration;

use hashbrown::HashSet;
use weir_core::config::{ConfigError, OptionValue, Options};
use weir_core::time::Millis;
use weir_types::calendar::{MILLIS_PER_DAY, Moment};
use weir_types::{Column, TypeKind, UNBOUNDED};

use crate::format::{ColumnBuilder, Dialect, Shape, fits};

const DEFAULT_TEXT_LENGTH: usize = 100;
const DEFAULT_ELEMENTS: usize = 3;
const MOST_VALUE_BYTES: usize = 16 << 20;

/// What random values are made from.
pub struct Dice {
    pub random: fastrand::Rng,
    pub now: Millis,
    pub local_now: Millis,
}

#[derive(Clone)]
pub struct Generator {
    values: Values,
    null_rate: f64,
}

#[derive(Clone)]
enum Values {
    Null,
    Sequence(RangeInclusive<i64>),
    Words(RangeInclusive<i64>),
    Floats(f64, f64),
    Decimals(RangeInclusive<i128>),
    Bytes(RangeInclusive<usize>),
    Today,
    TimeOfDay,
    Timestamps { max_past: Millis, precision: u8 },
    Array(usize, Box<Generator>),
    Map(usize, Box<[Generator; 2]>),
    Row(Vec<Generator>),
}

/// The options of a column, or of a part of one.
struct Field<'a> {
    options: &'a Options,
    prefix: String,
}

impl Generator {
    pub fn of_column(column: &Column, options: &Options) -> Result<Self, ConfigError> {
        let field = Field { options, prefix: format!("fields.{}", column.name) };
        if options.choice(&field.key("kind"), &[("random", false), ("sequence", true)])? == Some(true) {
            return Ok(Self { values: field.sequence(&column.sql_type.kind)?, null_rate: 0.0 });
        }
        field.random(&column.sql_type.kind)
    }

    /// The length of a sequence.
    pub fn rows(&self) -> Option<u64> {
        let Values::Sequence(range) = &self.values else { return None };
        Some(range.end().abs_diff(*range.start()).saturating_add(1))
    }

    /// About the most bytes that a value takes.
    pub fn size(&self) -> usize {
        match &self.values {
            Values::Bytes(lengths) => *lengths.end(),
            Values::Array(length, element) => length.saturating_mul(element.size()),
            Values::Map(length, pair) => length.saturating_mul(pair[0].size() + pair[1].size()),
            Values::Row(fields) => fields.iter().map(Self::size).sum(),
            _ => 8,
        }
    }

    /// Adds the value of the row with this number.
    pub fn push(&self, row: u64, dice: &mut Dice, column: &mut ColumnBuilder) {
        if self.null_rate > 0.0 && dice.random.f64() < self.null_rate {
            return column.push_null();
        }
        match &self.values {
            Values::Null => column.push_null(),
            Values::Sequence(range) => push_number(range.start().wrapping_add_unsigned(row), column),
            Values::Words(range) => column.push_word(dice.random.i64(range.clone())),
            Values::Floats(min, max) => {
                let part = dice.random.f64();
                let value = (min * (1.0 - part) + max * part).clamp(*min, *max);
                let is_double = column.shape == Shape::Double;
                column.push_word(if is_double { value.to_bits() as i64 } else { (value as f32).to_bits().into() });
            }
            Values::Decimals(range) => column.push_decimal(dice.random.i128(range.clone())),
            Values::Bytes(lengths) => {
                let start = column.bytes.len();
                column.bytes.resize(start + dice.random.usize(lengths.clone()), 0);
                dice.random.fill(&mut column.bytes[start..]);
                if column.shape == Shape::Text {
                    let hex = |digit: u8| digit + if digit < 10 { b'0' } else { b'a' - 10 };
                    column.bytes[start..].iter_mut().for_each(|byte| *byte = hex(*byte & 15));
                }
                column.end_bytes();
            }
            Values::Today => column.push_word(dice.local_now.div_euclid(MILLIS_PER_DAY)),
            Values::TimeOfDay => column.push_word(dice.local_now.rem_euclid(MILLIS_PER_DAY)),
            Values::Timestamps { max_past, precision } => {
                let moment = Moment::from_ticks(dice.now - dice.random.i64(0..=*max_past), 3);
                column.push_word(moment.ticks(*precision).unwrap_or(i64::MIN));
            }
            Values::Array(length, element) => {
                (0..*length).for_each(|_| element.push(row, dice, &mut column.children[0]));
                column.end_list();
            }
            Values::Map(length, pair) => {
                push_entries(*length, pair, dice, &mut column.children[0]);
                column.end_list();
            }
            Values::Row(fields) => {
                fields.iter().zip(&mut column.children).for_each(|(field, column)| field.push(row, dice, column));
                column.end_row();
            }
        }
    }
}

fn push_number(number: i64, column: &mut ColumnBuilder) {
    match column.shape {
        Shape::Integer { .. } => column.push_word(number),
        Shape::Bytes => column.push_bytes(&number.to_be_bytes()),
        _ => {
            let pushed = column.push_text(itoa::Buffer::new().format(number).as_bytes(), Dialect::Csv);
            pushed.expect("every type that can be a sequence reads an integer");
        }
    }
}

/// As in Flink, a key that comes up twice makes the map shorter.
fn push_entries(length: usize, [key, value]: &[Generator; 2], dice: &mut Dice, entries: &mut ColumnBuilder) {
    let mut seen = HashSet::with_capacity(length);
    for _ in 0..length {
        let row = entries.len();
        key.push(0, dice, &mut entries.children[0]);
        if seen.insert(entries.children[0].fingerprint(row)) {
            value.push(0, dice, &mut entries.children[1]);
            entries.end_row();
        } else {
            entries.truncate(row);
        }
    }
}

impl Field<'_> {
    fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    fn get<T: OptionValue>(&self, name: &str) -> Result<Option<T>, ConfigError> {
        self.options.get(&self.key(name))
    }

    fn invalid(&self, name: &str, expected: &str) -> ConfigError {
        self.options.invalid(&self.key(name), expected)
    }

    fn part(&self, name: &str, kind: &TypeKind) -> Result<Generator, ConfigError> {
        Field { options: self.options, prefix: self.key(name) }.random(kind)
    }

    fn sequence(&self, kind: &TypeKind) -> Result<Values, ConfigError> {
        let bits = match Shape::of(kind) {
            Shape::Integer { bits } => bits,
            Shape::Float | Shape::Double | Shape::Decimal { .. } | Shape::Text | Shape::Bytes => 64,
            _ => return Err(self.invalid("kind", &format!("'random', since a {kind} cannot be a sequence"))),
        };
        let bound = |name| match self.options.require(&self.key(name))? {
            value if fits(value, bits) => Ok(value),
            _ => Err(self.invalid(name, &format!("a value of {kind}"))),
        };
        let (start, end) = (bound("start")?, bound("end")?);
        if start > end {
            return Err(self.invalid("end", "a number that is not below the start"));
        }
        Ok(Values::Sequence(start..=end))
    }

    /// `min` and `max`, which must be in order and within the type's limits.
    fn bounds<T>(&self, defaults: (T, T), limits: RangeInclusive<T>) -> Result<(T, T), ConfigError>
    where
        T: OptionValue + Copy + PartialOrd + std::fmt::Debug,
    {
        let bound = |name, default, limits: RangeInclusive<T>| match self.get(name)? {
            Some(value) if !limits.contains(&value) => {
                Err(self.invalid(name, &format!("a number from {:?} to {:?}", limits.start(), limits.end())))
            }
            value => Ok(value.unwrap_or(default)),
        };
        let max = bound("max", defaults.1, limits.clone())?;
        let lowest = *limits.start();
        Ok((bound("min", if defaults.0 <= max { defaults.0 } else { lowest }, lowest..=max)?, max))
    }

    fn decimals(&self, precision: u8, scale: u8) -> Result<Values, ConfigError> {
        let (min, max) = self.bounds((0.0, f64::MAX), f64::MIN..=f64::MAX)?;
        let largest = 10_i128.pow(precision.into()) - 1;
        let unscaled = |value: f64| ((value * 10_f64.powi(scale.into())).round() as i128).clamp(-largest, largest);
        Ok(Values::Decimals(unscaled(min)..=unscaled(max)))
    }

    fn varying_bytes(&self, longest: u32) -> Result<Values, ConfigError> {
        let default = if longest == UNBOUNDED { DEFAULT_TEXT_LENGTH } else { longest as usize };
        let length = self.get("length")?.unwrap_or(default);
        if length > longest as usize {
            return Err(self.invalid("length", &format!("at most the type's length, {longest}")));
        }
        Ok(Values::Bytes(if self.get("var-len")? == Some(true) { length.min(1) } else { length }..=length))
    }

    fn random(&self, kind: &TypeKind) -> Result<Generator, ConfigError> {
        let elements = || Ok(self.get("length")?.unwrap_or(DEFAULT_ELEMENTS));
        let words = |defaults, limits| self.bounds(defaults, limits).map(|(min, max)| Values::Words(min..=max));
        let floats = |largest: f64| self.bounds((0.0, largest), -largest..=largest);
        let values = match (kind, Shape::of(kind)) {
            (TypeKind::IntervalYearMonth, _) => words((0, 120_000), i32::MIN.into()..=i32::MAX.into())?,
            (_, Shape::Integer { bits }) => {
                let (min, max) = (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits));
                words((min, max), min..=max)?
            }
            (_, Shape::Boolean) => Values::Words(0..=1),
            (_, Shape::Float) => floats(f32::MAX.into()).map(|(min, max)| Values::Floats(min, max))?,
            (_, Shape::Double) => floats(f64::MAX).map(|(min, max)| Values::Floats(min, max))?,
            (_, Shape::Decimal { precision, scale }) => self.decimals(precision, scale)?,
            (_, Shape::Date) => Values::Today,
            (_, Shape::Time { .. }) => Values::TimeOfDay,
            (_, Shape::Timestamp { precision, .. }) => Values::Timestamps {
                max_past: self.get::<Duration>("max-past")?.unwrap_or_default().as_millis() as Millis,
                precision,
            },
            (&(TypeKind::Char(length) | TypeKind::Binary(length)), _) => {
                Values::Bytes(length as usize..=length as usize)
            }
            (&(TypeKind::VarChar(longest) | TypeKind::VarBinary(longest)), _) => self.varying_bytes(longest)?,
            (TypeKind::Array(element), _) => Values::Array(elements()?, Box::new(self.part("element", &element.kind)?)),
            (TypeKind::Map(key, value), _) => {
                Values::Map(elements()?, Box::new([self.part("key", &key.kind)?, self.part("value", &value.kind)?]))
            }
            (TypeKind::Multiset(element), _) => {
                let counts = Generator { values: Values::Words(1..=10), null_rate: 0.0 };
                Values::Map(elements()?, Box::new([self.part("element", &element.kind)?, counts]))
            }
            (TypeKind::Row(fields), _) => {
                let parts = fields.iter().map(|field| self.part(&field.name, &field.sql_type.kind));
                Values::Row(parts.collect::<Result<_, _>>()?)
            }
            _ => Values::Null,
        };
        let generator = Generator { values, null_rate: self.get("null-rate")?.unwrap_or(0.0) };
        if !(0.0..=1.0).contains(&generator.null_rate) {
            return Err(self.invalid("null-rate", "a number from 0 to 1"));
        }
        if generator.size() > MOST_VALUE_BYTES {
            let message = format!("`{}` would make values of more than 16 MiB", self.prefix);
            return Err(ConfigError::new(self.key("length"), message).with_hint("set a smaller `length`"));
        }
        Ok(generator)
    }
}
