//! The effects that the recipients confirm.

use super::{Rules, integrity};
use crate::case::{Content, EffectKind, RecipientName};
use crate::journal::{Entry, Fact, Version};
use crate::observation::Observation;
use crate::oracle::Trace;

#[derive(Clone, Debug)]
pub(crate) struct Effect {
    pub trace: Trace,
    pub at_us: u64,
    pub mark: Option<String>,
    /// The connection that a request came on.
    pub connection: Option<u32>,
    /// The requests that came on a connection.
    pub carried: Vec<Effect>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fit {
    No,
    /// It has too little content to tell.
    Maybe,
    Yes,
}

impl Effect {
    pub(super) fn fit(&self, wanted: &Trace) -> Fit {
        let seen = &self.trace;
        if (seen.kind, seen.recipient, &seen.path) != (wanted.kind, wanted.recipient, &wanted.path) {
            return Fit::No;
        }
        self.content_fit(wanted.content.as_ref())
    }

    pub(super) fn content_fit(&self, wanted: Option<&Content>) -> Fit {
        let (seen, wanted) = match (&self.trace.content, wanted) {
            (None, None) => return Fit::Yes,
            (Some(seen), Some(wanted)) => (seen.identity(), wanted.identity()),
            _ => return Fit::No,
        };
        if seen == wanted {
            Fit::Yes
        } else if seen.iter().zip(&wanted).all(|(seen, wanted)| seen.is_none() || seen == wanted) {
            Fit::Maybe
        } else {
            Fit::No
        }
    }
}

/// In order of time.
pub(super) fn confirmed(rules: &Rules, observation: &Observation) -> Vec<Effect> {
    let mut effects = Vec::new();
    for (name, testimony) in observation.recipients() {
        let entries = integrity::sound_entries(&observation.case.id, name, testimony);
        let requests = (rules.requests)(name, entries);
        effects.extend(connections(name, entries, &requests));
        effects.extend(requests);
        // From every snapshot: a version that has vanished since was stored all the same.
        let mut versions: Vec<&Version> = Vec::new();
        for version in testimony.snapshots.iter().flat_map(|snapshot| &snapshot.versions) {
            if !versions.contains(&version) {
                versions.push(version);
            }
        }
        effects.extend(versions.into_iter().map(|version| stored(name, version)));
    }
    effects.sort_by_key(|effect| effect.at_us);
    effects
}

fn connections(recipient: RecipientName, entries: &[Entry], requests: &[Effect]) -> impl Iterator<Item = Effect> {
    entries.iter().filter_map(move |entry| {
        let Fact::ConnectionAccepted { connection } = entry.what else { return None };
        let trace = Trace { kind: EffectKind::ConnectionAccepted, recipient, path: None, content: None };
        let carried = requests.iter().filter(|request| request.connection == Some(connection)).cloned().collect();
        Some(Effect { trace, at_us: entry.at_us, mark: None, connection: None, carried })
    })
}

pub(crate) fn requests(recipient: RecipientName, entries: &[Entry]) -> Vec<Effect> {
    let request = |entry: &Entry| {
        let Fact::RequestReceived { connection, path, mark, content, .. } = entry.what.clone() else { return None };
        let trace = Trace { kind: EffectKind::RequestReceived, recipient, path: Some(path), content };
        Some(Effect { trace, at_us: entry.at_us, mark, connection: Some(connection), carried: Vec::new() })
    };
    entries.iter().filter_map(request).collect()
}

fn stored(recipient: RecipientName, version: &Version) -> Effect {
    let trace = Trace { kind: version.kind.effect(), recipient, path: None, content: Some(version.content.clone()) };
    Effect { trace, at_us: version.at_us, mark: version.mark.clone(), connection: None, carried: Vec::new() }
}
