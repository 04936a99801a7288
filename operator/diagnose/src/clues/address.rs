//! Finds the hosts that a log line or a setting names.

use super::pattern;

/// A host, as a client wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address<'a> {
    /// A name or an IPv4 address.
    pub host: &'a str,
    /// The port, if one was given.
    pub port: Option<u16>,
}

impl<'a> Address<'a> {
    /// The namespace and Service that cluster DNS would try for a client in `namespace`.
    /// A name of two labels may as well be outside the cluster; see [`Self::is_internal`].
    pub fn service(&self, namespace: &'a str) -> Option<(&'a str, &'a str)> {
        let labels: Vec<_> = self.host.split('.').collect();
        match labels[..] {
            ["localhost"] => None,
            [name] => Some((namespace, name)),
            [name, namespace] | [name, namespace, "svc", ..] | [_, name, namespace, "svc", ..] => {
                Some((namespace, name))
            }
            _ => None,
        }
    }

    /// Whether only a Service could answer to this name.
    pub fn is_internal(&self) -> bool {
        !self.host.contains('.')
            || self.host == "kubernetes.default"
            || self.host.split('.').skip(2).any(|label| label == "svc")
    }
}

/// Every host that `text` names as one: in a URL, with a port, by its cluster name, or as a failed lookup.
pub fn all(text: &str) -> impl Iterator<Item = Address<'_>> {
    let shapes = pattern!(concat!(
        r"(?-u)://(?:[\w.:%~+-]*@)?([a-z0-9][-a-z0-9.]*)(?::(\d{1,5}))?",
        r#"|(?:(?i:lookup|bad address|resolve(?: host(?:name)?)?:?|ENOTFOUND|EAI_AGAIN|UnknownHostException:|host name|can't find|in upstream|nc(?: -\w+(?: \d+)?)*) +|host=)['"]?([a-z][-a-z0-9.]*)(?:[: ](\d{2,5})\b)?"#,
        r"|\b([a-z][-a-z0-9.]*|\d+\.\d+\.\d+\.\d+):(\d{2,5})\b",
        r"|\b([a-z][-a-z0-9.]*\.svc\b[a-z.]*)",
        r"|\((\d+\.\d+\.\d+\.\d+)\)",
    ));
    shapes.captures_iter(text).filter_map(|found| {
        let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
        let host = parts.next()?.trim_end_matches(['.', '-']);
        let port = parts.next().and_then(|port| port.parse().ok());
        let not_a_host = ["host", "hostname", "failed", "for", "of", "the", "name", "address", "error", "line", "port"];
        (!not_a_host.contains(&host)).then_some(Address { host, port })
    })
}

/// The port on which a command line tells a server to listen.
pub fn listening(command: &str) -> Option<i32> {
    let flags = pattern!(
        r"(?-u)(?:\bhttpd(?: +-\w+(?: +/[!-~]*)?)*? +-[fv]*p *|\bnc(?: +-\w+)*? +-\w*l\w*(?: +-\w+)*? +|http\.server +|(?:^| )--?(?:port|listen|bind)[= ])(?:[\w.]*:)?(\d{2,5})(?:[\s;&|)\x22\x27]|$)"
    );
    flags.captures(command)?.get(1)?.as_str().parse().ok()
}

/// How a call went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// The name did not resolve.
    Lookup,
    /// No connection came about, or the client still waits for one.
    Connect,
}

/// Whether a log line complains about reaching something.
pub fn trouble(line: &str) -> Option<Trouble> {
    let lookup = pattern!(
        r"(?i-u)no such host|bad address|NXDOMAIN|ENOTFOUND|EAI_AGAIN|UnknownHost|(not|n't|unable to|failed to) (resolve|translate host)|name or service not known|name resolution|host not found|server misbehaving|no servers could be reached|\bdns [ -~]{0,40}fail|can't find [!-~]+: no answer"
    );
    let connect = pattern!(
        r"(?i-u)refused|timed? ?out|unreachable|no route to host|unavailable|(not|n't|unable to|failed to) (connect|reach)|connect[ -~]{0,80}(fail|error|lost)|not (reachable|ready|available)|waiting for"
    );
    [(lookup, Trouble::Lookup), (connect, Trouble::Connect)]
        .into_iter()
        .find_map(|(words, trouble)| words.is_match(line).then_some(trouble))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_hosts_in_the_words_of_common_clients() {
        for (line, host, port, want) in [
            ("dial tcp: lookup orders on 10.0.0.10:53: no such host", "orders", None, Trouble::Lookup),
            ("wget: bad address 'cart:8080'", "cart", Some(8080), Trouble::Lookup),
            ("curl: (6) Could not resolve host: api.shop", "api.shop", None, Trouble::Lookup),
            ("getaddrinfo ENOTFOUND redis", "redis", None, Trouble::Lookup),
            ("could not translate host name \"pg\" to address", "pg", None, Trouble::Lookup),
            ("cannot reach postgres://app:pw@db.data.svc:5432/x", "db.data.svc", Some(5432), Trouble::Connect),
            ("dial tcp 10.96.3.4:6379: connect: connection refused", "10.96.3.4", Some(6379), Trouble::Connect),
            ("wget: can't connect to remote host (10.96.0.7): Connection refused", "10.96.0.7", None, Trouble::Connect),
        ] {
            assert_eq!((all(line).next(), trouble(line)), (Some(Address { host, port }), Some(want)), "{line}");
        }
        assert_eq!((all("12:30:45 served 200").next(), trouble("connected to db:5432")), (None, None));
    }

    #[test]
    fn finds_the_port_of_a_server_but_not_of_a_client() {
        for (command, want) in [
            ("sh -c httpd -f -h /www -p 8080", Some(8080)),
            ("nc -lk -p 5432 -e cat", Some(5432)),
            ("python -m http.server 8000", Some(8000)),
            ("gunicorn --bind 10.0.0.1:9000 app", Some(9000)),
            ("echo -listen=:5678", Some(5678)),
            ("redis-cli -p 6379; nc -z db 5432; app --metrics-port=9090 --bind 10.0.0.1", None),
        ] {
            assert_eq!(listening(command), want, "{command}");
        }
    }

    #[test]
    fn tells_a_service_from_the_world_outside() {
        for (host, service, internal) in [
            ("db", Some(("own", "db")), true),
            ("db-0.db.data.svc.cluster.local", Some(("data", "db")), true),
            ("example.com", Some(("com", "example")), false),
            ("api.example.com", None, false),
        ] {
            let address = Address { host, port: None };
            assert_eq!((address.service("own"), address.is_internal()), (service, internal), "{host}");
        }
    }
}
