//! Turns rows into batches of columns.

use std::cell::Cell as Flag;

use trace_base::numbering::Numbering;
use trace_format::{Bytes, Nanos, ThreadId, WorldRank};

use super::Take;
use super::batch::{Batch, Bitmap, Column, Dictionary, Field, Kind, Values};

/// Rows wait in a buffer that fits a core's first cache, and then go to their columns together.
const BUFFERED_ROWS: usize = 64;

/// A value of any kind, or a null. A text is its number among the [`Rows`]' texts.
#[derive(Clone, Copy)]
pub struct Cell(i64);

impl Cell {
    pub const NULL: Self = Self(i64::MIN);
}

macro_rules! cells {
    ($($type:ty => |$value:ident| $number:expr,)*) => {$(
        impl From<$type> for Cell {
            #[inline]
            fn from($value: $type) -> Self {
                Self($number)
            }
        }
    )*};
}

cells! {
    bool => |flag| flag.into(),
    u32 => |number| number.into(),
    i64 => |number| number,
    u64 => |number| number.try_into().unwrap_or(i64::MAX),
    Nanos => |time| Cell::from(time.0).0,
    Bytes => |size| Cell::from(size.0).0,
    WorldRank => |rank| rank.0.into(),
    ThreadId => |thread| thread.0.into(),
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NULL, T::into)
    }
}

/// An array of [`Cell`]s, from values of any of the types that make one.
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$($crate::tables::rows::Cell::from($value)),*] };
}
pub(super) use row;

/// The rows of a table that are not yet handed over.
pub struct Rows<'a> {
    fields: &'static [Field],
    batch_rows: usize,
    take: Take<'a>,
    /// Whether the taker wants no more.
    pub stopped: &'a Flag<bool>,
    /// The newest rows, one after the other.
    buffer: Vec<Cell>,
    /// The others, by column.
    columns: Vec<Vec<i64>>,
    /// The rows in both.
    count: usize,
    texts: Numbering<String>,
}

impl<'a> Rows<'a> {
    pub fn new(fields: &'static [Field], batch_rows: usize, take: Take<'a>, stopped: &'a Flag<bool>) -> Self {
        let (buffer, count, texts) = Default::default();
        let columns = vec![Vec::new(); fields.len()];
        Self { fields, batch_rows, take, stopped, buffer, columns, count, texts }
    }

    /// The cell for a text, which any later row may use.
    pub fn text(&mut self, text: &str) -> Cell {
        self.texts.number(text.into()).into()
    }

    /// Adds a row, which has a cell for each field.
    #[inline]
    pub fn push<const N: usize>(&mut self, row: [Cell; N]) {
        debug_assert_eq!(N, self.fields.len());
        self.buffer.extend_from_slice(&row);
        self.count += 1;
        if self.count >= self.batch_rows {
            self.hand_over();
        } else if self.count.is_multiple_of(BUFFERED_ROWS) {
            self.empty_buffer();
        }
    }

    fn empty_buffer(&mut self) {
        for (place, column) in self.columns.iter_mut().enumerate() {
            column.reserve_exact(self.batch_rows - column.len());
            column.extend(self.buffer.chunks_exact(self.fields.len()).map(|row| row[place].0));
        }
        self.buffer.clear();
    }

    /// Makes a batch of the rows so far, if there are any.
    pub fn hand_over(&mut self) {
        self.empty_buffer();
        let rows = std::mem::take(&mut self.count);
        let column = |(cells, &(_, kind)): (&mut Vec<i64>, &Field)| finish(cells, kind, self.texts.values());
        let columns = self.columns.iter_mut().zip(self.fields).map(column).collect();
        if rows > 0 && !self.stopped.get() {
            self.stopped.set((self.take)(Batch { rows, columns }).is_break());
        }
    }
}

/// Takes the cells out of a column.
fn finish(cells: &mut Vec<i64>, kind: Kind, texts: &[String]) -> Column {
    let is_valid = |cell| cell != Cell::NULL.0;
    let validity = cells.contains(&Cell::NULL.0).then(|| Bitmap::of(cells, is_valid));
    let values = match kind {
        Kind::Integer | Kind::Time => {
            if validity.is_some() {
                cells.iter_mut().for_each(|cell| *cell = if is_valid(*cell) { *cell } else { 0 });
            }
            Values::Integers(std::mem::take(cells))
        }
        Kind::Flag => Values::Flags(Bitmap::of(cells, |cell| cell == 1)),
        Kind::Text => {
            let (mut dictionary, mut places) = (Dictionary::new(), vec![None; texts.len()]);
            let index = |&cell: &i64| match is_valid(cell) {
                true => *places[cell as usize].get_or_insert_with(|| dictionary.push(&texts[cell as usize])),
                false => 0,
            };
            Values::Texts { indices: cells.iter().map(index).collect(), dictionary }
        }
    };
    cells.clear();
    Column { values, validity }
}
