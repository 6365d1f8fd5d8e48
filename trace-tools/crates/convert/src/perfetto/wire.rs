//! The wire format of Protocol Buffers, for writing only.

use crate::varint::put_varint;

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const WITH_LENGTH: u64 = 2;

/// What a field can hold.
pub trait Field {
    /// Appends the value as the field with this number.
    fn put(&self, number: u64, out: &mut Vec<u8>);

    /// Whether a reader assumes this value if the field is left out.
    fn is_default(&self) -> bool {
        false
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Field for $type {
            #[inline(always)]
            fn put(&self, number: u64, out: &mut Vec<u8>) {
                put_varint(out, number << 3 | VARINT);
                put_varint(out, i128::from(*self) as u64);
            }

            fn is_default(&self) -> bool {
                *self == 0
            }
        }
    )*};
}

integers!(i32, u32, i64, u64);

/// An integer that always takes eight bytes.
pub struct Fixed64(pub u64);

impl Field for Fixed64 {
    fn put(&self, number: u64, out: &mut Vec<u8>) {
        put_varint(out, number << 3 | FIXED_64);
        out.extend_from_slice(&self.0.to_le_bytes());
    }
}

impl Field for String {
    fn put(&self, number: u64, out: &mut Vec<u8>) {
        put_with_length(number, out, |out| out.extend_from_slice(self.as_bytes()));
    }

    fn is_default(&self) -> bool {
        self.is_empty()
    }
}

impl<T: Field> Field for Box<T> {
    fn put(&self, number: u64, out: &mut Vec<u8>) {
        T::put(self, number, out);
    }
}

impl<T: Field> Field for Option<T> {
    #[inline(always)]
    fn put(&self, number: u64, out: &mut Vec<u8>) {
        if let Some(value) = self {
            value.put(number, out);
        }
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, number: u64, out: &mut Vec<u8>) {
        for value in self {
            value.put(number, out);
        }
    }

    fn is_default(&self) -> bool {
        self.is_empty()
    }
}

/// Appends a field that is a text or a message.
#[inline]
pub fn put_with_length(number: u64, out: &mut Vec<u8>, put_contents: impl FnOnce(&mut Vec<u8>)) {
    put_varint(out, number << 3 | WITH_LENGTH);
    // The length comes first, and nearly always takes one byte.
    let place = out.len();
    out.push(0);
    put_contents(out);
    let length = out.len() - place - 1;
    if length < 0x80 {
        out[place] = length as u8;
    } else {
        let contents = out.split_off(place + 1);
        out.pop();
        put_varint(out, length as u64);
        out.extend_from_slice(&contents);
    }
}

/// Declares messages much as a `.proto` file does: `Name { field: Type = its number, }`.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty = $number:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Default)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl Field for $name {
            fn put(&self, number: u64, out: &mut Vec<u8>) {
                put_with_length(number, out, |out| {
                    $(if !self.$field.is_default() {
                        self.$field.put($number, out);
                    })*
                });
            }
        }
    )*};
}
pub(super) use messages;

#[cfg(test)]
mod tests {
    use super::*;

    messages! {
        Example {
            plain: i32 = 1,
            optional: Option<u64> = 2,
            text: String = 16,
        }
    }

    fn encoded(message: Example) -> Vec<u8> {
        let mut out = Vec::new();
        message.put(1, &mut out);
        out
    }

    #[test]
    fn a_zero_is_left_out_unless_its_field_is_optional() {
        assert_eq!(encoded(Example { optional: Some(0), ..Example::default() }), [0x0a, 2, 0x10, 0]);
    }

    #[test]
    fn a_negative_number_takes_ten_bytes() {
        let expected = [&[0x0a, 11, 0x08][..], &[0xff; 9], &[1]].concat();
        assert_eq!(encoded(Example { plain: -1, ..Example::default() }), expected);
    }

    #[test]
    fn a_length_of_128_takes_two_bytes() {
        let expected = [&[0x0a, 0x84, 1, 0x82, 1, 0x80, 1][..], &[b'x'; 128]].concat();
        assert_eq!(encoded(Example { text: "x".repeat(128), ..Example::default() }), expected);
    }
}
