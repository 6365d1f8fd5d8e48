//! LEB128 numbers, whole or with their first byte in a column of its own.

#[inline(always)]
pub fn put(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline(always)]
pub fn take(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// Writes numbers into a buffer that is known to be large enough. Unlike a `Vec`, it lives in registers.
pub struct Pen<'a> {
    pub buffer: &'a mut [u8],
    pub length: usize,
}

impl<'a> Pen<'a> {
    /// A pen at the start of `buffer`, which is first grown to `room` bytes.
    pub fn new(buffer: &'a mut Vec<u8>, room: usize) -> Self {
        buffer.resize(room.max(buffer.len()), 0);
        Self { buffer, length: 0 }
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.buffer[self.length] = byte;
        self.length += 1;
    }

    #[inline(always)]
    pub fn put(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    /// Gives the first byte of `value`, and writes any others.
    #[inline(always)]
    pub fn split(&mut self, value: u64) -> u8 {
        if value < 0x80 {
            return value as u8;
        }
        self.put(value >> 7);
        value as u8 | 0x80
    }

    /// Runs `work` on a copy of this pen, which the compiler can then keep in registers.
    #[inline(always)]
    pub fn with<T>(&mut self, work: impl FnOnce(&mut Pen<'_>) -> T) -> T {
        let mut copy = Pen { buffer: &mut *self.buffer, length: self.length };
        let result = work(&mut copy);
        self.length = copy.length;
        result
    }
}

/// The reverse of [`Pen::split`]. A missing tail reads as zero.
#[inline(always)]
pub fn join(first: u8, tails: &mut &[u8]) -> u64 {
    if first < 0x80 { first.into() } else { u64::from(first & 0x7F) | take(tails).unwrap_or(0) << 7 }
}

#[inline(always)]
pub fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

#[inline(always)]
pub fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
