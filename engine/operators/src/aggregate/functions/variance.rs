//! Variance and standard deviation, by Welford's method in doubles, as in Flink.

use arrow::array::{ArrayRef, Float64Array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use weir_runtime::Result;
use weir_state::Malformed;

use crate::aggregate::column::{Fold, State};
use crate::aggregate::scalar::{doubles, integers};

pub(super) struct Variance {
    pub sample: bool,
    pub root: bool,
    pub result: DataType,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    count: i64,
    mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

impl State for Moments {
    fn merge(&mut self, other: &Self, _: bool) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            let (own, added) = (self.count as f64, other.count as f64);
            let distance = other.mean - self.mean;
            self.count += other.count;
            self.mean += added / (own + added) * distance;
            self.squares += other.squares + distance * distance * own * added / (own + added);
        }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        self.count.encode(out);
        self.mean.encode(out);
        self.squares.encode(out);
    }

    fn decode(input: &mut &[u8]) -> Result<Self, Malformed> {
        Ok(Self { count: i64::decode(input)?, mean: f64::decode(input)?, squares: f64::decode(input)? })
    }
}

impl Fold for Variance {
    type State = Moments;
    type Values = ScalarBuffer<f64>;

    fn read(&self, arguments: &[ArrayRef]) -> Result<Self::Values> {
        doubles(&arguments[0])
    }

    #[inline]
    fn fold(moments: &mut Moments, values: &Self::Values, row: usize, adds: bool) {
        moments.count.merge(&1, !adds);
        if moments.count <= 0 {
            *moments = Moments::default();
            return;
        }
        let distance = values[row] - moments.mean;
        moments.mean.merge(&(distance / moments.count as f64), !adds);
        moments.squares.merge(&(distance * (values[row] - moments.mean)), !adds);
    }

    fn evaluate<'a>(&self, groups: impl ExactSizeIterator<Item = &'a Moments>) -> Result<ArrayRef> {
        let results = groups.map(|moments| {
            let freedom = Some(moments.count - i64::from(self.sample)).filter(|freedom| *freedom > 0)?;
            // Retractions can round the sum below zero.
            let variance = if moments.squares < 0.0 { 0.0 } else { moments.squares / freedom as f64 };
            Some(if self.root { variance.sqrt() } else { variance })
        });
        match &self.result {
            DataType::Int64 => integers(&self.result, results.map(|result| result.map(|double| double as i64))),
            narrow if narrow.is_integer() => integers(narrow, results.map(|result| Some(i64::from(result? as i32)))),
            other => Ok(cast(&results.collect::<Float64Array>(), other)?),
        }
    }
}
