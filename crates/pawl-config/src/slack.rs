//! `[slack]`, and the notifications that go there.

use crate::config::Config;
use crate::document::Node;
use crate::error::Result;
use crate::keys;
use crate::notify::Channel;
use crate::secrecy::Place;
use crate::variables::{Resolver, is_private};

const API: &str = "https://slack.com/api";

/// Where Slack's methods are called, and as which bot.
#[derive(Clone, PartialEq)]
pub struct SlackApi {
    pub url: String,
    pub token: String,
}

/// All that a server needs to take clicks.
#[derive(Clone, PartialEq)]
pub struct SlackApp {
    pub api: SlackApi,
    pub signing_secret: String,
}

pub(crate) fn is_member_id(id: &str) -> bool {
    id.starts_with(['U', 'W']) && id.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

fn api(table: Node<'_>, resolver: &mut Resolver<'_>) -> Result<SlackApi> {
    let token = resolver.filled(table.only(keys::SLACK)?.need("token")?)?.trim().to_owned();
    let Some(written) = table.get("api") else { return Ok(SlackApi { url: API.into(), token }) };
    let (missing, url) = (resolver.missing.len(), resolver.public(written)?);
    if !is_private(&url) {
        resolver.reject(written, missing, "`api` must begin with https://.")?;
    }
    Ok(SlackApi { url: url.trim_end_matches('/').to_owned(), token })
}

pub(crate) fn app(table: Node<'_>, resolver: &mut Resolver<'_>) -> Result<SlackApp> {
    let api = api(table, resolver)?;
    Ok(SlackApp { api, signing_secret: resolver.filled(table.need("signing_secret")?)?.trim().to_owned() })
}

/// The `slack` of one `[[notify]]`. The inner error is a variable that it lacks.
pub(crate) fn channel(table: Node<'_>, config: &Config, outer: &mut Resolver<'_>) -> Result<Result<Channel>> {
    let mut resolver = config.resolver();
    let channel = match (table.only(keys::NOTIFY_SLACK)?.get("channel"), table.get("webhook")) {
        (Some(channel), None) => {
            let why = "`channel` needs the table [slack], with the app's `token` and `signing_secret`.";
            let api = api(config.root().get("slack").ok_or_else(|| channel.error(why))?, &mut resolver)?;
            Channel::Slack { api, channel: resolver.public(channel)? }
        }
        (None, Some(webhook)) => {
            let url = resolver.text_at(webhook, Place::Secret)?;
            if !is_private(&url) {
                resolver.reject(webhook, 0, "`webhook` must begin with https://.")?;
            }
            Channel::SlackWebhook(url)
        }
        _ => return Err(table.error("`slack` needs either `channel` or `webhook`.")),
    };
    let made = resolver.complete().map(|()| channel);
    outer.values.extend(resolver.values);
    let known = Vec::from_iter(outer.missing.iter().map(ToString::to_string));
    outer.missing.extend(resolver.missing.into_iter().filter(|error| !known.contains(&error.to_string())));
    Ok(made)
}
