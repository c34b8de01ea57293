//! What to change in a request that a server has refused for its form.
//!
//! Servers behind one API differ, as do the models of one provider, and none says beforehand what it takes. A refused
//! request is not billed. No change is undone, and none touches what Pawl itself checks.

use super::failure::Failure;
use crate::limits::REPLY_TOKENS_DEFAULT;
use crate::model::wire::{Api, Question};

/// The same question in another form, if the refusal names a part that can be changed.
pub(super) fn after<'a>(failure: &Failure, asked: &Question<'a>, may_change_api: bool) -> Option<Question<'a>> {
    let complaint = failure.complaint()?;
    let names = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
    let (mut next, api) = (*asked, asked.dialect.api);
    let is_news = |next: &Question<'_>| next.body() != asked.body();
    let may_lower_limit = asked.request.is_limit_raised && asked.max_tokens > REPLY_TOKENS_DEFAULT;
    let lowered = Question { max_tokens: (asked.max_tokens / 2).max(REPLY_TOKENS_DEFAULT), ..next };

    if failure.is_overflow() {
        // Servers count the reply's limit toward the context. Ollama is asked for a longer one instead.
        return (may_lower_limit && api != Api::Ollama).then_some(lowered);
    } else if api == Api::Chat && may_change_api && names(&["v1/responses", "responses api"]) {
        next.dialect.api = Api::Responses;
    } else if api == Api::Chat && !asked.dialect.completion_tokens && names(&["max_completion_tokens"]) {
        next.dialect.completion_tokens = true;
    } else if api == Api::Responses
        && asked.dialect.encrypted_reasoning
        && names(&["encrypted content is not supported"])
    {
        next.dialect.encrypted_reasoning = false;
    } else if may_lower_limit && names(&["token"]) {
        next = lowered;
    } else if names(&["schema", "grammar", "response_format", "output_config", "output_format", "output format"])
        && is_news(&Question { holds_to_schema: false, ..next })
    {
        next.holds_to_schema = false;
    } else if names(&["signature", "encrypted", "reasoning", "thinking", "not persisted"])
        && !failure.is_server_error()
        && is_news(&Question { replays: false, ..next })
    {
        // Signed reasoning goes stale when the account, the prompt or the tools change.
        next.replays = false;
    } else {
        return None;
    }
    Some(next)
}
