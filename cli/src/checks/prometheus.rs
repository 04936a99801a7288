//! The Prometheus that `--local` reads. With an operator, the chart names it.

use std::{path::PathBuf, sync::Arc};

use countersign_collect::prometheus::{Prometheus, Settings};

use crate::error::{Error, Result};

#[derive(Clone, Debug, clap::Args)]
pub struct PrometheusFlags {
    /// With --local: read usage history from this Prometheus
    #[arg(long, value_name = "URL", requires = "local")]
    prometheus: Option<String>,
    /// A file with its bearer token
    #[arg(long, value_name = "FILE", requires = "prometheus", hide_short_help = true)]
    prometheus_token_file: Option<PathBuf>,
    /// A file with the PEM certificate of its private CA
    #[arg(long, value_name = "FILE", requires = "prometheus", hide_short_help = true)]
    prometheus_ca_file: Option<PathBuf>,
    /// A label that picks this cluster's series; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "prometheus", hide_short_help = true)]
    prometheus_label: Vec<String>,
}

impl PrometheusFlags {
    pub fn open(self) -> Result<Option<Arc<Prometheus>>> {
        let Some(url) = self.prometheus else { return Ok(None) };
        let pairs = self
            .prometheus_label
            .iter()
            .map(|pair| pair.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
        let labels =
            pairs.collect::<Option<_>>().ok_or_else(|| Error::user("write --prometheus-label like cluster=prod"))?;
        let settings =
            Settings { url, token_file: self.prometheus_token_file, ca_file: self.prometheus_ca_file, labels };
        Ok(Some(Arc::new(Prometheus::new(settings).map_err(Error::user)?)))
    }
}
