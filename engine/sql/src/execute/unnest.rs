//! Repeats each row for each element of a collection, in batches of bounded size.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, UInt32Array};
use arrow::compute::{is_null, nullif, take};
use arrow::datatypes::{Int32Type, Int64Type, SchemaRef};
use weir_runtime::{BATCH_ROWS, Batch, Operator, OperatorFactory, Output, Result, TaskContext};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// An array, or a map's pairs. An element that is a row gives a column for each field.
    Elements,
    /// A multiset: each element as often as its count says.
    Counted,
    /// A `BIGINT` that says how many copies there are.
    Copies,
}

#[derive(Clone)]
pub struct Unnest {
    pub collection: usize,
    pub layout: Layout,
    /// Whether a row with no element is kept once, with NULLs.
    pub keeps_empty: bool,
    pub with_ordinality: bool,
    /// The positions of the input columns that are passed on.
    pub kept: Vec<usize>,
    pub schema: SchemaRef,
}

impl OperatorFactory for Unnest {
    fn create(&self, _: &TaskContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(self.clone()))
    }
}

/// An output row: its input row and, unless it is padding, its element and that element's number.
type Pick = (u32, Option<(u32, i32)>);

impl Unnest {
    fn emit(&self, input: &Batch, elements: Option<&ArrayRef>, picks: &[Pick], out: &mut dyn Output) -> Result<()> {
        let repeated = input.take(&picks.iter().map(|(row, _)| *row).collect())?;
        let mut columns = repeated.rows.columns().to_vec();
        if let Some(elements) = elements {
            let positions: UInt32Array = picks.iter().map(|(_, element)| element.map(|(at, _)| at)).collect();
            let picked = take(elements, &positions, None)?;
            match picked.as_struct_opt() {
                Some(rows) => {
                    let absent = is_null(rows)?;
                    columns.extend(
                        rows.columns().iter().map(|field| nullif(field, &absent)).collect::<Result<Vec<_>, _>>()?,
                    );
                }
                None => columns.push(picked),
            }
        }
        if self.with_ordinality {
            columns.push(Arc::new(
                picks.iter().map(|(_, element)| element.map(|(_, number)| number)).collect::<Int32Array>(),
            ));
        }
        out.push(Batch::new(Arc::clone(&self.schema), columns, picks.len(), repeated.kinds)?)
    }
}

impl Operator for Unnest {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        let collection = batch.rows.column(self.collection);
        let (lists, copies) = (collection.as_list_opt::<i32>(), collection.as_primitive_opt::<Int64Type>());
        let pairs = lists.filter(|_| self.layout == Layout::Counted).map(|lists| lists.values().as_struct());
        let counts = pairs.map(|pairs| pairs.column(1).as_primitive::<Int32Type>());
        let elements = pairs.map(|pairs| pairs.column(0)).or(lists.map(|lists| lists.values()));

        let input = Batch { rows: batch.rows.project(&self.kept)?, kinds: batch.kinds.clone() };
        let mut picks = Vec::new();
        let mut pick = |row: usize, element| {
            picks.push((row as u32, element));
            if picks.len() < BATCH_ROWS {
                Ok(())
            } else {
                self.emit(&input, elements, &std::mem::take(&mut picks), out)
            }
        };
        for row in 0..batch.len() {
            let span = lists.map_or(0..1, |lists| lists.value_offsets()[row]..lists.value_offsets()[row + 1]);
            let mut number = 0;
            for at in span.filter(|_| collection.is_valid(row)) {
                let count = counts.map(|counts| i64::from(counts.value(at as usize)));
                for _ in 0..count.or(copies.map(|copies| copies.value(row))).unwrap_or(1) {
                    number += 1;
                    pick(row, Some((at as u32, number)))?;
                }
            }
            if number == 0 && self.keeps_empty {
                pick(row, None)?;
            }
        }
        if picks.is_empty() { Ok(()) } else { self.emit(&input, elements, &picks, out) }
    }
}
