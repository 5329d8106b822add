//! An HTTP server on loopback.

use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::read_request;

/// A stand-in for a receiver of notices, which records every request.
pub struct Receiver {
    /// With no scheme and no path.
    pub host: String,
    pub address: String,
    pub requests: Arc<Mutex<Vec<(String, String)>>>,
}

impl Receiver {
    /// Answers with each of `statuses`, then with 200. For 0 it sends no answer, and 429 comes with a
    /// `Retry-After` of five minutes.
    pub fn start(statuses: &[u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (log, statuses) = (Arc::clone(&requests), statuses.to_vec());
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for (stream, status) in
                listener.incoming().zip(statuses.into_iter().chain(std::iter::repeat(200)))
            {
                let mut stream = stream.unwrap();
                let request = read_request(&stream);
                log.lock().unwrap().push(request);
                let rest = if status == 429 { "Retry-After: 300\r\n" } else { "" };
                match status {
                    0 => unanswered.push(stream),
                    _ => write!(stream, "HTTP/1.1 {status} X\r\n{rest}Connection: close\r\n\r\nsaid of /hooks/s3cret").unwrap(),
                }
            }
        });
        Self { address: format!("http://{host}/hooks/s3cret"), host, requests }
    }

    pub fn heads(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|(head, _)| head.clone()).collect()
    }

    pub fn bodies(&self) -> Value {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .map(|(_, body)| serde_json::from_str::<Value>(body).unwrap())
            .collect()
    }

    /// Its entry in a configuration.
    pub fn entry(&self, kind: &str) -> String {
        let key = if kind == "pagerduty" { "routing_key = 'k3y'" } else { "" };
        format!("[[watch.receivers]]\nkind = '{kind}'\nurl = '{}'\n{key}\n", self.address)
    }
}
