//! What a collection drops and keeps, and what `verify` and `sizes` say.

use std::fs::{self, File};
use std::io::Write;

use pawl_snapshot::{Codec, Effort, Error, Freed, Reference, Store};

use crate::random_tree::Random;
use crate::rig::{Rig, given_folder, run_on_small_disk, settle};

/// A snapshot in which `file` holds `length` bytes that depend on `seed`.
fn version(rig: &Rig, seed: u64, length: usize) -> Reference {
    rig.put("file", Random(seed).bytes(length));
    rig.take().reference()
}

#[test]
fn a_collection_frees_what_only_dropped_snapshots_hold() {
    let rig = Rig::new();
    rig.put("shared", Random(9).bytes(1_000_000));
    let [old, new] = [1, 2].map(|seed| version(&rig, seed, 100_000));
    let sizes = rig.store.sizes(&[new, old, new]).unwrap();
    assert_eq!(sizes.iter().map(|size| size / 10_000).collect::<Vec<_>>(), [110, 10, 0]);

    let before = rig.pack_bytes();
    assert_eq!(rig.collect(&[new], Effort::DryRun).bytes, sizes[1]);
    assert!(rig.store.verify(&[old, new]).unwrap().is_empty());
    // Too little of the pack is unused for it to be worth copying.
    assert_eq!((rig.collect(&[new], Effort::Quick).bytes, rig.pack_bytes()), (0, before));
    assert!(matches!(rig.store.open(&old), Err(Error::Missing)));
    assert!((90_000..120_000).contains(&rig.collect(&[new], Effort::Erase).bytes));
    assert!(rig.pack_bytes() <= before - sizes[1]);
    assert_eq!(rig.collect(&[new], Effort::Erase), Freed::default());
    assert!(rig.store.verify(&[new]).unwrap().is_empty());
    rig.collect(&[], Effort::Quick);
    assert!(rig.packs().is_empty() && rig.store.usage().unwrap() < 100_000);
}

#[test]
fn a_snapshot_is_kept_if_it_lived_at_any_moment_of_the_collection() {
    let rig = Rig::new();
    let take = |text: &str| (rig.put("file", text), rig.take()).1;
    let (held, committed_late) = (take("held"), take("committed after the journal was read"));
    let collection = rig.store.begin_collection().unwrap().unwrap();
    assert!(rig.store.begin_collection().unwrap().is_none());
    let references = [held.reference(), committed_late.reference(), take("taken meanwhile").reference()];
    drop(committed_late);
    collection.finish(&[], Effort::Erase).unwrap();
    assert!(rig.store.verify(&references).unwrap().is_empty());

    rig.collect(&[], Effort::Erase);
    let lost: Vec<_> = rig.store.verify(&references).unwrap().into_iter().map(|(reference, _)| reference).collect();
    assert_eq!(lost, references[1..]);
}

#[test]
fn many_threads_can_be_the_first_to_use_a_store() {
    let rig = Rig::new();
    let take = |name: String| {
        rig.put(&name, &name);
        assert_eq!(rig.read(rig.take_of(&[&format!("work/{name}")]).reference(), &name), name.as_bytes());
    };
    std::thread::scope(|scope| {
        for thread in 0..32 {
            scope.spawn(move || (0..5).for_each(|turn| take(format!("{thread}-{turn}"))));
        }
    });
}

#[test]
fn small_packs_are_merged_under_a_reader() {
    let rig = Rig::new();
    let references: Vec<_> = (0..70).map(|seed| version(&rig, seed, 100)).collect();
    let opened = rig.store.open(&references[0]).unwrap();
    opened.entries(&rig.work).unwrap();
    rig.collect(&references, Effort::Quick);
    assert_eq!(rig.packs().len(), 1);
    opened.check(&["work/file".into()]).unwrap();
    references
        .iter()
        .zip(0..)
        .for_each(|(reference, seed)| assert_eq!(rig.read(*reference, "file"), Random(seed).bytes(100)));
}

#[test]
fn a_collection_under_another_key_drops_nothing() {
    let rig = Rig::new();
    let reference = version(&rig, 1, 100);
    let other = Store::new(rig.base.join("store"), rig.base.clone(), &[8; 32]);
    other.take(&["work".into()], &Default::default()).unwrap();
    other.begin_collection().unwrap().unwrap().finish(&[reference], Effort::Erase).unwrap();
    assert!(rig.store.verify(&[reference]).unwrap().is_empty());
}

#[test]
fn a_collection_that_began_before_the_key_was_rotated_spares_what_is_saved_under_the_new_one() {
    let rig = Rig::new();
    let old = version(&rig, 1, 100);
    let collection = rig.store.begin_collection().unwrap().unwrap();
    let rotated =
        Store::with_codec(rig.base.join("store"), rig.base.clone(), Codec::new(&[7; 32]).rotated_to(&[8; 32]));
    rig.put("file", "newer");
    let new = rotated.take(&["work".into()], &Default::default()).unwrap().reference();
    assert!(matches!(collection.finish(&[old], Effort::Erase), Err(Error::Damaged(_))));
    assert!(rotated.verify(&[old, new]).unwrap().is_empty());
}

#[test]
fn verify_names_each_damaged_snapshot_and_the_next_one_repairs_them() {
    let rig = Rig::new();
    rig.put("shared", Random(9).bytes(100_000));
    settle();
    let first = version(&rig, 1, 10);
    let pack = rig.packs().remove(0);
    let references = [first, version(&rig, 2, 10), rig.take_of(&["work/file"]).reference()];
    let mut bytes = fs::read(&pack).unwrap();
    bytes[50_000] ^= 1;
    fs::write(&pack, bytes).unwrap();
    let faults = rig.store.verify(&references).unwrap();
    assert_eq!(faults.iter().map(|(reference, _)| *reference).collect::<Vec<_>>(), references[..2]);
    assert_eq!(faults[1].1.to_string(), format!("the saved copy in {} is damaged", pack.display()));
    rig.take();
    assert!(rig.store.verify(&references).unwrap().is_empty());
}

#[test]
fn a_full_disk_is_freed_though_no_pack_is_wholly_unused() {
    let Some(rig) = given_folder().map(|folder| Rig::at(&folder)) else { return run_on_small_disk(64) };
    let kept = Random(1).bytes(6 << 20);
    rig.put("kept", &kept);
    version(&rig, 2, 6 << 20);
    let reference = version(&rig, 3, 10);
    let mut filler = File::create(rig.base.join("filler")).unwrap();
    while filler.write_all(&[1; 4096]).is_ok() {}
    assert!(rig.store.take(&["work".into()], &Default::default()).is_err());

    assert!(rig.collect(&[reference], Effort::Erase).bytes > 4 << 20);
    assert!(rig.read(reference, "kept") == kept);
    version(&rig, 4, 2 << 20);
}
