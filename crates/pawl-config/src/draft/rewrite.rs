//! Puts Pawl's entry in a client's own file, in place of the servers that it guards, and takes that back.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use pawl_core::Json;

use super::client::Imported;
use super::{ClientEntry, Draft};
use crate::error::{ConfigError, Result};

/// Beside `pawl.toml`. A client's file holds secrets, and `.pawl` is private and out of version control.
const BACKUP: &str = ".pawl/client-backup";
const ORIGINAL: &str = "original";
const PLACE: &str = "path";
const NAME: &str = "pawl";

/// A change to a client's file that is worked out, and not made yet.
pub struct Rewrite {
    pub file: PathBuf,
    old: String,
    new: String,
}

/// What `restore_client` did.
pub struct Restored {
    pub file: PathBuf,
    /// Where the file is kept as it was a moment ago.
    pub replaced: PathBuf,
}

impl Draft {
    /// The error says why the entry has to be pasted instead.
    pub fn rewrite(&self, entry: &ClientEntry) -> Option<Result<Rewrite>> {
        let imported = self.imported.as_ref()?;
        let work_out = || {
            if self.servers.iter().any(|server| server.error.is_some()) {
                return Err("a server did not start".to_owned());
            }
            let old =
                fs::read_to_string(&imported.file).map_err(|error| format!("it cannot be read as UTF-8: {error}"))?;
            let (mark, text) = old.split_at(old.len() - old.trim_start_matches('\u{feff}').len());
            let is_toml = imported.file.extension().is_some_and(|ending| ending == "toml");
            let new = if is_toml { in_toml(text, imported, entry) } else { in_json(text, imported, entry) }?;
            Ok(Rewrite { file: imported.file.clone(), new: mark.to_owned() + &new, old })
        };
        Some(
            work_out().map_err(|why: String| ConfigError::new(&imported.file, format!("It was left as it is: {why}."))),
        )
    }
}

fn taken() -> String {
    format!("it has a server named `{NAME}` already")
}

fn in_json(text: &str, imported: &Imported, entry: &ClientEntry) -> Result<String, String> {
    let root = CstRootNode::parse(text, &Default::default()).map_err(|error| error.to_string())?;
    let top = root.object_value().ok_or("it is not a JSON object")?;
    let at = |path: &[&str]| path.iter().try_fold(top.clone(), |object, key| object.object_value(key));
    let shared: Vec<CstObject> = imported.client.lists.iter().filter_map(|list| at(list)).collect();
    let project = imported.project_key.as_deref().and_then(|project| at(&["projects", project]));
    let own = project.as_ref().map(|project| project.object_value_or_set("mcpServers"));
    if shared.iter().chain(&own).any(|list| list.get(NAME).is_some()) {
        return Err(taken());
    }
    // A draft for one project changes nothing for the others.
    let lists = own.map_or(shared.clone(), |own| vec![own]);
    let has_one = |list: &&CstObject| imported.servers.iter().any(|server| list.get(&server.name).is_some());
    let place = lists.iter().find(|list| project.is_some() || has_one(list));
    let new = imported.list.iter().chain(&[NAME]).try_fold(&entry.json, |inner, key| inner.get(key));
    (place.ok_or("its servers are not where its client keeps them")?)
        .append(NAME, input(new.ok_or("the entry is missing")?));
    for server in &imported.servers {
        let mut was_there = false;
        while let Some(listed) = lists.iter().find_map(|list| list.get(&server.name)) {
            listed.remove();
            was_there = true;
        }
        if let Some(project) = project.as_ref().filter(|_| shared.iter().any(|list| list.get(&server.name).is_some())) {
            project.array_value_or_set("disabledMcpServers").append(CstInputValue::String(server.name.clone()));
        } else if !was_there {
            return Err(format!("`{}` is not where its client keeps servers", server.name));
        }
    }
    Ok(root.to_string())
}

fn input(value: &Json) -> CstInputValue {
    match value {
        Json::Null => CstInputValue::Null,
        Json::Bool(flag) => CstInputValue::Bool(*flag),
        Json::Number(_) => CstInputValue::Number(value.to_string()),
        Json::String(text) => CstInputValue::String(text.to_string()),
        Json::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Json::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}

fn in_toml(text: &str, imported: &Imported, entry: &ClientEntry) -> Result<String, String> {
    let parse = |text: &str| text.parse::<toml_edit::DocumentMut>().map_err(|error| error.message().to_owned());
    let mut document = parse(text)?;
    let list = imported.list.iter().try_fold(document.as_item_mut(), |item, key| item.get_mut(key));
    let list =
        list.and_then(|list| list.as_table_like_mut()).ok_or("its servers are not where its client keeps them")?;
    if list.contains_key(NAME) {
        return Err(taken());
    }
    for server in &imported.servers {
        list.remove(&server.name).ok_or_else(|| format!("`{}` is not where its client keeps servers", server.name))?;
    }
    let new = format!("{}\n\n{}", document.to_string().trim_end(), entry.text).trim_start().to_owned();
    parse(&new).map(|_| if text.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new })
}

impl Rewrite {
    /// Saves the backup in `folder`, which is that of `pawl.toml`, and then replaces the file. Gives the backup's path.
    pub fn apply(&self, folder: &Path) -> Result<PathBuf> {
        let backup = folder.join(BACKUP);
        let work = || {
            if fs::read(&self.file)? != self.old.as_bytes() {
                return Err(io::Error::other("it has just been changed"));
            } else if backup.join(ORIGINAL).exists() {
                return Err(io::Error::other(format!("{} holds an earlier backup", backup.display())));
            }
            let mut builder = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(&backup)?;
            replace(&backup.join(".gitignore"), b"*\n")?;
            replace(&backup.join(PLACE), self.file.to_string_lossy().as_bytes())?;
            replace(&backup.join(ORIGINAL), self.old.as_bytes())?;
            replace(&self.file, self.new.as_bytes()).inspect_err(|_| _ = fs::remove_file(backup.join(ORIGINAL)))
        };
        work().map_err(|error| ConfigError::new(&self.file, format!("It was left as it is: {error}.")))?;
        Ok(backup.join(ORIGINAL))
    }
}

/// Puts back the client's file that `init` rewrote for the `pawl.toml` in `folder`.
pub fn restore_client(folder: &Path) -> Result<Restored> {
    let backup = folder.join(BACKUP);
    let (Ok(original), Ok(file)) = (fs::read(backup.join(ORIGINAL)), fs::read_to_string(backup.join(PLACE))) else {
        let why = "There is no backup of a client's file here. Name the folder of its pawl.toml with --config.";
        return Err(ConfigError::new(folder, why));
    };
    let restored = Restored { file: file.into(), replaced: backup.join("replaced") };
    let work = || {
        match fs::read(&restored.file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            present => replace(&restored.replaced, &present.unwrap_or_default())?,
        }
        replace(&restored.file, &original)?;
        fs::remove_file(backup.join(ORIGINAL))
    };
    work().map_err(|error| ConfigError::new(&restored.file, format!("It cannot be put back: {error}.")))?;
    Ok(restored)
}

/// Writes a file whole or not at all. It follows a link, and keeps the mode; a new file is private.
fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
    new.write_all(bytes)?;
    if let Ok(old) = file.metadata() {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.as_file().sync_all()?;
    new.persist(file).map(drop).map_err(|failed| failed.error)
}
