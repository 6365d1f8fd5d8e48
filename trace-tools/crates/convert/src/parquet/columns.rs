//! A table that goes into a Parquet file one row group at a time.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, Int64Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

const ROWS_PER_GROUP: usize = 1 << 18;

/// What a column holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    /// An integer that seldom repeats, and is stored as a difference.
    Time,
    Flag,
    Text,
}

/// A text that [`Table::text`] has taken in.
#[derive(Clone, Copy)]
pub struct Text(i64);

impl From<Text> for i64 {
    fn from(text: Text) -> Self {
        text.0
    }
}

/// The rows of one column that are not yet written. Flags and texts are kept as numbers too.
struct Column {
    kind: Kind,
    values: Vec<i64>,
    /// Parquet's definition levels: 1 for a row with a value, 0 for a null.
    present: Vec<i16>,
}

pub struct Table<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<Column>,
    texts: Vec<ByteArray>,
}

impl<W: Write + Send> Table<W> {
    pub fn new(out: W, schema: &[(String, Kind)]) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_statistics_enabled(EnabledStatistics::Chunk);
        let mut fields = Vec::new();
        for (name, kind) in schema {
            let (physical, logical) = match kind {
                Kind::Integer | Kind::Time => (Physical::INT64, None),
                Kind::Flag => (Physical::BOOLEAN, None),
                Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            };
            let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
            fields.push(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?));
            if *kind == Kind::Time {
                properties = properties
                    .set_column_dictionary_enabled(name.as_str().into(), false)
                    .set_column_encoding(name.as_str().into(), Encoding::DELTA_BINARY_PACKED);
            }
        }
        let root = Type::group_type_builder("calls").with_fields(fields).build()?;
        let file = SerializedFileWriter::new(out, Arc::new(root), Arc::new(properties.build()))?;
        let columns =
            schema.iter().map(|&(_, kind)| Column { kind, values: Vec::new(), present: Vec::new() });
        Ok(Self { file, columns: columns.collect(), texts: Vec::new() })
    }

    /// Keeps a text for use in rows.
    pub fn text(&mut self, text: &str) -> Text {
        self.texts.push(text.into());
        Text(self.texts.len() as i64 - 1)
    }

    /// Ends the use of all texts so far, which keeps them from piling up over many ranks.
    pub fn forget_texts(&mut self) -> Result<()> {
        if self.texts.len() >= ROWS_PER_GROUP {
            self.write_group()?;
            self.texts.clear();
        }
        Ok(())
    }

    /// Adds a row, with a cell for each column.
    pub fn push(&mut self, row: impl IntoIterator<Item = Option<i64>>) -> Result<()> {
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.present.push(cell.is_some().into());
            column.values.extend(cell);
        }
        if self.columns[0].present.len() >= ROWS_PER_GROUP { self.write_group() } else { Ok(()) }
    }

    fn write_group(&mut self) -> Result<()> {
        fn put<T: DataType>(
            mut out: SerializedColumnWriter<'_>,
            values: &[T::T],
            present: &[i16],
        ) -> Result<()> {
            out.typed::<T>().write_batch(values, Some(present), None)?;
            Ok(out.close()?)
        }
        if self.columns[0].present.is_empty() {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for Column { kind, values, present } in &mut self.columns {
            let out = group.next_column()?.context("the schema has too few columns")?;
            match kind {
                Kind::Integer | Kind::Time => put::<Int64Type>(out, values, present),
                Kind::Flag => {
                    put::<BoolType>(out, &Vec::from_iter(values.iter().map(|&flag| flag != 0)), present)
                }
                Kind::Text => {
                    let texts = values.iter().map(|&text| self.texts[text as usize].clone());
                    put::<ByteArrayType>(out, &Vec::from_iter(texts), present)
                }
            }?;
            values.clear();
            present.clear();
        }
        group.close()?;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_group()?;
        self.file.close()?;
        Ok(())
    }
}
