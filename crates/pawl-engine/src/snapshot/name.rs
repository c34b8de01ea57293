//! Paths as JSON can hold them. `%` and each byte that is not UTF-8 are written `%XX`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::Disk;

impl Disk {
    pub(crate) fn name_of(&self, path: &Path) -> String {
        encode(path.strip_prefix(&self.folder).unwrap_or(path))
    }

    /// The path as differences have it: relative, if it lies beneath the folder.
    pub(crate) fn recorded_path(&self, name: &str) -> PathBuf {
        decode(name)
    }

    pub(crate) fn path_of(&self, name: &str) -> PathBuf {
        self.folder.join(decode(name))
    }
}

pub(super) fn encode(path: &Path) -> String {
    let mut name = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        name.push_str(&chunk.valid().replace('%', "%25"));
        chunk.invalid().iter().for_each(|byte| _ = write!(name, "%{byte:02X}"));
    }
    name
}

pub(super) fn decode(name: &str) -> PathBuf {
    let mut pieces = name.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for (code, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(code, 16));
        bytes.extend(rest.as_bytes());
    }
    #[cfg(unix)]
    return <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&bytes).into_owned().into();
}
