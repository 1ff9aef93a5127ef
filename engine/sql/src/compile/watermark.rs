//! `CURRENT_WATERMARK`.

use datafusion_expr::LogicalPlan;
use weir_types::{Column, arrow_schema};

use super::stream::{StreamColumn, Time};
use super::{Compiler, Stream};
use crate::diagnostic::{Result, Span};
use crate::execute::ShowWatermark;
use crate::logical::Relational;

/// Adds the watermark that holds as each row arrives.
#[derive(Debug)]
pub struct CurrentWatermark {
    pub time: String,
    pub output: Column,
    pub span: Span,
}

impl Relational for CurrentWatermark {
    fn reads(&self) -> Vec<&str> {
        vec![&self.time]
    }

    fn keeps_input(&self) -> bool {
        true
    }

    fn adds(&self) -> Vec<Column> {
        vec![self.output.clone()]
    }

    fn filter_passes(&self, _: &str) -> bool {
        true
    }

    fn compile(&self, compiler: &mut Compiler, inputs: &[LogicalPlan]) -> Result<Stream> {
        let input = compiler.stream(&inputs[0])?;
        let time = input.column(&self.time)?;
        if time.time != Time::Event {
            return Err(time.not_a_time_attribute(self.span, "CURRENT_WATERMARK"));
        }
        compiler.shows_watermark = true;
        let mut stream = input.clone();
        stream.columns.push(StreamColumn::new(&self.output, format!("CURRENT_WATERMARK({})", time.meaning)));
        let operator = ShowWatermark::new(arrow_schema(&stream.operator_columns()));
        Ok(Stream { node: compiler.stateless("CurrentWatermark".to_owned(), &input, operator).node, ..stream })
    }
}
