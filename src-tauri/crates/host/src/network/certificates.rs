//! The authorities that TLS trusts: the system's, or those that variables name in their place, and imported ones.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::CertificateError;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use study::{Code, Failure, Result};
use utoipa::ToSchema;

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
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct NetworkSettings {
    authorities: Vec<Authority>,
}

impl Section for NetworkSettings {
    const NAME: &'static str = "network";
}

pub fn imported_authorities(folders: &Folders) -> Result<Vec<Authority>> {
    Ok(Settings::new(folders).read::<NetworkSettings>()?.authorities)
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
    Settings::new(folders).update(|settings: &mut NetworkSettings| {
        for certificate in &found {
            let sha256 = hex::encode(Sha256::digest(certificate));
            settings.authorities.retain(|authority| authority.sha256 != sha256);
            settings.authorities.push(Authority { name: name.to_owned(), sha256, pem: pem(certificate) });
        }
        Ok(settings.authorities.clone())
    })
}

pub fn remove_authority(folders: &Folders, sha256: &str) -> Result<Vec<Authority>> {
    Settings::new(folders).update(|settings: &mut NetworkSettings| {
        let position =
            settings.authorities.iter().position(|authority| authority.sha256 == sha256).ok_or_else(|| {
                Failure::new(
                    Code::NotFound,
                    "No imported certificate has this fingerprint.",
                    "`network certificates` lists them.",
                )
            })?;
        settings.authorities.remove(position);
        Ok(settings.authorities.clone())
    })
}

fn is_usable(certificate: &Der) -> bool {
    rustls::RootCertStore::empty().add(certificate.clone()).is_ok()
}

fn pem(certificate: &Der) -> String {
    let lines: String = certificate.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

fn imported(folders: &Folders) -> Result<Vec<Der>> {
    Ok(imported_authorities(folders)?
        .iter()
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
