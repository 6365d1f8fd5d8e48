//! One of the [tables](crate::tables) as a Parquet file, for pandas, Polars, DuckDB and the like.
//!
//! A batch becomes a row group, and each of its columns one page of data, after one with its dictionary if it has
//! any. The structs and the ids of their fields are those of `parquet.thrift`. The `parquet` crate would do the same,
//! but takes as long to build as two of ours.

mod encodings;
mod thrift;

use std::io::{self, Write};
use std::ops::ControlFlow;

use anyhow::Result;
use trace_load::{Filter, Run};

use crate::tables::{Batch, Field, Kind, Table};
use encodings::{Encoding, Pages};
use thrift::Thrift::{self, Binary, I32, I64, List, Struct};

const ROWS_PER_GROUP: usize = 1 << 18;
const MAGIC: &[u8] = b"PAR1";
const CREATED_BY: &str = concat!("mpitrace version ", env!("CARGO_PKG_VERSION"));

// Values of the enums `CompressionCodec`, `FieldRepetitionType`, `ConvertedType` and `PageType`.
const ZSTD: i32 = 6;
const OPTIONAL: i32 = 1;
const UTF8: i32 = 0;
const DATA_PAGE: i32 = 0;
const DICTIONARY_PAGE: i32 = 2;

/// Writes the rows that `filter` keeps.
pub fn write(run: &Run, filter: &Filter, table: Table, out: &mut dyn Write) -> Result<()> {
    let mut file = File { table, out, length: 0, uncompressed_length: 0, rows: 0, row_groups: Vec::new() };
    file.put(MAGIC)?;
    let mut written = Ok(());
    table.stream(run, filter, ROWS_PER_GROUP, &mut |batch| {
        written = file.put_row_group(&batch);
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written?;
    Ok(file.put_footer()?)
}

struct File<'a> {
    table: Table,
    out: &'a mut dyn Write,
    /// The bytes so far, and how many they would be without compression.
    length: i64,
    uncompressed_length: i64,
    rows: i64,
    row_groups: Vec<Thrift>,
}

impl File<'_> {
    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len() as i64;
        self.out.write_all(bytes)
    }

    fn put_row_group(&mut self, batch: &Batch) -> io::Result<()> {
        let (mut chunks, start) = (Vec::new(), self.uncompressed_length);
        for (column, &(name, kind)) in batch.columns.iter().zip(self.table.fields()) {
            chunks.push(self.put_column_chunk(
                (name, kind),
                batch.rows,
                Pages::of(column, kind, batch.rows),
            )?);
        }
        let (size, rows) = (self.uncompressed_length - start, batch.rows as i64);
        self.row_groups.push(Struct(vec![(1, List(chunks)), (2, I64(size)), (3, I64(rows))]));
        self.rows += rows;
        Ok(())
    }

    /// Gives the `ColumnChunk` that describes what was written.
    fn put_column_chunk(&mut self, (name, kind): Field, rows: usize, pages: Pages) -> io::Result<Thrift> {
        let (start, uncompressed_start) = (self.length, self.uncompressed_length);
        let code = |encoding: Encoding| I32(encoding as i32);
        let mut encodings = vec![code(Encoding::Rle), code(pages.encoding)];
        if let Some((count, entries)) = &pages.dictionary {
            let header = vec![(1, I32(*count as i32)), (2, code(Encoding::Plain))];
            self.put_page(DICTIONARY_PAGE, (7, Struct(header)), entries)?;
            encodings.push(code(Encoding::Plain));
        }
        let (data_start, levels) = (self.length, || code(Encoding::Rle));
        let header = vec![(1, I32(rows as i32)), (2, code(pages.encoding)), (3, levels()), (4, levels())];
        self.put_page(DATA_PAGE, (5, Struct(header)), &pages.data)?;

        let mut statistics = vec![(3, I64(pages.nulls as i64))];
        if let Some([least, greatest]) = pages.bounds {
            statistics.push((5, Binary(greatest)));
            statistics.push((6, Binary(least)));
        }
        let mut metadata = vec![
            (1, physical_type(kind)),
            (2, List(encodings)),
            (3, List(vec![Binary(name.into())])),
            (4, I32(ZSTD)),
            (5, I64(rows as i64)),
            (6, I64(self.uncompressed_length - uncompressed_start)),
            (7, I64(self.length - start)),
            (9, I64(data_start)),
        ];
        if pages.dictionary.is_some() {
            metadata.push((11, I64(start)));
        }
        metadata.push((12, Struct(statistics)));
        Ok(Struct(vec![(2, I64(0)), (3, Struct(metadata))]))
    }

    /// `details` is the field of the `PageHeader` that only this type of page has.
    fn put_page(&mut self, page_type: i32, details: (u8, Thrift), contents: &[u8]) -> io::Result<()> {
        let compressed = zstd::bulk::compress(contents, 1)?;
        let size = |bytes: &[u8]| i32::try_from(bytes.len()).map(I32).map_err(io::Error::other);
        let header = vec![(1, I32(page_type)), (2, size(contents)?), (3, size(&compressed)?), details];
        let header = Struct(header).encoded();
        self.uncompressed_length += (header.len() + contents.len()) as i64;
        self.put(&header)?;
        self.put(&compressed)
    }

    fn put_footer(self) -> io::Result<()> {
        let fields = self.table.fields();
        let mut schema =
            vec![Struct(vec![(4, Binary(self.table.name().into())), (5, I32(fields.len() as i32))])];
        schema.extend(fields.iter().map(schema_element));
        // The statistics are in the natural order of each column's type.
        let orders = fields.iter().map(|_| first_variant()).collect();
        let metadata = Struct(vec![
            (1, I32(1)),
            (2, List(schema)),
            (3, I64(self.rows)),
            (4, List(self.row_groups)),
            (6, Binary(CREATED_BY.into())),
            (7, List(orders)),
        ])
        .encoded();
        let length = u32::try_from(metadata.len()).map_err(io::Error::other)?;
        self.out.write_all(&[&metadata, &length.to_le_bytes()[..], MAGIC].concat())
    }
}

fn schema_element(&(name, kind): &Field) -> Thrift {
    let mut element = vec![(1, physical_type(kind)), (3, I32(OPTIONAL)), (4, Binary(name.into()))];
    if kind == Kind::Text {
        element.push((6, I32(UTF8)));
        element.push((10, first_variant()));
    }
    Struct(element)
}

/// `BOOLEAN`, `INT64` or `BYTE_ARRAY`.
fn physical_type(kind: Kind) -> Thrift {
    I32(match kind {
        Kind::Flag => 0,
        Kind::Integer | Kind::Time => 2,
        Kind::Text => 6,
    })
}

/// `STRING` of the union `LogicalType`, or `TYPE_ORDER` of `ColumnOrder`.
fn first_variant() -> Thrift {
    Struct(vec![(1, Struct(Vec::new()))])
}
