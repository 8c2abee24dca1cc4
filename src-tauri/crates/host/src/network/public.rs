//! Addresses that somebody else has named, which must not lead into this machine or its network.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use study::{Code, Failure, Result};
use url::{Host, Url};

use super::{CONNECT_TIMEOUT, Connection, direct_client, is_loopback, way_to};
use crate::{Folders, Variables};

/// The blocks of IANA's special-purpose registry that are not globally reachable, with multicast.
const NOT_PUBLIC: [([u8; 4], u32); 13] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

fn is_public(address: IpAddr) -> bool {
    let carried = |high: u16, low: u16| is_public(Ipv4Addr::from((u32::from(high) << 16) | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(address) => {
            NOT_PUBLIC.iter().all(|&(start, bits)| (address.to_bits() ^ u32::from_be_bytes(start)) >> (32 - bits) != 0)
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address within them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
            [0x2001, 0..0x200 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

/// What can be told without looking a name up, which behind a proxy may not be possible.
fn may_be_public(url: &Url) -> bool {
    let is_public_host = match url.host() {
        Some(Host::Ipv4(address)) => is_public(address.into()),
        Some(Host::Ipv6(address)) => is_public(address.into()),
        Some(Host::Domain(name)) => {
            let ending = name.trim_end_matches('.').rsplit_once('.').map(|(_, ending)| ending);
            ending.is_some_and(|ending| !["local", "internal", "arpa"].contains(&ending))
        }
        None => false,
    };
    is_public_host && !is_loopback(url) && matches!(url.scheme(), "http" | "https")
}

/// The connection goes to the very addresses that were checked, so a name cannot change its answer in between.
pub async fn connect_to_public(folders: &Folders, variables: &Variables, url: &Url) -> Result<Connection> {
    let name = url.host_str().unwrap_or_default();
    let refusal = || {
        let message = format!("{}://{name} is not a public web address, so nothing is fetched from it.", url.scheme());
        Failure::new(Code::Forbidden, message, "Download the file yourself, and attach it.")
    };
    if !may_be_public(url) {
        return Err(refusal());
    }
    let (way, mut builder) = (way_to(variables, url).await?, direct_client());
    if url.domain().is_some() {
        let found = tokio::time::timeout(CONNECT_TIMEOUT, tokio::net::lookup_host((name, 0))).await;
        let addresses: Vec<SocketAddr> = found.into_iter().flatten().flatten().collect();
        if addresses.iter().any(|it| !is_public(it.ip())) {
            return Err(refusal());
        }
        if !addresses.is_empty() {
            builder = builder.resolve_to_addrs(name, &addresses);
        } else if way.proxy.is_none() {
            let message = format!("The name {name} cannot be looked up.");
            return Err(Failure::new(Code::ProviderUnreachable, message, "Check the connection."));
        }
    }
    Connection::built(builder, folders, variables, url, way)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(address: &str) -> bool {
        may_be_public(&address.parse().unwrap())
    }

    #[test]
    fn no_spelling_of_a_private_address_passes() {
        let hosts = "127.0.0.1 2130706433 0x7f.1 0.0.0.0 10.1.2.3 172.31.255.255 192.168.0.1 169.254.1.1 100.64.0.1 \
                     224.0.0.1 255.255.255.255 [::1] [::] [::ffff:10.0.0.1] [fd00::1] [fe80::1] [ff02::1] \
                     [64:ff9b::a00:1] [2002:c0a8:1::] [2001::1] localhost a.localhost. printer printer.local a.internal";
        for host in hosts.split(' ') {
            assert!(!passes(&format!("http://{host}/paper.pdf")), "{host}");
        }
        assert!(!passes("file:///etc/passwd") && !passes("ftp://example.org/paper.pdf"));
    }

    #[test]
    fn the_neighbours_of_private_blocks_pass() {
        for host in
            "172.32.0.1 172.15.255.255 100.128.0.1 11.0.0.1 [2606:4700::1] [64:ff9b::b00:1] example.org".split(' ')
        {
            assert!(passes(&format!("https://{host}/paper.pdf")), "{host}");
        }
    }
}
