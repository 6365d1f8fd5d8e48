//! JSON with or without indentation. As one type, it has each answer's serialisation compiled once and not twice.

use std::io::{self, Write};

use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

/// Indents if it has the formatter for that.
pub struct JsonLayout(pub Option<PrettyFormatter<'static>>);

macro_rules! pass_on {
    ($($method:ident($($is_first:ident)?))*) => {$(
        fn $method<W: Write + ?Sized>(&mut self, out: &mut W $(, $is_first: bool)?) -> io::Result<()> {
            match &mut self.0 {
                Some(pretty) => pretty.$method(out $(, $is_first)?),
                None => CompactFormatter.$method(out $(, $is_first)?),
            }
        }
    )*};
}

impl Formatter for JsonLayout {
    pass_on! {
        begin_array() begin_array_value(is_first) end_array_value() end_array()
        begin_object() begin_object_key(is_first) begin_object_value() end_object_value() end_object()
    }
}
