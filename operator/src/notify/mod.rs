//! Tells people what happened, without ever holding up the work.

mod events;
mod message;
mod outgoing;

use std::sync::Arc;

use countersign_crds::Approval;
use futures::StreamExt;
use k8s_openapi::api::{core::v1::ObjectReference, events::v1::Event};
use kube::{Client, Resource};
use tokio::sync::mpsc;

use self::outgoing::Outgoing;
use crate::{
    config::{Config, NotifyFormat},
    metrics::Metrics,
};

const QUEUE: usize = 1024;
const AT_ONCE: usize = 16;

pub struct Notifier {
    events: Channel<Event>,
    pod: String,
    webhook: Option<Channel<String>>,
    format: NotifyFormat,
    cluster: String,
}

impl Notifier {
    pub fn start(
        client: &Client,
        config: &Config,
        cluster: &str,
        pod: &str,
        metrics: &Metrics,
    ) -> anyhow::Result<Self> {
        let client = client.clone();
        let events = Channel::start("event", metrics, move |event| events::post(client.clone(), event));
        let webhook = Outgoing::new(&config.notify)?.map(Arc::new).map(|outgoing| {
            Channel::start("webhook", metrics, move |json| {
                let outgoing = outgoing.clone();
                async move { outgoing.deliver(json).await }
            })
        });
        Ok(Self { events, pod: pod.into(), webhook, format: config.notify.format, cluster: cluster.into() })
    }

    /// Posts an Event. `note` must be redacted already: only its author knows which names have to stay readable.
    pub fn event(&self, regarding: ObjectReference, warning: bool, reason: &str, note: String) {
        let note = countersign_crds::text::line(&note, events::MAX_NOTE_BYTES);
        self.events.send(events::describe(regarding, warning, reason, note, &self.pod));
    }

    /// Announces a new Approval: an Event on it, and the outgoing webhook.
    pub fn awaiting(&self, approval: &Approval) {
        let note = format!("{} asks: {}", approval.spec.request.requester, approval.spec.plan.summary);
        self.event(approval.object_ref(&()), false, "AwaitingApproval", note);
        if let Some(webhook) = &self.webhook {
            let compose = match self.format {
                NotifyFormat::Json => message::generic,
                NotifyFormat::Slack => message::slack,
            };
            webhook.send(compose(approval, &self.cluster).to_string());
        }
    }
}

/// A bounded queue of messages that are delivered in the background.
struct Channel<T> {
    name: &'static str,
    queue: mpsc::Sender<T>,
    metrics: Metrics,
}

impl<T: Send + 'static> Channel<T> {
    fn start<F>(name: &'static str, metrics: &Metrics, deliver: impl Fn(T) -> F + Send + 'static) -> Self
    where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let (queue, mut messages) = mpsc::channel(QUEUE);
        let deliveries = futures::stream::poll_fn(move |task| messages.poll_recv(task)).map(deliver);
        let counted = metrics.clone();
        tokio::spawn(deliveries.buffer_unordered(AT_ONCE).for_each(move |delivered| {
            counted.notified(name, delivered.is_ok());
            if let Err(error) = delivered {
                tracing::warn!(channel = name, error = format!("{error:#}"), "a notification was not delivered");
            }
            std::future::ready(())
        }));
        Self { name, queue, metrics: metrics.clone() }
    }

    fn send(&self, message: T) {
        if self.queue.try_send(message).is_err() {
            self.metrics.notified(self.name, false);
        }
    }
}
