//! The one HTTP client, for the watchdog's receivers and for D1. Addresses may be secrets, so no error quotes one.

use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

pub fn agent(address: &str, timeout: Duration) -> Agent {
    let is_tls = address.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"));
    let system = if is_tls { rustls_native_certs::load_native_certs().certs } else { Vec::new() };
    let roots: Vec<_> = system.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    // `ring` has no post-quantum key exchange; the provider that has is a long C build.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::new_with_certs(&roots));
    Agent::config_builder()
        .timeout_global(Some(timeout))
        // A redirect would turn the POST into a GET, and look like a delivery.
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("runwatch/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build())
        .build()
        .into()
}

/// Ends a sentence about a request.
pub fn failure(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => "timed out".to_owned(),
        ureq::Error::HostNotFound => "failed: its host was not found".to_owned(),
        ureq::Error::Io(error)
            if error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) =>
        {
            "failed: TLS, or its certificate, was not accepted".to_owned()
        }
        ureq::Error::Io(error) => format!("failed: {}", error.kind()),
        _ => "failed: no valid HTTP answer came".to_owned(),
    }
}
