//! What a trace is, and how it is written and read.
