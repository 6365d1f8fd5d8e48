//! A form of a trace in which any change gets past the checksums and the compression.
//! The fuzz target shares this file.
//!
//! A recipe is parts with [`PART`] between them. Each starts with a byte that says what it is:
//!
//! | Byte | The rest |
//! |---|---|
//! | [`VERBATIM`] | Bytes of the file |
//! | [`RING`] | Words of the smallest ring: two bytes for the place, and eight for the value |
//! | Any other | A frame of that kind: its summary, then its body uncompressed. A block has [`COLUMN`] before each column |

use std::fs;
use std::path::Path;

use trace_format::ring::Geometry;

use crate::specimens::{self, ring_of};

pub const PART: &[u8] = b"\xF6\xF7\xF8";
pub const COLUMN: &[u8] = b"\xF9\xF7\xF8";
pub const EVENTS: u8 = 3;
const SAMPLES: u8 = 6;
const DEFINITIONS: u8 = 7;
const TEAM_WORK: u8 = 8;
const VERBATIM: u8 = 0x80;
const RING: u8 = 0x81;

/// The lengths of a file's magic number and version, of a frame's head, and of the summary in that.
const START: usize = 12;
const HEAD: usize = 60;
pub const SUMMARY: usize = 40;

fn split<'a>(bytes: &'a [u8], mark: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let mut rest = Some(bytes);
    std::iter::from_fn(move || {
        let bytes = rest?;
        let end = bytes.windows(mark.len()).position(|window| window == mark);
        rest = end.map(|end| &bytes[end + mark.len()..]);
        Some(&bytes[..end.unwrap_or(bytes.len())])
    })
}

pub fn leb128(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

fn take_leb128(bytes: &mut &[u8]) -> usize {
    let number = bytes.split_off(..=bytes.iter().position(|&byte| byte < 0x80).unwrap()).unwrap();
    number.iter().rev().fold(0, |value, byte| value << 7 | usize::from(byte & 0x7F))
}

fn compress(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, -5).unwrap()
}

fn pack(kind: u8, body: &[u8]) -> Vec<u8> {
    match kind {
        SAMPLES | DEFINITIONS | TEAM_WORK => compress(body),
        EVENTS => {
            let mut pieces = split(body, COLUMN);
            let mut body = pieces.next().unwrap_or_default().to_vec();
            for (column, packed) in pieces.map(|column| (column, compress(column))) {
                body.extend([leb128(column.len()), leb128(packed.len()), packed].concat());
            }
            body
        }
        _ => body.to_vec(),
    }
}

fn unpack(kind: u8, mut body: &[u8]) -> Vec<u8> {
    match kind {
        SAMPLES | DEFINITIONS | TEAM_WORK => zstd::decode_all(body).unwrap(),
        EVENTS => {
            let mut pieces = vec![leb128(take_leb128(&mut body))];
            while !body.is_empty() {
                let (size, stored) = (take_leb128(&mut body), take_leb128(&mut body));
                pieces.push(zstd::bulk::decompress(body.split_off(..stored).unwrap(), size).unwrap());
            }
            pieces.join(COLUMN)
        }
        _ => body.to_vec(),
    }
}

fn frame(kind: u8, summary: &[u8], body: &[u8]) -> Vec<u8> {
    let numbers = [kind.into(), body.len() as u32, crc32fast::hash(body)].map(u32::to_le_bytes);
    let head = [b"\xF5mpf", numbers.as_flattened(), summary].concat();
    [&head[..], &crc32fast::hash(&head).to_le_bytes(), body].concat()
}

/// Writes the trace of a recipe to `path`, and its ring, if it has one, beside that.
pub fn cook(recipe: &[u8], path: &Path) {
    let mut file = Vec::new();
    _ = fs::remove_file(ring_of(path));
    for (&kind, rest) in split(recipe, PART).filter_map(<[u8]>::split_first) {
        match (kind, rest.split_at_checked(SUMMARY)) {
            (RING, _) => {
                let mut ring = vec![[0; 8]; Geometry::new(Geometry::MIN).unwrap().bytes() / 8];
                for &[low, high, ref word @ ..] in rest.as_chunks::<10>().0 {
                    let place = usize::from(u16::from_le_bytes([low, high])) % ring.len();
                    ring[place] = *word;
                }
                fs::write(ring_of(path), ring.as_flattened()).unwrap();
            }
            (VERBATIM, _) | (_, None) => file.extend(rest),
            (_, Some((summary, body))) => file.extend(frame(kind, summary, &pack(kind, body))),
        }
    }
    // Some file systems would write a file that is truncated and filled again straight to disk.
    _ = fs::remove_file(path);
    fs::write(path, file).unwrap();
}

/// The recipe of a sound trace.
pub fn recipe_of(path: &Path) -> Vec<u8> {
    let file = fs::read(path).unwrap();
    let (start, mut rest) = file.split_at(START);
    let mut parts = vec![[&[VERBATIM], start].concat()];
    while let Some(head) = rest.split_off(..HEAD) {
        let (kind, length) = (head[4], u32::from_le_bytes(head[8..12].try_into().unwrap()));
        let body = unpack(kind, rest.split_off(..length as usize).unwrap());
        parts.push([&[kind], &head[16..][..SUMMARY], &body].concat());
    }
    if let Ok(ring) = fs::read(ring_of(path)) {
        let words = (0u16..).zip(ring.chunks(8)).filter(|(_, word)| *word != [0; 8]);
        let words = words.flat_map(|(place, word)| [&place.to_le_bytes(), word].concat());
        parts.push(std::iter::once(RING).chain(words).collect());
    }
    parts.join(PART)
}

/// The recipes of a finished rank, a stuck one, and one that left its ring.
pub fn starters() -> [Vec<u8>; 3] {
    let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let [finished, stuck, killed] = folders.each_ref().map(|folder| folder.path());
    [
        specimens::rank_file(finished, true),
        specimens::rank_file(stuck, false),
        specimens::rank_with_ring(killed),
    ]
    .map(|path| recipe_of(&path))
}
