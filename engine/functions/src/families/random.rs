//! Random values. With a seed, the numbers are those of `java.util.Random`.

use std::sync::{Mutex, PoisonError};

use arrow::datatypes::ArrowNativeType;
use weir_types::TypeKind::{self, *};

use crate::kernel::{Batch, Call, Run, failure};
use crate::registry::{Function, function};
use crate::{Result, Typed};

pub(super) const FUNCTIONS: &[Function] = &[
    function("RAND", "[integer]", "A number from 0 up to but not 1. The argument is a seed.", |call, _| {
        let has_seed = !call.args.is_empty();
        draw(call, Double, has_seed, |_| |random: &mut Random, _| Ok(random.double()))
    }),
    function(
        "RAND_INTEGER",
        "integer, [integer]",
        "An integer from 0 up to but not the last argument. The first of two is a seed.",
        |call, _| {
            let has_seed = call.args.len() == 2;
            draw(call, Int, has_seed, |batch| {
                let bounds = batch.integers(batch.count() - 1);
                move |random: &mut Random, row| match i32::try_from(bounds.at(row)) {
                    Ok(bound @ 1..) => Ok(random.below(bound)),
                    _ => Err(failure(format!(
                        "the bound of RAND_INTEGER is {}, but must be a positive INT",
                        bounds.at(row)
                    ))),
                }
            })
        },
    ),
    function("UUID", "", "A random UUID, of version 4.", |call, _| {
        call.volatile().returns(Char(36), |batch| {
            batch.bytes(|_, out| {
                out.extend_from_slice(uuid::Uuid::new_v4().hyphenated().encode_lower(&mut [0; 36]).as_bytes());
                Ok(true)
            })
        })
    }),
];

/// A constant seed starts one sequence. Any other seed starts a new one in each row.
fn draw<R: ArrowNativeType, F: Fn(&mut Random, usize) -> Run<R> + 'static>(
    call: Call,
    kind: TypeKind,
    has_seed: bool,
    next: fn(&Batch) -> F,
) -> Result<Typed> {
    let sequence = call
        .args
        .first()
        .and_then(Typed::constant_integer)
        .filter(|_| has_seed)
        .map(|seed| Mutex::new(Random::new(seed)));
    call.volatile().returns(kind, move |batch| {
        let (next, seeds) = (next(batch), (has_seed && sequence.is_none()).then(|| batch.integers(0)));
        let mut shared = sequence.as_ref().map(|sequence| sequence.lock().unwrap_or_else(PoisonError::into_inner));
        let mut fresh = Random::new(fastrand::i64(..));
        let random = shared.as_deref_mut().unwrap_or(&mut fresh);
        batch.numbers(|row| {
            if let Some(seeds) = &seeds {
                *random = Random::new(seeds.at(row));
            }
            next(random, row).map(Some)
        })
    })
}

struct Random(u64);

impl Random {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;

    fn new(seed: i64) -> Self {
        Self(seed as u64 ^ Self::MULTIPLIER)
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
        self.0 >> (48 - count)
    }

    fn double(&mut self) -> f64 {
        ((self.bits(26) << 27) + self.bits(27)) as f64 / (1_u64 << 53) as f64
    }

    fn below(&mut self, bound: i32) -> i32 {
        let bound = bound as u64;
        loop {
            let bits = self.bits(31);
            if bound.is_power_of_two() {
                return ((bound * bits) >> 31) as i32;
            } else if bits - bits % bound + bound <= 1 << 31 {
                return (bits % bound) as i32;
            }
        }
    }
}
