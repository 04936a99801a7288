//! Drives Countersign from outside, on a real cluster, as users with real RBAC.
//!
//! A test calls [`scenario`] or [`exclusive`]; `make e2e` runs them.

pub mod app;
pub mod audit;
pub mod bench;
pub mod chaos;
pub mod cluster;
pub mod command;
pub mod demo;
pub mod evals;
mod flow;
pub mod image;
pub mod install;
pub mod mcp;
pub mod paths;
pub mod probe;
pub mod prometheus;
mod scenario;
pub mod state_loss;
pub mod tmux;
mod turns;
mod user;
mod wait;

pub use anyhow::Result;
pub use cluster::Cluster;
pub use command::Cmd;
pub use scenario::{Scenario, exclusive, scenario};
pub use user::User;
pub use wait::{block_on, run_parallel, wait_until, wait_until_within};
