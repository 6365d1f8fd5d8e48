//! JSON values as a column, whose type follows from them. They are read straight into it, with no tree between.

use std::io::{self, BufRead};
use std::{fmt, mem};

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// Values and nulls.
#[derive(Default)]
pub struct Column {
    /// Which rows are not null.
    pub valid: Vec<bool>,
    pub values: Values,
}

/// A value for each row, which for a null is zero or empty.
#[derive(Default)]
pub enum Values {
    /// All rows are null.
    #[default]
    Unknown,
    Flags(Vec<bool>),
    Integers(Vec<i64>),
    /// Numbers of which some are no `i64`.
    Floats(Vec<f64>),
    /// Strings, or values of several kinds, of which the others are written as JSON.
    Texts {
        ends: Vec<usize>,
        text: String,
    },
    Lists {
        ends: Vec<usize>,
        items: Box<Column>,
    },
    /// A field that an object lacks is null.
    Objects(Vec<(String, Column)>),
}

/// Reads values up to the end of the input.
pub fn read(mut input: impl BufRead) -> io::Result<Column> {
    let mut column = Column::default();
    while let Some(next) = input.fill_buf()?.first() {
        match next.is_ascii_whitespace() {
            true => input.consume(1),
            false => column.deserialize(&mut serde_json::Deserializer::from_reader(&mut input))?,
        }
    }
    Ok(column)
}

impl Column {
    fn push_null(&mut self) {
        match &mut self.values {
            Values::Unknown => {}
            Values::Flags(flags) => flags.push(false),
            Values::Integers(numbers) => numbers.push(0),
            Values::Floats(numbers) => numbers.push(0.0),
            Values::Texts { ends, .. } | Values::Lists { ends, .. } => {
                ends.push(ends.last().map_or(0, |end| *end))
            }
            Values::Objects(fields) => fields.iter_mut().for_each(|(_, field)| field.push_null()),
        }
        self.valid.push(false);
    }

    fn of_nulls(rows: usize, empty: Values) -> Self {
        let mut column = Self { valid: Vec::new(), values: empty };
        (0..rows).for_each(|_| column.push_null());
        column
    }

    /// The values, which become the kind of `empty` if they have none yet.
    fn values_or(&mut self, empty: impl FnOnce() -> Values) -> &mut Values {
        if let Values::Unknown = self.values {
            *self = Self::of_nulls(self.valid.len(), empty());
        }
        &mut self.values
    }

    fn push_text(&mut self, new: &str) {
        if !matches!(self.values, Values::Texts { .. }) {
            let texts = Self::of_nulls(0, Values::Texts { ends: Vec::new(), text: String::new() });
            let earlier = mem::replace(self, texts);
            for row in 0..earlier.valid.len() {
                match earlier.value(row) {
                    Value::Null => self.push_null(),
                    value => self.push_text(&value.to_string()),
                }
            }
        }
        if let Values::Texts { ends, text } = &mut self.values {
            text.push_str(new);
            ends.push(text.len());
            self.valid.push(true);
        }
    }

    /// Adds a value of another kind than the earlier ones.
    fn push_misfit<E>(&mut self, value: impl Into<Value>) -> Result<(), E> {
        self.push_text(&value.into().to_string());
        Ok(())
    }

    /// Counts the value that has just been added.
    fn end_row<E>(&mut self) -> Result<(), E> {
        self.valid.push(true);
        Ok(())
    }

    fn value(&self, row: usize) -> Value {
        let span = |ends: &[usize]| row.checked_sub(1).map_or(0, |before| ends[before])..ends[row];
        match &self.values {
            _ if !self.valid[row] => Value::Null,
            Values::Unknown => Value::Null,
            Values::Flags(flags) => flags[row].into(),
            Values::Integers(numbers) => numbers[row].into(),
            Values::Floats(numbers) => numbers[row].into(),
            Values::Texts { ends, text } => text[span(ends)].into(),
            Values::Lists { ends, items } => span(ends).map(|item| items.value(item)).collect(),
            Values::Objects(fields) => fields.iter().map(|(name, field)| (name, field.value(row))).collect(),
        }
    }
}

