//! The one HTTP client, for the watchdog's receivers and for D1. Addresses may be secrets, so no error quotes one.

mod forward;
mod proxy;

use std::sync::Arc;
use std::time::Duration;

use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, ProxyProtocol};

pub struct Client {
    pub agent: Agent,
    /// The variable that names the proxy in use.
    proxy: Option<&'static str>,
}

/// For requests to the host of `address`.
pub fn client(address: &str, timeout: Duration) -> Result<Client, String> {
    let uri: Uri = address.parse().map_err(|_| "has an address that is not valid".to_owned())?;
    let (variable, proxy) = proxy::choose(&uri, |name| std::env::var(name).ok())?.unzip();
    let is_tls = uri.scheme_str() == Some("https");
    let system = if is_tls { rustls_native_certs::load_native_certs().certs } else { Vec::new() };
    let roots: Vec<_> = system.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    // `ring` has no post-quantum key exchange; the provider that has is a long C build.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::new_with_certs(&roots));
    let config = Agent::config_builder()
        .timeout_global(Some(timeout))
        // A redirect would turn the POST into a GET, and look like a delivery.
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("runwatch/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build());
    let agent = match proxy {
        Some(proxy) if !is_tls && proxy.protocol() == ProxyProtocol::Http => {
            forward::agent(config.proxy(None).max_idle_connections(0).build(), proxy)
        }
        proxy => config.proxy(proxy).build().into(),
    };
    Ok(Client { agent, proxy: variable })
}

impl Client {
    /// Follows what is said of a request.
    pub fn route(&self) -> String {
        self.proxy.map(|name| format!(" (through the proxy in {name})")).unwrap_or_default()
    }

    /// Ends a sentence about a request.
    pub fn failure(&self, error: &ureq::Error) -> String {
        failure(error) + &self.route()
    }
}

fn failure(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => "timed out".to_owned(),
        ureq::Error::ConnectProxyFailed(why) => format!("failed: {why}"),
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
