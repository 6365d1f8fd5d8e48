//! No file makes the reader panic, hang or allocate without bound, and damage is never taken for data.

use std::fs;
use std::path::Path;

use trace_format::builder::RankBuilder;
use trace_format::codec::segment::MAX_SEGMENT_WORDS;
use trace_format::file::{Ending, Loss};
use trace_format::*;

use crate::books::{Books, assert_same, read_books, sound_books};
use crate::for_each_seed;
use crate::memory::peak_of;
use crate::random::pick;
use crate::recipe::{COLUMN, EVENTS, PART, SUMMARY, cook, leb128, recipe_of, starters};
use crate::specimens::{rank_file, rank_with_ring, read_everything, ring_of};

/// More than any file of a few kilobytes needs, unless it really unpacks to more.
const MODEST: usize = 8 << 20;

#[track_caller]
fn assert_read_modestly(path: &Path) {
    let peak = peak_of(|| read_everything(path));
    assert!(peak < MODEST, "reading took {peak} bytes");
}

fn replace(path: &Path, bytes: &[u8]) {
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Reads a damaged file, all of whose events must be among the `true` ones. Gives their number, and
/// whether the reader could tell that something is wrong.
fn read_damaged(path: &Path, bytes: &[u8], true_events: &Books) -> (usize, bool) {
    replace(path, bytes);
    assert_read_modestly(path);
    let Ok(trace) = RankTrace::open(path) else { return (0, true) };
    let (books, mut problems) = read_books(&trace);
    problems.extend(trace.checkpoints.iter().filter_map(|place| trace.read_checkpoint(place).err()));
    problems.extend(trace.samples.iter().filter_map(|place| trace.read_samples(place).err()));
    problems.extend(trace.team_work.iter().filter_map(|place| trace.read_team_work(place).err()));
    assert!(problems.iter().all(|problem| problem.path == path));
    assert!(books.iter().all(|(key, entry)| true_events.get(key) == Some(entry)));
    (books.len(), !problems.is_empty() || trace.ending != Ending::Finished)
}

#[test]
fn a_cut_anywhere_is_noticed_and_keeps_what_came_before() {
    let folder = tempfile::tempdir().unwrap();
    let path = rank_file(folder.path(), true);
    let (whole, books) = (fs::read(&path).unwrap(), sound_books(&RankTrace::open(&path).unwrap()));
    let mut kept = 0;
    for length in 0..whole.len() {
        let (events, noticed) = read_damaged(&path, &whole[..length], &books);
        assert!(noticed && events >= kept, "{events} events in {length} bytes");
        kept = events;
    }
    assert_eq!(kept, books.len(), "only the last state is missing");
}

#[test]
fn a_flipped_bit_anywhere_is_noticed_and_costs_one_block_at_most() {
    let folder = tempfile::tempdir().unwrap();
    let path = rank_file(folder.path(), true);
    let (whole, trace) = (fs::read(&path).unwrap(), RankTrace::open(&path).unwrap());
    let (books, largest) = (sound_books(&trace), trace.blocks.iter().map(|block| block.summary.events).max());
    let after_header = whole.windows(4).enumerate().filter(|(_, word)| word == b"\xF5mpf").nth(1).unwrap().0;
    for place in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[place] ^= 1 << (place % 8);
        let (events, noticed) = read_damaged(&path, &bytes, &books);
        assert!(noticed, "byte {place}");
        assert!(place < after_header || books.len() - events <= largest.unwrap() as usize, "byte {place}");
    }
}

#[test]
fn bytes_that_are_zeroed_dropped_or_repeated_never_make_up_an_event() {
    let folder = tempfile::tempdir().unwrap();
    let path = rank_file(folder.path(), true);
    let (whole, books) = (fs::read(&path).unwrap(), sound_books(&RankTrace::open(&path).unwrap()));
    for_each_seed(300, |random| {
        let start = random.usize(..whole.len());
        let (mut bytes, range) = (whole.clone(), start..random.usize(start..=whole.len()));
        let filling = match random.u8(..4) {
            0 => vec![0; range.len()],
            1 => vec![0xF5; range.len()],
            2 => Vec::new(),
            _ => whole[range.clone()].repeat(2),
        };
        bytes.splice(range, filling);
        let (events, noticed) = read_damaged(&path, &bytes, &books);
        assert!(noticed || events == books.len());
    });
}

