use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use weir_core::time::Millis;

use super::*;
use crate::keys::{key_group, subtask_of};
use crate::snapshot::data_file_name;
use crate::store::block_on;

type Text = Vec<u8>;
type State = KeyedState<Values<Text>>;
type Model = BTreeMap<(Pane, Vec<u8>), Vec<u8>>;

const UNLIMITED: usize = usize::MAX;

fn restore(parallelism: usize, cache_limit: usize, files: &[StateFile], folder: &Location) -> Result<Vec<State>> {
    restore_expiring(parallelism, cache_limit, (files, folder), || None)
}

fn restore_expiring(
    parallelism: usize,
    cache_limit: usize,
    from: (&[StateFile], &Location),
    expiry: fn() -> Option<Expiry>,
) -> Result<Vec<State>> {
    let backend = StateBackend::with_cache_limit(cache_limit, std::env::temp_dir());
    let groups = |subtask| KeyGroups::of_subtask(subtask, parallelism);
    let open = |subtask| State::restore("s", Arc::clone(&backend), groups(subtask), from, expiry(), Values::default);
    (0..parallelism).map(open).collect()
}

fn snapshot(subtasks: &mut [State], folder: &Location, inline: bool) -> Vec<StateFile> {
    let snapshot_one = |state: &mut State| {
        let taken = state.snapshot(data_file_name(1, 1), inline).unwrap();
        taken.upload.into_iter().for_each(|file| file.upload(folder).unwrap());
        taken.files
    };
    subtasks.iter_mut().flat_map(snapshot_one).collect()
}

fn contents(subtasks: &mut [State]) -> Model {
    let mut found = Model::new();
    for state in subtasks {
        for pane in state.panes().collect::<Vec<_>>() {
            let visit = |table: &Table<Values<Text>>, slots: &[Slot]| {
                for slot in slots {
                    let twin = found.insert((pane, table.key(*slot).to_vec()), table.entries.get(*slot).clone());
                    assert_eq!(twin, None);
                }
                Ok::<_, StateError>(())
            };
            state.scan(pane, visit).unwrap();
        }
    }
    found
}

/// Appends `byte` to each key's text, or with none removes the key.
fn change(subtasks: &mut [State], pane: Pane, key_list: &[Vec<u8>], byte: Option<u8>) {
    let parallelism = subtasks.len();
    for (subtask, state) in subtasks.iter_mut().enumerate() {
        let (mut keys, mut slots) = (Keys::default(), Vec::new());
        let is_own = |key: &&Vec<u8>| subtask_of(key_group(keys::hash(key)), parallelism) == subtask;
        key_list.iter().filter(is_own).for_each(|key| keys.push(key));
        if let Some(byte) = byte {
            let table = state.update(pane, &keys, &mut slots).unwrap();
            slots.iter().for_each(|slot| table.entries.get_mut(*slot).push(byte));
        } else {
            let table = state.find(pane, &keys, &mut slots).unwrap();
            slots.iter().filter(|slot| **slot != NO_SLOT).for_each(|slot| table.remove(*slot));
        }
        state.trim().unwrap();
    }
}

#[test]
fn state_equals_a_map_through_evictions_snapshots_and_rescaled_restores_on_either_backend() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = Location::in_memory();
        let mut model = Model::new();
        let mut subtasks = restore(2, 2000, &[], &folder).unwrap();
        for step in 0..400 {
            let pane = random.i64(-1..2);
            let key = |random: &mut fastrand::Rng| vec![random.u8(..30); [1, 22, 23][random.usize(..3)]];
            let keys: Vec<_> = (0..random.usize(..20)).map(|_| key(&mut random)).collect();
            match random.u8(..100) {
                0..45 => {
                    change(&mut subtasks, pane, &keys, Some(step as u8));
                    keys.into_iter().for_each(|key| model.entry((pane, key)).or_default().push(step as u8));
                }
                45..65 => {
                    change(&mut subtasks, pane, &keys, None);
                    keys.into_iter().for_each(|key| drop(model.remove(&(pane, key))));
                }
                65..68 if seed % 2 == 0 => {
                    subtasks.iter_mut().for_each(|state| state.drop_pane(pane));
                    model.retain(|(other, _), _| *other != pane);
                }
                65..95 => drop(snapshot(&mut subtasks, &folder, seed % 3 == 0)),
                95..98 => assert_eq!(contents(&mut subtasks), model, "seed {seed}, step {step}"),
                _ => {
                    let files = snapshot(&mut subtasks, &folder, seed % 3 == 0);
                    let cache_limit = [0, 8000, UNLIMITED][random.usize(..3)];
                    subtasks = restore(random.usize(1..4), cache_limit, &files, &folder).unwrap();
                }
            }
        }
        assert_eq!(contents(&mut subtasks), model, "seed {seed}");
    }
}

