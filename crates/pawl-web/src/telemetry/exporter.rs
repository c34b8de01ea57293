//! Posts spans to an OTLP collector, as OpenTelemetry's usual variables say.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use pawl_engine::StageRecord;
use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};

use crate::limits::{SPANS_QUEUED_MAX, SPANS_TIMEOUT};
use crate::warn;

pub(super) struct Exporter {
    client: Client,
    url: Url,
    resource: Vec<(String, String)>,
    queued: Mutex<Vec<StageRecord>>,
    /// Held while a batch is on its way, so that the last flush waits for it.
    posting: tokio::sync::Mutex<()>,
    failing: AtomicBool,
}

/// `name=value,…`, with values percent-encoded.
fn pairs(text: Option<String>) -> Vec<(String, String)> {
    let pair = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        Some((name.trim().to_owned(), percent_decode_str(value.trim()).decode_utf8_lossy().into_owned()))
    };
    text.unwrap_or_default().split(',').filter_map(pair).collect()
}

impl Exporter {
    /// `None` if no collector is named. An error never quotes a value, which may be a secret.
    pub(super) fn new(variable: &dyn Fn(&str) -> Option<String>) -> Result<Option<Self>, String> {
        let variable = |name: &str| variable(&format!("OTEL_{name}")).filter(|value| !value.trim().is_empty());
        let is = |name, word| variable(name).is_some_and(|value| value.trim().eq_ignore_ascii_case(word));
        let setting =
            |name| variable(&format!("EXPORTER_OTLP_TRACES_{name}")).or(variable(&format!("EXPORTER_OTLP_{name}")));
        let base =
            variable("EXPORTER_OTLP_ENDPOINT").map(|base| format!("{}/v1/traces", base.trim().trim_end_matches('/')));
        let url = variable("EXPORTER_OTLP_TRACES_ENDPOINT").or(base);
        let Some(url) = url.filter(|_| !is("SDK_DISABLED", "true") && !is("TRACES_EXPORTER", "none")) else {
            return Ok(None);
        };
        if setting("PROTOCOL").is_some_and(|protocol| protocol.trim() == "grpc") {
            return Err(
                "Pawl speaks OTLP over HTTP. Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and port 4318".into()
            );
        }
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("the OTLP endpoint must be an http:// or https:// URL")?;
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"))]);
        for (name, value) in pairs(setting("HEADERS")) {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            headers.extend([header.ok_or("OTEL_EXPORTER_OTLP_HEADERS holds a header that HTTP does not allow")?]);
        }
        let mut resource = pairs(variable("RESOURCE_ATTRIBUTES"));
        let named = resource.extract_if(.., |(name, _)| name == "service.name").last().map(|(_, name)| name);
        resource.push(("service.name".into(), variable("SERVICE_NAME").or(named).unwrap_or("pawl".into())));
        let client = pawl_http::client(&url, pawl_http::Versions::Http1And2)?.default_headers(headers);
        // Spans are posted once, so a kept connection that the collector has just closed would lose them.
        let client = client.pool_max_idle_per_host(0).timeout(SPANS_TIMEOUT).build().map_err(pawl_http::cause)?;
        let (queued, posting, failing) = Default::default();
        Ok(Some(Self { client, url, resource, queued, posting, failing }))
    }

    pub(super) fn queue(&self, record: StageRecord) {
        let mut queued = self.queued.lock();
        if queued.len() < SPANS_QUEUED_MAX && record.trace.as_ref().is_some_and(|trace| trace.sampled) {
            queued.push(record);
        }
    }

    /// Posts what is queued, once. A run of failures is told of once.
    pub(super) async fn flush(&self) {
        let _posting = self.posting.lock().await;
        let batch = std::mem::take(&mut *self.queued.lock());
        if batch.is_empty() {
            return;
        }
        let posted = self.client.post(self.url.clone()).body(super::otlp::request(&self.resource, &batch)).send().await;
        let failure = match posted {
            Ok(answer) if answer.status().is_success() => return self.failing.store(false, Ordering::Relaxed),
            Ok(answer) => format!("answered {}", answer.status()),
            Err(error) => format!("cannot be reached ({})", error.without_url()),
        };
        if !self.failing.swap(true, Ordering::Relaxed) {
            warn(&format!("spans are being dropped, because the OTLP collector {failure}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use pawl_engine::{Stage, Trace};

    use super::*;

    #[test]
    fn a_full_queue_drops_spans() {
        let endpoint = |name: &str| name.ends_with("ENDPOINT").then(|| "http://127.0.0.1/never-posted".to_owned());
        let exporter = Exporter::new(&endpoint).unwrap().unwrap();
        for queued in 1..SPANS_QUEUED_MAX * 10 {
            exporter.queue(StageRecord {
                stage: Stage::Call,
                trace: Some(Trace { trace_id: [1; 16], span_id: [1; 8], sampled: true, state: None }),
                parent: None,
                began: std::time::UNIX_EPOCH,
                took: Default::default(),
                tool: None,
                caller: String::new(),
                action: None,
                state: None,
                reason: None,
                replayed: false,
            });
            assert_eq!(exporter.queued.lock().len(), queued.min(SPANS_QUEUED_MAX));
        }
    }
}
