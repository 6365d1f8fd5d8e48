//! Decodes the table by which CPython finds the line of an instruction.

/// A copy of a code object's table.
pub struct LineTable<'a> {
    pub minor_version: u32,
    pub bytes: &'a [u8],
}

impl LineTable<'_> {
    /// How far the line of the instruction at `offset` bytes is from the code's first line.
    pub fn lines_after_first(&self, offset: u32) -> Option<i32> {
        match self.minor_version {
            ..=10 => Some(self.by_pairs(offset)),
            11.. => self.by_locations(offset),
        }
    }

    /// Each pair has a number of bytes and a change of the line. Up to 3.9 the change follows those bytes,
    /// and in 3.10 it precedes them, with -128 for bytes without a line.
    fn by_pairs(&self, offset: u32) -> i32 {
        let (mut start, mut line) = (0, 0);
        for &[length, change] in self.bytes.as_chunks().0 {
            let (end, change) = (start + u32::from(length), i32::from(change as i8));
            if offset < if self.minor_version == 10 { start } else { end } {
                break;
            }
            line += if self.minor_version == 10 && change == -128 { 0 } else { change };
            start = end;
        }
        line
    }

    /// An entry begins with the only one of its bytes that has the top bit. That has the entry's form in the next
    /// four bits, and in the rest one less than its number of two-byte units.
    fn by_locations(&self, offset: u32) -> Option<i32> {
        let (mut end, mut line) = (0, 0i32);
        for entry in self.bytes.chunk_by(|_, next| next & 0x80 == 0) {
            line = line.checked_add(match entry[0] >> 3 & 15 {
                form @ 10..=12 => i32::from(form - 10),
                13 | 14 => signed_number(&entry[1..])?,
                _ => 0,
            })?;
            end += 2 * (u32::from(entry[0] & 7) + 1);
            if offset < end {
                break;
            }
        }
        Some(line)
    }
}

/// Six bits a byte, the lowest first, with the seventh set while more follow. The lowest of all is the sign.
fn signed_number(bytes: &[u8]) -> Option<i32> {
    let last = bytes.iter().take(5).position(|byte| byte & 0x40 == 0)?;
    let number = bytes[..=last].iter().rev().fold(0, |number, byte| number << 6 | i32::from(byte & 0x3F));
    Some(if number & 1 == 1 { -(number >> 1) } else { number >> 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines of the first instructions, in a table that has one on the first line, two on the line 100
    /// further, and one a line before that.
    fn lines(minor_version: u32, bytes: &[u8]) -> [Option<i32>; 4] {
        [0, 2, 4, 6].map(|offset| LineTable { minor_version, bytes }.lines_after_first(offset))
    }

    #[test]
    fn each_version_has_its_own_table() {
        let expected = [0, 100, 100, 99].map(Some);
        assert_eq!(lines(9, &[2, 100, 4, 255]), expected);
        assert_eq!(lines(10, &[2, 0, 4, 100, 2, 255]), expected);
        assert_eq!(lines(11, &[0x80, 0, 0xE9, 0x48, 3, 0xF0, 3, 0, 1, 1]), expected);
    }
}
