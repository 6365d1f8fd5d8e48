//! Quantities as people read and type them.

mod numbers;
mod rank_set;

pub use numbers::{
    bandwidth, bytes, count, nanos, parse_duration, percent, plural, share, short_count, signed_percent, time,
};
pub use rank_set::{RankSet, merged, range, ranks};
pub use trace_format::settings::typed::{parse_percent, parse_size};
