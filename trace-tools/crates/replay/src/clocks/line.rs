//! One clock's correction.

/// A time `t` becomes `t + offset + drift * t`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Line {
    pub offset: f64,
    pub drift: f64,
}

impl Line {
    pub fn apply(self, time: f64) -> f64 {
        time + self.offset + self.drift * time
    }
}
