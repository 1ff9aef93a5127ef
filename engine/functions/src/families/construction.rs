//! Builds rows, arrays and maps, and takes them apart.

use std::sync::Arc;

use arrow::array::{Array, AsArray, StructArray};
use arrow::compute::{is_null, nullif};
use weir_types::TypeKind::{self, BigInt, Map, Multiset, Null, Row};
use weir_types::{Column, SqlType};

use crate::coercion::{Kind, common_kind, unify};
use crate::kernel::{Call, Keys, Lists, Run, flatten};
use crate::registry::{Function, apply, function};
use crate::{Context, Error, Result, Typed, cast};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "ROW",
        "any...",
        "A row with the fields `EXPR$0`, `EXPR$1` and so on. Read one with `row.name`.",
        |call, _| row(call.args),
    ),
    function(
        "ARRAY",
        "any...",
        "`ARRAY[a, b]`. Read an element with `array[1]`, which is NULL beyond the ends.",
        |call, context| array(call.args, context),
    ),
    function(
        "MAP",
        "any...",
        "`MAP[key, value, key, value]`. Of equal keys, the last wins. Read a value with `map[key]`.",
        |call, context| map(call.args, context),
    ),
];

/// `ROW(a, b)`, with fields named `EXPR$0`, `EXPR$1`.
pub fn row(fields: Vec<Typed>) -> Result<Typed> {
    let columns =
        fields.iter().enumerate().map(|(index, field)| Column::new(format!("EXPR${index}"), field.sql_type.clone()));
    let columns: Vec<_> = columns.collect();
    let layout: arrow::datatypes::Fields = columns.iter().map(Column::to_arrow).collect();
    Call::new("ROW", fields).sees_nulls(false).returns(Row(columns), move |batch| {
        let fields = (0..batch.count()).map(|index| batch.column(index)).collect::<Run<_>>()?;
        Ok(Arc::new(StructArray::try_new_with_length(layout.clone(), fields, None, batch.rows)?))
    })
}

/// `ARRAY[a, b]`.
pub fn array(elements: Vec<Typed>, context: &Context) -> Result<Typed> {
    if elements.is_empty() {
        return Err(Error::hinted("ARRAY[] and MAP[] need at least one element", "an empty one has no element type"));
    }
    let (elements, element_type) = unify(elements, context)?;
    Call::new("ARRAY", elements).sees_nulls(false).returns(TypeKind::Array(Box::new(element_type)), |batch| {
        let elements = Lists::new(batch, 0, batch.count())?;
        batch.lists(&elements.pool, |row, out| out.extend(elements.spans(row)))
    })
}

/// `MAP[key, value, key, value]`.
pub fn map(keys_and_values: Vec<Typed>, context: &Context) -> Result<Typed> {
    if !keys_and_values.len().is_multiple_of(2) {
        return Err(Error::hinted("MAP needs a value for each key", "write MAP[key, value, key, value]"));
    }
    let mut sides = [Vec::new(), Vec::new()];
    keys_and_values.into_iter().enumerate().for_each(|(index, item)| sides[index % 2].push(item));
    let [keys, values] = sides;
    apply("MAP_FROM_ARRAYS", [array(keys, context)?, array(values, context)?], context)
}

/// A field's column, which is NULL wherever the row is.
pub(crate) fn field_of(rows: &StructArray, index: usize) -> Run {
    match rows.null_count() {
        0 => Ok(rows.column(index).clone()),
        _ if rows.column(index).data_type().is_null() => Ok(rows.column(index).clone()),
        _ => Ok(nullif(rows.column(index), &is_null(rows)?)?),
    }
}

/// `row.name`.
pub fn field(row: Typed, name: &str) -> Result<Typed> {
    let Row(fields) = row.kind() else {
        return Err(Error::invalid(format!("cannot read the field `{name}` of {}, which is not a ROW", row.kind())));
    };
    let Some(index) = fields.iter().position(|field| field.name == name) else {
        let similar = weir_core::suggest::similar(name, fields.iter().map(|field| field.name.as_str()));
        let hint = similar.map(|name| format!("did you mean `{name}`?"));
        return Err(Error::Invalid { message: format!("{} has no field `{name}`", row.kind()), hint });
    };
    let SqlType { kind, nullable } = fields[index].sql_type.clone();
    let nullable = nullable || row.sql_type.nullable;
    Call::new("FIELD", vec![row])
        .detail(name)
        .sees_nulls(nullable)
        .returns(kind, move |batch| field_of(batch.column(0)?.as_struct(), index))
}

/// `array[index]`, `map[key]` or `row['name']`.
pub fn element(container: Typed, index: Typed, context: &Context) -> Result<Typed> {
    let refusal = Error::invalid(format!("cannot index {} by {}", container.kind(), index.kind()));
    match container.kind().clone() {
        TypeKind::Array(_) if index.constant_integer().is_some_and(|index| index < 1) => {
            Err(Error::hinted("an array's index must be at least 1", "the first element is array[1]"))
        }
        TypeKind::Array(element) if index.kind().is_integer() || *index.kind() == Null => Call::new(
            "ITEM",
            vec![container, cast(index, &BigInt, context)?],
        )
        .nullable()
        .returns(element.kind, |batch| {
            let (arrays, indices) = (Lists::new(batch, 1, 0)?, batch.integers(1));
            let position = |row| usize::try_from(indices.at(row)).ok()?.checked_sub(1);
            batch.picks(&arrays.pool, |row| Ok(position(row).and_then(|position| arrays.span(0, row).nth(position))))
        }),
        Map(key, value) => lookup(container, index, &key.kind, *value, context).ok_or(refusal)?,
        Multiset(key) => lookup(container, index, &key.kind, TypeKind::Int.into(), context).ok_or(refusal)?,
        Row(fields) => {
            let by_position =
                || Some(fields.get(usize::try_from(index.constant_integer()?).ok()?.checked_sub(1)?)?.name.as_str());
            field(container, index.constant_text().or_else(by_position).ok_or(refusal)?)
        }
        _ => Err(refusal),
    }
}

fn lookup(map: Typed, key: Typed, key_kind: &TypeKind, value: SqlType, context: &Context) -> Option<Result<Typed>> {
    let common = common_kind(key_kind, key.kind())?;
    let wider = match map.kind() {
        Map(..) => Map(Box::new(common.clone().into()), Box::new(value.clone())),
        _ => Multiset(Box::new(common.clone().into())),
    };
    let args =
        [(map, wider), (key, common)].into_iter().map(|(arg, kind)| cast(arg, &kind, context)).collect::<Result<_>>();
    Some(args.and_then(|args| {
        Call::new("ITEM", args).nullable().returns(value.kind, |batch| {
            let lists = Lists::keys_and_key(batch)?;
            let (keys, (_, pairs)) = (Keys::new(&lists.pool)?, flatten(batch.raw(0).0)?);
            batch.picks(pairs.as_struct().column(1), |row| {
                let wanted = keys.at(lists.span(1, row).start);
                Ok(lists.span(0, row).rfind(|index| keys.at(*index) == wanted))
            })
        })
    }))
}
