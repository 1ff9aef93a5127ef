//! Turns pairs of a row that has arrived, in columns, and a stored row, in bytes, into batches.
//! Only the columns that are read get copied or decoded.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, NullArray, UInt32Array, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use datafusion_physical_expr::PhysicalExpr;
use weir_runtime::{Batch, Result, RowKind, rows};
use weir_state::keyed::Pane;
use weir_state::keys::{ByteRows, Keys};

use super::store::Lookup;
use super::{Join, JoinKey, JoinKind, LEFT, RIGHT};
use crate::evaluate_condition;

/// In place of a position in a batch, for a pair with NULLs on that side.
pub const NO_ROW: u32 = u32::MAX;

/// Rows of one input that are to be paired with the other's stored rows.
pub struct Arrived {
    pub side: usize,
    /// Those that its stored rows have.
    pub columns: Vec<ArrayRef>,
    pub len: usize,
    pub kinds: Option<Arc<[RowKind]>>,
    pub keys: Keys,
    /// Null for the rows that match nothing, because of a NULL in their key.
    matchable: Option<NullBuffer>,
}

impl Arrived {
    #[inline]
    pub fn kind(&self, row: usize) -> RowKind {
        self.kinds.as_ref().map_or(RowKind::Insert, |kinds| kinds[row])
    }

    #[inline]
    pub fn can_match(&self, row: usize) -> bool {
        self.matchable.as_ref().is_none_or(|matchable| matchable.is_valid(row))
    }

    /// Looks up each row that can match in the panes that `panes_of` gives it.
    pub fn lookups<Panes: IntoIterator<Item = Pane>>(&self, panes_of: impl Fn(usize) -> Panes) -> Vec<Lookup> {
        let mut lookups = Vec::with_capacity(self.len);
        for row in (0..self.len).filter(|row| self.can_match(*row)) {
            lookups.extend(panes_of(row).into_iter().map(|pane| (pane, row as u32)));
        }
        lookups.sort_by_key(|(pane, _)| *pane);
        lookups
    }

    /// Replaces `out` by the rows as they are stored.
    pub fn encode(&self, out: &mut ByteRows) {
        rows::encode(&self.columns, self.len, out);
    }
}

/// The columns of a batch of pairs, each an input and a position among its stored columns.
struct Selection {
    schema: SchemaRef,
    /// With none, nothing reads the column.
    columns: Vec<Option<(usize, usize)>>,
}

pub struct Layout {
    pub kind: JoinKind,
    keys: Vec<JoinKey>,
    stored: [Vec<usize>; 2],
    types: [Vec<DataType>; 2],
    condition: Option<(Arc<dyn PhysicalExpr>, Selection)>,
    output: Selection,
    /// Reads as NULL in every stored column of either input.
    pub null_row: Vec<u8>,
}

impl Layout {
    pub fn new(join: &Join) -> Self {
        let stored = [LEFT, RIGHT].map(|side| join.stored_columns(side));
        let type_of = |(side, column): (usize, usize)| join.inputs[side].columns[column].sql_type.to_arrow();
        let among_stored = |position: usize| {
            let (side, column) = join.locate(position);
            stored[side].binary_search(&column).ok().map(|column| (side, column))
        };
        let (tested, width) = (join.condition_positions(), join.inputs.iter().map(|input| input.columns.len()).sum());
        let tested: Vec<_> = (0..width).map(|position| tested.get(&position).copied()).collect();
        let tested_field = |position: &Option<usize>| {
            Field::new("", position.map_or(DataType::Null, |position| type_of(join.locate(position))), true)
        };
        let tested = Selection {
            schema: Arc::new(Schema::new(tested.iter().map(tested_field).collect::<Fields>())),
            columns: tested.iter().map(|position| position.and_then(among_stored)).collect(),
        };
        Self {
            kind: join.kind,
            keys: join.keys.clone(),
            types: [LEFT, RIGHT].map(|side| stored[side].iter().map(|column| type_of((side, *column))).collect()),
            condition: join.condition.clone().map(|condition| (condition, tested)),
            output: Selection {
                schema: Arc::clone(&join.schema),
                columns: join.output.iter().copied().map(among_stored).collect(),
            },
            null_row: vec![0; width],
            stored,
        }
    }

    pub fn arrive(&self, side: usize, batch: &Batch) -> Arrived {
        let key_columns = batch.select(&self.keys.iter().map(|key| key.columns[side]).collect::<Vec<_>>());
        let mut keys = Keys::default();
        rows::encode_keys(&key_columns, batch.len(), &mut keys);
        let strict = self.keys.iter().zip(&key_columns).filter(|(key, _)| !key.nulls_match);
        let matchable =
            strict.fold(None, |all, (_, column)| NullBuffer::union(all.as_ref(), column.logical_nulls().as_ref()));
        let columns = batch.select(&self.stored[side]);
        Arrived { side, columns, len: batch.len(), kinds: batch.kinds.clone(), keys, matchable }
    }

