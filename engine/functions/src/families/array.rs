//! Functions on arrays. Among elements, NULL equals NULL.

use std::cmp::Ordering;

use arrow::array::{Array, AsArray};
use hashbrown::{HashMap, HashSet};
use weir_types::SqlType;
use weir_types::TypeKind::{self, Boolean, Int};

use super::map::inner_types;
use crate::coercion::{Kind, unify};
use crate::kernel::{Batch, Call, Keys, Lists, Run, check_size, failure};
use crate::registry::{Function, function};
use crate::{Context, Result, Typed, cast, common_type, literal};

pub(super) const FUNCTIONS: &[Function] = &[
    function("CARDINALITY", "array | map | multiset", "The number of elements or entries.", |call, _| {
        call.returns(Int, |batch| {
            let (lists, mask) = batch.raw(0);
            let lists = lists.as_list::<i32>();
            batch.numbers(|row| Ok(Some(lists.value_length(row & mask))))
        })
    }),
    function(
        "ELEMENT",
        "array",
        "The only element, or NULL if there is none. Fails if there are several.",
        |call, _| {
            let element = element_type(&call).kind;
            call.nullable().returns(element, |batch| {
                let arrays = Lists::new(batch, 1, 0)?;
                batch.picks(&arrays.pool, |row| match arrays.span(0, row) {
                    span if span.len() > 1 => Err(failure(format!(
                        "ELEMENT was given an array of {} elements; use array[1] for the first",
                        span.len()
                    ))),
                    mut span => Ok(span.next()),
                })
            })
        },
    ),
    function("ARRAY_APPEND", "array, any", "With the value, which may be NULL, at the end.", |call, context| {
        with_element(call, context, None, |batch, lists| {
            batch.lists(&lists.pool, |row, out| out.extend(lists.spans(row)))
        })
    }),
    function("ARRAY_PREPEND", "array, any", "With the value, which may be NULL, at the start.", |call, context| {
        with_element(call, context, None, |batch, lists| {
            batch.lists(&lists.pool, |row, out| out.extend(lists.span(1, row).chain(lists.span(0, row))))
        })
    }),
    function(
        "ARRAY_REMOVE",
        "array, any",
        "Without the elements that equal the value, which may be NULL.",
        |call, context| {
            with_element(call, context, None, |batch, lists| {
                let keys = Keys::new(&lists.pool)?;
                batch.lists(&lists.pool, |row, out| {
                    out.extend(lists.span(0, row).filter(|index| keys.at(*index) != keys.at(lists.span(1, row).start)));
                })
            })
        },
    ),
    function(
        "ARRAY_CONTAINS",
        "array, any",
        "Whether an element equals the value, which may be NULL.",
        |call, context| {
            with_element(call, context, Some(Boolean), |batch, lists| {
                let keys = Keys::new(&lists.pool)?;
                batch.tests(|row| position(lists, &keys, row) > 0)
            })
        },
    ),
    function(
        "ARRAY_POSITION",
        "array, any",
        "The position of the first element that equals the value, or 0.",
        |call, context| {
            align(call, context)?.nullable().returns(Int, |batch| {
                let lists = Lists::new(batch, 1, 1)?;
                let keys = Keys::new(&lists.pool)?;
                batch.numbers(|row| Ok(Some(position(&lists, &keys, row))))
            })
        },
    ),
    function("ARRAY_CONCAT", "array, [any...]", "The elements of all the arrays.", |call, context| {
        of_arrays(call, context, |batch, lists| batch.lists(&lists.pool, |row, out| out.extend(lists.spans(row))))
    }),
    function("ARRAY_REVERSE", "array", "In the opposite order.", |call, context| {
        of_arrays(call, context, |batch, lists| {
            batch.lists(&lists.pool, |row, out| out.extend(lists.span(0, row).rev()))
        })
    }),
    function("ARRAY_DISTINCT", "array", "The first of each set of equal elements.", |call, context| {
        of_arrays(call, context, distinct)
    }),
    function("ARRAY_UNION", "array, any", "The distinct elements of both arrays.", |call, context| {
        of_arrays(call, context, distinct)
    }),
    function(
        "ARRAY_INTERSECT",
        "array, any",
        "The distinct elements of the first array that the second has too.",
        |call, context| of_arrays(call, context, |batch, lists| sift(batch, lists, true)),
    ),
    function(
        "ARRAY_EXCEPT",
        "array, any",
        "The distinct elements of the first array that the second lacks.",
        |call, context| of_arrays(call, context, |batch, lists| sift(batch, lists, false)),
    ),
    function(
        "ARRAY_SLICE",
        "array, integer, [integer]",
        "The elements between two positions, both included. Negative ones count from the end.",
        slice,
    ),
    function(
        "ARRAY_SORT",
        "array, [boolean], [boolean]",
        "Sorted, ascending unless the second argument is FALSE. NULLs come first if the third is TRUE, and by default when ascending.",
        sort,
    ),
    function("ARRAY_MIN", "array", "The least element that is not NULL.", |call, _| extreme(call, Ordering::Less)),
    function("ARRAY_MAX", "array", "The greatest element that is not NULL.", |call, _| {
        extreme(call, Ordering::Greater)
    }),
    function(
        "ARRAY_JOIN",
        "array, string, [string]",
        "The strings, with the separator between them. NULLs are left out, or replaced by the third argument.",
        join,
    ),
];

fn element_type(call: &Call) -> SqlType {
    let [element, _] = inner_types(&call.kind(0));
    element
}

