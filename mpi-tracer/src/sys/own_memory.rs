//! Reads this process's memory through the kernel, so that a wrong address is an error and no fault.

use std::cell::{OnceCell, RefCell};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;

pub struct OwnMemory(File);

impl OwnMemory {
    pub fn open() -> Option<Self> {
        File::open("/proc/self/mem").ok().map(Self)
    }

    /// Up to `length` bytes: those before the first page that is not mapped.
    pub fn bytes(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = self.0.read_at(&mut bytes, address).unwrap_or(0);
        bytes.truncate(read);
        bytes
    }

    pub fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }
}

/// This process's memory at about one moment. Each part is read once, when it is first asked for.
pub struct Snapshot {
    memory: OnceCell<Option<OwnMemory>>,
    blocks: RefCell<FxHashMap<u64, Vec<u8>>>,
    number: u64,
}

impl Snapshot {
    /// No block reaches across pages.
    const BLOCK: u64 = 1024;

    pub fn new() -> Self {
        static TAKEN: AtomicU64 = AtomicU64::new(0);
        Self { memory: OnceCell::new(), blocks: RefCell::default(), number: TAKEN.fetch_add(1, Relaxed) }
    }

    /// What tells it from the others.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Fills `bytes` from `address` on, if all that is mapped.
    pub fn fill(&self, mut address: u64, mut bytes: &mut [u8]) -> Option<()> {
        let (memory, mut blocks) =
            (self.memory.get_or_init(OwnMemory::open).as_ref()?, self.blocks.borrow_mut());
        while !bytes.is_empty() {
            let start = address - address % Self::BLOCK;
            let block = blocks.entry(start).or_insert_with(|| memory.bytes(start, Self::BLOCK as usize));
            let rest = block.get((address - start) as usize..).filter(|rest| !rest.is_empty())?;
            let length = rest.len().min(bytes.len());
            bytes.split_off_mut(..length)?.copy_from_slice(&rest[..length]);
            address += length as u64;
        }
        Some(())
    }

    pub fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(address, &mut bytes).map(|()| bytes)
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_address_gives_nothing() {
        let (memory, word) = (OwnMemory::open().unwrap(), std::hint::black_box(7u64));
        let addresses = [std::ptr::from_ref(&word) as u64, 0, u64::MAX - 3];
        assert_eq!(addresses.map(|address| memory.word(address)), [Some(7), None, None]);
        assert_eq!(addresses.map(|address| Snapshot::new().word(address)), [Some(7), None, None]);
    }
}
