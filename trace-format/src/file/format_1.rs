//! What format 1 stores in another way than today's: its frames of definitions.

use serde::Deserialize;

use crate::codec::record;
use crate::*;

/// The fields that each definition had. Format 1 gives no lengths, so only these tell where one ends.
#[derive(Deserialize)]
#[expect(dead_code, reason = "the values are only stepped over")]
enum Fields {
    Comm(CommId, HandleKind, Origin, Members, Option<Members>, SiteId),
    CommName(CommId, String),
    Datatype(DatatypeId, Bytes, Signature),
    Module(ModuleId, Vec<u8>, Vec<u8>, Bytes, Nanos),
    Site(SiteId, Vec<Frame>, RegionId),
    Region(RegionId, RegionId, String, Option<Parameter>),
    Counter(CounterId, String),
    Switch(Ticks, bool),
    Excluded(Vec<Function>),
}

/// The body of a frame of definitions as a list of records, unless it is malformed.
pub fn definitions(mut body: &[u8]) -> Option<Vec<u8>> {
    let mut list = Vec::new();
    while !body.is_empty() {
        let before = body;
        record::take::<Fields>(&mut body)?;
        record::append(&mut list, &before[..before.len() - body.len()]);
    }
    Some(list)
}