/// Gives an array's elements and the value after it one type.
fn align(call: Call, context: &Context) -> Result<Call> {
    let element = common_type([&element_type(&call), &call.args[1].sql_type])?;
    let array = TypeKind::Array(Box::new(element.clone()));
    call.convert(0, |arg| cast(arg, &array, context))?.convert(1, |arg| cast(arg, &element.kind, context))
}

/// Only a NULL array makes the result NULL. Without a `kind`, the result has the array's.
fn with_element(
    call: Call,
    context: &Context,
    kind: Option<TypeKind>,
    kernel: fn(&Batch, &Lists) -> Run,
) -> Result<Typed> {
    let call = align(call, context)?;
    let array = call.args[0].sql_type.clone();
    call.sees_nulls(array.nullable).returns(kind.unwrap_or(array.kind), move |batch| {
        kernel(&batch.skipping_nulls_of([0]), &Lists::new(batch, 1, 1)?)
    })
}

fn of_arrays(mut call: Call, context: &Context, kernel: fn(&Batch, &Lists) -> Run) -> Result<Typed> {
    let sql_type;
    (call.args, sql_type) = unify(call.args, context)?;
    call.returns(sql_type.kind, move |batch| kernel(batch, &Lists::new(batch, batch.count(), 0)?))
}

fn position(lists: &Lists, keys: &Keys, row: usize) -> i32 {
    let wanted = keys.at(lists.span(1, row).start);
    lists.span(0, row).position(|index| keys.at(index) == wanted).map_or(0, |position| position as i32 + 1)
}

fn distinct(batch: &Batch, lists: &Lists) -> Run {
    let keys = Keys::new(&lists.pool)?;
    let mut seen = HashSet::new();
    batch.lists(&lists.pool, |row, out| {
        seen.clear();
        out.extend(lists.spans(row).filter(|index| seen.insert(keys.at(*index))));
    })
}

fn sift(batch: &Batch, lists: &Lists, keep_shared: bool) -> Run {
    let keys = Keys::new(&lists.pool)?;
    let mut wanted = HashMap::new();
    batch.lists(&lists.pool, |row, out| {
        wanted.clear();
        wanted.extend(lists.span(1, row).map(|index| (keys.at(index), keep_shared)));
        out.extend(lists.span(0, row).filter(|index| wanted.insert(keys.at(*index), false).unwrap_or(!keep_shared)));
    })
}

fn slice(call: Call, _: &Context) -> Result<Typed> {
    let kind = call.kind(0);
    call.or(2, literal::bigint(i32::MAX.into())).returns(kind, |batch| {
        let (lists, starts, ends) = (Lists::new(batch, 1, 0)?, batch.integers(1), batch.integers(2));
        batch.lists(&lists.pool, |row, out| {
            let span = lists.span(0, row);
            let place = |position: i64| {
                (if position < 0 { position + span.len() as i64 + 1 } else { position }).max(1) as usize
            };
            let (start, end) = (place(starts.at(row)), place(ends.at(row)));
            out.extend(span.take(end).skip(start - 1));
        })
    })
}

fn sort(call: Call, _: &Context) -> Result<Typed> {
    let call = call.or(1, literal::boolean(true));
    let (kind, ascending) = (call.kind(0), call.args[1].repeated()?);
    call.or(2, ascending).returns(kind, |batch| {
        let (lists, flags) = (Lists::new(batch, 1, 0)?, [batch.column(1)?, batch.column(2)?]);
        let (keys, ascending, nulls_first) = (Keys::new(&lists.pool)?, flags[0].as_boolean(), flags[1].as_boolean());
        let nulls = lists.pool.nulls();
        batch.lists(&lists.pool, |row, out| {
            let comes_late = |index: usize| nulls.is_some_and(|nulls| nulls.is_null(index)) != nulls_first.value(row);
            out.extend(lists.span(0, row));
            out.sort_unstable_by(|a, b| {
                let order = keys.at(*a).cmp(&keys.at(*b));
                comes_late(*a).cmp(&comes_late(*b)).then(if ascending.value(row) { order } else { order.reverse() })
            });
        })
    })
}

fn extreme(call: Call, wanted: Ordering) -> Result<Typed> {
    let element = element_type(&call).kind;
    call.nullable().returns(element, move |batch| {
        let lists = Lists::new(batch, 1, 0)?;
        let (keys, nulls) = (Keys::new(&lists.pool)?, lists.pool.nulls());
        let present = |row| lists.span(0, row).filter(|index| nulls.is_none_or(|nulls| nulls.is_valid(*index)));
        batch.picks(&lists.pool, |row| Ok(keys.extreme(present(row), wanted)))
    })
}

fn join(call: Call, _: &Context) -> Result<Typed> {
    if !element_type(&call).kind.is_text() {
        return Err(crate::Error::hinted("ARRAY_JOIN needs an array of strings", "write CAST(array AS ARRAY<STRING>)"));
    }
    call.returns(TypeKind::STRING, |batch| {
        let (lists, separators) = (Lists::new(batch, 1, 0)?, batch.texts(1));
        let (texts, replacements) = (lists.pool.as_string::<i32>(), (batch.count() > 2).then(|| batch.texts(2)));
        batch.bytes(|row, out| {
            let (separator, replacement) = (separators.at(row), replacements.map(|texts| texts.at(row)));
            check_size(lists.span(0, row).len() * (separator.len() + replacement.map_or(0, str::len)))?;
            let parts = lists
                .span(0, row)
                .filter_map(|index| texts.is_valid(index).then(|| texts.value(index)).or(replacement));
            super::string::join(parts, separator, out);
            Ok(true)
        })
    })
}
