//! One of the [tables](crate::tables) as a Parquet file, for pandas, Polars, DuckDB and the like.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Context, Result};
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, Int64Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use trace_load::{Filter, Run};

use crate::tables::{Batch, Column, Kind, Table, Values};

const ROWS_PER_GROUP: usize = 1 << 18;

/// Writes the rows that `filter` keeps.
pub fn write(run: &Run, filter: &Filter, table: Table, out: &mut (dyn Write + Send)) -> Result<()> {
    let (mut file, mut written) = (create(table, out)?, Ok(()));
    table.stream(run, filter, ROWS_PER_GROUP, &mut |batch| {
        written = write_group(&mut file, &batch);
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written?;
    file.close()?;
    Ok(())
}

fn create<W: Write + Send>(table: Table, out: W) -> Result<SerializedFileWriter<W>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_enabled(EnabledStatistics::Chunk);
    let mut fields = Vec::new();
    for &(name, kind) in table.fields() {
        let (physical, logical) = match kind {
            Kind::Integer | Kind::Time => (Physical::INT64, None),
            Kind::Flag => (Physical::BOOLEAN, None),
            Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        fields.push(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?));
        if kind == Kind::Time {
            properties = properties
                .set_column_dictionary_enabled(name.into(), false)
                .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
        }
    }
    let root = Type::group_type_builder(table.name()).with_fields(fields).build()?;
    Ok(SerializedFileWriter::new(out, Arc::new(root), Arc::new(properties.build()))?)
}

fn write_group(file: &mut SerializedFileWriter<impl Write + Send>, batch: &Batch) -> Result<()> {
    let mut group = file.next_row_group()?;
    for column in &batch.columns {
        let (out, rows) = (group.next_column()?.context("the schema has too few columns")?, batch.rows);
        match &column.values {
            Values::Integers(numbers) => write_column::<Int64Type>(out, column, rows, |row| numbers[row]),
            Values::Flags(flags) => write_column::<BoolType>(out, column, rows, |row| flags.get(row)),
            Values::Texts { indices, dictionary } => {
                let texts = Vec::from_iter(dictionary.iter().map(ByteArray::from));
                write_column::<ByteArrayType>(out, column, rows, |row| texts[indices[row] as usize].clone())
            }
        }?;
    }
    group.close()?;
    Ok(())
}

/// Parquet stores no value for a null, and a definition level for each row: 1 if it has a value.
fn write_column<T: DataType>(
    mut out: SerializedColumnWriter<'_>,
    column: &Column,
    rows: usize,
    value: impl Fn(usize) -> T::T,
) -> Result<()> {
    let levels = Vec::from_iter((0..rows).map(|row| i16::from(column.is_valid(row))));
    let values = Vec::from_iter((0..rows).filter(|&row| levels[row] == 1).map(value));
    out.typed::<T>().write_batch(&values, Some(&levels), None)?;
    Ok(out.close()?)
}
