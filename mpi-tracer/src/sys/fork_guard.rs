//! Keeps the stack walks of our own threads apart from `fork`. They take the loader's lock, which a child would
//! inherit as taken for good.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::process::ForkHandlers;

/// The longest that a `fork` is held up.
const PATIENCE: Duration = Duration::from_millis(200);

static FORKS: AtomicU32 = AtomicU32::new(0);
static WALKS: AtomicU32 = AtomicU32::new(0);

/// While one lives, a `fork` waits.
pub struct NoFork(());

impl NoFork {
    /// Gives nothing while a thread forks.
    pub fn begin() -> Option<Self> {
        extern "C" fn before() {
            FORKS.fetch_add(1, SeqCst);
            let deadline = Instant::now() + PATIENCE;
            while WALKS.load(SeqCst) > 0 && Instant::now() < deadline {
                std::thread::yield_now();
            }
        }
        extern "C" fn in_parent() {
            FORKS.fetch_sub(1, SeqCst);
        }
        extern "C" fn in_child() {
            WALKS.store(0, SeqCst);
        }
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(|| {
            ForkHandlers { before: Some(before), in_parent: Some(in_parent), in_child: Some(in_child) }
                .install();
        });
        WALKS.fetch_add(1, SeqCst);
        Some(Self(())).filter(|_| FORKS.load(SeqCst) == 0)
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        WALKS.fetch_sub(1, SeqCst);
    }
}
