//! Sets up TLS with libpq's meanings of `sslmode` and the other `ssl*` keywords.

use std::path::Path;
use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme, SupportedProtocolVersion,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::ConnectionSettings;
use super::{keywords, text_file};
use crate::http;
use crate::model::*;

pub fn connector(
    settings: &ConnectionSettings,
    is_socket: bool,
) -> Result<(SslMode, MakeRustlsConnect)> {
    let wants_system = settings.get("sslrootcert") == Some("system");
    let name =
        settings.get("sslmode").unwrap_or(if wants_system { "verify-full" } else { "prefer" });
    let mode = match name {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => {
            return Err(Error::usage(format!("`{name}` is not an sslmode"))
                .hint("use disable, allow, prefer, require, verify-ca or verify-full"));
        }
    };
    let is_direct = settings.get("sslnegotiation").is_some_and(|how| how != "postgres");
    let too_weak = |setting: &str, least: &str| {
        Err(Error::usage(format!("sslmode={name} is too weak for {setting}"))
            .hint(format!("use sslmode={least}")))
    };
    if wants_system && name != "verify-full" {
        return too_weak("sslrootcert=system", "verify-full");
    }
    if is_direct && mode != SslMode::Require {
        return too_weak("sslnegotiation", "require");
    }
    let mode = if is_socket { SslMode::Disable } else { mode };
    let root_file = settings.file("sslrootcert", ".postgresql/root.crt").filter(|_| !wants_system);
    let has_revocation_list = settings.file("sslcrl", ".postgresql/root.crl").is_some()
        || settings.get("sslcrldir").is_some();
    let verifies = mode != SslMode::Disable && (root_file.is_some() || name == "verify-full");
    if has_revocation_list && verifies {
        let hint = "runwatch reads no revocation list; leave out sslcrl, sslcrldir and ~/.postgresql/root.crl for it";
        return Err(keywords::unhonoured("sslcrl").hint(hint));
    }
    let named_root = settings.get("sslrootcert").filter(|_| !wants_system);
    let roots = match (name, root_file) {
        _ if mode != SslMode::Require => None,
        (_, Some(file)) => Some(certificates(&file)?),
        ("verify-ca" | "verify-full", None) if named_root.is_some() => {
            let file = Path::new(named_root.unwrap_or_default());
            return Err(unusable_file(file, "there is no such file"));
        }
        ("verify-full", None) => Some(rustls_native_certs::load_native_certs().certs),
        ("require", None) => None,
        // The system's roots prove nothing without a name check: anyone can get a public
        // certificate.
        (_, None) => {
            let message = format!("sslmode={name} needs a root certificate of your own");
            return Err(
                Error::usage(message).hint("name its file with sslrootcert, or use verify-full")
            );
        }
    };
    let provider = http::tls_provider();
    let algorithms = provider.signature_verification_algorithms;
    let is_anonymous = roots.is_none() && settings.get("channel_binding") != Some("require");
    let verifier = Verifier { is_anonymous, roots, checks_name: name == "verify-full", algorithms };
    let unusable = |error: rustls::Error| {
        Error::usage(format!("TLS cannot be set up: {error}")).hint("check sslcert and sslkey")
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions(settings)?)
        .map_err(unusable)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let own = settings
        .file("sslcert", ".postgresql/postgresql.crt")
        .filter(|_| mode != SslMode::Disable && settings.get("sslcertmode") != Some("disable"));
    let mut config = match own {
        Some(file) => {
            let key_file =
                settings.file("sslkey", ".postgresql/postgresql.key").unwrap_or(file.clone());
            let key = PrivateKeyDer::from_pem_slice(&read_pem(&key_file)?)
                .map_err(|error| unusable_file(&key_file, error))?;
            builder.with_client_auth_cert(certificates(&file)?, key).map_err(unusable)?
        }
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = settings.get("sslsni") != Some("0");
    Ok((mode, MakeRustlsConnect::new(config)))
}

fn versions(settings: &ConnectionSettings) -> Result<Vec<&'static SupportedProtocolVersion>> {
    const NAMES: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
    let bound = |key, usual| {
        let index = |text: &str| NAMES.iter().position(|name| name.eq_ignore_ascii_case(text));
        settings.get(key).map_or(Some(usual), index).ok_or_else(|| keywords::unhonoured(key))
    };
    let allowed = bound("ssl_min_protocol_version", 0)?..=bound("ssl_max_protocol_version", 3)?;
    let known = [(3, &rustls::version::TLS13), (2, &rustls::version::TLS12)];
    let usable = known.into_iter().filter(|(index, _)| allowed.contains(index));
    let versions: Vec<_> = usable.map(|(_, version)| version).collect();
    if versions.is_empty() {
        return Err(keywords::unhonoured("ssl_max_protocol_version"));
    }
    Ok(versions)
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(&read_pem(file)?)
        .collect::<Result<_, _>>()
        .map_err(|error| unusable_file(file, error))?;
    if found.is_empty() { Err(unusable_file(file, "it holds no certificate")) } else { Ok(found) }
}

fn read_pem(file: &Path) -> Result<Vec<u8>> {
    text_file::read(file).map(String::into_bytes).map_err(|error| unusable_file(file, error))
}

fn unusable_file(file: &Path, why: impl std::fmt::Display) -> Error {
    Error::usage(format!("{} cannot be used: {why}", file.display()))
        .hint("sslrootcert, sslcert and sslkey name PEM files, the key without a passphrase")
}

/// Checks a PostgreSQL server's TLS certificate as strictly as the connection's `sslmode` asks.
#[derive(Debug)]
struct Verifier {
    /// The trusted root certificates. `None` if the mode asks only for encryption.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    /// Whether neither a root certificate nor channel binding depends on the server's identity.
    is_anonymous: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Whether to accept a signature that rustls cannot check. An anonymous server's signature
    /// proves nothing anyway, and refusing it would only prevent encryption.
    fn is_uncheckable(&self, certificate: &CertificateDer, scheme: SignatureScheme) -> bool {
        self.is_anonymous
            && (ParsedCertificate::try_from(certificate).is_err()
                || !self.algorithms.supported_schemes().contains(&scheme))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(own)?;
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, chain, now, algorithms)?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.is_uncheckable(certificate, signature.scheme) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.is_uncheckable(certificate, signature.scheme) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms.supported_schemes();
        if self.is_anonymous {
            schemes.extend([SignatureScheme::ECDSA_NISTP521_SHA512, SignatureScheme::ED448]);
        }
        schemes
    }
}
