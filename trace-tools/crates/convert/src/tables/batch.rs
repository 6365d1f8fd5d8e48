//! Some rows of a table, as columns in the memory layout of Apache Arrow.

/// What a column holds. Any column may have nulls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A signed integer of 64 bits.
    Integer,
    /// The same, for nanoseconds. These seldom repeat.
    Time,
    /// True or false.
    Flag,
    /// Text in UTF-8.
    Text,
}

/// A column's name and kind.
pub type Field = (&'static str, Kind);

/// Consecutive rows of a table. There is at least one.
#[derive(Debug)]
pub struct Batch {
    /// How many.
    pub rows: usize,
    /// One for each [`Field`] of the table, in their order.
    pub columns: Vec<Column>,
}

/// One column of a batch.
#[derive(Debug)]
pub struct Column {
    /// A value for each row. That of a null is zero.
    pub values: Values,
    /// Which rows are not null, unless all of them are.
    pub validity: Option<Bitmap>,
}

/// The values of a column.
#[derive(Debug)]
pub enum Values {
    /// For [`Kind::Integer`] and [`Kind::Time`].
    Integers(Vec<i64>),
    /// For [`Kind::Flag`].
    Flags(Bitmap),
    /// For [`Kind::Text`].
    Texts {
        /// The place of each row's text in `dictionary`.
        indices: Vec<i32>,
        /// The texts of this column in this batch, each once.
        dictionary: Dictionary,
    },
}

/// A bit for each row, from the least significant bit of the first byte on.
#[derive(Debug, PartialEq, Eq)]
pub struct Bitmap(pub Vec<u8>);

/// Texts that lie end to end.
#[derive(Debug)]
pub struct Dictionary {
    /// Where each begins, and at last where the last one ends.
    pub offsets: Vec<i32>,
    /// All of them.
    pub text: String,
}

impl Column {
    /// Whether a row has a value.
    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.validity.as_ref().is_none_or(|validity| validity.get(row))
    }
}

impl Bitmap {
    pub(super) fn of(cells: &[i64], is_set: impl Fn(i64) -> bool) -> Self {
        let byte = |cells: &[i64]| cells.iter().rfold(0, |byte, &cell| byte << 1 | u8::from(is_set(cell)));
        let (whole, rest) = cells.as_chunks::<8>();
        let last = (!rest.is_empty()).then(|| byte(rest));
        Self(whole.iter().map(|cells| byte(cells)).chain(last).collect())
    }

    /// The bit of a row.
    #[inline]
    pub fn get(&self, row: usize) -> bool {
        self.0[row / 8] >> (row % 8) & 1 == 1
    }
}

impl Dictionary {
    pub(super) fn new() -> Self {
        Self { offsets: vec![0], text: String::new() }
    }

    /// Adds a text, and gives its place.
    pub(super) fn push(&mut self, text: &str) -> i32 {
        self.text.push_str(text);
        self.offsets.push(i32::try_from(self.text.len()).expect("a batch has less than 2 GB of text"));
        self.offsets.len() as i32 - 2
    }

    /// Each text in turn.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.offsets.windows(2).map(|ends| &self.text[ends[0] as usize..ends[1] as usize])
    }
}
