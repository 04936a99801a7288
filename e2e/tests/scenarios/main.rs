//! Every end-to-end scenario, in one binary so that they share a cluster. Run them with `make e2e`.

mod actions;
mod audit;
mod availability;
mod chart;
mod diagnose;
mod faults;
mod fixtures;
mod forgery;
mod investigations;
mod life_cycle;
mod main_flow;
mod manual;
mod node_debug;
mod notifications;
mod obedient;
mod plugin;
mod pod_security;
mod policies;
mod release;
mod roles;
mod rollback;
mod scans;
mod signing;
mod usage;
