//! What callers tried and were refused.
//!
//! Each caller has a ring of its own, and equal refusals share a place in it. So an agent in a loop can neither fill the
//! disk nor push another's refusals out. The rings are items, outside the chain.

use pawl_core::{Digest, Json, Key, Raw, Reason, Time};
use pawl_limits::audit::REFUSALS_PER_CALLER_MAX;
use serde::{Deserialize, Serialize};

use super::{Journal, Transaction, decode, encode};
use crate::store::StoreError;

/// Then the caller and a place in its ring.
const REFUSALS: &str = "refusal/";
/// The place of each refusal, by its digest.
const PLACES: &str = "refusal-place/";
/// How many places each caller has taken.
const TAKEN: &str = "refusals-of/";
/// When the last one was recorded.
pub(crate) const LATEST: &str = "refusal-latest";

/// One or more equal refusals, with secrets masked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refused {
    pub tool: String,
    /// A string, if they were too long to keep.
    pub args: Raw,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Raw>,
    pub caller: String,
    /// Of the last of them, as `why` is.
    pub run: String,
    pub reason: Reason,
    pub why: String,
    /// The id of the budget that it would have gone over.
    pub budget: Option<String>,
    pub first: Time,
    pub last: Time,
    pub count: u64,
}

impl Refused {
    fn digest(&self, key: &Key) -> Digest {
        let parts = [&self.caller, &self.tool, self.args.get(), self.reason.code()];
        let labels = self.labels.as_ref().map(Raw::get);
        key.digest("refusal", &Vec::from_iter(parts.into_iter().chain(labels).map(str::as_bytes)))
    }

    /// As commands and routes print it.
    pub fn to_json(&self) -> Json {
        let times = [("first", self.first), ("last", self.last)]
            .map(|(name, at)| (name, crate::report::format_time(at).into()));
        let own = Json::object([("state", "refused".into()), times[0].clone(), times[1].clone()]);
        let stored = Raw::of(self).to_json();
        let rest = stored.members().iter().filter(|(name, _)| own.get(name).is_none());
        Json::Object(own.members().iter().chain(rest).cloned().collect())
    }
}

impl Journal {
    /// Drops the refusals that are `chosen`, and counts them.
    pub(crate) async fn drop_refusals(
        &self,
        chosen: impl Fn(&Refused) -> bool + Send + 'static,
        dry_run: bool,
    ) -> Result<usize, StoreError> {
        let drop = move |journal: &mut Transaction<'_>| {
            let mut count = 0;
            journal.lock_refusals()?;
            journal.each_refusal(|journal, place, refused| {
                let is_due = chosen(&refused);
                count += usize::from(is_due);
                if is_due && !dry_run { journal.drop_refusal(place, &refused) } else { Ok(()) }
            })?;
            Ok(count)
        };
        if dry_run { self.inspect(drop).await } else { self.write(Vec::new(), drop).await }
    }
}

impl Transaction<'_> {
    pub(crate) fn record_refusals(&mut self, batch: &[Refused]) -> Result<(), StoreError> {
        self.lock_refusals()?;
        // Each has a time of its own, so that they keep their order.
        for (now, refused) in (self.now.0..).map(Time).zip(batch) {
            let index = format!("{PLACES}{}", refused.digest(&self.settings.key));
            let place = match self.tables.item(&index)? {
                Some(place) => place,
                None => self.free_place(&refused.caller)?,
            };
            let (first, count) = self.refusal(&place)?.map_or((now, 0), |same| (same.first, same.count));
            let counted = Refused { first, last: now, count: count + 1, ..refused.clone() };
            self.tables.put_item(&place, Some(&encode(&counted)?))?;
            self.tables.put_item(&index, Some(&place))?;
        }
        self.tables.put_item(LATEST, Some(&self.now.0.to_string()))
    }

    /// The next place in the caller's ring, emptied.
    fn free_place(&mut self, caller: &str) -> Result<String, StoreError> {
        let caller = self.settings.key.digest("caller", &[caller.as_bytes()]).to_name();
        let taken = self.tables.item(&format!("{TAKEN}{caller}"))?;
        let taken: usize = taken.map_or(Ok(0), |taken| decode(&taken, "a count of refusals"))?;
        self.tables.put_item(&format!("{TAKEN}{caller}"), Some(&encode(&((taken + 1) % REFUSALS_PER_CALLER_MAX))?))?;
        let place = format!("{REFUSALS}{caller}/{taken}");
        if let Some(oldest) = self.refusal(&place)? {
            self.drop_refusal(&place, &oldest)?;
        }
        Ok(place)
    }

    fn refusal(&mut self, place: &str) -> Result<Option<Refused>, StoreError> {
        self.tables.item(place)?.map(|text| decode(&text, "a refusal")).transpose()
    }

    fn drop_refusal(&mut self, place: &str, refused: &Refused) -> Result<(), StoreError> {
        self.tables.put_item(&format!("{PLACES}{}", refused.digest(&self.settings.key)), None)?;
        self.tables.put_item(place, None)
    }

    fn lock_refusals(&mut self) -> Result<(), StoreError> {
        self.tables.lock(self.settings.key.digest("refusals", &[]))
    }

    pub(crate) fn each_refusal(
        &mut self,
        mut visit: impl FnMut(&mut Self, &str, Refused) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        self.each_item(REFUSALS, &format!("{REFUSALS}~"), |this, place, text| {
            visit(this, place, decode(text, "a refusal")?)
        })
    }
}
