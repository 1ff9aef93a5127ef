//! `UNION ALL`: passes on the rows of every input. The task has combined their watermarks already.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use weir_runtime::{Batch, Operator, OperatorFactory, Output, Result, TaskContext};

#[derive(Clone)]
pub struct Union {
    /// Every input has these types, under any names.
    pub schema: SchemaRef,
}

impl OperatorFactory for Union {
    fn create(&self, _: &TaskContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(self.clone()))
    }
}

impl Operator for Union {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        out.push(Batch::new(Arc::clone(&self.schema), batch.rows.columns().to_vec(), batch.len(), batch.kinds)?)
    }
}
