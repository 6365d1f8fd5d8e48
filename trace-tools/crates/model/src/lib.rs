//! Plans the next run: what its machine costs, where its ranks go, and how far it scales.

pub mod calibration;
mod counted;
pub mod diff;
pub mod fit;
mod keys;
pub mod place;
pub mod scale;
mod summary;

pub use counted::{Code, CounterPart, CounterRow};
pub use keys::{Path, Region, Site};
