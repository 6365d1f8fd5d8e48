//! Finds a shape among those of the open segment.

const ENTRIES: usize = 2048;
const PROBES: usize = 3;

/// A small hash table. It may forget a shape, which is then merely written again.
pub struct ShapeCache(Box<[Entry; ENTRIES]>);

#[derive(Clone, Copy, Default)]
pub struct Entry {
    /// Where the shape's words begin in the segment; 0 in an empty entry.
    pub offset: u16,
    pub number: u16,
    check: u32,
}

/// Where a shape that was not found should go.
#[derive(Clone, Copy)]
pub struct Vacancy {
    index: usize,
    check: u32,
}

impl ShapeCache {
    pub fn new() -> Self {
        Self(Box::new([Entry::default(); ENTRIES]))
    }

    pub fn clear(&mut self) {
        self.0.fill(Entry::default());
    }

    /// The number of `shape`, where `is_at` says whether the segment has it at an offset.
    #[inline(always)]
    pub fn find(&self, shape: &[u64], is_at: impl Fn(usize) -> bool) -> Result<u16, Vacancy> {
        // One short step per word, and a single multiplication at the end.
        let folded = shape.iter().fold(0u64, |sum, &word| sum.rotate_left(11).wrapping_add(word));
        let product = u128::from(folded) * 0x9E37_79B9_7F4A_7C15;
        let hash = product as u64 ^ (product >> 64) as u64;
        let (home, check) = ((hash >> 32) as usize, hash as u32);
        for index in (0..PROBES).map(|probe| (home + probe) % ENTRIES) {
            let entry = self.0[index];
            if entry.offset == 0 {
                return Err(Vacancy { index, check });
            }
            if entry.check == check && is_at(entry.offset.into()) {
                return Ok(entry.number);
            }
        }
        Err(Vacancy { index: home % ENTRIES, check })
    }

    #[inline(always)]
    pub fn insert(&mut self, vacancy: Vacancy, offset: u16, number: u16) {
        self.0[vacancy.index % ENTRIES] = Entry { offset, number, check: vacancy.check };
    }
}
