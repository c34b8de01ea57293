//! Reads `.pawl` as somebody would who has a copy of it and a key, by the formats in `docs/internals` and with none of
//! the engine's own searching.

use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use pawl_core::Key;
use pawl_snapshot::{Codec, Id};

use super::project::Project;

/// Something that was decrypted.
pub(super) struct Opened {
    pub(super) place: &'static str,
    /// As it lies on disk.
    pub(super) stored: Vec<u8>,
    pub(super) plain: String,
}

pub(super) fn files_in(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The files of `.pawl` that have these bytes anywhere.
pub(super) fn files_with(project: &Project, bytes: &[u8]) -> Vec<PathBuf> {
    let latin = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let mut files = files_in(&project.path(".pawl"));
    files.retain(|file| !file.ends_with("reserve") && latin(&fs::read(file).unwrap()).contains(&latin(bytes)));
    files
}

/// All that opens under the last of `secrets`, which are the journal's keys from the first on.
pub(super) fn decrypt(project: &Project, secrets: &[&str]) -> Vec<Opened> {
    let keys: Vec<_> = secrets.iter().map(|secret| Key::new(secret.as_bytes())).collect();
    let codec = |purpose| {
        let first = Codec::new(&keys[0].digest(purpose, &[]).0);
        keys[1..].iter().fold(first, |codec, key| codec.rotated_to(&key.digest(purpose, &[]).0))
    };
    let (chunks, snapshots, mut all) = (codec("payload chunks"), codec("snapshots"), Vec::new());
    let mut add = |place, stored: &[u8], plain: Option<Vec<u8>>| {
        let plain = plain.map(|plain| String::from_utf8_lossy(&plain).into_owned());
        all.extend(plain.map(|plain| Opened { place, stored: stored.to_vec(), plain }));
    };
    let sql = "SELECT subject, payload FROM events WHERE payload IS NOT NULL UNION ALL SELECT key, value FROM items";
    for (name, value) in rows::<String, String>(&project.database(), sql) {
        if let Some(id) = name.strip_prefix("chunk/") {
            let id = BASE64.decode(id).unwrap().try_into().unwrap();
            add("chunk", value.as_bytes(), chunks.open(&id, BASE64.decode(&value).unwrap()));
        }
        let place = ["action", "run", "message"].into_iter().find(|place| name.starts_with(place)).unwrap_or("other");
        for hex in value.split(|letter: char| !letter.is_ascii_hexdigit()) {
            add(place, hex.as_bytes(), keys.iter().find_map(|key| key.unseal(hex)).map(String::into_bytes));
        }
    }
    for file in files_in(&project.path(".pawl/contents")) {
        if file.parent().unwrap().ends_with("packs") {
            for (id, sealed) in objects(&fs::read(&file).unwrap(), &keys) {
                add("pack", &sealed, snapshots.open(&id, sealed.clone()));
            }
        } else if file.ends_with("index") {
            let index = rusqlite::Connection::open(file).unwrap();
            for (id, sealed) in rows::<Id, Vec<u8>>(&index, "SELECT id, record FROM statuses") {
                add("status", &sealed, snapshots.open(&id, sealed.clone()));
            }
        }
    }
    all
}

pub(super) fn rows<A: rusqlite::types::FromSql, B: rusqlite::types::FromSql>(
    database: &rusqlite::Connection,
    sql: &str,
) -> Vec<(A, B)> {
    let mut query = database.prepare(sql).unwrap();
    query.query_map([], |row| Ok((row.get(0)?, row.get(1)?))).unwrap().map(Result::unwrap).collect()
}

/// Every object of a pack, whether or not the index knows it. There are none if no key opens its table.
fn objects(pack: &[u8], keys: &[Key]) -> Vec<(Id, Vec<u8>)> {
    let (rest, length) = pack.split_last_chunk().unwrap();
    let (rest, table) = rest.split_at(rest.len() - u32::from_le_bytes(*length) as usize);
    let codec = |key: &Key| Codec::new(&key.digest("snapshots", &[]).0);
    let table = keys.iter().find_map(|key| codec(key).open(&codec(&keys[0]).id(b"table"), table.to_vec()));
    let Some(mut table) = table.map(Vec::into_iter) else { return Vec::new() };
    let (mut rest, mut objects) = (rest.strip_prefix(b"pawl pack 1\n").unwrap(), Vec::new());
    for _ in 0..number(&mut table) {
        let id = std::array::from_fn(|_| table.next().unwrap());
        objects.push((id, rest.split_off(..number(&mut table)).unwrap().to_vec()));
    }
    assert!(rest.is_empty(), "a pack has bytes that its table does not list");
    objects
}

/// Seven bits a byte, the lowest first.
fn number(bytes: &mut impl Iterator<Item = u8>) -> usize {
    let byte = usize::from(bytes.next().unwrap());
    if byte < 128 { byte } else { byte - 128 + (number(bytes) << 7) }
}
