//! Seeded property tests of the format. `C_TESTS_ROUNDS` and `C_TESTS_SEED` choose other seeds.

mod books;
mod checkpoints;
mod codec;
mod damage;
mod memory;
mod random;
mod recipe;
mod ring;
mod specimens;

/// Runs a test on each of its seeds, and names the one that fails.
fn for_each_seed(usual: u64, test: impl Fn(&mut fastrand::Rng)) {
    struct Named(u64);
    impl Drop for Named {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("To run this case alone: C_TESTS_SEED={} C_TESTS_ROUNDS=1", self.0);
            }
        }
    }
    for seed in c_tests::seeds(usual).map(Named) {
        test(&mut fastrand::Rng::with_seed(seed.0));
    }
}
