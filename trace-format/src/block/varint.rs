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

/// Gives the first byte of `value`, and puts any others into `tails`.
#[inline(always)]
pub fn split(value: u64, tails: &mut Vec<u8>) -> u8 {
    if value < 0x80 {
        return value as u8;
    }
    put(tails, value >> 7);
    value as u8 | 0x80
}

/// The reverse of [`split`]. A missing tail reads as zero.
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
