//! An HTTP proxy on loopback that leads to a SOCKS proxy, for children such as pip that speak no SOCKS.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5};
use percent_encoding::percent_decode_str;
use study::{Failure, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tower_service::Service;
use url::Url;

use super::CONNECT_TIMEOUT;

const LONGEST_HEAD: u64 = 64 << 10;

type Trouble = Box<dyn std::error::Error + Send + Sync>;

/// One for each SOCKS proxy, for as long as the process lives.
static BRIDGES: Mutex<BTreeMap<Url, Url>> = Mutex::const_new(BTreeMap::new());

/// The bridge's URL. It holds a random password, since other users of this machine can reach the port.
pub(super) async fn to(socks: &Url) -> Result<Url> {
    let mut bridges = BRIDGES.lock().await;
    if let Some(bridge) = bridges.get(socks) {
        return Ok(bridge.clone());
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(Failure::internal)?;
    let login = format!("child:{}", hex::encode(rand::random::<[u8; 16]>()));
    let address = listener.local_addr().map_err(Failure::internal)?;
    let bridge: Url = format!("http://{login}@{address}").parse().map_err(Failure::internal)?;
    bridges.insert(socks.clone(), bridge.clone());
    let (socks, authorization) = (socks.clone(), format!("Basic {}", STANDARD.encode(login)));
    tokio::spawn(async move {
        while let Ok((child, _)) = listener.accept().await {
            // The child sees a failure as a closed connection, and reports it.
            tokio::spawn(carry(child, socks.clone(), authorization.clone()));
        }
        BRIDGES.lock().await.remove(&socks);
    });
    Ok(bridge)
}

async fn carry(child: TcpStream, socks: Url, authorization: String) -> Result<(), Trouble> {
    let mut child = BufReader::new(child);
    let mut head = String::new();
    let mut limited = (&mut child).take(LONGEST_HEAD);
    while tokio::time::timeout(CONNECT_TIMEOUT, limited.read_line(&mut head)).await?? > "\r\n".len() {}
    let headers = || head.lines().skip(1).filter_map(|line| line.split_once(": "));
    let is = |name: &str, wanted: &str| name.eq_ignore_ascii_case(wanted);
    if !headers().any(|(name, value)| is(name, "proxy-authorization") && value == authorization) {
        return Ok(child.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await?);
    }
    let (method, rest) = head.split_once(' ').ok_or("no method")?;
    let target = rest.split(' ').next().unwrap_or_default();
    let url: Url = if method == "CONNECT" { format!("https://{target}").parse() } else { target.parse() }?;
    let Ok(Ok(mut server)) = tokio::time::timeout(CONNECT_TIMEOUT, connect(&socks, &url)).await else {
        return Ok(child.write_all(b"HTTP/1.1 502 The SOCKS proxy made no connection\r\n\r\n").await?);
    };
    if method == "CONNECT" {
        child.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    } else {
        // One request to a connection, since the child's next may be for another host.
        let kept = headers().filter(|(name, _)| !is(name, "proxy-authorization") && !is(name, "connection"));
        let kept: String = kept.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let path = &url[url::Position::BeforePath..];
        server.write_all(format!("{method} {path} HTTP/1.1\r\n{kept}Connection: close\r\n\r\n").as_bytes()).await?;
    }
    tokio::io::copy_bidirectional(&mut child, &mut server).await?;
    Ok(())
}

async fn connect(socks: &Url, destination: &Url) -> Result<TcpStream, Trouble> {
    let address = |url: &Url| {
        format!("http://{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(1080)).parse()
    };
    let (proxy, destination) = (address(socks)?, address(destination)?);
    let looks_up_here = matches!(socks.scheme(), "socks4" | "socks5");
    let stream = if socks.scheme().starts_with("socks4") {
        SocksV4::new(proxy, HttpConnector::new()).local_dns(looks_up_here).call(destination).await?
    } else {
        let mut connector = SocksV5::new(proxy, HttpConnector::new()).local_dns(looks_up_here);
        if let Some(password) = socks.password() {
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            connector = connector.with_auth(decoded(socks.username()), decoded(password));
        }
        connector.call(destination).await?
    };
    Ok(stream.into_inner())
}
