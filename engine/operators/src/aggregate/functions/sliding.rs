//! `MIN`, `MAX`, `FIRST_VALUE` and `LAST_VALUE` of rows that leave in the order in which they came.
//! A value is kept only until a later one is preferred, so each row costs constant time.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::marker::PhantomData;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use weir_runtime::Result;
use weir_state::{Malformed, varint};

use super::pick::Rule;
use crate::aggregate::column::{Fold, State};
use crate::aggregate::scalar::Scalar;

/// The result and its successors, each with the number of rows that must leave before it does.
pub(super) struct Heirs<T: Scalar + ?Sized, R> {
    result: Option<(T::Owned, u64)>,
    later: VecDeque<(T::Owned, u64)>,
    value_bytes: usize,
    rule: PhantomData<R>,
}

impl<T: Scalar + ?Sized, R> Default for Heirs<T, R> {
    fn default() -> Self {
        Self { result: None, later: VecDeque::new(), value_bytes: 0, rule: PhantomData }
    }
}

impl<T: Scalar + ?Sized, R: Rule> Heirs<T, R> {
    fn iter(&self) -> impl Iterator<Item = (&T, u64)> {
        self.result.iter().chain(&self.later).map(|(value, rows)| (value.borrow(), *rows))
    }

    #[inline]
    fn add(&mut self, new: &T, mut rows: u64) {
        let is_replaced = |(kept, _): &mut (T::Owned, u64)| R::replaces(new, (*kept).borrow());
        while let Some((value, own)) =
            if self.later.is_empty() { self.result.take_if(is_replaced) } else { self.later.pop_back_if(is_replaced) }
        {
            self.value_bytes -= value.borrow().heap_bytes();
            rows += own;
        }
        self.value_bytes += new.heap_bytes();
        match self.result {
            Some(_) => self.later.push_back((new.to_owned(), rows)),
            None => self.result = Some((new.to_owned(), rows)),
        }
    }

    #[inline]
    fn remove_oldest(&mut self) {
        let Some((value, rows)) = &mut self.result else { return };
        *rows -= 1;
        if *rows == 0 {
            self.value_bytes -= (*value).borrow().heap_bytes();
            self.result = self.later.pop_front();
        }
    }
}

impl<T: Scalar + ?Sized, R: Rule> State for Heirs<T, R> {
    fn merge(&mut self, other: &Self, _: bool) {
        other.iter().for_each(|(value, rows)| self.add(value, rows));
    }

    #[inline]
    fn copy_for_result(&self) -> Self {
        Self { result: self.result.clone(), ..Self::default() }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        varint::put(out, self.iter().count() as u64);
        for (value, rows) in self.iter() {
            value.put(out);
            varint::put(out, rows);
        }
    }

    fn decode(input: &mut &[u8]) -> Result<Self, Malformed> {
        let mut heirs = Self::default();
        for _ in 0..varint::take(input)? {
            heirs.add(T::take(input)?.borrow(), varint::take(input)?);
        }
        Ok(heirs)
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.value_bytes + self.later.capacity() * size_of::<(T::Owned, u64)>()
    }
}

pub(super) struct Sliding<T: Scalar + ?Sized, R>(DataType, PhantomData<Heirs<T, R>>);

impl<T: Scalar + ?Sized, R> Sliding<T, R> {
    pub fn new(result: DataType) -> Self {
        Self(result, PhantomData)
    }
}

impl<T: Scalar + ?Sized, R: Rule> Fold for Sliding<T, R> {
    type State = Heirs<T, R>;
    type Values = T::Values;

    fn read(&self, arguments: &[ArrayRef]) -> Result<Self::Values> {
        T::read(arguments)
    }

    #[inline]
    fn fold(heirs: &mut Self::State, values: &Self::Values, row: usize, adds: bool) {
        if adds { heirs.add(T::at(values, row), 1) } else { heirs.remove_oldest() }
    }

    fn evaluate<'a>(&self, frames: impl ExactSizeIterator<Item = &'a Self::State>) -> Result<ArrayRef> {
        T::array(&self.0, frames.map(|heirs| heirs.result.as_ref().map(|(value, _)| value.borrow())))
    }
}
