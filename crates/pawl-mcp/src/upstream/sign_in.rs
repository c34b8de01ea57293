//! What a server's sign-in means for the rest of it. Only a server with a `url` has one.

use std::sync::Arc;

use super::Upstream;
use super::server::Server;

#[cfg(feature = "http")]
impl Server {
    pub(super) fn account(&self) -> Option<Arc<str>> {
        self.credentials.as_ref()?.account()
    }

    pub(super) fn has_token(&self) -> bool {
        self.credentials.as_ref().is_some_and(|credentials| credentials.revision().is_some())
    }

    pub(super) fn hide_tokens(&self, text: String) -> String {
        match &self.credentials {
            Some(credentials) => credentials.hide(text),
            None => text,
        }
    }
}

#[cfg(feature = "http")]
impl Upstream {
    /// Lists its tools as soon as somebody signs in, so that a gateway's clients hear of them without a restart.
    pub(super) fn await_login(&self) {
        let Some(credentials) = self.server().credentials.clone().filter(|_| self.wait_limit().is_some()) else {
            return;
        };
        let (inner, before) = (Arc::downgrade(&self.0), credentials.revision());
        let watch = crate::task::Task::spawn(async move {
            while credentials.revision() == before {
                tokio::time::sleep(crate::limits::LOGIN_POLL).await;
            }
            if let Some(upstream) = inner.upgrade().map(Self) {
                upstream.0.connections.forgive();
                upstream.0.tools.forgive();
                tokio::spawn(upstream.prepare());
            }
        });
        *self.0.login_watch.lock() = Some(watch);
    }
}

#[cfg(not(feature = "http"))]
impl Server {
    pub(super) fn account(&self) -> Option<Arc<str>> {
        None
    }

    pub(super) fn has_token(&self) -> bool {
        false
    }

    pub(super) fn hide_tokens(&self, text: String) -> String {
        text
    }
}

#[cfg(not(feature = "http"))]
impl Upstream {
    pub(super) fn await_login(&self) {}
}
