//! The manual is true: its commands run and its examples apply, read from the Markdown itself.

pub mod commands;
mod examples;
pub mod pages;
