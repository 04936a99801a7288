//! What `setup` makes: an identity in the cluster, and settings on this machine.

pub mod account;
pub mod clients;
