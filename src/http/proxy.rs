//! Which proxy a request takes. The variables mean what they mean to curl.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::Proxy;
use ureq::http::Uri;

/// With the name of the variable that gives it.
pub fn choose(
    uri: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<(&'static str, Proxy)>, String> {
    let first = |names: &[&'static str]| {
        names.iter().find_map(|name| Some((*name, variable(name).filter(|text| !text.is_empty())?)))
    };
    // Not HTTP_PROXY, which under CGI is a request's own header.
    let named = match uri.scheme_str() {
        Some("https") => first(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
        _ => first(&["http_proxy", "all_proxy", "ALL_PROXY"]),
    };
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_exempt =
        first(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_listed(host, &list));
    let proxy = |(name, text): (&'static str, String)| {
        parse(text.trim())
            .map(|proxy| (name, proxy))
            .ok_or_else(|| format!("cannot be reached: {name} is not a proxy's address"))
    };
    named.filter(|_| !is_exempt).map(proxy).transpose()
}

fn parse(text: &str) -> Option<Proxy> {
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let (scheme, authority) = (scheme.to_lowercase(), rest.split('/').next()?);
    let has_port = format!("http://{authority}").parse::<Uri>().ok()?.port().is_some();
    let port = if has_port || scheme == "https" { "" } else { ":1080" };
    Proxy::new(&format!("{scheme}://{authority}{port}")).ok()
}

fn is_listed(host: &str, list: &str) -> bool {
    let host = host.trim_end_matches('.').to_lowercase();
    let fits = |entry: &str| match host.parse::<IpAddr>() {
        Ok(address) => {
            entry.parse() == Ok(address)
                || entry.parse::<IpNet>().is_ok_and(|net| net.contains(&address))
        }
        Err(_) => {
            let name = entry.trim_matches('.').to_lowercase();
            host == name || host.ends_with(&format!(".{name}"))
        }
    };
    list == "*" || list.split([',', ' ', '\t']).filter(|entry| !entry.is_empty()).any(fits)
}
