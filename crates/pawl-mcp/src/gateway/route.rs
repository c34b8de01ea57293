//! Finds the server that a prompt or a resource belongs to.

use std::sync::Arc;

use futures_util::future::join_all;

use super::methods::required;
use super::{Gateway, offers};
use crate::client::Exchange;
use crate::upstream::Upstream;
use crate::wire::error::{Error, METHOD_NOT_FOUND, excerpt};
use crate::wire::message::Answer;
use crate::wire::object::quote;
use crate::wire::protocol::List;

/// The upstreams that have some capability.
pub(super) struct Offering<'a> {
    /// Each with its place in the configuration.
    pub up: Vec<(usize, &'a Upstream)>,
    /// Why the first that is down, and so may have it too, is.
    down: Option<String>,
    /// Those that are still starting, or have come up too late to say what they offer.
    late: Vec<&'a Upstream>,
}

pub(super) async fn offering<'a>(
    upstreams: &'a [Upstream],
    capability: &str,
    exchange: &Exchange,
) -> Result<Offering<'a>, Error> {
    let offers = offers(upstreams, exchange.generation()).await;
    let offers_it = |place: usize| offers[place].as_ref().is_ok_and(|offer| offer.capabilities.has(capability));
    let up: Vec<_> = upstreams.iter().enumerate().filter(|(place, _)| offers_it(*place)).collect();
    let is_late =
        |(upstream, offer): &(&Upstream, &Result<_, _>)| upstream.is_coming() || offer.is_err() && upstream.is_up();
    let late = upstreams.iter().zip(&offers).filter(is_late).map(|(upstream, _)| upstream).collect();
    let down = offers.into_iter().find_map(Result::err);
    if up.is_empty() && down.is_none() {
        return Err(Error::new(
            METHOD_NOT_FOUND,
            format!("Method not found: no server behind Pawl offers {capability}"),
        ));
    }
    Ok(Offering { up, down, late })
}

/// The server that lists `name`. If none does, all that may have it, in order, since a server need not list
/// everything that it serves. Never empty.
pub(super) async fn owners<'a>(
    upstreams: &'a [Upstream],
    list: List,
    name: &str,
    exchange: &Exchange,
) -> Result<Vec<&'a Upstream>, Error> {
    let fits = |upstream: &&Upstream| list != List::Prompts || name.starts_with(upstream.prefix());
    let candidates = |up: Vec<(usize, &'a Upstream)>| Vec::from_iter(up.into_iter().map(|(_, it)| it).filter(fits));
    let mut found = offering(upstreams, list.capability(), exchange).await?;
    // A list goes on without a server that is slow to start. A request that may be meant for it does not.
    let late = Vec::from_iter(found.late.iter().copied().filter(fits));
    if !late.is_empty() {
        if let Some(owner) = lister(&candidates(found.up), list, name).await {
            return Ok(vec![owner]);
        }
        join_all(late.into_iter().map(Upstream::started)).await;
        found = offering(upstreams, list.capability(), exchange).await?;
    }
    let candidates = candidates(found.up);
    match candidates.len() {
        0 => {
            let unknown = || Error::invalid_params(format!("no server behind Pawl has the prompt {}", excerpt(name)));
            Err(found.down.map_or_else(unknown, Error::internal))
        }
        1 => Ok(candidates),
        _ => Ok(lister(&candidates, list, name).await.map_or(candidates, |owner| vec![owner])),
    }
}

/// The first of these that is running and lists `name`.
async fn lister<'a>(candidates: &[&'a Upstream], list: List, name: &str) -> Option<&'a Upstream> {
    let lists: &[List] = if list == List::Prompts { &[List::Prompts] } else { &[List::Resources, List::Templates] };
    for afresh in [false, true] {
        for &list in lists {
            let asking = candidates.iter().map(|upstream| {
                upstream.lists(list, afresh, move |listed| match list {
                    List::Prompts => name.strip_prefix(upstream.prefix()) == Some(listed),
                    List::Templates => could_expand_to(listed, name),
                    _ => listed == name,
                })
            });
            if let Some(place) = join_all(asking).await.into_iter().position(|lists_it| lists_it) {
                return Some(candidates[place]);
            }
        }
    }
    None
}

