//! The unwind tables of a loaded module, in memory that cannot go away.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use super::{Loaded, is_load, span, visit};

/// A part of a module: its addresses as the module counts them, and its bytes.
pub type Section = (Range<u64>, Cow<'static, [u8]>);

/// `DW_EH_PE_pcrel | DW_EH_PE_sdata4`, which every linker uses for the pointer to `.eh_frame`.
const RELATIVE_32: u8 = 0x1B;

impl Loaded {
    /// Its `.eh_frame_hdr` and `.eh_frame`. Those of a library that can be unloaded are copies.
    pub fn unwind_tables(&self) -> Option<[Section; 2]> {
        let mut tables = None;
        visit(|info| {
            if info.dlpi_addr as usize != self.bias || !self.permanent && info.dlpi_subs != self.unloads {
                return ControlFlow::Continue(());
            }
            tables = self.read_tables();
            ControlFlow::Break(())
        });
        tables
    }

    /// The same, while the loader holds the module in place.
    fn read_tables(&self) -> Option<[Section; 2]> {
        let index = self.segments.iter().find(|segment| segment.p_type == libc::PT_GNU_EH_FRAME)?;
        let place = span(self.bias, index);
        let index = self.section(place.start, place.len())?;
        let &[1, RELATIVE_32, _, _, a, b, c, d, ..] = &index.1[..] else { return None };
        let frames = (place.start + 4).wrapping_add_signed(i32::from_ne_bytes([a, b, c, d]) as isize);
        Some([index, self.section(frames, usize::MAX)?])
    }

    /// The memory from `start` to the end of its segment, or `limit` bytes of it.
    fn section(&self, start: usize, limit: usize) -> Option<Section> {
        let readable = self.segments.iter().filter(|it| is_load(it) && it.p_flags & libc::PF_R != 0);
        let segment = readable.map(|segment| span(self.bias, segment)).find(|span| span.contains(&start))?;
        // SAFETY: it lies within a readable segment, and is borrowed only from a module that stays for good.
        let bytes = unsafe { std::slice::from_raw_parts(start as *const u8, limit.min(segment.end - start)) };
        let own_start = (start - self.bias) as u64;
        let place = own_start..own_start + bytes.len() as u64;
        Some((place, if self.permanent { bytes.into() } else { bytes.to_vec().into() }))
    }
}
