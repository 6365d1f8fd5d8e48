//! The questions that a run can answer. Each analysis returns a plain value and prints nothing.
