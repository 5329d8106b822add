//! HTTP for the webhook and the ping. Their addresses are secrets, so no error quotes one.

use std::sync::Arc;

use ureq::Agent;
use ureq::http::Response;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::config::Address;
use crate::model::*;

pub fn post(address: &Address, json: &str, timeout: Span) -> Result<(), String> {
    check(
        agent(address, timeout).post(address.secret()).content_type("application/json").send(json),
    )
}

pub fn get(address: &Address, timeout: Span) -> Result<(), String> {
    check(agent(address, timeout).get(address.secret()).call())
}

fn agent(address: &Address, timeout: Span) -> Agent {
    let is_tls =
        address.secret().get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"));
    let system = if is_tls { rustls_native_certs::load_native_certs().certs } else { Vec::new() };
    let roots: Vec<_> = system.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    // `ring` has no post-quantum key exchange; the provider that has is a long C build.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::new_with_certs(&roots));
    Agent::config_builder()
        .timeout_global(Some(timeout.as_duration()))
        // A redirect would turn the POST into a GET, and look like a delivery.
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("runwatch/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build())
        .build()
        .into()
}

fn check(response: Result<Response<ureq::Body>, ureq::Error>) -> Result<(), String> {
    match response {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(format!("was answered with HTTP {}", response.status().as_u16())),
        Err(ureq::Error::Timeout(_)) => Err("timed out".to_owned()),
        Err(ureq::Error::HostNotFound) => Err("failed: its host was not found".to_owned()),
        Err(ureq::Error::Io(error))
            if error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) =>
        {
            Err("failed: TLS, or its certificate, was not accepted".to_owned())
        }
        Err(ureq::Error::Io(error)) => Err(format!("failed: {}", error.kind())),
        Err(_) => Err("failed: no valid HTTP answer came".to_owned()),
    }
}
