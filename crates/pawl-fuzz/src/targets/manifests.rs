//! The manifest of `pawl context-benchmark`, and `checks.toml`.

use std::collections::{BTreeMap, HashSet};

use crate::private::checks::Checks;
use crate::private::{benchmark, host::Host};
use crate::{Target, saved, seeds};

pub(super) const BENCHMARK: Target = Target {
    name: "benchmark",
    run: manifest,
    seeds: || {
        seeds(&["pawl-context-benchmark\t1\t\t\n# A comment\n\
            case\tquestion\tsource\tsymbol\tdepth\tmax_nodes\tmax_bytes\tfilters\trelevant\tevidence\n\
            a\t\"Why \"\"so\"\"?\"\ta.rs\tf\t2\t12\t4000\tcallees,tests\t\"f, g\"\tg\n\n\
            b\tHow?\ta.rs\tg\t0\t1\t1\tcallers\tg\tg\n"])
    },
};

pub(super) const CHECKS: Target = Target {
    name: "checks",
    run: checks,
    seeds: || {
        seeds(&["ci = ['ci/**']\n[checks]\na.run = ['x', 'y']\nb = { run = [\"z\"] }\n\
            [profiles]\nquick = []\nfull = ['a', 'b']\n\
            [[paths]]\nmatch = ['src/**/*.{c,h}', '[a-c]?']\ninvariant = 'So.'\nchecks = ['b']\n"])
    },
};

/// The same text with a byte order mark and CRLF, unless it has either already.
fn as_on_windows(bytes: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains(['\r', '\u{feff}']))?;
    Some(format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes())
}

fn manifest(bytes: &[u8]) -> bool {
    let (read, lines) = (benchmark::read(bytes), 1..=bytes.split(|byte| *byte == b'\n').count());
    as_on_windows(bytes).inspect(|windows| assert_eq!(benchmark::read(windows), read));
    match &read {
        Ok(cases) => {
            let names: HashSet<_> = cases.iter().map(|(_, name)| name).collect();
            assert!(!names.is_empty() && names.len() == cases.len());
            assert!(cases.is_sorted() && cases.iter().all(|(line, _)| lines.contains(line)));
        }
        Err(benchmark::Refusal { line, cause }) => {
            assert!(line.is_some_and(|line| lines.contains(&line)), "{line:?}: {cause}")
        }
    }
    read.is_ok()
}

fn checks(bytes: &[u8]) -> bool {
    let host = Host { folder: saved::folder(), environment: BTreeMap::new() };
    let load = |bytes| Checks::load(&host, Some(&saved::save("checks.toml", bytes)));
    let (read, windows) = (load(bytes), as_on_windows(bytes));
    // A string of several lines keeps its line ends.
    if let Some(windows) = windows.as_ref().filter(|_| !bytes.windows(3).any(|it| it == b"'''" || it == b"\"\"\"")) {
        assert_eq!(load(windows).is_ok(), read.is_ok());
    }
    let Ok(checks) = read else { return false };
    // Whatever changes, some check runs, and each that is named can.
    let lists = checks.mappings.iter().map(|mapping| &mapping.checks).chain(&checks.quick).chain([&checks.full]);
    assert!(lists.flatten().all(|name| checks.named(name).is_some_and(|check| !check.program.is_empty())));
    assert!(!checks.full.is_empty() && checks.mappings.iter().all(|mapping| !mapping.patterns.is_empty()));
    true
}
