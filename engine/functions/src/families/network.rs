//! URLs and IPv4 addresses. A URL is cut into parts as `java.net.URL` does it, with nothing normalised.

use std::io::Write;
use std::net::Ipv4Addr;

use weir_types::TypeKind::{self, BigInt};

use super::encoding::recode;
use crate::kernel::{Batch, Run};
use crate::registry::{Function, function};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "PARSE_URL",
        "string, string, [string]",
        "The URL's `PROTOCOL`, `AUTHORITY`, `USERINFO`, `HOST`, `FILE`, `PATH`, `QUERY` or `REF`; or with `QUERY` and a key, that key's value.",
        |call, _| call.nullable().returns(TypeKind::STRING, url_parts),
    ),
    function("URL_ENCODE", "string", "Encoded as a value of an HTML form.", |call, _| {
        recode(call, TypeKind::STRING, |bytes, out| {
            form_urlencoded::byte_serialize(bytes).for_each(|part| out.extend_from_slice(part.as_bytes()));
            Ok(true)
        })
    }),
    function("URL_DECODE", "string", "Decoded from that form. NULL if an escape is malformed.", |call, _| {
        recode(call.nullable(), TypeKind::STRING, |bytes, out| Ok(url_decode(bytes, out).is_some()))
    }),
    function(
        "INET_ATON",
        "string",
        "The IPv4 address as a number, or NULL. `127.1` is short for `127.0.0.1`.",
        |call, _| {
            call.nullable().returns(BigInt, |batch| {
                let texts = batch.texts(0);
                batch.numbers(|row| Ok(address_number(texts.at(row))))
            })
        },
    ),
    function("INET_NTOA", "integer", "The number as an IPv4 address, or NULL.", |call, _| {
        call.nullable().returns(TypeKind::STRING, |batch| {
            let numbers = batch.integers(0);
            batch.bytes(|row, out| {
                Ok(u32::try_from(numbers.at(row)).is_ok_and(|number| write!(out, "{}", Ipv4Addr::from(number)).is_ok()))
            })
        })
    }),
];

fn url_parts(batch: &Batch) -> Run {
    let (urls, names, keys) = (batch.texts(0), batch.texts(1), (batch.count() > 2).then(|| batch.texts(2)));
    batch.slices(|row| match keys {
        None => url_part(urls.at(row), names.at(row)),
        Some(keys) => {
            let query = url_part(urls.at(row), "QUERY").filter(|_| names.at(row) == "QUERY")?;
            query.split('&').find_map(|pair| pair.strip_prefix(keys.at(row))?.strip_prefix('='))
        }
    })
}

fn url_part<'a>(url: &'a str, name: &str) -> Option<&'a str> {
    let optional = |text: &'a str, separator| {
        text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
    };
    let (scheme, rest) = url.trim().split_once(':')?;
    let protocol = ["http", "https", "ftp", "file", "jar", "mailto"]
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(scheme))?;
    let (rest, fragment) = optional(rest, '#');
    let (authority, file) = match rest.strip_prefix("//") {
        Some(rest) => Some(rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len())))
            .map(|(authority, file)| (Some(authority), file))?,
        None => (None, rest),
    };
    let (user, server) = authority
        .and_then(|authority| authority.split_once('@'))
        .map_or((None, authority.unwrap_or("")), |(user, server)| (Some(user), server));
    let host_end =
        if server.starts_with('[') { server.find(']')? + 1 } else { server.find(':').unwrap_or(server.len()) };
    let (host, port) = server.split_at(host_end);
    if !port.bytes().skip(1).all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    match name {
        "PROTOCOL" => Some(protocol),
        "AUTHORITY" => authority,
        "USERINFO" => user,
        "HOST" => Some(host),
        "FILE" => Some(file),
        "PATH" => Some(optional(file, '?').0),
        "QUERY" => optional(file, '?').1,
        "REF" => fragment,
        _ => None,
    }
}

fn url_decode(mut bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let start = out.len();
    while let Some(&byte) = bytes.split_off_first() {
        let mut decoded = [if byte == b'+' { b' ' } else { byte }];
        if byte == b'%' {
            hex::decode_to_slice(bytes.split_off(..2)?, &mut decoded).ok()?;
        }
        out.extend(decoded);
    }
    if let std::borrow::Cow::Owned(mended) = String::from_utf8_lossy(&out[start..]) {
        out.splice(start.., mended.into_bytes());
    }
    Some(())
}

/// The last part is the lowest byte, and the others fill up from the highest.
fn address_number(text: &str) -> Option<i64> {
    let (mut bytes, mut count) = ([0; 4], 0);
    for part in text.split('.') {
        *bytes.get_mut(count)? = part.parse::<u8>().ok().filter(|_| !part.starts_with('+'))?;
        count += 1;
    }
    bytes.swap(count - 1, 3);
    Some(u32::from_be_bytes(bytes).into())
}
