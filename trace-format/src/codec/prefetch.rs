//! Asks the processor for memory before it is needed.
//!
//! A reader that goes round thousands of ranks finds none of a rank's state in the cache. Asked for all
//! at once, it arrives in a fraction of the time that one miss after another takes.

/// The bytes of a cache line.
const LINE: usize = 64;
/// More than this would push out what is still needed.
const MOST: usize = 2048;

/// Starts to load a value, or the beginning of a long one.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    let before = start.addr() % LINE;
    for offset in (0..before + size_of_val(value).min(MOST)).step_by(LINE) {
        let line = start.wrapping_sub(before).wrapping_add(offset);
        // SAFETY: these instructions change nothing, and take any address.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::x86_64::_mm_prefetch(line.cast(), std::arch::x86_64::_MM_HINT_T1);
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("prfm pldl2keep, [{}]", in(reg) line, options(readonly, nostack, preserves_flags));
        }
    }
}
