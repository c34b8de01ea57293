//! Keeps the engine's modules in layers, so that there can be no circle among them.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may use only those before it.
const LAYERS: &str = "kill progress home store error caller keyring settings tools snapshot report journal tasks \
                      retention gate action watch undo program runs outbox units query audit engine";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// The ways in which the code of the module `name` reaches where it may not.
fn faults(name: &str, code: &str) -> Vec<String> {
    let below: Vec<_> = LAYERS.split(' ').take_while(|layer| *layer != name).chain([name]).collect();
    let mut faults = Vec::new();
    for path in code.split("crate::").skip(1) {
        let group = path.strip_prefix('{').and_then(|rest| rest.split('}').next());
        let used: Vec<_> = group.map_or_else(|| words(path).take(1).collect(), |group| words(group).collect());
        faults.extend(used.iter().filter(|it| !below.contains(it)).map(|it| format!("{name} uses crate::{it}")));
    }
    // A method needs no import, so one that is added to another module's type would hide a dependency.
    let pairs: Vec<_> = words(code).zip(words(code).skip(1)).collect();
    for header in code.lines().filter_map(|line| line.strip_prefix("impl ")).filter(|line| !line.contains(" for ")) {
        let kind = words(header).next().unwrap();
        if !pairs.contains(&("struct", kind)) && !pairs.contains(&("enum", kind)) {
            faults.push(format!("{name} adds methods to {kind}"));
        }
    }
    faults
}

#[test]
fn each_module_uses_only_those_below_it() {
    let mut found = Vec::new();
    for module in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = module.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let text: String = sources(&path).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        assert!(name == "lib" || LAYERS.split(' ').any(|layer| layer == name), "give {name} a place in LAYERS");
        found.extend(faults(name, &code.join("\n")));
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn an_import_from_above_is_found() {
    let code = "use crate::store::Tables;\nuse crate::{home, undo};\nuse crate::Engine;\nimpl Journal {}";
    assert_eq!(
        faults("gate", code),
        ["gate uses crate::undo", "gate uses crate::Engine", "gate adds methods to Journal"]
    );
}
