//! Functions on maps. A map is a list of pairs, and no two of its keys are equal.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringBuilder};
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use weir_types::{Column, SqlType, TypeKind};

use crate::coercion::unify;
use crate::kernel::{Batch, Call, Keys, Lists, Prepared, Run, failure, list_of, pairs_of, take_rows};
use crate::regex::Regex;
use crate::registry::{Function, function};
use crate::{Context, Result, Typed, literal};

pub(super) const FUNCTIONS: &[Function] = &[
    function("MAP_KEYS", "map", "The keys, as an array.", |call, _| side(call, 0)),
    function("MAP_VALUES", "map", "The values, as an array.", |call, _| side(call, 1)),
    function("MAP_ENTRIES", "map", "The entries, as an array of rows with the fields `key` and `value`.", |call, _| {
        let [key, value] = inner_types(&call.kind(0));
        let entry = TypeKind::Row(vec![Column::new("key", key), Column::new("value", value)]);
        let [map] = call.operands();
        Ok(map.relabeled(TypeKind::Array(Box::new(entry.into()))))
    }),
    function(
        "MAP_UNION",
        "map, [any...]",
        "The entries of all the maps. Of equal keys, the last wins.",
        |mut call, context| {
            let sql_type;
            (call.args, sql_type) = unify(call.args, context)?;
            call.returns(sql_type.kind, |batch| {
                let maps = Lists::new(batch, batch.count(), 0)?;
                without_repeats(batch, &maps.pool, |row, out| out.extend(maps.spans(row)))
            })
        },
    ),
    function(
        "MAP_FROM_ARRAYS",
        "array, array",
        "The map with these keys and these values. Fails if their lengths differ.",
        from_arrays,
    ),
    function(
        "STR_TO_MAP",
        "string | string, string, string",
        "Splits into entries by the second argument (`,`), and each into key and value by the third (`=`). Both are regular expressions.",
        from_text,
    ),
];

/// The key and value of a map, or twice the element of an array.
pub(super) fn inner_types(kind: &TypeKind) -> [SqlType; 2] {
    match kind {
        TypeKind::Map(key, value) => [(**key).clone(), (**value).clone()],
        TypeKind::Array(element) => [(**element).clone(), (**element).clone()],
        _ => unreachable!("the signature has been checked"),
    }
}

fn side(call: Call, index: usize) -> Result<Typed> {
    let element = inner_types(&call.kind(0))[index].clone();
    call.returns(TypeKind::Array(Box::new(element)), move |batch| {
        let maps = batch.column(0)?;
        let maps = maps.as_list::<i32>();
        list_of(maps.offsets().clone(), maps.values().as_struct().column(index).clone(), maps.nulls().cloned())
    })
}

/// With its entries in the order of their keys, so that equal maps are equal lists.
pub(super) fn sorted(map: Typed) -> Result<Typed> {
    let kind = map.kind().clone();
    Call::new("MAP_SORT", vec![map]).returns(kind, |batch| {
        let maps = Lists::new(batch, 1, 0)?;
        let keys = Keys::new(maps.pool.as_struct().column(0))?;
        batch.lists(&maps.pool, |row, out| {
            out.extend(maps.span(0, row));
            out.sort_by_key(|index| keys.at(*index));
        })
    })
}

/// Maps of the `pairs` that `choose` names, in which a later pair replaces an earlier one with its key.
fn without_repeats(batch: &Batch, pairs: &ArrayRef, choose: impl Fn(usize, &mut Vec<usize>)) -> Run {
    let keys = Keys::new(pairs.as_struct().column(0))?;
    let (mut chosen, mut places) = (Vec::new(), HashMap::new());
    batch.lists(pairs, |row, out| {
        places.clear();
        choose(row, &mut chosen);
        for index in chosen.drain(..) {
            match places.entry(keys.at(index)) {
                Entry::Occupied(place) => out[*place.get()] = index,
                Entry::Vacant(place) => {
                    place.insert(out.len());
                    out.push(index);
                }
            }
        }
    })
}

fn from_arrays(call: Call, _: &Context) -> Result<Typed> {
    let [key, value] = [0, 1].map(|index| Box::new(inner_types(&call.kind(index))[0].clone()));
    call.returns(TypeKind::Map(key, value), |batch| {
        let columns = [batch.column(0)?, batch.column(1)?];
        let (sides, mut indices) = ([columns[0].as_list::<i32>(), columns[1].as_list()], [Vec::new(), Vec::new()]);
        let (offsets, _) = batch.offsets(|row| {
            let [keys, values] = sides.map(|side| side.value_length(row));
            if keys != values {
                return Err(failure(format!(
                    "MAP_FROM_ARRAYS was given {keys} keys and {values} values; give it a value for each key"
                )));
            }
            for (side, indices) in sides.iter().zip(&mut indices) {
                indices.extend(side.offsets()[row] as u32..side.offsets()[row + 1] as u32);
            }
            Ok(Some(keys as usize))
        })?;
        let [keys, values] = indices;
        let pairs = pairs_of(take_rows(sides[0].values(), keys, None)?, take_rows(sides[1].values(), values, None)?)?;
        without_repeats(batch, &pairs, |row, out| out.extend(offsets[row] as usize..offsets[row + 1] as usize))
    })
}

fn from_text(call: Call, _: &Context) -> Result<Typed> {
    let call = call.or(1, literal::string(",")).or(2, literal::string("="));
    let (between, within) = (Prepared::new(&call.args, 1, Regex::new)?, Prepared::new(&call.args, 2, Regex::new)?);
    let text = || Box::new(TypeKind::STRING.into());
    call.nullable().returns(TypeKind::Map(text(), text()), move |batch| {
        let (texts, mut between, mut within) = (batch.texts(0), between.reader(batch), within.reader(batch));
        let (mut keys, mut values, mut entries) = (StringBuilder::new(), StringBuilder::new(), Vec::new());
        let (offsets, _) = batch.offsets(|row| {
            between.at(row)?.split(texts.at(row), &mut entries)?;
            for entry in &entries {
                let separator = within.at(row)?.find(entry, 0, 0)?.map(|found| found.whole);
                keys.append_value(separator.as_ref().map_or(*entry, |separator| &entry[..separator.start]));
                values.append_option(separator.map(|separator| &entry[separator.end..]));
            }
            Ok(Some(entries.len()))
        })?;
        let pairs = pairs_of(Arc::new(keys.finish()), Arc::new(values.finish()))?;
        without_repeats(batch, &pairs, |row, out| out.extend(offsets[row] as usize..offsets[row + 1] as usize))
    })
}
