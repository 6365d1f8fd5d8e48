//! How headers, states, checkpoints and definitions are stored: in bincode, each with a known length.
//!
//! A record can gain fields at its end without a new version of the format. A reader ignores what
//! follows the fields that it knows, and reads a field that an older record lacks as zero bytes:
//! `None`, `0`, `false`, an empty list, or the first variant. Types nested within a record cannot grow,
//! unless they end it.

use bincode::de::{Decode, Decoder};
use bincode::error::DecodeError;
use bincode::serde::Compat;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Definition, Definitions};

/// The longest record that is written or read.
pub const MAX_BYTES: usize = 1 << 28;
/// The zeros that stand in for the fields that an older record lacks. Most fields take one.
const MISSING_FIELDS: [u8; 128] = [0; _];

/// A value's record.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).expect("plain data can be encoded")
}

/// The value of a whole record, which an earlier or a later release may have written.
pub fn decode<T: DeserializeOwned>(record: &[u8]) -> Option<T> {
    take(&mut &record[..]).or_else(|| take(&mut &[record, &MISSING_FIELDS].concat()[..]))
}

/// A value's record in one zstd frame.
pub fn compress(value: &impl Serialize) -> std::io::Result<Vec<u8>> {
    zstd::bulk::compress(&encode(value), 1)
}

/// The reverse of [`compress`].
pub fn decompress<T: DeserializeOwned>(frame: &[u8]) -> Option<T> {
    /// The most bytes that such a record takes.
    const MOST: usize = 1 << 26;
    let size = usize::try_from(zstd::zstd_safe::get_frame_content_size(frame).ok()??).ok()?;
    decode(&zstd::bulk::decompress(frame, size.min(MOST)).ok()?)
}

/// Takes exactly one value off the front of `bytes`.
pub fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Option<T> {
    // bincode allocates whatever length a string claims, up to its limit, in which a byte can count as eight.
    let allowance = Allowance(bytes.len().saturating_mul(8).clamp(1 << 20, MAX_BYTES));
    let config = bincode::config::standard().with_limit::<MAX_BYTES>();
    let (Limited(value), used) = bincode::decode_from_slice_with_context(bytes, config, allowance).ok()?;
    *bytes = &bytes[used..];
    Some(value)
}

/// How many bytes one value may take. bincode's own limit is a constant, and each would have its own decoder.
struct Allowance(usize);

/// A value that keeps to an [`Allowance`].
struct Limited<T>(T);

impl<T: DeserializeOwned> Decode<Allowance> for Limited<T> {
    fn decode<D: Decoder<Context = Allowance>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let withheld = MAX_BYTES - decoder.context().0;
        decoder.claim_bytes_read(withheld)?;
        Compat::decode(decoder).map(|Compat(value)| Self(value))
    }
}

/// Appends a record to a list of them, after its length.
pub fn append(list: &mut Vec<u8>, record: &[u8]) {
    list.extend(encode(&record.len()));
    list.extend(record);
}

/// Takes the first record off a list.
pub fn take_from_list<'a>(list: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length: usize = take(list)?;
    list.split_off(..length)
}

impl Definitions {
    /// Takes in a list of records, and says whether it was sound.
    pub(crate) fn add_encoded(&mut self, mut list: &[u8]) -> bool {
        while !list.is_empty() {
            let Some(entry) = take_from_list(&mut list) else { return false };
            match decode(entry) {
                Some(definition) => self.add(definition),
                None if decode(entry).is_some_and(|kind: u32| kind >= Definition::KINDS) => {}
                None => return false,
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Earlier = (u32, String);
    type Later = (u32, String, Option<u64>, Vec<String>, bool);

    #[test]
    fn a_record_may_gain_fields() {
        let (earlier, later): (Earlier, Later) =
            ((7, "a".into()), (7, "a".into(), Some(9), vec!["b".into()], true));
        assert_eq!(decode::<Later>(&encode(&earlier)), Some((7, "a".into(), None, Vec::new(), false)));
        assert_eq!(decode::<Earlier>(&encode(&later)), Some(earlier));
    }
}