/// Adds a row.
impl<'de> DeserializeSeed<'de> for &mut Column {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Column {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.push_null();
        Ok(())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        match self.values_or(|| Values::Flags(Vec::new())) {
            Values::Flags(flags) => flags.push(flag),
            _ => return self.push_misfit(flag),
        }
        self.end_row()
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        match self.values_or(|| Values::Integers(Vec::new())) {
            Values::Integers(numbers) => numbers.push(number),
            Values::Floats(numbers) => numbers.push(number as f64),
            _ => return self.push_misfit(number),
        }
        self.end_row()
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<(), E> {
        match i64::try_from(number) {
            Ok(number) => self.visit_i64(number),
            Err(_) => self.visit_f64(number as f64),
        }
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        if let Values::Integers(numbers) = &self.values {
            self.values = Values::Floats(numbers.iter().map(|&number| number as f64).collect());
        }
        match self.values_or(|| Values::Floats(Vec::new())) {
            Values::Floats(numbers) => numbers.push(number),
            _ => return self.push_misfit(number),
        }
        self.end_row()
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.push_text(text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let empty = || Values::Lists { ends: Vec::new(), items: Box::default() };
        let Values::Lists { ends, items } = self.values_or(empty) else {
            return self.push_misfit(Value::deserialize(SeqAccessDeserializer::new(list))?);
        };
        while list.next_element_seed(&mut **items)?.is_some() {}
        ends.push(items.valid.len());
        self.end_row()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let row = self.valid.len();
        let Values::Objects(fields) = self.values_or(|| Values::Objects(Vec::new())) else {
            return self.push_misfit(Value::deserialize(MapAccessDeserializer::new(object))?);
        };
        while let Some(name) = object.next_key::<String>()? {
            let place = fields.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
                fields.push((name, Column::of_nulls(row, Values::Unknown)));
                fields.len() - 1
            });
            let field = &mut fields[place].1;
            let is_repeated = field.valid.len() > row;
            if is_repeated {
                object.next_value::<IgnoredAny>()?;
            } else {
                object.next_value_seed(field)?;
            }
        }
        let lacking = fields.iter_mut().filter(|(_, field)| field.valid.len() == row);
        lacking.for_each(|(_, field)| field.push_null());
        self.end_row()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Reads each value as a field of a line of its own, and gives back what the column holds.
    fn through_a_column(values: Value) -> Value {
        let lines = values.as_array().unwrap().iter().map(|value| format!("{}\n", json!({"it": value})));
        let column = read(lines.collect::<String>().as_bytes()).unwrap();
        (0..column.valid.len()).map(|row| column.value(row)["it"].take()).collect()
    }

    #[test]
    fn values_of_one_kind_stay_as_they_are() {
        for values in [
            json!([null, true, null, false]),
            json!([null, -1, i64::MAX]),
            json!([0.1 + 0.2, null, 2.2250738585072014e-308]),
            json!([null, "2024-01-01", "", null, "naïve"]),
            json!([null, [], [null], [[1, 2], null], null, [[3]]]),
            json!([null, {"a": null}, {"a": [{"b": 1}]}, null]),
        ] {
            assert_eq!(through_a_column(values.clone()), values);
        }
    }

    #[test]
    fn values_of_several_kinds_get_one_that_holds_them_all() {
        assert_eq!(through_a_column(json!([1, null, 0.5, 2])), json!([1.0, null, 0.5, 2.0]));
        assert_eq!(through_a_column(json!([1, null, "any", 2])), json!(["1", null, "any", "2"]));
        assert_eq!(through_a_column(json!([[1], {"a": "b"}, true])), json!(["[1]", r#"{"a":"b"}"#, "true"]));
        let filled = json!([{"a": 1, "b": null}, {"a": null, "b": 2}]);
        assert_eq!(through_a_column(json!([{"a": 1}, {"b": 2}])), filled);
    }
}
