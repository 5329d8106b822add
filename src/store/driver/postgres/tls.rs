//! `sslmode`, as libpq means it.

use std::path::Path;
use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::ConnectionSettings;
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
    let mode = if is_socket { SslMode::Disable } else { mode };
    let root_file = settings.file("sslrootcert", ".postgresql/root.crt").filter(|_| !wants_system);
    let roots = match (name, root_file) {
        _ if mode != SslMode::Require => None,
        (_, Some(file)) => Some(certificates(&file)?),
        ("verify-full", None) => Some(rustls_native_certs::load_native_certs().certs),
        ("require", None) if !wants_system => None,
        // Anyone can get some certificate from a public authority.
        (_, None) => {
            return Err(Error::usage(format!(
                "sslmode={name} needs a root certificate of your own"
            ))
            .hint("name its file with sslrootcert, or use verify-full"));
        }
    };
    // `ring` has no post-quantum key exchange; the provider that has is a long C build.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { roots, checks_name: name == "verify-full", algorithms };
    let unusable = |error: rustls::Error| {
        Error::usage(format!("TLS cannot be set up: {error}")).hint("check sslcert and sslkey")
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(unusable)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let own =
        settings.file("sslcert", ".postgresql/postgresql.crt").filter(|_| mode != SslMode::Disable);
    let config = match own {
        Some(file) => {
            let key_file =
                settings.file("sslkey", ".postgresql/postgresql.key").unwrap_or(file.clone());
            let key = PrivateKeyDer::from_pem_file(&key_file)
                .map_err(|error| unread(&key_file, error))?;
            builder.with_client_auth_cert(certificates(&file)?, key).map_err(unusable)?
        }
        None => builder.with_no_client_auth(),
    };
    Ok((mode, MakeRustlsConnect::new(config)))
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|error| unread(file, error))?;
    if found.is_empty() { Err(unread(file, "it holds no certificate")) } else { Ok(found) }
}

fn unread(file: &Path, why: impl std::fmt::Display) -> Error {
    Error::usage(format!("{} cannot be used: {why}", file.display()))
        .hint("sslrootcert, sslcert and sslkey name PEM files, the key without a passphrase")
}

#[derive(Debug)]
struct Verifier {
    /// `None` where the mode asks for encryption alone.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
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
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &store,
                chain,
                now,
                self.algorithms.all,
            )?;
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
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
