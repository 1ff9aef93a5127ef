//! Repeats rows for grouping sets, so that one aggregate computes them all.

use datafusion_expr::LogicalPlan;
use weir_operators::aggregate;
use weir_types::{Column, arrow_schema};

use super::naming::digest;
use super::stream::StreamColumn;
use super::{Compiler, Stream};
use crate::diagnostic::Result;
use crate::logical::Relational;

#[derive(Debug)]
pub struct Expand {
    /// The id of each key that some set leaves out, with the column that is NULL in those sets.
    pub keys: Vec<(String, Column)>,
    /// For each set, whether it has each of `keys`.
    pub sets: Vec<Vec<bool>>,
    /// Holds the set's number, from 1.
    pub number: Column,
}

impl Relational for Expand {
    fn reads(&self) -> Vec<&str> {
        self.keys.iter().map(|(id, _)| id.as_str()).collect()
    }

    fn keeps_input(&self) -> bool {
        true
    }

    fn adds(&self) -> Vec<Column> {
        self.keys.iter().map(|(_, column)| column).chain([&self.number]).cloned().collect()
    }

    fn filter_passes(&self, _: &str) -> bool {
        true
    }

    fn compile(&self, compiler: &mut Compiler, inputs: &[LogicalPlan]) -> Result<Stream> {
        let input = compiler.stream(&inputs[0])?;
        let keys = input.positions(self.reads())?;
        let set_meaning = |set: &Vec<bool>| {
            format!("({})", input.meanings(keys.iter().zip(set).filter(|(_, has)| **has).map(|(key, _)| *key)))
        };
        let meaning = format!("GROUPING SETS ({})", self.sets.iter().map(set_meaning).collect::<Vec<_>>().join(", "));
        let number = StreamColumn::new(&self.number, meaning);
        let lineage = digest(&(&number.meaning, &input.lineage));
        let mut stream = Stream { unique_keys: Vec::new(), lineage, ..input.clone() };
        let repeated =
            self.keys.iter().zip(&keys).map(|((_, column), key)| StreamColumn::new(column, input.meanings([*key])));
        stream.columns.extend(repeated.chain([number.clone()]));
        let operator =
            aggregate::Expand { keys, sets: self.sets.clone(), schema: arrow_schema(&stream.operator_columns()) };
        Ok(Stream { node: compiler.stateless(format!("Expand({})", number.meaning), &input, operator).node, ..stream })
    }
}
