//! Quantities as people read and type them.

mod numbers;
mod rank_set;

use trace_format::Nanos;

pub use numbers::{
    bandwidth, bytes, count, nanos, parse_duration, percent, plural, share, short_count, signed_percent, time,
};
pub use rank_set::{RankSet, merged, range, ranks};
pub use trace_format::settings::typed::{parse_percent, parse_size};

/// A time as a float. No time is beyond `i64`, from which the conversion is one instruction.
#[inline(always)]
pub fn float(time: Nanos) -> f64 {
    time.0 as i64 as f64
}
