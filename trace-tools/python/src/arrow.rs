//! Hands columns to Python through Arrow's C data interface. Their memory changes owner, and is not copied.

use arrow_buffer::{BooleanBuffer, Buffer};
use arrow_data::ffi::FFI_ArrowArray;
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::DataType;
use arrow_schema::ffi::FFI_ArrowSchema;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use trace_convert::tables::{self, Batch, Field, Kind};

use crate::{Error, json};

/// What `pyarrow.record_batch` takes: an array of structs.
#[pyclass(frozen, module = "mpitrace._native")]
pub struct Rows(ArrayData);

#[pymethods]
impl Rows {
    /// Arrow's protocol allows a producer to pass over the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        drop(requested_schema);
        let schema = FFI_ArrowSchema::try_from(self.0.data_type()).map_err(failure)?;
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, FFI_ArrowArray::new(&self.0), c"arrow_array")?,
        ))
    }
}

impl Rows {
    pub fn without_any(fields: &[Field]) -> Self {
        let fields = fields.iter().map(|&(name, kind)| nullable(name, &data_type(kind)));
        Self(ArrayData::new_empty(&DataType::Struct(fields.collect())))
    }

    pub fn of_batch(fields: &[Field], Batch { rows, columns }: Batch) -> PyResult<Self> {
        let named = |(&(name, kind), column)| Ok((name, batch_column(kind, rows, column)?));
        let columns = fields.iter().zip(columns).map(named).collect::<PyResult<_>>()?;
        structs(columns).len(rows).build().map(Self).map_err(failure)
    }

    pub fn of_json(objects: json::Column) -> PyResult<Self> {
        if objects.valid.is_empty() { Ok(Self::without_any(&[])) } else { json_column(objects).map(Self) }
    }
}

fn failure(error: impl std::fmt::Display) -> PyErr {
    Error::new_err(format!("the answer does not fit into a table: {error}"))
}

fn nullable(name: &str, data_type: &DataType) -> arrow_schema::Field {
    arrow_schema::Field::new(name, data_type.clone(), true)
}

fn data_type(kind: Kind) -> DataType {
    match kind {
        Kind::Integer | Kind::Time => DataType::Int64,
        Kind::Flag => DataType::Boolean,
        Kind::Text => DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
    }
}

fn structs(columns: Vec<(impl AsRef<str>, ArrayData)>) -> ArrayDataBuilder {
    let fields = columns.iter().map(|(name, column)| nullable(name.as_ref(), column.data_type())).collect();
    ArrayData::builder(DataType::Struct(fields))
        .child_data(columns.into_iter().map(|(_, data)| data).collect())
}

fn strings(offsets: Vec<i32>, text: String) -> ArrayDataBuilder {
    let array = ArrayData::builder(DataType::Utf8).len(offsets.len() - 1);
    array.add_buffer(Buffer::from_vec(offsets)).add_buffer(Buffer::from_vec(text.into_bytes()))
}

fn batch_column(kind: Kind, rows: usize, column: tables::Column) -> PyResult<ArrayData> {
    let array = ArrayData::builder(data_type(kind));
    let array = match column.values {
        tables::Values::Integers(numbers) => array.add_buffer(Buffer::from_vec(numbers)),
        tables::Values::Flags(flags) => array.add_buffer(Buffer::from_vec(flags.0)),
        tables::Values::Texts { indices, dictionary } => array
            .add_buffer(Buffer::from_vec(indices))
            .add_child_data(strings(dictionary.offsets, dictionary.text).build().map_err(failure)?),
    };
    let validity = column.validity.map(|bitmap| Buffer::from_vec(bitmap.0));
    array.len(rows).null_bit_buffer(validity).build().map_err(failure)
}

fn json_column(json::Column { valid, values }: json::Column) -> PyResult<ArrayData> {
    use json::Values::*;

    let bits = |flags: &[bool]| BooleanBuffer::from(flags).into_inner();
    let offsets = |ends: Vec<usize>| {
        let offsets = std::iter::once(0).chain(ends).map(i32::try_from).collect::<Result<Vec<_>, _>>();
        offsets.map_err(|_| failure("a column is too long. Choose a part with the filters"))
    };
    let nulls = || Ok(ArrayData::new_null(&DataType::Null, valid.len()));
    let array = match values {
        Unknown => return nulls(),
        // DuckDB and Parquet have no struct without fields.
        Objects(fields) if fields.is_empty() => return nulls(),
        Flags(flags) => ArrayData::builder(DataType::Boolean).add_buffer(bits(&flags)),
        Integers(numbers) => ArrayData::builder(DataType::Int64).add_buffer(Buffer::from_vec(numbers)),
        Floats(numbers) => ArrayData::builder(DataType::Float64).add_buffer(Buffer::from_vec(numbers)),
        Texts { ends, text } => strings(offsets(ends)?, text),
        Lists { ends, items } => {
            let items = json_column(*items)?;
            let lists = ArrayData::builder(DataType::List(nullable("item", items.data_type()).into()));
            lists.add_buffer(Buffer::from_vec(offsets(ends)?)).add_child_data(items)
        }
        Objects(fields) => {
            let named = |(name, field)| Ok((name, json_column(field)?));
            structs(fields.into_iter().map(named).collect::<PyResult<Vec<(String, _)>>>()?)
        }
    };
    array.len(valid.len()).null_bit_buffer(Some(bits(&valid))).build().map_err(failure)
}
