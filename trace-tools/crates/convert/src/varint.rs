//! Integers of varying length, as Protocol Buffers, Thrift and Parquet all write them.

/// Appends seven bits a byte, the lowest first.
#[inline(always)]
pub fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// The same with the sign in the lowest bit, so that small negative numbers stay short.
pub fn put_zigzag(out: &mut Vec<u8>, number: i64) {
    put_varint(out, ((number << 1) ^ (number >> 63)) as u64);
}
