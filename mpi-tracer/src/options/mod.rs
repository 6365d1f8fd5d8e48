//! What is off unless asked for: deep stacks, samples, counters, regions and selective recording.
//!
//! Only stacks are taken on the fast path too. Once any of the others is wanted, every call goes the
//! careful way, and [`hooks`](crate::intercept::hooks) brings it here.

pub mod counters;
mod footprints;
mod perf;
pub mod regions;
pub mod sampler;
pub mod selection;
pub mod settings;
pub mod stacks;
mod unwinder;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use trace_format::ThreadId;

use crate::session::{self, Session};

static ON: AtomicBool = AtomicBool::new(false);

/// Whether any option is, or ever was, in use.
#[inline]
pub fn are_on() -> bool {
    ON.load(SeqCst)
}

/// Has the calls that the fast path does not take run the hooks.
pub fn hook() {
    if !are_on() {
        ON.store(true, SeqCst);
    }
}

/// Leaves the fast path for good. It may be called before MPI starts.
pub fn switch_on() {
    hook();
    session::share();
}

/// Does what is slow before the rank's run time begins.
pub fn prepare(settings: &settings::Settings) {
    if settings.sample_rate.is_some() || !settings.counters.is_empty() {
        perf::wake();
    }
}

/// One thread's part of the options.
#[derive(Default)]
pub struct Options {
    pub stacks: stacks::Stacks,
    pub regions: regions::Open,
    pub counters: counters::Counters,
    /// The thread is sampled until this is dropped.
    _sampled: Option<sampler::Sampled>,
}

impl Options {
    /// Starts to measure the calling thread.
    pub fn start(session: &'static Session, thread: ThreadId) -> Self {
        let settings = &session.config.options;
        let warns = session.rank.0 == 0 && thread.0 == 0;
        Self {
            _sampled: settings.sample_rate.and_then(|rate| sampler::start(session, thread, rate, warns)),
            counters: counters::Counters::open(&settings.counters, warns),
            ..Self::default()
        }
    }
}
