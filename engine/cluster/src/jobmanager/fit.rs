//! Matches a snapshot's states with a job's, by name. State is never dropped in silence, and never
//! attached to something that it does not mean.

use std::collections::BTreeMap;

use weir_runtime::{JobError, Result, StateDescriptor};
use weir_state::snapshot::StateSnapshot;

pub(super) type States = BTreeMap<String, StateSnapshot>;

/// The states to restore, and with `allow_non_restored`, a line about each misfit.
pub(super) fn fit<'a>(
    stored: &States,
    wanted: impl Iterator<Item = &'a StateDescriptor>,
    allow_non_restored: bool,
) -> Result<(States, Vec<String>)> {
    let (mut unclaimed, mut kept, mut misfits) = (stored.clone(), States::new(), Vec::new());
    for StateDescriptor { name, schema, needs_history } in wanted {
        match unclaimed.remove(name) {
            Some(state) if state.schema == *schema => drop(kept.insert(name.clone(), state)),
            Some(state) => {
                misfits.push(format!("`{name}` was stored as [{}], but the job needs [{schema}]", state.schema))
            }
            None if *needs_history && !stored.is_empty() => {
                misfits.push(format!("`{name}` is new, and its input may retract rows that it has never seen"));
            }
            None => {}
        }
    }
    misfits.extend(unclaimed.keys().map(|name| format!("`{name}` is stored, but the job has no such state")));
    if misfits.is_empty() || allow_non_restored {
        return Ok((kept, misfits));
    }
    Err(JobError::definition(format!(
        "the snapshot does not fit this job:\n  - {}\nUndo the edit, or allow these states to start empty with \
         `--allowNonRestoredState` (in a FlinkJob, `job.allowNonRestoredState: true`).",
        misfits.join("\n  - ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names that are restored when a snapshot of `a` and `b` meets a job with these states.
    fn kept(wanted: &[(&str, &str, bool)], allow: bool) -> Result<Vec<String>> {
        let stored =
            ["a", "b"].map(|name| (name.to_owned(), StateSnapshot { schema: "v1".into(), ..Default::default() }));
        let describe = |(name, schema, needs_history): &(&str, &str, bool)| StateDescriptor {
            name: name.to_string(),
            schema: schema.to_string(),
            needs_history: *needs_history,
        };
        let wanted: Vec<_> = wanted.iter().map(describe).collect();
        Ok(fit(&stored.into(), wanted.iter(), allow)?.0.into_keys().collect())
    }

    #[test]
    fn a_new_state_starts_empty_unless_its_input_retracts() {
        assert_eq!(kept(&[("b", "v1", true), ("a", "v1", false), ("c", "v1", false)], false).unwrap(), ["a", "b"]);
        let error = kept(&[("a", "v1", false), ("b", "v1", false), ("c", "v1", true)], false).unwrap_err();
        assert!(error.message.contains("`c` is new"), "{error}");
    }

    #[test]
    fn a_dropped_or_changed_state_is_refused_by_name_unless_that_is_allowed() {
        for wanted in [&[("a", "v1", false)][..], &[("a", "v1", false), ("b", "v2", false)]] {
            assert!(kept(wanted, false).unwrap_err().message.contains("`b`"));
            assert_eq!(kept(wanted, true).unwrap(), ["a"]);
        }
    }
}
