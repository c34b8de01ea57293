//! What a restore keeps, what it leaves alone, and what it names.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pawl_snapshot::{GapKind, RestoreOptions};
use rustix::fs::XattrFlags;

use crate::checker::{assert_same, look};
use crate::random_tree::acl;
use crate::rig::{Rig, assert_complete, changed, given_folder, is_root, ran_as_another_user, set_mode};

fn inode(path: &Path) -> u64 {
    path.symlink_metadata().unwrap().ino()
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn a_move_is_undone_by_moving_back_and_the_folders_made_for_it_go() {
    let rig = Rig::new();
    let (file, folder) = (rig.put("folder/file", "text"), rig.work.join("folder"));
    let _held = fs::File::open(&folder).unwrap();
    set_mode(&rig.work, 0o750);
    let (inodes, original) = ([inode(&folder), inode(&file)], look(&rig.work));
    let before = rig.take_of(&["work/folder", "work/new/parents/moved"]);
    assert_eq!(before.missing_folders(), ["work/new", "work/new/parents"].map(PathBuf::from));
    fs::create_dir_all(rig.work.join("new/parents")).unwrap();
    set_mode(&rig.work.join("new"), 0o2751);
    fs::rename(&folder, rig.work.join("new/parents/moved")).unwrap();
    let (moved, after) = (look(&rig.work), rig.again(&before));

    assert_complete(&rig.undo(&before));
    assert_same(&look(&rig.work), &original, "undone");
    assert_eq!([inode(&folder), inode(&file)], inodes);
    assert_complete(&rig.undo(&after));
    assert_same(&look(&rig.work), &moved, "redone");
}

#[test]
fn rotated_files_are_each_moved_back() {
    for names in [["1", "2", "3", "4"], ["4", "3", "2", "1"]] {
        let rig = Rig::new();
        let files = [0, 1, 2].map(|at| fs::File::open(rig.put(names[at], names[at])).unwrap());
        let before = rig.take();
        (0..3).rev().for_each(|at| fs::rename(rig.work.join(names[at]), rig.work.join(names[at + 1])).unwrap());
        assert_complete(&rig.undo(&before));
        (0..3).for_each(|at| assert_eq!(inode(&rig.work.join(names[at])), files[at].metadata().unwrap().ino()));
    }
}

#[test]
fn a_hard_link_to_a_name_outside_the_roots_is_made_again() {
    let rig = Rig::new();
    let (file, twin) = (rig.put("folder/file", "text"), rig.put("elsewhere/deep/other", "").with_file_name("twin"));
    fs::hard_link(&file, &twin).unwrap();
    let before = rig.take_of(&["work/folder"]);
    assert_eq!(before.gaps(), []);
    let changes: [&dyn Fn(); 3] = [
        &|| fs::remove_dir_all(rig.work.join("folder")).unwrap(),
        &|| fs::write(&file, "through the link").unwrap(),
        &|| fs::rename(rig.put("folder/new", "text"), &file).unwrap(),
    ];
    for change in changes {
        change();
        assert_complete(&rig.undo(&before));
        assert_eq!((inode(&file), text(&twin)), (inode(&twin), "text".into()));
    }

    fs::remove_file(&file).unwrap();
    fs::write(&twin, "later work").unwrap();
    let failures = rig.undo(&before).failures;
    assert!(failures[0].to_string().starts_with("work/folder/file could not be given its hard link"), "{failures:?}");
    assert_eq!([text(&file), text(&twin)], ["text", "later work"]);
}

#[test]
fn a_write_through_a_hard_link_is_undone_after_both_names_were_deleted_and_put_back() {
    let rig = Rig::new();
    let (file, twin) = (rig.put("folder/file", "text"), rig.work.join("folder/twin"));
    fs::hard_link(&file, &twin).unwrap();
    let before = rig.take_of(&["work/folder/file"]);
    fs::write(&file, "through the link").unwrap();
    // While it is open, no new file can get its number.
    let (_old, written) = (fs::File::open(&file).unwrap(), rig.take());
    fs::remove_dir_all(rig.work.join("folder")).unwrap();
    assert_complete(&rig.undo(&written));
    assert_complete(&rig.undo(&before));
    assert_eq!((inode(&file), text(&twin)), (inode(&twin), "text".into()));
}

#[test]
fn a_file_is_linked_again_while_another_name_of_its_twin_is_replaced() {
    let rig = Rig::new();
    let (file, other, twin) = (rig.put("a", "linked"), rig.put("b", "alone"), rig.work.join("twin"));
    fs::hard_link(&file, &twin).unwrap();
    let (original, before) = (look(&rig.work), rig.take());
    fs::rename(rig.put("new", "edited"), &file).unwrap();
    fs::remove_file(&other).unwrap();
    fs::hard_link(&twin, &other).and_then(|()| fs::hard_link(&twin, rig.work.join("c"))).unwrap();
    fs::File::open(&twin).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let now = rig.take();
    assert_complete(&before.restore(&now, &changed(&before, &now), &RestoreOptions::default()).unwrap());
    assert_same(&look(&rig.work), &original, "linked again");
}

#[test]
fn later_work_in_a_folder_stays_unless_it_is_to_be_removed() {
    let rig = Rig::new();
    rig.put("old/file", "text");
    let before = rig.take();
    fs::rename(rig.work.join("old"), rig.work.join("new")).unwrap();
    let paths = changed(&before, &rig.take());
    let later = rig.put("new/deeper/later", "later work");

    let restored = before.restore(&rig.take(), &paths, &RestoreOptions::default()).unwrap();
    assert_eq!((restored.failures.len(), restored.kept_folders), (0, vec!["work/new".into()]));
    assert_eq!([text(&rig.work.join("old/file")), text(&later)], ["text", "later work"]);
    let forced = RestoreOptions { remove_later_work: true, ..RestoreOptions::default() };
    assert_complete(&before.restore(&rig.take(), &paths, &forced).unwrap());
    assert_eq!(rig.take().digest(), before.digest());
}

#[test]
fn what_changes_after_the_last_look_is_left_and_named() {
    let rig = Rig::new();
    let (edited, deleted) = (rig.put("edited", "old"), rig.put("deleted", "old"));
    let before = rig.take();
    let made = rig.put("made", "new");
    fs::write(&edited, "new").and_then(|()| fs::remove_file(&deleted)).unwrap();
    let now = rig.take();
    [&edited, &deleted, &made].iter().for_each(|path| fs::write(path, "later work").unwrap());
    let restored = before.restore(&now, &changed(&before, &now), &RestoreOptions::default()).unwrap();
    assert_eq!((restored.failures.len(), look(&rig.work).len()), (3, 4));
    [&edited, &deleted, &made].iter().for_each(|path| assert_eq!(text(path), "later work"));
}

#[test]
fn a_link_put_in_the_place_of_a_folder_is_not_followed() {
    let rig = Rig::new();
    rig.put("folder/file", "old");
    let before = rig.take_of(&["work/folder/file", "work/folder/made"]);
    ["folder/file", "folder/made"].iter().for_each(|name| _ = rig.put(name, "new"));
    let now = rig.again(&before);
    fs::rename(rig.work.join("folder"), rig.work.join("elsewhere")).unwrap();
    symlink("elsewhere", rig.work.join("folder")).unwrap();
    let untouched = look(&rig.work);
    let restored = before.restore(&now, &changed(&before, &now), &RestoreOptions::default()).unwrap();
    assert_eq!(restored.failures.len(), 2);
    assert_same(&look(&rig.work), &untouched, "behind the link");
    assert_eq!(rig.again(&before).gaps()[0].kind, GapKind::BehindLink);
}

#[test]
fn a_path_that_the_snapshot_does_not_cover_is_not_removed() {
    let rig = Rig::new();
    let (before, other) = (rig.take_of(&["work/one"]), rig.put("other", "text"));
    let restored = before.restore(&rig.take(), std::slice::from_ref(&other), &RestoreOptions::default()).unwrap();
    assert_eq!(
        (restored.failures[0].to_string(), text(&other)),
        ("work/other is not in the snapshot".into(), "text".into())
    );
}

#[test]
fn a_file_in_a_private_folder_is_never_open_to_others() {
    let rig = Rig::new();
    let (file, folder) = (rig.put("private/file", "secret"), rig.work.join("private"));
    set_mode(&folder, 0o700);
    let before = rig.take();
    fs::remove_file(&file).unwrap();
    set_mode(&folder, 0o755);
    rustix::fs::setxattr(&folder, "system.posix_acl_default", &acl(7), XattrFlags::empty()).unwrap();
    let (now, modes) = (rig.take(), Mutex::new(Vec::new()));
    let watch = |_| modes.lock().unwrap().extend(file.exists().then(|| folder.metadata().unwrap().mode() & 0o777));
    let options = RestoreOptions { progress: Some(&watch), ..RestoreOptions::default() };
    assert_complete(&before.restore(&now, &changed(&before, &now), &options).unwrap());
    assert_eq!((modes.into_inner().unwrap(), rig.take().digest()), (vec![0o700; 2], before.digest()));
}

#[test]
fn a_damaged_copy_never_replaces_a_file() {
    let rig = Rig::new();
    let file = rig.put("file", "old");
    fs::hard_link(rig.put("linked", "old"), rig.work.join("twin")).unwrap();
    let before = rig.take();
    let mut pack = fs::read(&rig.packs()[0]).unwrap();
    pack[20] ^= 1;
    fs::write(&rig.packs()[0], pack).unwrap();
    ["file", "linked"].iter().for_each(|name| _ = rig.put(name, "new"));
    let untouched = look(&rig.work);
    assert!(before.check(&[file]).unwrap_err().to_string().ends_with("is damaged"));
    assert_eq!(rig.undo(&before).failures.len(), 3);
    assert_same(&look(&rig.work), &untouched, "damaged");
}

#[test]
fn what_a_user_cannot_put_back_is_known_before_and_named_after() {
    if is_root() {
        let rig = Rig::new();
        let (theirs, unreadable) = (rig.put("theirs", "text"), rig.put("unreadable", "text"));
        [&rig.base, &rig.work, &unreadable].iter().for_each(|path| chown(path, Some(4000), Some(4000)).unwrap());
        chown(&theirs, Some(4001), Some(5000)).unwrap();
        set_mode(&theirs, 0o6775);
        set_mode(&unreadable, 0);
        ran_as_another_user(Some(&rig.base));
    }
    let Some(rig) = given_folder().map(|folder| Rig::at(&folder)) else { return };
    let before = rig.take();
    let gaps: Vec<_> = before.gaps().iter().map(|gap| (gap.path.to_str().unwrap(), gap.kind)).collect();
    assert_eq!(gaps, [("work/unreadable", GapKind::Unreadable), ("work/theirs", GapKind::Owner)]);

    fs::rename(rig.work.join("unreadable"), rig.work.join("moved")).unwrap();
    assert_complete(&rig.undo(&before));
    fs::remove_dir_all(&rig.work).unwrap();
    let failures: Vec<_> = rig.undo(&before).failures.iter().map(ToString::to_string).collect();
    let named: Vec<_> = failures.iter().map(|failure| failure.split(':').next().unwrap()).collect();
    let expected = [
        "work/theirs could not be given its group 5000",
        "work/theirs could not be given its owner 4001",
        "work/unreadable could not be put back",
    ];
    assert_eq!(named, expected);
    // Its rights were meant for another group.
    assert_eq!(rig.work.join("theirs").metadata().unwrap().mode() & 0o7777, 0o700);
}

#[test]
fn a_file_or_folder_that_was_made_unreadable_is_opened_again() {
    if ran_as_another_user(None) {
        return;
    }
    let rig = Rig::new();
    let paths = [rig.put("file", "text"), rig.put("folder/inner", "text").parent().unwrap().to_owned()];
    let (original, before) = (look(&rig.work), rig.take());
    paths.iter().for_each(|path| set_mode(path, 0));
    assert_complete(&rig.undo(&before));
    assert_same(&look(&rig.work), &original, "opened");
}
