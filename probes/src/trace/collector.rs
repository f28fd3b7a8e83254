//! Sends spans over OTLP.
//!
//! The OTLP crate reads the standard variables, encodes and retries. The HTTP client is ours because
//! only the client sees a partial rejection and the reason for a failure.

use super::exporter::Sink;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{Protocol, RetryPolicy, WithExportConfig, WithHttpConfig};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use prost::Message;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use ureq::http::Uri;
use ureq::tls::{ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};

/// The export stops when no batch is accepted for this long.
const PATIENCE: Duration = Duration::from_secs(3);
const MOST_REQUEST_BYTES: usize = (4 << 20) - 1;

pub(super) struct Collector {
    exporter: opentelemetry_otlp::SpanExporter,
    client: Arc<Client>,
}

#[derive(Debug)]
struct Client {
    agent: ureq::Agent,
    batch: Mutex<Attempts>,
}

/// The attempts to send one batch.
#[derive(Debug, Default)]
struct Attempts {
    deadline: Option<Instant>,
    failure: Option<String>,
    rejection: Option<(u64, String)>,
}

/// `OTEL_EXPORTER_OTLP_TRACES_<name>`, or else the same for all signals.
fn variable(name: &str) -> Option<String> {
    ["TRACES_", ""].iter().find_map(|signal| {
        std::env::var(format!("OTEL_EXPORTER_OTLP_{signal}{name}")).ok().filter(|value| !value.is_empty())
    })
}

fn endpoint() -> Option<Uri> {
    variable("ENDPOINT").as_deref().unwrap_or("http://localhost:4318").trim().parse().ok()
}

impl Collector {
    pub fn host() -> String {
        endpoint().and_then(|endpoint| endpoint.host().map(str::to_owned)).unwrap_or_default()
    }

    /// Scheme, host and port: the rest of an endpoint may hold a secret.
    pub fn address() -> String {
        let endpoint = endpoint().unwrap_or_default();
        let port = endpoint.port_u16().map(|port| format!(":{port}")).unwrap_or_default();
        format!("{}://{}{port}", endpoint.scheme_str().unwrap_or_default(), Self::host())
    }

    pub fn new(resource: &Resource) -> io::Result<Self> {
        if !endpoint().is_some_and(|endpoint| matches!(endpoint.scheme_str(), Some("http" | "https"))) {
            return Err(io::Error::other(
                "OTEL_EXPORTER_OTLP_ENDPOINT is not a URL; write it as http://localhost:4318",
            ));
        }
        let host = Self::host();
        let is_local = host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback());
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).tls_config(tls()?);
        // Spans for this machine must not leave it through a proxy.
        let agent = if is_local { config.proxy(None) } else { config }.build().into();
        let client = Arc::new(Client { agent, batch: Mutex::default() });
        let mut exporter = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .with_timeout(PATIENCE)
            .with_retry_policy(RetryPolicy::recommended().with_max_retries(usize::MAX).with_max_delay(PATIENCE / 8))
            .with_max_request_body_size(MOST_REQUEST_BYTES)
            .with_shared_http_client(client.clone())
            .build()
            .map_err(|reason| {
                io::Error::other(format!(
                    "an OTEL_EXPORTER_OTLP variable cannot be used: {}",
                    crate::redact::text(&reason.to_string())
                ))
            })?;
        exporter.set_resource(resource);
        Ok(Self { exporter, client })
    }
}

/// The system's trusted certificates, or those of the standard variables.
fn tls() -> io::Result<TlsConfig> {
    let unreadable = |name: &str, reason: String| {
        io::Error::other(format!("cannot read OTEL_EXPORTER_OTLP_{name} as PEM: {reason}"))
    };
    let file = |name| {
        variable(name)
            .map(|path| std::fs::read(path).map_err(|reason| unreadable(name, reason.to_string())))
            .transpose()
    };
    let certificates = |name| {
        let in_pem = |pem: Vec<u8>| {
            let found = ureq::tls::parse_pem(&pem)
                .filter_map(|item| if let Ok(PemItem::Certificate(found)) = item { Some(found) } else { None });
            Some(found.collect::<Vec<_>>())
                .filter(|found| !found.is_empty())
                .ok_or_else(|| unreadable(name, "it has no certificate".to_owned()))
        };
        file(name)?.map(in_pem).transpose()
    };
    let key = file("CLIENT_KEY")?
        .map(|pem| PrivateKey::from_pem(&pem).map_err(|reason| unreadable("CLIENT_KEY", reason.to_string())));
    let own = certificates("CLIENT_CERTIFICATE")?
        .zip(key.transpose()?)
        .map(|(chain, key)| ClientCert::new_with_certs(&chain, key));
    let roots =
        certificates("CERTIFICATE")?.map_or(RootCerts::PlatformVerifier, |roots| RootCerts::new_with_certs(&roots));
    #[allow(deprecated, reason = "the successor adds minutes of C to every build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    Ok(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots).client_cert(own).build())
}

impl Sink for Collector {
    fn send(&mut self, spans: Vec<SpanData>) -> Result<Option<(u64, String)>, String> {
        let count = spans.len() as u64;
        *self.client.attempts() = Attempts::default();
        let outcome = futures_executor::block_on(self.exporter.export(spans));
        match (outcome, std::mem::take(&mut *self.client.attempts())) {
            (Ok(()), attempts) => Ok(attempts.rejection),
            (Err(_), Attempts { failure: Some(failure), .. }) => Err(failure),
            // It was never sent, as when one span is above the limit. Others may still go.
            (Err(reason), _) => Ok(Some((count, reason.to_string()))),
        }
    }
}

impl Client {
    fn attempts(&self) -> MutexGuard<'_, Attempts> {
        self.batch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, request: Request<Bytes>, time_left: Duration) -> Result<Response<Bytes>, ureq::Error> {
        let (head, body) = request.into_parts();
        let request =
            self.agent.configure_request(Request::from_parts(head, &body[..])).timeout_global(Some(time_left)).build();
        let (head, mut body) = self.agent.run(request)?.into_parts();
        Ok(Response::from_parts(head, body.read_to_vec()?.into()))
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let mut attempts = self.attempts();
        let deadline = *attempts.deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
        let response = self.post(request, deadline.saturating_duration_since(Instant::now()));
        match &response {
            Ok(response) if response.status().is_success() => {
                let partial = ExportTraceServiceResponse::decode(&response.body()[..])
                    .ok()
                    .and_then(|answer| answer.partial_success);
                let rejection = partial.filter(|partial| partial.rejected_spans > 0);
                attempts.rejection = rejection.map(|partial| {
                    (partial.rejected_spans as u64, format!("it rejected them: {}", partial.error_message))
                });
            }
            Ok(response) => attempts.failure = Some(format!("it answered {}", response.status())),
            Err(ureq::Error::Timeout(_)) => {
                _ = attempts.failure.get_or_insert_with(|| format!("no answer in {PATIENCE:?}"))
            }
            Err(reason) => {
                attempts.failure = Some(format!("{reason}; is a collector for OTLP over HTTP running there?"))
            }
        }
        Ok(response?)
    }
}
