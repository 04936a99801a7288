//! The compact projection of Kubernetes objects, read straight from their JSON.
//!
//! Fields have the API's names in snake case. One that is absent or null has its type's default.
#![expect(missing_docs, reason = "the Kubernetes API reference documents these fields")]

mod cluster;
mod config;
mod generic;
mod intern;
mod kinds;
mod meta;
mod network;
mod pod;
mod termination;
#[cfg(test)]
mod tests;
mod vulnerability;
mod workload;

use std::{any::Any, fmt::Debug};

use serde::{Deserialize, Deserializer};

pub use self::{
    cluster::*, config::*, generic::*, intern::*, kinds::*, meta::*, network::*, pod::*, termination::*, workload::*,
};
use crate::quantity::Quantity;

/// An object of any kind.
pub trait Object: Any + Debug + Send + Sync {
    fn kind(&self) -> Kind;
    fn meta(&self) -> &Meta;
}

/// A kind with a type of its own.
pub trait Typed: Object {
    const KIND: Kind;
}

impl dyn Object {
    /// This object, if it is a `T`.
    pub fn downcast<T: Object>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    /// This object, if it is a Deployment, ReplicaSet, StatefulSet or DaemonSet.
    pub fn as_workload(&self) -> Option<&Workload> {
        match self.kind() {
            Kind::Deployment => self.downcast().map(|Deployment(it)| it),
            Kind::ReplicaSet => self.downcast().map(|ReplicaSet(it)| it),
            Kind::StatefulSet => self.downcast().map(|StatefulSet(it)| it),
            Kind::DaemonSet => self.downcast().map(|DaemonSet(it)| it),
            _ => None,
        }
    }

    /// The template from which it makes pods, if it does.
    pub fn template(&self) -> Option<&PodTemplate> {
        match self.kind() {
            Kind::Job => self.downcast().map(|job: &Job| &job.spec.template),
            Kind::CronJob => self.downcast().map(|cron: &CronJob| &cron.spec.job_template.spec.template),
            Kind::ControllerRevision => self.downcast().map(|it: &ControllerRevision| &it.data.spec.template),
            _ => self.as_workload().map(|workload| &workload.spec.template),
        }
    }
}

impl Object for Generic {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares structs whose fields are public, may be absent or null, and are not written when empty.
macro_rules! model {
    ($($(#[$outer:meta])* $name:ident { $($(#[$inner:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$outer])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize, serde::Serialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {$(
            $(#[$inner])*
            #[serde(deserialize_with = "super::or_default", skip_serializing_if = "super::is_default")]
            pub $field: $type,
        )*}
    )*};
}

/// Declares kinds that have the same fields.
macro_rules! wrappers {
    ($inner:ident: $($name:ident),*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl std::ops::Deref for $name {
            type Target = $inner;

            fn deref(&self) -> &$inner {
                &self.0
            }
        }
    )*};
}

use model;
use wrappers;
