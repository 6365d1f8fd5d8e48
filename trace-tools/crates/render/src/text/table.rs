//! Columns of text that fit a terminal. Numbers are never cut: names shrink, and minor columns go.

use trace_base::text::safe;

use super::{shorten, width};

const GAP: usize = 2;
/// What a name may shrink to before a minor column goes, and after the last one has.
const COMFORTABLE: usize = 28;
const TIGHT: usize = 12;

/// A column's title and behaviour.
#[derive(Clone, Debug)]
pub struct Column {
    title: String,
    right: bool,
    shrinks: bool,
    /// Of the columns where this is not 0, the highest goes first.
    minor: u8,
}

impl Column {
    /// Short text, at the left and never cut.
    pub fn left(title: impl Into<String>) -> Self {
        Self { title: title.into(), right: false, shrinks: false, minor: 0 }
    }

    /// Numbers, at the right.
    pub fn right(title: impl Into<String>) -> Self {
        Self { right: true, ..Self::left(title) }
    }

    /// Names of any length, which lose their start when room is short.
    pub fn name(title: impl Into<String>) -> Self {
        Self { shrinks: true, ..Self::left(title) }
    }

    /// Lets the column go when room is short. The rightmost goes first.
    pub fn minor(self) -> Self {
        self.minor_at(1)
    }

    /// Lets the column go when room is short, before those of a lower `order`, which counts from 1.
    pub fn minor_at(self, order: u8) -> Self {
        Self { minor: order, ..self }
    }
}

/// Rows under titles. A column whose cells are all empty is left out.
#[derive(Clone, Debug)]
pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A table without rows. If all the titles are empty, it has no title line.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// A table of rows that each bring their columns along, which are the same for all.
    pub fn of(rows: impl IntoIterator<Item = Vec<(Column, String)>>) -> Self {
        let mut table = Self::new([]);
        for row in rows {
            let (columns, cells): (_, Vec<String>) = row.into_iter().unzip();
            table.columns = columns;
            table.row(cells);
        }
        table
    }

    /// Adds a row. Its text is made [`safe`].
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut row: Vec<String> = cells.into_iter().map(|cell| safe(cell.as_ref()).into()).collect();
        row.resize(self.columns.len(), String::new());
        self.rows.push(row);
    }

    pub(super) fn has_titles(&self) -> bool {
        self.columns.iter().any(|column| !column.title.is_empty())
    }

    /// The index and width of each column that is shown.
    fn fit(&self, room: usize) -> Vec<(usize, usize)> {
        let natural = |(at, column): (usize, &Column)| {
            let widest = self.rows.iter().map(|row| width(&row[at])).max().unwrap_or(1);
            (widest > 0).then(|| (at, widest.max(width(&column.title))))
        };
        let mut shown: Vec<_> = self.columns.iter().enumerate().filter_map(natural).collect();
        let capped = |(at, natural): (usize, usize), cap: usize| match &self.columns[at] {
            Column { shrinks: true, title, .. } => natural.min(cap.max(width(title))),
            _ => natural,
        };
        let fits = |shown: &[_], cap| {
            shown.iter().map(|&column| capped(column, cap) + GAP).sum::<usize>().saturating_sub(GAP) <= room
        };
        while !fits(&shown, COMFORTABLE)
            && let Some(last) = (0..shown.len()).max_by_key(|&at| self.columns[shown[at].0].minor)
            && self.columns[shown[last].0].minor > 0
        {
            shown.remove(last);
        }
        let widest = shown.iter().map(|column| column.1).max().unwrap_or(0).min(room);
        let cap = (TIGHT..=widest).rfind(|&cap| fits(&shown, cap)).unwrap_or(TIGHT);
        shown.into_iter().map(|column| (column.0, capped(column, cap))).collect()
    }

    /// The titles, then each row.
    pub fn lines(&self, room: Option<usize>) -> impl Iterator<Item = String> {
        let shown = self.fit(room.unwrap_or(usize::MAX));
        let line = move |cells: &[String]| {
            let cell = |&(at, columns): &(usize, usize)| {
                let text = shorten(&cells[at], columns);
                let padding = " ".repeat(columns.saturating_sub(width(&text)));
                if self.columns[at].right { padding + &text } else { text.into_owned() + &padding }
            };
            shown.iter().map(cell).collect::<Vec<_>>().join(&" ".repeat(GAP)).trim_end().to_owned()
        };
        let titles: Vec<String> = self.columns.iter().map(|column| safe(&column.title).into()).collect();
        self.has_titles().then(|| line(&titles)).into_iter().chain(self.rows.iter().map(move |row| line(row)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_shrink_and_minor_columns_go_before_a_number_is_cut() {
        let columns = [
            Column::name("Site"),
            Column::right("Calls"),
            Column::right("Max").minor(),
            Column::left("None"),
        ];
        let mut table = Table::new(columns);
        table.row(["a_very_long_namespace::and_class::method", "1,000,000", "5 ms"]);
        table.row(["main", "2", "1 s"]);
        let first_row = |room| table.lines(room).nth(1).unwrap();
        assert_eq!(first_row(None), "a_very_long_namespace::and_class::method  1,000,000  5 ms");
        assert_eq!(first_row(Some(50)), "..ng_namespace::and_class::method  1,000,000  5 ms");
        assert_eq!(first_row(Some(30)), "..and_class::method  1,000,000");
    }
}
