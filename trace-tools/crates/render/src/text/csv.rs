//! CSV whose text stays text in a spreadsheet.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

/// Writes rows as they come.
pub struct Csv<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    cell: String,
}

/// The cell for a value that may be absent.
pub fn or_empty(value: Option<impl Display>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

/// The cell for a value of JSON.
pub(super) fn plain(value: serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text,
        value => value.to_string(),
    }
}

impl<'a> Csv<'a> {
    /// Begins a file.
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { writer: csv::Writer::from_writer(out), cell: String::new() }
    }

    /// Writes a row of cells of one type, such as the header.
    pub fn cells(&mut self, cells: impl IntoIterator<Item = impl Display>) -> io::Result<()> {
        for cell in cells {
            self.cell.clear();
            _ = write!(self.cell, "{cell}");
            let formula =
                self.cell.trim_start().starts_with(['=', '+', '-', '@']) && self.cell.parse::<f64>().is_err();
            let quote = if formula { "'" } else { "" };
            self.writer
                .write_field([quote, &trace_base::text::safe(&self.cell)].concat())
                .map_err(io_error)?;
        }
        self.writer.write_record(None::<&[u8]>).map_err(io_error)
    }

    /// Writes a row: `csv.row(&[&rank, &name, &or_empty(line)])`.
    pub fn row(&mut self, cells: &[&dyn Display]) -> io::Result<()> {
        self.cells(cells)
    }

    /// Writes out what is buffered.
    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Keeps the kind of an I/O error, by which a closed pipe is known.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(inner) => io::Error::new(inner.kind(), error),
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_never_becomes_a_formula() {
        let mut bytes = Vec::new();
        let mut csv = super::Csv::new(&mut bytes);
        csv.row(&[&"=1+1", &-5, &"@a,b", &"-x"]).unwrap();
        csv.finish().unwrap();
        assert_eq!(String::from_utf8(bytes).unwrap(), "'=1+1,-5,\"'@a,b\",'-x\n");
    }
}
