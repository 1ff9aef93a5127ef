//! Grouping sets: repeats each row for each set, with NULL for the keys that the set leaves out.

use std::sync::Arc;

use arrow::array::{Int32Array, new_null_array};
use arrow::datatypes::SchemaRef;
use weir_runtime::{Batch, Operator, OperatorFactory, Output, Result, TaskContext};

#[derive(Clone)]
pub struct Expand {
    /// The positions of the keys that some set leaves out.
    pub keys: Vec<usize>,
    /// For each set, whether it has each of `keys`.
    pub sets: Vec<Vec<bool>>,
    /// The input, each of `keys` again, and then the set's number from 1, as an `INT`.
    pub schema: SchemaRef,
}

impl OperatorFactory for Expand {
    fn create(&self, _: &TaskContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(self.clone()))
    }
}

impl Operator for Expand {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        let values = batch.select(&self.keys);
        let nulls: Vec<_> = values.iter().map(|key| new_null_array(key.data_type(), batch.len())).collect();
        (1..).zip(&self.sets).try_for_each(|(number, set)| {
            let mut columns = batch.rows.columns().to_vec();
            columns.extend(
                set.iter().enumerate().map(|(key, has)| Arc::clone(if *has { &values[key] } else { &nulls[key] })),
            );
            columns.push(Arc::new(Int32Array::from_value(number, batch.len())));
            out.push(Batch::new(Arc::clone(&self.schema), columns, batch.len(), batch.kinds.clone())?)
        })
    }
}
