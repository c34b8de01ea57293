//! Sends the outbox's notices to their webhooks and commands, at least once each.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use pawl_config::{Channel, Notification};
use pawl_core::{Json, Raw, Scope, cut, result};
use pawl_engine::Notice;
use pawl_engine::outbox::Receiver;
use pawl_engine::store::Topic;
use pawl_engine::{Engine, Outcome, StoreError};
use pawl_text::escape;
use tokio::time::sleep;

use crate::limits::{
    NOTICE_FLUSH_WAIT, NOTICE_LEASE, NOTICE_POLL_INTERVAL, NOTICE_RETRY_MAX, NOTICE_TIMEOUT, NOTICE_TRIES_MAX,
};
use crate::{slack, warn};

/// Any number of processes may run one on the same store.
pub struct Notifier {
    engine: Engine,
    receivers: Arc<[Receiver]>,
    channels: Vec<Channel>,
    inbox_url: String,
}

impl Notifier {
    /// `inbox_url` is where people reach the page.
    pub fn new(engine: Engine, notifications: Vec<Notification>, inbox_url: &str) -> Self {
        let (mut receivers, mut channels) = (Vec::<Receiver>::new(), Vec::new());
        for Notification { mut on, channel } in notifications {
            on.sort();
            // A receiver keeps its queue when its address is corrected, and when others are added after it.
            let (states, alike) = (on.iter().map(ToString::to_string), receivers.iter().filter(|other| other.on == on));
            let name = format!("{}-{}", states.collect::<Vec<_>>().join("-"), alike.count());
            receivers.push(Receiver { name, on, takes_updates: matches!(channel, Channel::Slack { .. }) });
            channels.push(channel);
        }
        Self { engine, receivers: receivers.into(), channels, inbox_url: inbox_url.trim_end_matches('/').to_owned() }
    }

    /// Sends notices as they come, for ever.
    pub async fn run(self) {
        let keep_sending = async |at: usize| {
            let mut news = self.engine.journal.subscribe(Topic::NOTICES);
            loop {
                if !self.send_next(at).await.unwrap_or(false) {
                    let due = async {
                        let due_in = self.engine.outbox.next_due(&self.receivers[at].name).await.unwrap_or_default();
                        sleep(due_in.max(NOTICE_POLL_INTERVAL)).await;
                    };
                    news.wait(due, sleep(NOTICE_POLL_INTERVAL)).await;
                }
            }
        };
        join_all((0..self.channels.len()).map(keep_sending)).await;
    }

    /// Sends what is due, for a moment at most. The rest stays in the outbox.
    pub async fn flush(&self) {
        let send_all = async |at| while self.send_next(at).await.unwrap_or(false) {};
        _ = tokio::time::timeout(NOTICE_FLUSH_WAIT, join_all((0..self.channels.len()).map(send_all))).await;
    }

    /// False if nothing was due.
    async fn send_next(&self, at: usize) -> Result<bool, StoreError> {
        let Some(notice) = self.engine.outbox.take_notice(&self.receivers, at, NOTICE_LEASE).await? else {
            return Ok(false);
        };
        let mut retry = None;
        if let Err(why) = self.send(at, &notice).await {
            retry = retry_after(notice.tries);
            let what =
                format!("[[notify]] number {} was not notified that {} is {}", at + 1, notice.action, notice.state);
            let why = cut(&self.engine.journal.masker().text(why.trim()));
            match retry {
                Some(_) if notice.tries > 1 => {}
                Some(_) => warn(&format!("{what}, and will be tried again: {why}")),
                None => warn(&format!("{what}, and was dropped after {} tries: {why}", notice.tries)),
            }
        }
        self.engine.outbox.return_notice(&self.receivers[at].name, notice, retry).await.map(|()| true)
    }

    async fn send(&self, at: usize, notice: &Notice) -> Result<(), String> {
        let (engine, url) = (&self.engine, self.url_of(notice));
        let action = async || self.action(notice).await.map_err(|error| error.to_string());
        let outcome = match &self.channels[at] {
            Channel::Http(request) => {
                request.send(&Scope::default().with("action", &action().await?), NOTICE_TIMEOUT).await
            }
            Channel::Command(program) => {
                program.run(&Scope::default().with("action", &action().await?), NOTICE_TIMEOUT).await
            }
            Channel::Slack { api, channel } => {
                let is_news = self.receivers[at].is_news(notice);
                return Box::pin(slack::deliver(engine, (api, channel), notice, is_news, &url)).await;
            }
            Channel::SlackWebhook(hook) => {
                return Box::pin(slack::deliver_to_webhook(engine, hook, notice, &url)).await;
            }
        };
        match outcome {
            Outcome::Done(_) => Ok(()),
            Outcome::InputRequired(asked) => Err(asked.question),
            Outcome::Failed(answer) | Outcome::Rejected(answer) => Err(result::text(&answer)),
            Outcome::Unsent(why) | Outcome::Unknown(why) => Err(why),
        }
    }

    fn url_of(&self, notice: &Notice) -> String {
        format!("{}/#/actions/{}", self.inbox_url, notice.action)
    }

    /// The action as commands print it, in the state that is being told of.
    async fn action(&self, notice: &Notice) -> Result<Json, StoreError> {
        let report = self.engine.journal.report(&notice.action).await?;
        let own = Json::object([
            ("state", notice.state.to_string().into()),
            ("state_now", report.action.state.to_string().into()),
            ("ask", escape(&report.ask()).into()),
            ("why", escape(&report.why().unwrap_or_default()).into()),
            ("url", self.url_of(notice).into()),
            ("notice", format!("{}-{}", notice.action, notice.version).into()),
        ]);
        let shown = Raw::of(&report).to_json();
        let others = shown.members().iter().filter(|(name, _)| own.get(name).is_none());
        Ok(Json::Object(others.chain(own.members()).cloned().collect()))
    }
}

fn retry_after(tries: u32) -> Option<Duration> {
    (tries < NOTICE_TRIES_MAX).then(|| Duration::from_secs(1 << tries.saturating_sub(1)).min(NOTICE_RETRY_MAX))
}

#[cfg(test)]
mod tests {
    #[test]
    fn retries_slow_down_and_end() {
        let waits: Vec<_> = (1..100).map_while(super::retry_after).map(|wait| wait.as_secs()).collect();
        assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 3600, 3600, 3600]);
    }
}
