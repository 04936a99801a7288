//! Where the audit's lines come from. Whatever reads them verifies them on the way.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use countersign_crds::audit::{
    Chain, Expected, Line, Mark, PublicKey, Report, Verifier,
    segment::{self, OverlapFilter, SegmentId},
};
use encoding_rs_io::DecodeReaderBytesBuilder;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt, api::ListParams};

use crate::{
    cluster::Cluster,
    error::{self, Error, Result},
    global::{self, Global},
};

const USUAL_NAMESPACE: &str = "countersign-system";
const PAGE: u32 = 200;
/// No segment can hold a longer line.
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_KEY_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, clap::Args)]
pub struct Source {
    /// Only this chain: actions or reads
    #[arg(long, value_name = "CHAIN", value_delimiter = ',')]
    pub chain: Vec<Chain>,
    /// Read an export instead of the cluster; - is standard input
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// Trust this key, or the keys in this file, instead of those that the cluster publishes
    #[arg(long, value_name = "KEY|FILE")]
    pub public_key: Vec<String>,
    /// Require this head, printed by an earlier verify, to be in the chain
    #[arg(long, value_name = "HEAD")]
    head: Vec<Mark>,
    /// Where the operator is installed [default: where the cluster's RBAC says, or countersign-system]
    #[arg(long, value_name = "NAME", value_parser = global::namespace)]
    #[arg(env = global::variable("COUNTERSIGN_OPERATOR_NAMESPACE"))]
    operator_namespace: Option<String>,
}

impl Source {
    pub fn namespace(&self) -> &str {
        self.operator_namespace.as_deref().unwrap_or(USUAL_NAMESPACE)
    }

    /// Hands every line to `each`. There is no report for a file without a key.
    pub async fn read(
        &self,
        global: &Global,
        namespace: Option<&str>,
        usual_chains: &[Chain],
        mut each: impl FnMut(&str) -> Result<()>,
    ) -> Result<Option<Report>> {
        let expected = Expected { keys: self.keys()?, heads: self.head.clone(), ..Expected::default() };
        let given = if self.chain.is_empty() { usual_chains } else { &self.chain };
        let chains: Vec<_> = Chain::ALL.into_iter().filter(|chain| given.contains(chain)).collect();
        if let Some((chain, _)) = self.head.iter().filter_map(|head| head.place).find(|at| !chains.contains(&at.0)) {
            return Err(Error::user(format!("--head names the chain {chain}; add --chain {chain}")));
        }
        let Some(path) = &self.from else {
            let cluster = global.connect().await?;
            let namespace = match self.operator_namespace.as_deref().or(namespace) {
                Some(given) => given.to_owned(),
                None => find_audit_namespace(&cluster).await?,
            };
            let stored = Stored { cluster: &cluster, namespace: &namespace };
            return stored.verify(Expected { chains, ..expected }, each).await.map(Some);
        };

        let checks = !expected.keys.is_empty();
        let mut verifier = Verifier::new(Expected { chains: self.chain.clone(), ..expected });
        let chain_of = |line: &str| Line(line).parse::<serde::de::IgnoredAny>().ok().map(|entry| entry.chain);
        file_lines(path, |line| {
            if chains.len() < Chain::ALL.len() && chain_of(line).is_some_and(|chain| !chains.contains(&chain)) {
                return Ok(());
            }
            verifier.push(line, None);
            each(line)
        })?;
        let report = verifier.finish();
        if report.chains.is_empty() {
            return Err(Error::user(format!("{} holds no audit entries", path.display()))
                .hint("Make the file with `kubectl countersign audit export`."));
        }
        Ok(checks.then_some(report))
    }

    fn keys(&self) -> Result<Vec<PublicKey>> {
        let mut keys = Vec::new();
        for given in &self.public_key {
            let from_file = |_| {
                let mut text = String::new();
                decoded(Path::new(given))?.take(MAX_KEY_FILE_BYTES).read_to_string(&mut text)?;
                io::Result::Ok(text)
            };
            let text = given.parse::<PublicKey>().map(|_| given.clone()).or_else(from_file).unwrap_or_default();
            let parsed: Option<Vec<PublicKey>> = text.split_whitespace().map(|key| key.parse().ok()).collect();
            keys.extend(parsed.filter(|keys| !keys.is_empty()).ok_or_else(|| {
                Error::user(format!("--public-key {given} is neither a key nor a readable file of keys"))
                    .hint("A key is 44 characters of base64, as `kubectl countersign audit verify` prints it.")
            })?);
        }
        Ok(keys)
    }
}

