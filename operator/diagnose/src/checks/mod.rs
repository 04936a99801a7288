//! The checks.

pub mod cost;
pub mod diagnose;
mod estate;
pub mod events;
pub mod karpenter;
mod labelled;
pub mod logs;
pub mod metrics;
pub mod network;
pub mod outdated;
pub(crate) mod owners;
mod parts;
pub mod security;
pub mod status;
