//! Thrift's compact protocol, in which Parquet has its page headers and its footer.

use crate::varint::{put_varint, put_zigzag};

/// A value of one of the types that those need.
pub enum Thrift {
    I32(i32),
    I64(i64),
    Binary(Vec<u8>),
    List(Vec<Self>),
    /// Fields with their ids, which rise by at most 15 from one to the next. A union is a struct of one field.
    Struct(Vec<(u8, Self)>),
}

const STRUCT: u8 = 12;

impl Thrift {
    pub fn encoded(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put(&mut out);
        out
    }

    fn type_code(&self) -> u8 {
        match self {
            Self::I32(_) => 5,
            Self::I64(_) => 6,
            Self::Binary(_) => 8,
            Self::List(_) => 9,
            Self::Struct(_) => STRUCT,
        }
    }

    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::I32(number) => put_zigzag(out, (*number).into()),
            Self::I64(number) => put_zigzag(out, *number),
            Self::Binary(bytes) => {
                put_varint(out, bytes.len() as u64);
                out.extend_from_slice(bytes);
            }
            Self::List(items) => {
                // Only the list of row groups can be empty.
                out.push((items.len().min(15) as u8) << 4 | items.first().map_or(STRUCT, Self::type_code));
                if items.len() >= 15 {
                    put_varint(out, items.len() as u64);
                }
                items.iter().for_each(|item| item.put(out));
            }
            Self::Struct(fields) => {
                let mut previous_id = 0;
                for (id, value) in fields {
                    out.push((id - previous_id) << 4 | value.type_code());
                    value.put(out);
                    previous_id = *id;
                }
                out.push(0);
            }
        }
    }
}
