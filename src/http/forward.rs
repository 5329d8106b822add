//! Plain HTTP through a proxy. ureq would ask for a tunnel, which most proxies allow only to port 443.

use base64::Engine;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, NextTimeout, TcpConnector, Transport,
};
use ureq::{Agent, Error, Proxy};

/// `config` must keep no connection for a second request.
pub fn agent(config: Config, proxy: Proxy) -> Agent {
    Agent::with_parts(config, TcpConnector::default().chain(Forward(proxy.clone())), Forward(proxy))
}

#[derive(Debug)]
struct Forward(Proxy);

impl Resolver for Forward {
    fn resolve(
        &self,
        _: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        DefaultResolver::default().resolve(self.0.uri(), config, timeout)
    }
}

impl<T: Transport> Connector<T> for Forward {
    type Out = Forwarding<T>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        inner: Option<T>,
    ) -> Result<Option<Self::Out>, Error> {
        let port = details.uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        let origin = format!("http://{}{port}", details.uri.host().unwrap_or_default());
        let header = self.0.username().map(|user| {
            let login = format!("{user}:{}", self.0.password().unwrap_or_default());
            format!(
                "Proxy-Authorization: Basic {}\r\n",
                base64::engine::general_purpose::STANDARD.encode(login)
            )
        });
        Ok(inner.map(|inner| Forwarding {
            inner,
            additions: Some((origin, header.unwrap_or_default())),
        }))
    }
}

#[derive(Debug)]
struct Forwarding<T> {
    inner: T,
    /// What goes before the path in the first line, and what goes after that line.
    additions: Option<(String, String)>,
}

impl<T: Transport> Transport for Forwarding<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let Some((origin, header)) = self.additions.take() else {
            return self.inner.transmit_output(amount, timeout);
        };
        let output = self.inner.buffers().output();
        let head = String::from_utf8_lossy(&output[..amount])
            .replacen(' ', &format!(" {origin}"), 1)
            .replacen('\n', &format!("\n{header}"), 1);
        output
            .get_mut(..head.len())
            .ok_or(Error::InvalidProxyUrl)?
            .copy_from_slice(head.as_bytes());
        self.inner.transmit_output(head.len(), timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }
}
