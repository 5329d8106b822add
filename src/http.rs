//! The one HTTP client, for the watchdog's receivers and for D1. Addresses may be secrets, so no error quotes one.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::blocking::RequestBuilder;
use reqwest::{Method, Proxy, redirect};

/// Sends HTTP requests to one address, through the proxy that the environment names for it.
pub struct Client {
    client: reqwest::blocking::Client,
    address: String,
    timeout: Duration,
    /// The environment variable that names the proxy in use.
    proxy_variable: Option<&'static str>,
}

impl Client {
    /// An error is a clause to follow the name of what is at `address`.
    pub fn new(address: &str, timeout: Duration) -> Result<Self, String> {
        let uri: Uri = address.parse().map_err(|_| "has an address that is not valid")?;
        let (proxy_variable, proxy) = proxy_for(&uri)?.unzip();
        let mut roots = rustls::RootCertStore::empty();
        if uri.scheme_str() == Some("https") || proxy.is_some() {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }

        let tls = rustls::ClientConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| format!("cannot be reached: {error}"))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let builder = reqwest::blocking::Client::builder()
            .tls_backend_preconfigured(tls)
            // A redirect would turn the POST into a GET, and look like a delivery.
            .redirect(redirect::Policy::none())
            .user_agent(concat!("runwatch/", env!("CARGO_PKG_VERSION")));
        let builder = match proxy {
            Some(proxy) => builder.proxy(proxy),
            None => builder.no_proxy(),
        };
        let client = builder.build().map_err(|error| format!("cannot be reached: {error}"))?;
        Ok(Self { client, address: address.to_owned(), timeout, proxy_variable })
    }

    pub fn get(&self) -> RequestBuilder {
        self.request(Method::GET)
    }

    pub fn post(&self, json: &str) -> RequestBuilder {
        self.request(Method::POST).header("Content-Type", "application/json").body(json.to_owned())
    }

    /// A timeout on the request, unlike one on the client, also bounds a body that trickles in.
    fn request(&self, method: Method) -> RequestBuilder {
        self.client.request(method, &self.address).timeout(self.timeout)
    }

    /// A remark for the end of a message about a request. It is empty unless a proxy is in use.
    pub fn route(&self) -> String {
        let remark = |name| format!(" (through the proxy in {name})");
        self.proxy_variable.map(remark).unwrap_or_default()
    }

    /// Says why a request failed, as a clause to follow "the request".
    pub fn failure(&self, error: &(dyn Error + 'static)) -> String {
        format!("{}{}", describe(error), self.route())
    }
}

/// The cryptography for every TLS connection, those to PostgreSQL included.
#[allow(deprecated, reason = "the provider with post-quantum key exchange needs a long C build")]
pub fn tls_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Goes down to the innermost cause, since the outer errors quote the address.
fn describe(error: &(dyn Error + 'static)) -> String {
    let (request, io) = (error.downcast_ref::<reqwest::Error>(), error.downcast_ref::<io::Error>());
    let cause = io.and_then(io::Error::get_ref).map(|inner| inner as _).or(error.source());
    match (request, cause, io) {
        (Some(request), ..) if request.is_timeout() => "timed out".to_owned(),
        (Some(request), ..) if request.is_dns() => "failed: its host was not found".to_owned(),
        _ if error.is::<rustls::Error>() => {
            "failed: TLS, or its certificate, was not accepted".to_owned()
        }
        (_, Some(cause), _) => describe(cause),
        (Some(_), ..) => "failed: no valid HTTP answer came".to_owned(),
        (.., Some(io)) => format!("failed: {}", io.kind()),
        _ => format!("failed: {error}"),
    }
}

/// The proxy that curl would use for `uri`, and the variable that names it.
///
/// reqwest would read the variables differently: it prefers upper case, and sends a request
/// directly when it cannot parse the proxy's address.
fn proxy_for(uri: &Uri) -> Result<Option<(&'static str, Proxy)>, String> {
    let value = |name: &str| std::env::var(name).ok().filter(|text| !text.is_empty());
    let first_set = |names: &[&'static str]| names.iter().find_map(|it| Some((*it, value(it)?)));
    // Not HTTP_PROXY, which under CGI is a request's own header.
    let named = match uri.scheme_str() {
        Some("https") => first_set(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
        _ => first_set(&["http_proxy", "all_proxy", "ALL_PROXY"]),
    };
    let Some((variable, address)) = named else { return Ok(None) };
    let exempt = value("no_proxy").or(value("NO_PROXY")).unwrap_or_default();
    let exempt = exempt.replace([' ', '\t'], ",");
    let intercept =
        |proxy: &str, exempt: &str| Matcher::builder().all(proxy).no(exempt).build().intercept(uri);
    if exempt == "*" || intercept("any-proxy", &exempt).is_none() {
        return Ok(None);
    }
    let address = address.trim().trim_end_matches('/');
    let proxy = intercept(address, "").and_then(|proxy| {
        let has_port = proxy.uri().port().is_some() || proxy.uri().scheme_str() == Some("https");
        let scheme = if address.contains("://") { "" } else { "http://" };
        Proxy::all(format!("{scheme}{address}{}", if has_port { "" } else { ":1080" })).ok()
    });
    let proxy =
        proxy.ok_or_else(|| format!("cannot be reached: {variable} is not a proxy's address"))?;
    Ok(Some((variable, proxy)))
}