#[test]
fn a_ring_that_is_empty_cut_or_malformed_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = rank_with_ring(folder.path());
    let (ring, books) = (ring_of(&path), sound_books(&RankTrace::open(&path).unwrap()));
    let whole = fs::read(&ring).unwrap();
    let mut malformed = whole.clone();
    let last_shape = whole.chunks(8).rposition(|word| word == [0xFF, 0xFF, 0, 0, 5, 0, 0, 0]).unwrap();
    malformed[8 * last_shape + 6] = 1;
    for bytes in [&[], &whole[..100], &whole[..whole.len() - 1], &whole[1..], &malformed] {
        replace(&ring, bytes);
        let (read, problems) = read_books(&RankTrace::open(&path).unwrap());
        assert_eq!(problems, [Problem { path: path.clone(), loss: Loss::Ring(ring.clone()) }]);
        assert!(read.len() >= 4 && read.iter().all(|(key, entry)| books[key] == *entry));
    }
}

#[test]
fn a_recipe_gives_its_trace_back() {
    let [first, second] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for path in [rank_file(first.path(), false), rank_with_ring(second.path())] {
        let (books, recipe) = (sound_books(&RankTrace::open(&path).unwrap()), recipe_of(&path));
        cook(&recipe, &path);
        assert_same(&sound_books(&RankTrace::open(&path).unwrap()), &books);
    }
}

#[test]
fn nonsense_with_sound_checksums_is_survived() {
    let (folder, starters) = (tempfile::tempdir().unwrap(), starters());
    let path = folder.path().join("trace");
    for_each_seed(1500, |random| {
        let mut recipe = starters[random.usize(..starters.len())].clone();
        for _ in 0..random.usize(1..4) {
            let (place, byte) = (random.usize(..recipe.len()), random.u8(..));
            match random.u8(..4) {
                0 => recipe[place] ^= 1 << (byte % 8),
                1 => recipe[place] = byte,
                2 => recipe[place..].iter_mut().take(8).for_each(|byte| *byte = 0xFF),
                // In bincode these start a number of 2, 4 and 8 bytes.
                _ => recipe[place] = pick(random, &[251, 252, 253]),
            }
        }
        cook(&recipe, &path);
        assert_read_modestly(&path);
    });
}

#[test]
fn a_block_that_claims_more_than_it_has_or_may_have_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = RankBuilder::new(0, 1).write(folder.path()).unwrap();
    let start = recipe_of(&path);
    let is_read = |events: usize, shape_words: usize, masks: usize| {
        let mut summary = [0; SUMMARY];
        summary[4..8].copy_from_slice(&(events as u32).to_le_bytes());
        let shapes = [vec![0, 0], leb128(shape_words), vec![0; masks]].concat();
        let (order, times) = ([vec![0], vec![1; events - 1]].concat(), vec![0; events]);
        let body = [&[0][..], &shapes, &order, &times, &times, &[], &[]].join(COLUMN);
        cook(&[&start[..], PART, &[EVENTS], &summary, &body].concat(), &path);
        assert_read_modestly(&path);
        let trace = RankTrace::open(&path).unwrap();
        trace.read(&trace.blocks[0]).is_ok()
    };
    assert!(is_read(MAX_SEGMENT_WORDS, 1, 0));
    assert!(!is_read(MAX_SEGMENT_WORDS + 1, 1, 0));
    assert!(!is_read(1, MAX_SHAPE_WORDS + 1, 0));
    assert!(!is_read(1, MAX_SHAPE_WORDS, 0));
    // Words of zeros pack into nothing, and are no actions.
    assert!(!is_read(1, 400_001, 100_000));
}

#[test]
fn a_file_that_is_no_trace_of_ours_is_refused_with_the_reason() {
    let folder = tempfile::tempdir().unwrap();
    let path = RankBuilder::new(0, MAX_RANKS + 1).write(folder.path()).unwrap();
    assert!(matches!(RankTrace::open(&path), Err(ReadError::TooManyRanks(_))));
    assert!(matches!(RankTrace::open(folder.path()), Err(ReadError::Foreign)));
    assert!(matches!(RankTrace::open(Path::new("/dev/zero")), Err(ReadError::Foreign)));
    let refusal = |bytes: &[u8]| {
        replace(&path, bytes);
        RankTrace::open(&path).unwrap_err()
    };
    assert!(matches!(refusal(b""), ReadError::Empty));
    assert!(matches!(refusal(b"rank,calls\n0,12\n"), ReadError::Foreign));
    assert!(matches!(refusal(b"MPITRACE\x63\0\0\0"), ReadError::Newer(99)));
    assert!(matches!(refusal(b"MPITRACE\x01\0\0\0"), ReadError::Header));
}
