//! A note in a frame of ours, which a sample's copy of the stack takes along.

/// The first word of a mark is this, mixed with its own address. So no other data, nor a copy of it, is a mark.
const SEAL: u64 = 0x6D70_6974_5F6D_726B;

/// What a frame says of the function that it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// The function's address.
    pub callee: u64,
    pub value: u32,
}

impl Mark {
    /// Runs `work` with this mark in the frame that calls it.
    #[inline(always)]
    pub fn around<T>(self, work: impl FnOnce() -> T) -> T {
        let mut words = [0u64; 3];
        let place = &raw mut words;
        // SAFETY: the place is a local variable. Only a sampler reads it, of which the compiler knows nothing.
        unsafe { place.write_volatile([SEAL ^ place as u64, self.callee, self.value.into()]) };
        let result = work();
        // SAFETY: as above.
        unsafe { place.cast::<u64>().write_volatile(0) };
        result
    }

    /// The mark in a `frame`, whose words `read` gives.
    pub fn find(frame: std::ops::Range<u64>, read: impl Fn(u64) -> Option<u64>) -> Option<Self> {
        /// No frame with a mark is larger than so many words.
        const MOST_WORDS: usize = 512;
        let at = frame.step_by(8).take(MOST_WORDS).find(|&at| read(at) == Some(SEAL ^ at))?;
        Some(Self { callee: read(at + 8)?, value: read(at + 16)? as u32 })
    }
}
