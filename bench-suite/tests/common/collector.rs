//! An OTLP collector on loopback that answers as it is told to.
#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use tiny_http::{Response, Server};

pub struct Received {
    pub path: String,
    pub headers: Vec<String>,
    pub bytes: usize,
    pub export: ExportTraceServiceRequest,
}

pub struct Collector {
    pub endpoint: String,
    server: Arc<Server>,
    thread: Option<JoinHandle<()>>,
}

impl Collector {
    /// `answer` returns a status and a body.
    pub fn start(mut answer: impl FnMut(Received) -> (u16, Vec<u8>) + Send + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let serving = Arc::clone(&server);
        let thread = thread::spawn(move || {
            for mut request in serving.incoming_requests() {
                let mut body = Vec::new();
                request.as_reader().read_to_end(&mut body).unwrap();
                let headers = request.headers().iter().map(|header| header.to_string().to_lowercase()).collect();
                let export = ExportTraceServiceRequest::decode(&body[..]).unwrap();
                let (status, body) =
                    answer(Received { path: request.url().to_owned(), headers, bytes: body.len(), export });
                _ = request.respond(Response::from_data(body).with_status_code(status));
            }
        });
        Self { endpoint: format!("http://{}", server.server_addr()), server, thread: Some(thread) }
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.server.unblock();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

pub fn spans_of(
    export: &ExportTraceServiceRequest,
) -> impl Iterator<Item = &opentelemetry_proto::tonic::trace::v1::Span> {
    export.resource_spans.iter().flat_map(|resource| &resource.scope_spans).flat_map(|scope| &scope.spans)
}
