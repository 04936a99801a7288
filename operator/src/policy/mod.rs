//! The rules in force for a request: the chart's, tightened by every policy that matches.

pub mod changes;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use countersign_crds::{ActionKind, CountersignPolicy, Span, Terms};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, ResourceExt,
    api::ListParams,
    core::{Selector, SelectorExt},
};
use serde::Serialize;

use crate::{api, context::Context};

/// The audit's index reaches back twice this far, which is what lets it answer for every open request.
pub const LONGEST_CLOCK: Span = Span::minutes(24 * 60);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Rules {
    pub quorum: u32,
    pub signer_groups: Vec<Vec<String>>,
    pub decide_within: Span,
    pub start_within: Span,
    pub cooldown: Span,
    pub refused_by: Option<String>,
    pub policies: Vec<String>,
}

impl Rules {
    /// Reads the policies live, and applies each that matches any of `namespaces`: the target's, or the request's for a
    /// node, and those of other objects that the action changes.
    pub async fn in_force(context: &Context, action: ActionKind, namespaces: &[&str]) -> Result<Self, api::Error> {
        let policies = Api::<CountersignPolicy>::all(context.client.clone());
        let policies = api::call(policies.list(&ListParams::default())).await?.items;
        let needs_labels = policies.iter().any(|policy| policy.spec.matches.namespace_selector.is_some());
        let read_labels = |namespace| async move {
            if !needs_labels {
                return Ok::<_, api::Error>((namespace, BTreeMap::new()));
            }
            let found = api::call(Api::<Namespace>::all(context.client.clone()).get_opt(namespace)).await?;
            Ok((namespace, found.and_then(|found| found.metadata.labels).unwrap_or_default()))
        };
        let namespaces = try_join_all(namespaces.iter().copied().map(read_labels)).await?;
        let config = &context.config;
        let chart = Self {
            quorum: config.signers.quorum.max(1),
            decide_within: config.clocks.decide_within.min(LONGEST_CLOCK),
            start_within: config.clocks.start_within,
            ..Self::default()
        };
        let matches =
            |policy: &&CountersignPolicy| namespaces.iter().any(|(name, labels)| applies(policy, action, name, labels));
        Ok(policies.iter().filter(matches).fold(chart, Self::tightened))
    }

    fn tightened(mut self, policy: &CountersignPolicy) -> Self {
        let spec = &policy.spec;
        self.quorum = self.quorum.max(spec.quorum.unwrap_or(0));
        self.decide_within = self.decide_within.min(spec.decide_within.unwrap_or(self.decide_within));
        self.start_within = self.start_within.min(spec.start_within.unwrap_or(self.start_within));
        self.cooldown = self.cooldown.max(spec.cooldown.unwrap_or_default());
        if !spec.signer_groups.is_empty() {
            self.signer_groups.push(spec.signer_groups.clone());
        }
        if spec.refuse {
            self.refused_by.get_or_insert_with(|| policy.name_any());
        }
        self.policies.push(policy.name_any());
        self
    }

    /// What the signers are told, for a request made at `asked`.
    pub fn terms(&self, asked: DateTime<Utc>) -> Terms {
        Terms {
            quorum: self.quorum,
            signer_groups: self.signer_groups.clone(),
            decide_by: asked + self.decide_within.delta(),
            start_within: self.start_within,
            policies: self.policies.clone(),
        }
    }
}

fn applies(policy: &CountersignPolicy, action: ActionKind, namespace: &str, labels: &BTreeMap<String, String>) -> bool {
    let wanted = &policy.spec.matches;
    // A selector that cannot be read matches: a policy only tightens, so that is the safe side.
    let selector = wanted.namespace_selector.clone().and_then(|selector| Selector::try_from(selector).ok());
    (wanted.actions.is_empty() || wanted.actions.contains(&action))
        && (wanted.namespaces.is_empty() || wanted.namespaces.iter().any(|listed| listed == namespace))
        && selector.is_none_or(|selector| selector.matches(labels))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn policy(name: &str, spec: Value) -> CountersignPolicy {
        CountersignPolicy::new(name, serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn the_strictest_term_wins_and_none_loosens_the_chart() {
        let chart =
            Rules { quorum: 2, decide_within: Span::minutes(60), start_within: Span::minutes(5), ..Rules::default() };
        let policies = [
            policy("a", json!({"quorum": 3, "decideWithin": "10m", "cooldown": "1h", "signerGroups": ["sre"]})),
            policy(
                "b",
                json!({"quorum": 1, "decideWithin": "2h", "startWithin": "1h", "cooldown": "1m", "refuse": true}),
            ),
        ];
        let want = Rules {
            quorum: 3,
            signer_groups: vec![vec!["sre".into()]],
            decide_within: Span::minutes(10),
            start_within: Span::minutes(5),
            cooldown: Span::minutes(60),
            refused_by: Some("b".into()),
            policies: vec!["a".into(), "b".into()],
        };
        assert_eq!(policies.iter().fold(chart, Rules::tightened), want);
    }

    #[test]
    fn every_part_of_a_match_must_hold() {
        let labels = BTreeMap::from([("tier".into(), "prod".into())]);
        for (wanted, want) in [
            (json!({}), true),
            (json!({"namespaces": ["shop"], "actions": ["rollback"]}), true),
            (json!({"namespaces": ["shop"], "actions": ["scale"]}), false),
            (json!({"namespaces": ["bank"]}), false),
            (json!({"namespaceSelector": {"matchLabels": {"tier": "prod"}}}), true),
            (json!({"namespaceSelector": {"matchLabels": {"tier": "dev"}}}), false),
            (json!({"namespaceSelector": {"matchExpressions": [{"key": "tier", "operator": "Like"}]}}), true),
        ] {
            let policy = policy("p", json!({"match": wanted}));
            assert_eq!(applies(&policy, ActionKind::Rollback, "shop", &labels), want, "{wanted}");
        }
    }
}
