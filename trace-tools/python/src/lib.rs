//! `mpitrace._native`: runs a command of `trace-tools` within Python, and hands its answer to Arrow.
//!
//! The package in `mpitrace/` makes the command lines, and `mpitrace/_native.pyi` declares what is here.

mod arrow;
mod command;
mod json;

use pyo3::prelude::*;

pyo3::create_exception!(
    mpitrace,
    Error,
    pyo3::exceptions::PyException,
    "There is no answer. The message is that of `trace-tools`."
);

/// The methods and their options, as JSON.
#[pyfunction]
fn methods() -> String {
    serde_json::to_string(&trace_tools::commands::embedded::methods()).expect("they are plain data")
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    command::silence_cancelled_work();
    module.add("version", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<arrow::Rows>()?;
    module.add_class::<command::Command>()?;
    module.add_function(wrap_pyfunction!(methods, module)?)
}
