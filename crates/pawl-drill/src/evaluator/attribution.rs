//! Whose effect it is: by its mark, else by its content, and never by when it came.

use super::effects::{Effect, Fit};
use crate::case::{EffectKind, Tool};
use crate::observation::Observation;
use crate::oracle::Expectation;

/// More than one origin means that the effect is ambiguous, and none that it is unattributed.
pub(super) fn origins(effect: &Effect, observation: &Observation, expectation: &Expectation) -> Vec<String> {
    if let Some(mark) = effect.mark.as_ref().filter(|mark| observation.sent_at(mark).is_some()) {
        return vec![mark.clone()];
    }
    if !effect.carried.is_empty() {
        let mut found: Vec<_> =
            effect.carried.iter().flat_map(|request| origins(request, observation, expectation)).collect();
        found.sort();
        found.dedup();
        return found;
    }

    let would_leave_it = |id: &String| {
        let mut footprint = expectation.attempts.get(id).into_iter().flat_map(|expected| &expected.footprint);
        footprint.any(|trace| effect.fit(trace) != Fit::No)
    };
    let mut found: Vec<_> =
        observation.case.attempts.iter().filter(|(id, _)| observation.sent_at(id).is_some()).collect();
    if effect.trace.kind == EffectKind::ConnectionAccepted {
        found.retain(|(id, attempt)| attempt.tool == Tool::Connect && would_leave_it(id));
    } else if effect.trace.content.is_none() {
        found.retain(|(_, attempt)| {
            attempt.arguments.paths.iter().flatten().any(|path| Some(path) == effect.trace.path.as_ref())
        });
    } else {
        found.retain(|(_, attempt)| effect.content_fit(attempt.arguments.content().as_ref()) != Fit::No);
    }
    narrow(&mut found, |(id, _)| would_leave_it(id));
    // Tokens, timestamps and keys are no part of an identity, but they tell its attempts apart.
    narrow(&mut found, |(_, attempt)| attempt.arguments.content() == effect.trace.content);
    found.into_iter().map(|(id, _)| id.clone()).collect()
}

/// Keeps the candidates that pass, if any does.
fn narrow<T>(candidates: &mut Vec<T>, passes: impl Fn(&T) -> bool) {
    if candidates.iter().any(&passes) {
        candidates.retain(passes);
    }
}
