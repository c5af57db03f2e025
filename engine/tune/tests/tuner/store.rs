//! The file of results.

use std::{fs, thread};

use clforge_tune::{Fastest, Key, Record, Store, StoreError};

use crate::fastest;

const SAMPLE: &str = include_str!("samples/tuning-v1.json");

fn own() -> Key {
    Key::new("Mali-G72", "r26", "abc")
}

fn add(task: &str) -> impl FnOnce(&mut Record) {
    move |record| drop(record.fastest.insert(task.into(), Fastest::new(fastest(), 1.0)))
}

#[test]
fn version_1_is_read_however_it_was_saved_and_written_back_the_same() {
    for file in [SAMPLE.to_owned(), format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))] {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::new(folder.path());
        assert_eq!(store.import(file.as_bytes()).unwrap(), [own()]);
        let record = store.find(&own()).unwrap();
        assert_eq!(record.fastest["copy"].config, fastest());
        assert_eq!(Store::export(&record), SAMPLE.replace("\r\n", "\n"));
    }
}

#[test]
fn a_file_that_does_not_fit_is_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Store::new(folder.path());
    let mut refusal = |file: &str| store.import(file.as_bytes()).unwrap_err();
    assert!(matches!(refusal(&SAMPLE.replace(": 1,", ": 2,")), StoreError::Version(2)));
    for end in 0..SAMPLE.trim_end().len() {
        assert!(matches!(refusal(&SAMPLE[..end]), StoreError::Damaged(_)));
    }
    assert!(!store.path().exists());
}

#[test]
fn fault_39_another_driver_is_offered_the_tuning_once() {
    for passed in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::new(folder.path());
        store.import(SAMPLE.as_bytes()).unwrap();
        assert_eq!(store.find(&Key::new("Mali-G76", "r26", "abc")), None);

        let updated = Key::new("Mali-G72", "r32", "abc");
        let offered = store.find(&updated).unwrap();
        assert_eq!(offered.key, own());
        store.settle(&updated, &offered, passed).unwrap();
        let settled = store.find(&updated).unwrap();
        assert_eq!((settled.key, settled.fastest.len()), (updated, usize::from(passed)));
    }
}

#[test]
fn another_releases_results_fill_the_gaps_in_this_ones() {
    let folder = tempfile::tempdir().unwrap();
    let (mut store, later) = (Store::new(folder.path()), Key::new("Mali-G72", "r26", "later"));
    store.update(&later, add("sum")).unwrap();
    store.import(SAMPLE.as_bytes()).unwrap();
    let offered = store.find(&later).unwrap();
    assert_eq!((&offered.key, offered.fastest.len(), offered.blocked.len()), (&own(), 2, 0));
    store.settle(&later, &offered, false).unwrap();
    assert_eq!(Vec::from_iter(store.find(&later).unwrap().fastest.into_keys()), ["sum"]);
    assert_eq!(Store::export(&store.own(&own())), SAMPLE.replace("\r\n", "\n"));
}

#[test]
fn a_damaged_file_is_set_aside_with_a_message() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = Store::new(folder.path());
    fs::write(store.path(), &SAMPLE[..90]).unwrap();
    assert_eq!(store.find(&own()), None);
    assert!(store.take_warnings().concat().contains("set aside"));
    assert_eq!(
        fs::read_to_string(store.path().with_added_extension("damaged")).unwrap(),
        SAMPLE[..90]
    );
    store.update(&own(), add("copy")).unwrap();
    assert_eq!(store.find(&own()).unwrap().fastest.len(), 1);
}

#[test]
fn writers_at_the_same_time_lose_nothing_and_readers_see_no_half() {
    let folder = tempfile::tempdir().unwrap();
    thread::scope(|scope| {
        for writer in 0..4 {
            let mut store = Store::new(folder.path());
            scope.spawn(move || {
                for turn in 0..8 {
                    store.update(&own(), add(&format!("{writer} {turn}"))).unwrap();
                    assert!(store.find(&own()).is_some() && store.take_warnings().is_empty());
                }
            });
        }
    });
    assert_eq!(Store::new(folder.path()).find(&own()).unwrap().fastest.len(), 32);
}
