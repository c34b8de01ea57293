//! Programs that copy, move, link and pack files.

use std::path::Path;

use crate::access::{Access, absolute};
use crate::judgement::Rule;
use crate::marks::{BELOW, NAME};
use crate::walk::{Call, Walk};

/// As in `host:path` and `s3://bucket`.
fn is_remote(path: &str) -> bool {
    path.split_once(':').is_some_and(|(host, _)| !host.contains('/'))
}

impl Walk<'_> {
    /// Each source, with the path that it gets.
    fn destinations<'c>(&self, call: &Call<'c>) -> Vec<(&'c str, String)> {
        let folder = call.arguments.values("-t --target-directory").pop();
        let (target, sources) = match (folder, call.operands.split_last()) {
            (Some(folder), _) => (folder, &call.operands[..]),
            (None, Some((_, []))) if call.name == "ln" => (".", &call.operands[..]),
            (None, Some((last, sources))) => (*last, sources),
            (None, None) => return Vec::new(),
        };
        let path = absolute(&call.state.cwd, target);
        let is_folder = folder.is_some() || target.ends_with('/') || self.files.disk.is_folder(Path::new(&path));
        let replaces = call.arguments.has("-T --no-target-directory")
            || call.name == "ln" && call.arguments.has("-n") && Path::new(&path).is_symlink();
        let destination = |source: &str| match source.trim_end_matches('/').rsplit(['/', ':']).next() {
            _ if !is_folder || replaces => target.to_owned(),
            Some("." | "..") => format!("{target}/{BELOW}/{NAME}"),
            _ if call.name == "rsync" && source.ends_with('/') => format!("{target}/{BELOW}/{NAME}"),
            // Whatever the source is, its last name stays in the folder.
            name => format!("{target}/{}", name.unwrap_or_default().replace(crate::marks::UNKNOWN, &NAME.to_string())),
        };
        sources.iter().map(|source| (*source, destination(source))).collect()
    }

    /// `cp`, `mv`, `install`, `rsync`, `scp` and the clouds' copiers.
    pub(super) fn copy(&mut self, call: &Call, _: &[String]) {
        self.raise(call, Rule::Project, "");
        let is_networked = !matches!(call.name, "cp" | "mv" | "install");
        let target = call.operands.last().copied().unwrap_or_default();
        for (source, destination) in self.destinations(call) {
            if !(is_networked && is_remote(source)) {
                self.touch(call, Access::Search, &[source]);
            }
            if call.name == "mv" || call.arguments.has("--remove-source-files") {
                self.touch(call, Access::Move, &[source]);
            }
            if is_networked && is_remote(target) {
                return self.raise(call, Rule::Sends, "copies files to another machine");
            }
            self.touch(call, Access::Write, &[&destination]);
            if call.arguments.has("--delete --delete-after --delete-before --delete-during --delete-excluded") {
                let spares_git = call.arguments.values("--exclude").iter().any(|name| name.contains(".git"));
                let whole = if source.ends_with(['/', '.']) && !spares_git { target } else { &destination };
                self.touch(call, Access::Delete, &[&format!("{whole}/")]);
            }
        }
    }

    pub(super) fn link(&mut self, call: &Call, _: &[String]) {
        self.raise(call, Rule::Project, "");
        for (source, destination) in self.destinations(call) {
            // The link itself is replaced, not what it pointed to.
            self.touch(call, Access::Delete, &[&destination]);
            let link = self.files.disk.resolve(Path::new(&absolute(&call.state.cwd, &destination)), false);
            let is_literal = call.arguments.has("-s --symbolic") && !call.arguments.has("-r --relative");
            let target = if is_literal { source.to_owned() } else { absolute(&call.state.cwd, source) };
            if self.has_room(self.files.disk.links.len() * pawl_limits::shell::PATH_COST_BYTES) {
                self.files.disk.links.extend(link.map(|link| (link, target.into())));
            }
        }
    }

    pub(super) fn mkdir(&mut self, call: &Call, _: &[String]) {
        self.raise(call, Rule::Project, "");
        for operand in &call.operands {
            let path = absolute(&call.state.cwd, operand);
            if !Path::new(&path).is_dir() && self.has_room(self.files.disk.folders.len()) {
                self.touch(call, Access::Alter, &[operand]);
                let real = self.files.disk.resolve(Path::new(&path), true);
                self.files.disk.folders.extend(real);
            }
        }
    }

    pub(super) fn dd(&mut self, call: &Call, _: &[String]) {
        for (name, path) in call.operands.iter().map(|operand| operand.split_once('=').unwrap_or(("of", operand))) {
            match name {
                "if" => self.touch(call, Access::Read, &[path]),
                "of" => self.touch(call, Access::Write, &[path]),
                _ => {}
            }
        }
    }

    pub(super) fn tar(&mut self, call: &Call, _: &[String]) {
        // The first word is options even without a dash.
        if let Some((first, rest)) = call.arguments.words.split_first().filter(|(first, _)| !first.starts_with('-')) {
            let letters = format!("-{}{}", first.replace('f', ""), if first.contains('f') { "f" } else { "" });
            return self.call(&[&["tar".to_owned(), letters], rest].concat(), &call.state);
        }
        let (has, archives) = (|names| call.arguments.has(names), call.arguments.values("-f --file"));
        let folder = call.arguments.values("-C --directory").pop().unwrap_or(".");
        if has("-c --create -r --append -u --update --delete -A") {
            self.raise(call, Rule::Project, "");
            self.touch(call, Access::Write, &archives);
            for member in call.operands.iter().map(|member| absolute(folder, member)) {
                self.touch(call, if has("--remove-files") { Access::Delete } else { Access::Search }, &[&member]);
            }
        } else if !has("-t --list") {
            self.touch(call, Access::Alter, &[folder]);
        }
    }
}
