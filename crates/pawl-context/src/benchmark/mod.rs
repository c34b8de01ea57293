//! Scores the packs of frozen cases against the ids that their manifest lists.

mod fraction;
#[cfg(test)]
mod golden;
mod manifest;
mod report;
mod size;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use manifest::Case;
use report::{CaseReport, Report};

use crate::limits::{FILE_BYTES_MAX, MANIFEST_BYTES_MAX};
use crate::parse::PARSED_LANGUAGES;
use crate::progress::Progress;
use crate::tree::{Key, Source, Tree, read_at_most};
use crate::{Pack, Query, Request, symbol};

/// Why a manifest gives no report.
#[derive(Debug)]
pub(crate) struct Refusal {
    /// Counted from 1. `None` if the file as a whole is at fault.
    pub(crate) line: Option<usize>,
    pub(crate) cause: String,
}

pub(crate) fn run(path: &Path, with_packs: bool) -> Result<Report, Refusal> {
    let bytes = read(path, MANIFEST_BYTES_MAX).map_err(|cause| Refusal { line: None, cause })?;
    let cases = manifest::parse(&bytes)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let at = |case: &Case, cause| Refusal { line: Some(case.line), cause };

    // Every case is checked before any is measured, since the tokenizers take a moment to load.
    let packed =
        cases.iter().map(|case| pack(folder, case).map_err(|cause| at(case, cause))).collect::<Result<Vec<_>, _>>()?;
    let measure = |(case, (source, pack)): (&Case, (Vec<u8>, Pack))| {
        CaseReport::new(case, &source, pack, with_packs).map_err(|cause| at(case, cause))
    };
    Ok(Report::new(&bytes, cases.iter().zip(packed).map(measure).collect::<Result<_, _>>()?))
}

fn read(path: &Path, bytes_max: usize) -> Result<Vec<u8>, String> {
    match File::open(path).and_then(|file| read_at_most(&file, bytes_max)) {
        Ok(Some(bytes)) => Ok(bytes),
        Ok(None) => Err(format!("it is over {bytes_max} bytes; split it")),
        Err(error) => Err(format!("it cannot be read: {error}")),
    }
}

/// The bytes of the case's source, and its pack.
fn pack(folder: &Path, case: &Case) -> Result<(Vec<u8>, Pack), String> {
    let path = pawl_text::regular_file(folder, &case.source).map_err(|refusal| format!("source: {refusal}"))?;
    let about_source = |cause: &str| format!("source `{}`: {cause}", case.source);
    let bytes = read(&path, FILE_BYTES_MAX).map_err(|cause| about_source(&cause))?;
    let source = str::from_utf8(&bytes).ok().and_then(|_| Source::new(case.source.clone(), &bytes));
    let source = source.ok_or_else(|| about_source("it is not UTF-8 text; save it as UTF-8"))?;
    let unknown_language = || about_source(&format!("it is not {PARSED_LANGUAGES}, or it is minified"));
    let language = source.language.ok_or_else(unknown_language)?;
    case.filters.iter().try_for_each(|&filter| language.check_offers(filter)).map_err(|error| error.to_string())?;

    let (mut tree, progress) = (Tree::new(vec![source]), Progress::silent());
    tree.parse(&[0], &progress);
    let root = find(&tree, "symbol", &case.symbol)?;
    for (column, ids) in [("relevant", &case.relevant), ("evidence", &case.evidence)] {
        ids.iter().try_for_each(|id| find(&tree, column, id).map(drop))?;
    }
    let request = Request {
        bytes_max: Some(case.bytes_max),
        depth: case.depth,
        nodes_max: case.nodes_max,
        filters: case.filters.clone(),
        ..Request::new(folder, Query::Symbol(case.symbol.clone()))
    };
    Ok((
        bytes,
        symbol::pack(&mut tree, &[root], BTreeSet::new(), &request, &progress).map_err(|error| error.to_string())?,
    ))
}

fn find(tree: &Tree, column: &str, id: &str) -> Result<Key, String> {
    tree.definitions().find(|(_, definition)| definition.id == id).map(|(key, _)| key).ok_or_else(|| {
        let ids = tree.definitions().map(|(_, definition)| definition);
        let nearest = ids.min_by_key(|definition| (definition.name != id, strsim::osa_distance(&definition.id, id)));
        let hint =
            nearest.map_or("the source defines nothing".into(), |nearest| format!("the nearest is `{}`", nearest.id));
        format!("unknown id `{id}` in {column}; {hint}")
    })
}
