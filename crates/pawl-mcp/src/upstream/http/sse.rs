//! The HTTP+SSE transport of 2024-11-05: one stream carries all that the server says, and names the address to post to.

use std::sync::Arc;

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Response, StatusCode, Url};
use tokio::time::{sleep, timeout};

use super::stream::Opened;
use super::{Endpoint, cause};
use crate::limits::{PATIENCE, STOP_WAIT};
use crate::upstream::connection::Connection;
use crate::wire::events::Events;
use crate::wire::headers::JSON;

/// Whether this is how such a server turns down a post to its stream's address. A stateless server's 400 is JSON.
pub(super) fn may_be_sse(response: &Response) -> bool {
    let is_json = |kind: &HeaderValue| kind.as_bytes().starts_with(JSON.as_bytes());
    match response.status() {
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => true,
        StatusCode::BAD_REQUEST => !response.headers().get(CONTENT_TYPE).is_some_and(is_json),
        _ => false,
    }
}

impl Endpoint {
    /// Opens the stream, and posts where it says from now on. The error is the stream's refusal, if it wants a sign-in.
    pub(super) async fn open_sse(&self, connection: &Arc<Connection>) -> Result<(), Option<Response>> {
        let mut response = match timeout(PATIENCE, self.get(None)).await {
            Ok(Opened::Stream(response)) => response,
            Ok(Opened::Refused(response)) if response.status() == StatusCode::UNAUTHORIZED => {
                return Err(Some(response));
            }
            _ => return Err(None),
        };
        let mut events = Events::new(connection.server.limits);
        let first = async {
            while events.endpoint.is_none() {
                events.push(&response.chunk().await.ok()??, |text| connection.receive(text, None));
            }
            events.endpoint.take()
        };
        let named = timeout(PATIENCE, first).await.ok().flatten().ok_or(None)?;
        let url = self.url.lock().clone();
        // Posts carry the server's credentials.
        let Some(posts) = url.join(named.trim()).ok().filter(|posts: &Url| posts.origin() == url.origin()) else {
            connection
                .warn("names another origin for its messages, to which Pawl sends nothing; use that origin in its url");
            return Err(None);
        };
        self.sse_posts.get_or_init(|| posts);
        tokio::spawn(listen(connection.clone(), response, events));
        Ok(())
    }
}

/// The session lasts as long as the stream, which cannot be resumed.
async fn listen(connection: Arc<Connection>, mut response: Response, mut events: Events) {
    let reading = async {
        loop {
            match response.chunk().await {
                Ok(Some(bytes)) => events.push(&bytes, |text| connection.receive(text, None)),
                Ok(None) => return "closed its stream before it answered".to_owned(),
                Err(error) => return format!("broke the connection before it answered: {}", cause(error)),
            }
        }
    };
    let unwanted = async {
        connection.retired().await;
        while connection.pending.lock().has_calls() {
            sleep(STOP_WAIT).await;
        }
    };
    let why = tokio::select! { why = reading => why, () = unwanted => "was stopped before it answered".to_owned() };
    connection.close(&connection.server.describe(why));
}
