//! Stacks that keep all but their tops in a temporary file, for the pass that goes backwards in time.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

/// Two numbers, as bytes.
type Entry = [[u8; 8]; 2];

/// The file that some stacks share. It is made when first needed, and has no name.
pub(super) struct Spill {
    /// How many entries are written at a time.
    chunk: usize,
    file: OnceLock<io::Result<File>>,
    length: u64,
}

#[derive(Default)]
pub(super) struct Stack {
    top: Vec<Entry>,
    chunks: Vec<u64>,
}

impl Spill {
    /// A file for a number of `stacks`, which together keep some tens of megabytes in memory at most.
    pub fn new(stacks: usize) -> Self {
        Self { chunk: ((1 << 20) / stacks.max(1)).clamp(32, 4096), file: OnceLock::new(), length: 0 }
    }

    fn file(&self) -> io::Result<&File> {
        let file = self.file.get_or_init(tempfile::tempfile).as_ref();
        file.map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}

impl Stack {
    #[inline]
    pub fn push(&mut self, spill: &mut Spill, entry: [u64; 2]) -> io::Result<()> {
        if self.top.len() == spill.chunk {
            let bytes = self.top.as_flattened().as_flattened();
            spill.file()?.write_all_at(bytes, spill.length)?;
            self.chunks.push(spill.length);
            spill.length += bytes.len() as u64;
            self.top.clear();
        }
        self.top.push(entry.map(u64::to_ne_bytes));
        Ok(())
    }

    #[inline]
    pub fn pop(&mut self, spill: &Spill) -> io::Result<Option<[u64; 2]>> {
        if self.top.is_empty()
            && let Some(offset) = self.chunks.pop()
        {
            self.top.resize(spill.chunk, Entry::default());
            spill.file()?.read_exact_at(self.top.as_flattened_mut().as_flattened_mut(), offset)?;
        }
        Ok(self.top.pop().map(|entry| entry.map(u64::from_ne_bytes)))
    }

    pub fn prefetch(&self) {
        self.top.last().into_iter().for_each(trace_format::prefetch);
    }

    pub fn is_empty(&self) -> bool {
        self.top.is_empty() && self.chunks.is_empty()
    }
}
