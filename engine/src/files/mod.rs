//! Datasets from files, and into them.

mod csv;
mod dialect;
mod input;
mod lines;
mod output;
mod quotes;

pub use self::csv::{Csv, Record};
