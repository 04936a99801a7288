//! Log streams for people, under their own rights.

pub mod follow;
mod lines;
pub mod pane;
