//! Makes a call's `before` reads, and locks what they read.

use std::time::Duration;

use pawl_core::{CallPlan, Json, Masker, Reason, Refusal, cut};

use super::Gate;
use super::check::Checked;
use super::examine::Purpose;
use super::locks::{LockSet, Locks};
use crate::tools::{Check, NamedCheck, PlannedCall, ReadFailure};

impl Gate {
    /// The reads, and the value that expressions see as `before`. `patience` is how long to wait for a lock.
    pub(super) async fn read_before(
        &self,
        call: &Checked,
        locks: &mut Locks,
        purpose: Purpose,
        patience: Duration,
    ) -> Result<(Check, Json), Refusal> {
        let (policy, caller, home) = (&call.tool.policy, &call.caller.name, &self.disk.home);
        let scope = call.scope(self.journal.policy());
        let mut masker = call.masker.clone();
        let failed = |masker: &Masker, plan: &CallPlan, why: String| {
            let why = cut(&masker.text(&why));
            let why = format!("Nothing was run, because `{}` could not read the state before: {why}", plan.call);
            Refusal::new(Reason::BeforeFailed, why)
        };
        let unread = |masker: &Masker, plan, failure| match failure {
            // It could be read when the action was proposed.
            ReadFailure::Gone(why) if purpose == Purpose::Claim => {
                Refusal { reason: Reason::TargetChanged, ..failed(masker, plan, why) }
            }
            ReadFailure::Gone(why) | ReadFailure::Answered(why) | ReadFailure::Unanswered(why) => {
                failed(masker, plan, why)
            }
        };
        if let Some(plan) = &policy.before {
            let args = plan.args(&scope).map_err(|error| failed(&masker, plan, error.0))?;
            let read = PlannedCall { call: plan.call.clone(), args };
            if let Some(before) = &call.assumed_before {
                return Ok((read.into(), before.clone()));
            }
            locks.take(home, &LockSet::calls([read.clone()]), patience).await?;
            let before = self.catalog.read_kept(&read, policy.keep.as_ref(), &call.raw, caller).await;
            return Ok((read.into(), before.map_err(|failure| unread(&masker, plan, failure))?));
        }
        // What a read asks for is known only once those before it are made. To wait for its lock while holding theirs
        // could deadlock, so then all are let go, all are waited for together, and the reads begin again.
        let mut wanted = LockSet::default();
        'again: loop {
            let mut held = Locks::default();
            held.take(home, &wanted, patience).await?;
            let (mut checks, mut values) = (Vec::new(), Vec::new());
            for read in &policy.named_before {
                let so_far = scope.clone().with_owned("before", Some(Json::Object(values.clone())));
                let check = NamedCheck::of(read, &so_far).map_err(|error| failed(&masker, &read.plan, error.0))?;
                let value = if let Some(before) = &call.assumed_before {
                    before.get(&read.name).cloned().unwrap_or_default()
                } else {
                    match held.take(home, &wanted.add(LockSet::calls(check.calls())), Duration::ZERO).await {
                        Err(refusal) if refusal.reason == Reason::Busy => continue 'again,
                        taken => taken?,
                    }
                    let value = self.catalog.read_named(&check, read.keep.as_ref(), &call.raw, caller).await;
                    value.map_err(|failure| unread(&masker, &read.plan, failure))?
                };
                masker.learn(&value);
                values.push((read.name.clone(), value));
                checks.push(check);
            }
            locks.keep(held);
            return Ok((checks.into(), Json::Object(values)));
        }
    }
}
