//! Follows what a question points at outright: paths, stack frames and modules.

use rustc_hash::FxHashMap;

use crate::limits::PATH_TARGETS_MAX;
use crate::parse::{Definition, Kind};
use crate::question::{PathMention, Question};
use crate::tree::Tree;

/// A path whose folders differ from the file's may well be another project's.
const OTHER_FOLDER_STRENGTH: f64 = 0.3;

/// Strengths are from 0 to 1.
pub(super) struct Pointers<'a> {
    /// For each file, how surely the question names it.
    pub(super) files: Vec<f64>,
    frames: Vec<(&'a PathMention, usize, f64)>,
}

/// Where a stack frame or a `path:line` lands.
pub(super) struct Landing {
    pub(super) file: usize,
    pub(super) line: usize,
    pub(super) strength: f64,
}

impl<'a> Pointers<'a> {
    pub(super) fn new(tree: &Tree, question: &'a Question) -> Self {
        let (mut by_name, mut by_module) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, Vec<_>>::default());
        for (file, source) in tree.sources.iter().enumerate() {
            by_name.entry(Some(source.file_name())).or_default().push(file);
            let mut parts = source.module_path().rsplit('/');
            by_module.entry((parts.next(), parts.next())).or_default().extend(source.language.map(|_| file));
        }
        let mut pointers = Self { files: vec![0.0; tree.sources.len()], frames: Vec::new() };
        for mention in &question.paths {
            let candidates = by_name.get(&mention.path.rsplit('/').next()).map_or(&[][..], Vec::as_slice);
            for (file, strength) in files_meant(tree, &mention.path, candidates) {
                pointers.point_at(file, strength);
                if mention.line.is_some() || !mention.beside.is_empty() {
                    pointers.frames.push((mention, file, strength));
                }
            }
        }
        for pair in question.names.iter().flat_map(|name| name.parts.windows(2)) {
            let files = by_module.get(&(Some(pair[1].as_str()), Some(pair[0].as_str()))).map_or(&[][..], Vec::as_slice);
            for &file in files.iter().filter(|_| files.len() <= PATH_TARGETS_MAX) {
                pointers.point_at(file, 1.0 / files.len() as f64);
            }
        }
        pointers
    }

    fn point_at(&mut self, file: usize, strength: f64) {
        self.files[file] = self.files[file].max(strength);
    }

    /// Frames nearer to the failure are stronger. Python prints those last, the other languages first.
    pub(super) fn landings(&self, tree: &Tree) -> Vec<Landing> {
        let land = |&(mention, file, strength): &(&PathMention, usize, f64)| {
            let (line, sureness) = line_meant(tree, file, mention)?;
            Some(Landing { file, line, strength: strength * sureness })
        };
        let (mut python, others): (Vec<_>, Vec<_>) =
            self.frames.iter().filter_map(land).partition(|landing| tree.sources[landing.file].path.ends_with(".py"));
        python.reverse();
        let mut distance = 0.0;
        let fade = |landing: Landing| {
            let strength = landing.strength / f64::sqrt(1.0 + distance / 2.0);
            distance += landing.strength;
            Landing { strength, ..landing }
        };
        python.into_iter().chain(others).map(fade).collect()
    }
}

/// The files that share the longest ending with a path.
fn files_meant(tree: &Tree, path: &str, candidates: &[usize]) -> Vec<(usize, f64)> {
    let parts = || path.rsplit('/').filter(|part| !matches!(*part, "" | "." | ".."));
    let fit = |file: usize| {
        let own = &tree.sources[file].path;
        let shared = parts().zip(own.rsplit('/')).take_while(|(part, own)| part == own).count();
        (shared, shared == own.split('/').count())
    };
    let Some(best @ (shared, is_whole)) = candidates.iter().map(|&file| fit(file)).max() else { return Vec::new() };
    let files: Vec<_> = candidates.iter().copied().filter(|&file| fit(file) == best).collect();
    let agrees = shared > 1 || is_whole || shared == parts().count();
    let strength = if agrees { 1.0 } else { OTHER_FOLDER_STRENGTH } / files.len() as f64;
    files.iter().filter(|_| files.len() <= PATH_TARGETS_MAX).map(|&file| (file, strength)).collect()
}

/// A report often comes from another version of the code, so a function's name is trusted over a line number.
fn line_meant(tree: &Tree, file: usize, mention: &PathMention) -> Option<(usize, f64)> {
    let clamped = |definition: &Definition| {
        let last = definition.lines.end.saturating_sub(1);
        mention.line.unwrap_or(last).min(last).max(definition.signature_line)
    };
    let named = tree.outlines[file]
        .definitions
        .iter()
        .filter(|definition| definition.kind == Kind::Function && mention.beside.contains(&definition.name))
        .min_by_key(|definition| {
            let other_owner = definition.owner.as_ref().is_some_and(|owner| !mention.beside.contains(owner));
            // A frame also writes its type's name, which is the constructor's in some languages.
            let is_type_name = definition.owner.as_ref() == Some(&definition.name);
            (
                other_owner,
                is_type_name,
                mention.line.map(|line| line.abs_diff(clamped(definition))),
                definition.lines.len(),
            )
        });
    match named {
        Some(definition) => Some((clamped(definition), 1.0)),
        None => {
            let line = mention.line.filter(|&line| line < tree.sources[file].line_count())?;
            let is_doubtful = !mention.beside.is_empty() && tree.sources[file].language.is_some();
            Some((line, if is_doubtful { 0.5 } else { 1.0 }))
        }
    }
}