#[test]
fn a_checkpoint_writes_only_what_changed_and_a_dropped_pane_frees_its_files() {
    let folder = Location::in_memory();
    let mut subtasks = restore(1, UNLIMITED, &[], &folder).unwrap();
    let keys: Vec<_> = (0..20_000_u32).map(|key| key.to_le_bytes().to_vec()).collect();
    change(&mut subtasks, 7, &keys, Some(1));
    snapshot(&mut subtasks, &folder, false);
    change(&mut subtasks, 7, &keys[..20], Some(2));
    let files = snapshot(&mut subtasks, &folder, false);
    assert!(files.len() == 2 && files[1].size * 100 < files[0].size, "{files:?}");
    assert_eq!(snapshot(&mut subtasks, &folder, false), files);
    assert_eq!(contents(&mut restore(1, 50_000, &files, &folder).unwrap()).len(), keys.len());
    subtasks[0].drop_pane(7);
    assert_eq!(snapshot(&mut subtasks, &folder, false), []);
}

#[test]
fn any_altered_byte_a_cut_or_a_missing_file_is_an_error_that_names_the_file() {
    let folder = Location::in_memory();
    let mut subtasks = restore(1, UNLIMITED, &[], &folder).unwrap();
    change(&mut subtasks, 0, &[b"a".to_vec(), b"b".to_vec()], Some(1));
    let files = snapshot(&mut subtasks, &folder, false);
    let location = files[0].location(&folder);
    let whole = block_on(location.read()).unwrap().to_vec();
    let assert_named = || {
        let error = restore(1, UNLIMITED, &files, &folder).err().expect("damage must be noticed");
        assert!(error.to_string().contains(&files[0].name), "{error}");
    };
    for at in 0..whole.len() {
        let mut altered = whole.clone();
        altered[at] ^= 0x10;
        for content in [altered, whole[..at].to_vec()] {
            block_on(location.write(content.into())).unwrap();
            assert_named();
        }
    }
    block_on(location.delete()).unwrap();
    assert_named();
}

thread_local! {
    static CLOCK: Cell<Millis> = const { Cell::new(1_000_000) };
}

fn one_second() -> Option<Expiry> {
    Some(Expiry::by_clock(Duration::from_secs(1), || CLOCK.get()))
}

#[test]
fn a_key_lives_for_its_time_to_live_and_at_most_a_quarter_longer_on_disk_and_through_restores() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (folder, cache_limit) = (Location::in_memory(), [0, UNLIMITED][seed as usize % 2]);
        let mut subtasks = restore_expiring(2, cache_limit, (&[], &folder), one_second).unwrap();
        let mut written = BTreeMap::new();
        for _ in 0..150 {
            CLOCK.set(CLOCK.get() + if random.u8(..20) == 0 { 2000 } else { random.i64(0..200) });
            let keys: Vec<_> = (0..3).map(|_| vec![random.u8(..40)]).collect();
            change(&mut subtasks, 0, &keys, Some(1));
            written.extend(keys.into_iter().map(|key| (key, CLOCK.get())));
            if random.u8(..10) == 0 {
                let files = snapshot(&mut subtasks, &folder, false);
                subtasks = restore_expiring(random.usize(1..3), cache_limit, (&files, &folder), one_second).unwrap();
            }
            let found = contents(&mut subtasks);
            for (key, time) in &written {
                let (age, is_there) = (CLOCK.get() - time, found.contains_key(&(0, key.clone())));
                assert!(if is_there { age <= 1250 } else { age >= 1000 }, "seed {seed}: {age} ms, there: {is_there}");
            }
        }
        CLOCK.set(CLOCK.get() + 1250);
        let files = snapshot(&mut subtasks, &folder, false);
        assert_eq!(contents(&mut restore(1, UNLIMITED, &files, &folder).unwrap()), Model::new());
    }
}
