//! The authorities that TLS trusts: the system's, or those that variables name in their place, and imported ones.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use rustls::CertificateError;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use study::{Code, Failure, Result};
use utoipa::ToSchema;
use x509_cert::der::Decode;

use super::way::variable;
use crate::{Folders, Section, Settings, Variables, create_private_folder, write_private_file};

type Der = CertificateDer<'static>;

/// An imported CA certificate.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Authority {
    /// The name of the file that it came from.
    pub name: String,
    pub sha256: String,
    pub pem: String,
    /// `null`, like `expires`, for a certificate that TLS takes though it is not well formed.
    pub subject: Option<String>,
    #[schema(value_type = Option<String>)]
    pub expires: Option<Timestamp>,
    /// It is then no longer trusted.
    pub expired: bool,
}

#[derive(Serialize, Deserialize)]
struct Imported {
    name: String,
    sha256: String,
    pem: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct NetworkSettings {
    authorities: Vec<Imported>,
}

impl Imported {
    fn described(&self) -> Authority {
        let der = Der::from_pem_slice(self.pem.as_bytes()).ok();
        let certificate = der.and_then(|der| x509_cert::Certificate::from_der(&der).ok());
        let fields = certificate.as_ref().map(|certificate| certificate.tbs_certificate());
        let expires = fields.and_then(|fields| fields.validity().not_after.to_system_time().try_into().ok());
        Authority {
            name: self.name.clone(),
            sha256: self.sha256.clone(),
            pem: self.pem.clone(),
            subject: fields.map(|fields| fields.subject().to_string()),
            expires,
            expired: expires.is_some_and(|expires| expires < Timestamp::now()),
        }
    }
}

impl NetworkSettings {
    fn described(&self) -> Vec<Authority> {
        self.authorities.iter().map(Imported::described).collect()
    }
}

impl Section for NetworkSettings {
    const NAME: &'static str = "network";
}

pub fn imported_authorities(folders: &Folders) -> Result<Vec<Authority>> {
    Ok(Settings::new(folders).read::<NetworkSettings>()?.described())
}

/// Takes every certificate of a PEM file, or the one of a DER file. A private key beside them is not kept.
pub fn import_authorities(folders: &Folders, name: &str, file: &[u8]) -> Result<Vec<Authority>> {
    let unreadable = || {
        Failure::invalid_request(
            format!("{name} holds no readable certificate."),
            "Choose your organisation's CA certificate in PEM or DER form (.pem, .crt, .cer or .der).",
        )
    };
    let text = file.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(file);
    let mut found: Vec<Der> = Der::pem_slice_iter(text).collect::<Result<_, _>>().map_err(|_| unreadable())?;
    if found.is_empty() {
        found.push(file.to_vec().into());
    }
    if !found.iter().all(is_usable) {
        return Err(unreadable());
    }
    let import =
        |der: &Der| Imported { name: name.to_owned(), sha256: hex::encode(Sha256::digest(der)), pem: pem(der) };
    let found: Vec<_> = found.iter().map(import).collect();
    let ends: Option<Vec<_>> =
        found.iter().map(Imported::described).map(|it| it.expires.filter(|_| it.expired)).collect();
    if let Some(last) = ends.and_then(|ends| ends.into_iter().max()) {
        return Err(Failure::invalid_request(
            format!("The certificate in {name} expired on {}.", last.strftime("%Y-%m-%d")),
            "Ask your organisation for its present CA certificate, or check this machine's clock.",
        ));
    }
    Settings::new(folders).update(|settings: &mut NetworkSettings| {
        for certificate in found {
            settings.authorities.retain(|authority| authority.sha256 != certificate.sha256);
            settings.authorities.push(certificate);
        }
        Ok(settings.described())
    })
}

pub fn remove_authority(folders: &Folders, sha256: &str) -> Result<Vec<Authority>> {
    Settings::new(folders).update(|settings: &mut NetworkSettings| {
        let position =
            settings.authorities.iter().position(|authority| authority.sha256 == sha256).ok_or_else(|| {
                Failure::new(
                    Code::NotFound,
                    "No imported certificate has this fingerprint.",
                    "Settings → Network lists them. In a terminal: `network certificates`.",
                )
            })?;
        settings.authorities.remove(position);
        Ok(settings.described())
    })
}

fn is_usable(certificate: &Der) -> bool {
    rustls::RootCertStore::empty().add(certificate.clone()).is_ok()
}

fn pem(certificate: &Der) -> String {
    let lines: String = certificate.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

/// The TLS library never looks at the dates of a root.
fn imported(folders: &Folders) -> Result<Vec<Der>> {
    Ok(imported_authorities(folders)?
        .iter()
        .filter(|authority| !authority.expired)
        .flat_map(|authority| Der::from_pem_slice(authority.pem.as_bytes()))
        .collect())
}

/// The roots that the variables name in place of the system's.
fn named(variables: &Variables) -> Result<Option<Vec<Der>>> {
    let (file, folders) = (variable(variables, "SSL_CERT_FILE"), variable(variables, "SSL_CERT_DIR"));
    if file.is_none() && folders.is_none() {
        return Ok(None);
    }
    let load =
        |file: Option<&Path>, folder: Option<&Path>| rustls_native_certs::load_certs_from_paths(file, folder).certs;
    let mut roots = file.as_ref().map(|(_, path)| load(Some(Path::new(path)), None)).unwrap_or_default();
    let unreadable_file = file.filter(|_| roots.is_empty());
    for folder in folders.iter().flat_map(|(_, paths)| std::env::split_paths(paths)) {
        roots.extend(load(None, Some(&folder)));
    }
    match unreadable_file.or(folders.filter(|_| roots.is_empty())) {
        Some((name, path)) => Err(Failure::new(
            Code::ProviderTls,
            format!("{name} names {path}, where no PEM certificate can be read."),
            format!("Correct {name}, or unset it to use the system's certificates."),
        )),
        None => Ok(Some(roots)),
    }
}

pub(super) fn trust(
    builder: reqwest::ClientBuilder,
    folders: &Folders,
    variables: &Variables,
) -> Result<reqwest::ClientBuilder> {
    let convert = |roots: Vec<Der>| -> Vec<reqwest::Certificate> {
        roots.iter().filter(|root| is_usable(root)).flat_map(|root| reqwest::Certificate::from_der(root)).collect()
    };
    let imported = imported(folders)?;
    Ok(match named(variables)? {
        Some(roots) => builder.tls_certs_only(convert([roots, imported].concat())),
        None => builder.tls_certs_merge(convert(imported)),
    })
}

/// One PEM file of all that is trusted, for programs that would otherwise use roots of their own.
pub(super) fn write_bundle(folders: &Folders, variables: &Variables) -> Result<Option<PathBuf>> {
    let roots = named(variables)?.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs);
    let bundle: String = roots.iter().chain(&imported(folders)?).map(pem).collect();
    if bundle.is_empty() {
        return Ok(None);
    }
    let folder = folders.cache.join("certificates");
    create_private_folder(&folder)?;
    // Named by content, since requests with different variables run side by side.
    let path = folder.join(format!("{}.pem", hex::encode(&Sha256::digest(&bundle)[..8])));
    write_private_file(&path, bundle.as_bytes())?;
    Ok(Some(path))
}

pub(super) fn explain(origin: &str, error: &rustls::Error) -> Failure {
    let (message, hint) = match error {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => (
            format!("The certificate of {origin} is signed by an authority that this machine does not trust."),
            "Import your organisation's CA certificate under Settings → Network, or name it in SSL_CERT_FILE.",
        ),
        rustls::Error::InvalidCertificate(cause) if cause.to_string().contains("CaUsedAsEndEntity") => (
            format!("{origin} shows a CA certificate as its own, as most self-signed servers do."),
            "Give the server a certificate with CA:FALSE, and import that or its CA under Settings → Network.",
        ),
        rustls::Error::InvalidCertificate(cause) => (
            format!("The certificate of {origin} is not valid: {cause}."),
            "Check the host name and this machine's clock, or ask whoever runs the server to renew the certificate.",
        ),
        _ => (
            format!("No secure connection to {origin} could be made: {error}."),
            "If the server speaks plain HTTP, start its address with http://.",
        ),
    };
    Failure::new(Code::ProviderTls, message, hint)
}
