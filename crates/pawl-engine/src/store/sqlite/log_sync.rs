//! Has SQLite sync its write-ahead log with `fdatasync` on Linux, which spares each commit a write of the file's times.
//!
//! SQLite does so only if it was compiled with `HAVE_FDATASYNC`, and Cargo lets no library choose the flags of a
//! dependency. So journals are opened through a VFS that is SQLite's own in all but this. Elsewhere SQLite's is used
//! as it is, with `F_FULLFSYNC` on macOS.

use std::ffi::CStr;

/// The name of the VFS to open a journal with.
pub(super) fn vfs() -> &'static CStr {
    cfg_select! {
        target_os = "linux" => {
            static REGISTERED: std::sync::Once = std::sync::Once::new();
            REGISTERED.call_once(linux::register);
            linux::NAME
        }
        windows => c"win32",
        _ => c"unix",
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "a VFS is a table of C functions, and SQLite has no other way to change how it syncs")]
mod linux {
    use std::ffi::{CStr, OsStr, c_char, c_int};
    use std::fs::File;
    use std::os::unix::ffi::OsStrExt;

    use rusqlite::ffi::{
        SQLITE_IOERR_FSYNC, SQLITE_MISUSE, SQLITE_OK, SQLITE_OPEN_WAL, sqlite3_file, sqlite3_io_methods, sqlite3_vfs,
        sqlite3_vfs_find, sqlite3_vfs_register,
    };

    pub(super) const NAME: &CStr = c"pawl";

    /// SQLite is given a pointer to the first field, and hands it back to `open`.
    #[repr(C)]
    struct Vfs {
        vfs: sqlite3_vfs,
        original: *mut sqlite3_vfs,
    }

    /// An open log. Its `pMethods` points to the first field, from `open` until `close`.
    #[repr(C)]
    struct Log {
        methods: sqlite3_io_methods,
        original: *const sqlite3_io_methods,
        /// A second descriptor, since SQLite's is private. Closing it drops no lock: those are on the other two files.
        file: File,
        has_synced: bool,
    }

    /// If this fails, opening a journal does, with "no such vfs".
    pub(super) fn register() {
        // SAFETY: a built-in VFS is static, and the new one is never freed.
        unsafe {
            let original = sqlite3_vfs_find(c"unix".as_ptr());
            if !original.is_null() {
                let vfs = sqlite3_vfs { zName: NAME.as_ptr(), xOpen: Some(open), ..*original };
                sqlite3_vfs_register(Box::into_raw(Box::new(Vfs { vfs, original })).cast(), 0);
            }
        }
    }

    unsafe extern "C" fn open(
        vfs: *mut sqlite3_vfs,
        name: *const c_char,
        file: *mut sqlite3_file,
        flags: c_int,
        flags_out: *mut c_int,
    ) -> c_int {
        // SAFETY: `vfs` is the one that was registered. A log has a name, and a file that has opened has methods.
        unsafe {
            let original = (*vfs.cast::<Vfs>()).original;
            let code = (*original).xOpen.map_or(SQLITE_MISUSE, |open| open(original, name, file, flags, flags_out));
            if code == SQLITE_OK
                && flags & SQLITE_OPEN_WAL != 0
                && let Ok(own) = File::options().write(true).open(OsStr::from_bytes(CStr::from_ptr(name).to_bytes()))
            {
                let original = (*file).pMethods;
                let methods = sqlite3_io_methods { xSync: Some(sync), xClose: Some(close), ..*original };
                let log = Log { methods, original, file: own, has_synced: false };
                (*file).pMethods = Box::into_raw(Box::new(log)).cast();
            }
            code
        }
    }

    unsafe extern "C" fn sync(file: *mut sqlite3_file, flags: c_int) -> c_int {
        // SAFETY: only a `Log` has this method, and SQLite uses a file on one thread at a time.
        unsafe {
            let log = (*file).pMethods.cast::<Log>().cast_mut();
            if (*log).has_synced {
                return (*log).file.sync_data().map_or(SQLITE_IOERR_FSYNC, |()| SQLITE_OK);
            }
            // SQLite's first sync of a log also syncs its folder.
            let code = (*(*log).original).xSync.map_or(SQLITE_MISUSE, |sync| sync(file, flags));
            (*log).has_synced = code == SQLITE_OK;
            code
        }
    }

    unsafe extern "C" fn close(file: *mut sqlite3_file) -> c_int {
        // SAFETY: only a `Log` has this method, and the file no longer points to it once it is freed.
        unsafe {
            let log = Box::from_raw((*file).pMethods.cast::<Log>().cast_mut());
            (*file).pMethods = log.original;
            (*log.original).xClose.map_or(SQLITE_MISUSE, |close| close(file))
        }
    }
}
