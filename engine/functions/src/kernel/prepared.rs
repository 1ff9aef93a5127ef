//! An argument such as a pattern, which is worth compiling: once at planning if it is a constant, and otherwise
//! once for each distinct text of a batch.

use hashbrown::HashMap;

use super::{Batch, Run, Texts, failure};
use crate::{Error, Result, Typed};

/// A compiled pattern can be large, and a column may hold a different one in each row.
const MOST_KEPT: usize = 64;

type Outcome<T> = std::result::Result<T, String>;
type Prepare<T> = Box<dyn Fn(&str) -> Outcome<T> + Send + Sync>;

pub(crate) struct Prepared<T> {
    index: usize,
    constant: Option<T>,
    prepare: Prepare<T>,
}

impl<T> Prepared<T> {
    /// A bad constant is an error at planning.
    pub fn new(
        args: &[Typed],
        index: usize,
        prepare: impl Fn(&str) -> Outcome<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let constant = args[index].constant_text().map(&prepare).transpose().map_err(Error::invalid)?;
        Ok(Self { index, constant, prepare: Box::new(prepare) })
    }

    pub fn reader<'a>(&'a self, batch: &'a Batch) -> Reader<'a, T> {
        Reader { prepared: self, texts: batch.texts(self.index), kept: HashMap::new() }
    }
}

pub(crate) struct Reader<'a, T> {
    prepared: &'a Prepared<T>,
    texts: Texts<'a>,
    kept: HashMap<&'a str, Outcome<T>>,
}

impl<T> Reader<'_, T> {
    /// A bad text fails the job.
    #[inline]
    pub fn at(&mut self, row: usize) -> Run<&T> {
        self.outcome(row).map_err(failure)
    }

    #[inline]
    pub fn outcome(&mut self, row: usize) -> std::result::Result<&T, &String> {
        if let Some(constant) = &self.prepared.constant {
            return Ok(constant);
        }
        if self.kept.len() > MOST_KEPT {
            self.kept.clear();
        }
        self.kept.entry(self.texts.at(row)).or_insert_with_key(|text| (self.prepared.prepare)(text)).as_ref()
    }
}