impl Gateway {
    pub(super) async fn get_prompt(&self, exchange: &Arc<Exchange>) -> Answer {
        let name = &required(&exchange.params, "name")?;
        let upstreams = self.upstreams();
        let owners = owners(&upstreams, List::Prompts, name, exchange).await?;
        first_success(owners, |upstream| async move {
            upstream.relay(exchange, &[("name", Some(&own_name(upstream, name)))]).await
        })
        .await
    }

    pub(super) async fn read_resource(&self, exchange: &Arc<Exchange>) -> Answer {
        let upstreams = self.upstreams();
        let owners = owners(&upstreams, List::Resources, &required(&exchange.params, "uri")?, exchange).await?;
        first_success(owners, |upstream| upstream.relay(exchange, &[])).await
    }

    pub(super) async fn complete(&self, exchange: &Arc<Exchange>) -> Answer {
        let reference = &exchange.params.object("ref");
        let is_prompt = reference.string("type").as_deref() == Some("ref/prompt");
        let list = if is_prompt { List::Prompts } else { List::Resources };
        let name = &required(reference, list.key())
            .map_err(|_| Error::invalid_params("ref must name a prompt or a resource"))?;
        let upstreams = self.upstreams();
        let owners = owners(&upstreams, list, name, exchange).await?;
        let answer = first_success(owners, |upstream| async move {
            let reference =
                if is_prompt { reference.view().with("name", own_name(upstream, name)) } else { reference.view() };
            upstream.relay(exchange, &[("ref", Some(&reference.text()))]).await
        });
        match answer.await {
            // The client was promised completions by another server, and must not conclude that there are none at all.
            Err(error)
                if error.code() == Some(METHOD_NOT_FOUND)
                    && offering(&upstreams, "completions", exchange).await.is_ok() =>
            {
                Ok(r#"{"completion":{"values":[]}}"#.into())
            }
            answer => answer,
        }
    }
}

/// A prompt's name as its server knows it, as JSON text.
fn own_name(upstream: &Upstream, name: &str) -> String {
    quote(name.strip_prefix(upstream.prefix()).unwrap_or(name))
}

/// The first success, or else the first error.
pub(super) async fn first_success<'a, T, F: Future<Output = Result<T, Error>>>(
    owners: Vec<&'a Upstream>,
    attempt: impl Fn(&'a Upstream) -> F,
) -> Result<T, Error> {
    let mut first = None;
    for upstream in owners {
        match attempt(upstream).await {
            Ok(success) => return Ok(success),
            Err(error) => first.get_or_insert(error),
        };
    }
    Err(first.unwrap_or_else(|| Error::invalid_params("no server behind Pawl has this")))
}

/// Whether `uri` has the template's fixed parts, in order. The server itself judges what stands between them.
fn could_expand_to(template: &str, uri: &str) -> bool {
    let mut fixed = template.split(['{', '}']).step_by(2);
    let Some(rest) = uri.strip_prefix(fixed.next().unwrap_or_default()) else { return false };
    let fixed: Vec<_> = fixed.collect();
    let Some((last, middle)) = fixed.split_last() else { return rest.is_empty() };
    middle.iter().try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)).is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_matched_by_its_fixed_parts() {
        for (template, uri, expected) in [
            ("a://{id}/data", "a://1/data", true),
            ("a://{id}/data", "a://{id}/data", true),
            ("a://{id}/data", "a://1/other", false),
            ("a://{x}/b/{y}{?q}", "a://1/b/2?q=3", true),
            ("a://{x}/b/{y}", "a://1/c/2", false),
            ("a://{id}", "b://1", false),
            ("a://fixed", "a://fixed/more", false),
        ] {
            assert_eq!(could_expand_to(template, uri), expected, "{template} {uri}");
        }
    }
}