fn decoded(path: &Path) -> io::Result<impl BufRead> {
    let bytes: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(BufReader::new(decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true).build(bytes)))
}

fn file_lines(path: &Path, mut each: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut file = decoded(path).map_err(Error::file("read", path))?;
    let mut bytes = Vec::new();
    while file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).map_err(Error::file("read", path))? > 0 {
        if bytes.len() as u64 == MAX_LINE_BYTES {
            return Err(Error::user(format!("{} is no audit export: a line is over 1 MiB long", path.display())));
        }
        String::from_utf8_lossy(&bytes).lines().filter(|line| !line.is_empty()).try_for_each(&mut each)?;
        bytes.clear();
    }
    Ok(())
}

/// The operator's namespace, or the default one if the cluster does not tell.
pub async fn find_audit_namespace(cluster: &Cluster) -> Result<String> {
    let found = cluster.within(cluster.find_operator_namespace()).await?;
    Ok(found.unwrap_or_else(|| USUAL_NAMESPACE.into()))
}

/// Verifies both chains of the install in `namespace` with the keys that it publishes.
pub async fn verify_stored_audit(cluster: &Cluster, namespace: &str) -> Result<Report> {
    Stored { cluster, namespace }
        .verify(Expected { chains: Chain::ALL.into(), ..Expected::default() }, |_| Ok(()))
        .await
}

/// The ConfigMaps of one install.
struct Stored<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
}

impl Stored<'_> {
    /// Passes every line of `expected.chains`, closed or current, to `each`.
    async fn verify(&self, mut expected: Expected, mut each: impl FnMut(&str) -> Result<()>) -> Result<Report> {
        if expected.keys.is_empty() {
            expected.keys = self.published_keys().await?;
        }
        expected.cluster = self.cluster.within(self.cluster.uid()).await?;
        let chains = expected.chains.clone();
        let mut verifier = Verifier::new(expected);
        for chain in chains {
            let mut overlap = OverlapFilter::default();
            let take = |name: &str, text: &str| {
                let id = SegmentId::parse(name, chain).unwrap_or_default();
                overlap.select_lines(&id, text).try_for_each(|line| {
                    verifier.push(line, Some(chain));
                    each(line)
                })
            };
            self.read_values(&segment::selector(chain), segment::LINES_KEY, take).await?;
        }
        Ok(verifier.finish())
    }

    async fn published_keys(&self) -> Result<Vec<PublicKey>> {
        let mut keys = Vec::new();
        let take = |_: &str, text: &str| {
            keys.extend(text.lines().flat_map(str::parse::<PublicKey>));
            Ok(())
        };
        self.read_values(segment::KEYS_LABEL, segment::KEYS_KEY, take).await?;
        if keys.is_empty() {
            return Err(Error::user(format!("namespace {} publishes no audit keys", self.namespace)).hint(
                "Countersign may not be installed there. Give --operator-namespace, or a key with --public-key.",
            ));
        }
        Ok(keys)
    }

    /// Passes the name and the value of `key` of each ConfigMap to `each`.
    ///
    /// The API server lists by name, which is the chain's order, and all pages from one moment.
    async fn read_values(
        &self,
        selector: &str,
        key: &str,
        mut each: impl FnMut(&str, &str) -> Result<()>,
    ) -> Result<()> {
        let maps: Api<ConfigMap> = self.cluster.api(self.namespace);
        let mut params = ListParams::default().labels(selector).limit(PAGE);
        let explain = |refusal| match error::code(&refusal) {
            Some(403) => Error::from(refusal).hint("Reading the audit takes the role countersign-auditor."),
            _ => refusal.into(),
        };
        loop {
            let page = self.cluster.within(async { maps.list(&params).await.map_err(explain) }).await?;
            for map in &page.items {
                if let Some(text) = map.data.as_ref().and_then(|data| data.get(key)) {
                    each(&map.name_any(), text)?;
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let windows = "\u{feff}{\"a\":1}\r\n{\"b\":2}\r\n\r\n";
        for (case, bytes) in [
            ("Linux", b"{\"a\":1}\n{\"b\":2}".to_vec()),
            ("Notepad", windows.into()),
            ("PowerShell", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            let mut lines = Vec::new();
            let take = |line: &str| {
                lines.push(line.to_owned());
                Ok(())
            };
            file_lines(file.path(), take).unwrap();
            assert_eq!(lines, [r#"{"a":1}"#, r#"{"b":2}"#], "{case}");
        }
    }
}
