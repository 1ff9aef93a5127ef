//! Names state by its sink, its sources, and its kind, keys and window, so that an edited query keeps
//! the state that still means the same. Only names that clash say more.

use std::collections::HashMap;
use std::fmt::Debug;

use super::Stream;

/// A longer meaning ends in a hash, so that meanings stay small however deeply views nest.
const LONGEST_MEANING: usize = 160;

/// A short hash of a value's text, the same in every build.
pub fn digest(value: &impl Debug) -> String {
    format!("{:012x}", weir_state::keys::hash(format!("{value:?}").as_bytes()) >> 16)
}

pub fn shortened(meaning: String) -> String {
    match meaning.char_indices().nth(LONGEST_MEANING) {
        Some(_) => format!("{}…{}", meaning.chars().take(LONGEST_MEANING - 40).collect::<String>(), digest(&meaning)),
        None => meaning,
    }
}

pub struct StateName {
    /// Unique in the job.
    pub name: String,
    pub(super) what: String,
    pub(super) contents: String,
}

/// What tells apart two states of one name, in the order in which it is tried.
type Marks = [String; 2];

#[derive(Default)]
pub struct Names {
    sink: String,
    /// The states of this pass over the job, and of the pass before, by their plain names.
    given: HashMap<String, Vec<Marks>>,
    all: HashMap<String, Vec<Marks>>,
}

impl Names {
    /// Whether this is another sink than the last.
    pub fn enter_sink(&mut self, sink: &str) -> bool {
        std::mem::replace(&mut self.sink, sink.to_owned()) != sink
    }

    pub fn of_operator(&mut self, what: String, contents: String, inputs: &[&Stream]) -> StateName {
        let sources = shortened(Vec::from_iter(Stream::sources_of(inputs)).join(", "));
        let upstream = digest(&inputs.iter().map(|input| &input.lineage).collect::<Vec<_>>());
        let marks = [upstream.clone(), digest(&(Stream::lineage_of(&contents, inputs), upstream))];
        StateName { name: self.unique(format!("{what} from {sources} into {}", self.sink), marks), what, contents }
    }

    /// Two tables may read the same thing. Only then do their names and hints count.
    pub fn of_source(&mut self, identity: &str, table: &str, hints: &[String]) -> String {
        self.unique(format!("Source({identity})"), [table.to_owned(), digest(&(table, hints))])
    }

    fn unique(&mut self, plain: String, marks: Marks) -> String {
        let earlier = self.given.entry(plain.clone()).or_default();
        // States with equal marks hold the same, so it does not matter which gets which number.
        let twins = earlier.iter().filter(|other| **other == marks).count();
        earlier.push(marks.clone());
        let Some(all) = self.all.get(&plain).filter(|all| all.len() > 1) else { return plain };
        let [first, second] = marks;
        let mark = if all.iter().filter(|[other, _]| *other == first).count() == 1 { first } else { second };
        if twins == 0 { format!("{plain} #{mark}") } else { format!("{plain} #{mark}-{}", twins + 1) }
    }

    /// Names for another pass over the job, if this pass gave one name twice.
    pub fn with_clashes_known(self) -> Option<Self> {
        self.given.values().any(|states| states.len() > 1).then(|| Self { all: self.given, ..Self::default() })
    }
}