    /// Stored rows, as if they had just arrived.
    pub fn recall(&self, side: usize, keys: Keys, stored: Vec<&[u8]>) -> Result<Arrived> {
        let len = stored.len();
        Ok(Arrived { side, columns: self.decode(side, stored)?, len, kinds: None, keys, matchable: None })
    }

    pub fn decode(&self, side: usize, stored: Vec<&[u8]>) -> Result<Vec<ArrayRef>> {
        rows::decode(&self.types[side], stored)
    }

    /// Says which pairs match, unless all do because there is no condition.
    pub fn test<'a>(
        &self,
        arrived: &Arrived,
        pairs: impl Iterator<Item = (u32, &'a [u8])>,
    ) -> Result<Option<BooleanArray>> {
        let Some((condition, selection)) = &self.condition else { return Ok(None) };
        let (rows, stored) = pairs.unzip();
        let batch = self.assemble(selection, (arrived.side, &arrived.columns), rows, stored, None)?;
        let passed = evaluate_condition(condition.as_ref(), &batch.rows)?;
        Ok(Some(passed.nulls().map_or_else(|| passed.clone(), |known| (passed.values() & known.inner()).into())))
    }

    /// The output for pairs, of which either half may be missing: [`NO_ROW`], or the null row.
    pub fn output(&self, arrived: &Arrived, rows: Vec<u32>, stored: Vec<&[u8]>, kinds: &[RowKind]) -> Result<Batch> {
        let kinds = kinds.iter().any(|kind| *kind != RowKind::Insert).then(|| kinds.into());
        self.assemble(&self.output, (arrived.side, &arrived.columns), rows, stored, kinds)
    }

    /// The output for stored rows of `side` that nothing has matched.
    pub fn unmatched(&self, side: usize, stored: Vec<&[u8]>) -> Result<Batch> {
        let nulls: Vec<_> = self.types[1 - side].iter().map(|data_type| new_null_array(data_type, 1)).collect();
        self.assemble(&self.output, (1 - side, &nulls), vec![NO_ROW; stored.len()], stored, None)
    }

    fn assemble(
        &self,
        selection: &Selection,
        (side, arrived): (usize, &[ArrayRef]),
        rows: Vec<u32>,
        mut stored: Vec<&[u8]>,
        kinds: Option<Arc<[RowKind]>>,
    ) -> Result<Batch> {
        let len = rows.len();
        let mut columns = vec![Arc::new(NullArray::new(len)) as ArrayRef; selection.columns.len()];
        let is_read = |column: (usize, usize)| selection.columns.contains(&Some(column));
        let mut place = |column: (usize, usize), values: ArrayRef| {
            let targets = columns.iter_mut().zip(&selection.columns).filter(|(_, source)| **source == Some(column));
            targets.for_each(|(target, _)| *target = Arc::clone(&values));
        };

        let picked = Picked::new(rows);
        for (column, values) in arrived.iter().enumerate().filter(|(column, _)| is_read((side, *column))) {
            place((side, column), picked.from(values)?);
        }
        let types = &self.types[1 - side];
        let needed = (0..types.len()).rfind(|column| is_read((1 - side, *column))).map_or(0, |last| last + 1);
        for (column, data_type) in types[..needed].iter().enumerate() {
            if is_read((1 - side, column)) {
                place((1 - side, column), rows::take_column(data_type, &mut stored)?);
            } else {
                rows::skip_column(data_type, &mut stored)?;
            }
        }
        Batch::new(Arc::clone(&selection.schema), columns, len, kinds)
    }
}

/// Positions in a batch. When each row has one match, as is common, they are a run, which needs no copy.
enum Picked {
    Run { start: usize, len: usize },
    Rows(UInt32Array),
}

impl Picked {
    fn new(rows: Vec<u32>) -> Self {
        let start = rows.first().map_or(0, |first| *first as usize);
        if !rows.contains(&NO_ROW) {
            return if rows.iter().zip(start..).all(|(row, next)| *row as usize == next) {
                Self::Run { start, len: rows.len() }
            } else {
                Self::Rows(rows.into())
            };
        }
        Self::Rows(rows.into_iter().map(|row| (row != NO_ROW).then_some(row)).collect())
    }

    fn from(&self, values: &ArrayRef) -> Result<ArrayRef> {
        match self {
            Self::Run { start, len } => Ok(values.slice(*start, *len)),
            Self::Rows(rows) => Ok(take(values, rows, None)?),
        }
    }
}
