//! Finds where a block from glibc's `malloc` ends, with no hook on the allocator.
//!
//! The main heap is a row of chunks, each with its size in the word before its block. Any data can look like such a
//! word. So it is believed only if the sizes of all the chunks before it lead there, which also rules out other allocators.
//! A large block has a mapping of its own, which begins with a header that no other chunk can have.

use std::sync::LazyLock;

use trace_format::Process;

use super::own_memory::OwnMemory;

/// A block begins so far into its chunk, and chunks begin at multiples of this.
const HEADER: u64 = 16;
/// The low bits of a size that no chunk of the main heap has set. The lowest is about the chunk before.
const FOREIGN_BITS: u64 = 0b1110;
/// The low bits of the size of a chunk that has its own mapping, which is made of whole pages of at least this size.
const MAPPED_BIT: u64 = 0b10;
const PAGE: u64 = 4096;
/// By default no smaller block gets one.
const LEAST_MAPPED: u64 = 128 << 10;
/// A walk reads so much at a time, and gives up after so many reads.
const WINDOW: usize = 4096;
const MOST_WINDOWS: usize = 1 << 14;

static HEAP_START: LazyLock<Option<u64>> = LazyLock::new(Process::own_heap_start);

/// The size of the chunk that these bytes begin.
fn chunk_size(bytes: &[u8]) -> Option<u64> {
    let word = u64::from_ne_bytes(*bytes.get(8..)?.first_chunk()?);
    (word & FOREIGN_BITS == 0 && word >= HEADER).then_some(word & !1)
}

/// The size of the block that begins at `address`, if there is one and it has fewer bytes than are `needed`.
/// That size is up to 24 bytes more than the program asked for, or up to a page for a large block.
pub fn block_shorter_than(address: u64, needed: u64) -> Option<u64> {
    in_main_heap(address, needed).or_else(|| in_own_mapping(address).filter(|&room| room < needed))
}

fn in_own_mapping(address: u64) -> Option<u64> {
    let chunk = address.checked_sub(HEADER).filter(|it| it.is_multiple_of(PAGE))?;
    let header: [u8; HEADER as usize] = OwnMemory::open()?.array(chunk)?;
    let (padding, size) =
        (u64::from_ne_bytes(*header.first_chunk()?), u64::from_ne_bytes(*header.last_chunk()?));
    let is_header = padding == 0 && size % PAGE == MAPPED_BIT && size > LEAST_MAPPED;
    is_header.then(|| size - MAPPED_BIT - HEADER)
}

fn in_main_heap(address: u64, needed: u64) -> Option<u64> {
    // SAFETY: with 0 it only reports the heap's end.
    let heap = (*HEAP_START)?.next_multiple_of(HEADER)..unsafe { libc::sbrk(0) } as u64;
    let chunk = address.checked_sub(HEADER).filter(|it| it.is_multiple_of(HEADER) && heap.contains(it))?;
    let memory = OwnMemory::open()?;
    let size_at = |chunk| chunk_size(&memory.array::<{ HEADER as usize }>(chunk)?);
    let size = size_at(chunk)?;
    // A block in use also has the first word of the next chunk.
    let room = Some(size - 8).filter(|&room| room < needed)?;
    size_at(chunk.checked_add(size)?)?;
    leads_to(heap.start, chunk, &memory).then_some(room)
}

/// Whether the row of chunks from `first` on has one that begins at `wanted`.
fn leads_to(first: u64, wanted: u64, memory: &OwnMemory) -> bool {
    let mut chunk = first;
    for _ in 0..MOST_WINDOWS {
        if chunk >= wanted {
            break;
        }
        let (start, length) = (chunk, WINDOW.min((wanted - chunk) as usize));
        let window = memory.bytes(start, length);
        while chunk - start < length as u64 {
            let Some(size) = window.get((chunk - start) as usize..).and_then(chunk_size) else {
                return false;
            };
            chunk = chunk.saturating_add(size);
        }
    }
    chunk == wanted
}
