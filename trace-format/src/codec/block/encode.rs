//! From a segment's records to a block.

use std::borrow::Cow;
use std::io;

use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, ParamSwitch};

use super::Summary;
use super::columns::Columns;
use super::shapes::Kind;
use super::varint::put;
use crate::codec::segment::{Progress, SeenShape};

/// Turns records into blocks. It keeps its buffers from one block to the next.
pub struct Encoder {
    /// For the columns that repeat themselves.
    patterns: Compressor<'static>,
    /// For times, which are noise: it hardly looks for repeats, and codes bytes by their frequency.
    noise: Compressor<'static>,
    /// For the lowest bits of long times, which are all equally likely: it only stores them.
    white_noise: Compressor<'static>,
    columns: Columns,
    packed: Vec<u8>,
    body: Vec<u8>,
}

/// The columns that hold the first bytes of times, and the one that holds their further bytes.
const FIRST_BYTES: [usize; 2] = [2, 3];
const TAILS: usize = 4;

/// Whether nearly all of these first bytes are of times that have more, judged by a few of them.
fn are_long(first_bytes: &[u8]) -> bool {
    let sample = first_bytes.iter().step_by((first_bytes.len() / 128) | 1);
    8 * sample.clone().filter(|&&byte| byte < 0x80).count() < sample.count()
}

/// What was new in a segment.
pub struct Batch<'a> {
    /// The definitions, as a list of records.
    pub definitions: &'a [u8],
    /// The block's summary. It may have no events.
    pub summary: Summary,
    /// The block's body.
    pub body: &'a [u8],
    segment: &'a [u64],
    shapes: &'a [SeenShape],
    used: &'a [u16],
    kinds: &'a [Kind],
    order: &'a [u8],
}

impl Encoder {
    /// An encoder. It fails only if zstd finds no memory.
    pub fn new() -> io::Result<Self> {
        let mut noise = Compressor::new(-1000)?;
        noise.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))?;
        Ok(Self {
            patterns: Compressor::new(1)?,
            noise,
            white_noise: Compressor::new(-1000)?,
            columns: Columns::new(),
            packed: Vec::new(),
            body: Vec::new(),
        })
    }

    /// Encodes what `segment` holds beyond `progress`, from the event numbered `from_event` on.
    /// It stops at a malformed record.
    pub fn encode<'a>(
        &'a mut self,
        segment: &'a [u64],
        progress: &'a mut Progress,
        from_event: u64,
    ) -> io::Result<Batch<'a>> {
        if from_event > progress.position.event {
            self.columns.fill(segment, progress, from_event);
        }
        let previous_end = progress.position.time;
        let summary = self.columns.fill(segment, progress, u64::MAX);
        self.body.clear();
        if summary.events > 0 {
            put(&mut self.body, previous_end.0);
            for (index, column) in self.columns.bytes().into_iter().enumerate() {
                self.packed.clear();
                if !column.is_empty() {
                    self.packed.reserve(zstd::zstd_safe::compress_bound(column.len()));
                    let compressor = match FIRST_BYTES.contains(&index) {
                        true if are_long(column) => &mut self.white_noise,
                        false if index != TAILS => &mut self.patterns,
                        _ => &mut self.noise,
                    };
                    compressor.compress_to_buffer(column, &mut self.packed)?;
                }
                put(&mut self.body, column.len() as u64);
                put(&mut self.body, self.packed.len() as u64);
                self.body.extend_from_slice(&self.packed);
            }
        }
        let Columns { definitions, used, coder, .. } = &self.columns;
        let (body, order, kinds) = (&self.body, self.columns.bytes()[1], &coder.kinds);
        Ok(Batch { definitions, summary, body, segment, shapes: &progress.shapes, used, kinds, order })
    }
}

impl Batch<'_> {
    /// The words of one shape of each [`Kind`], with the number of events of that kind.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = (&[u64], u64)> {
        let words = |kind: &Kind| &self.segment[kind.offset as usize..][..kind.length as usize];
        self.kinds.iter().map(move |kind| (words(kind), kind.events.into()))
    }

    /// The words of the shape with this index.
    pub(crate) fn shape(&self, index: u16) -> Cow<'_, [u64]> {
        self.shapes[usize::from(self.used[usize::from(index)])].words(self.segment, self.shapes)
    }

    /// The words of a shape of the same [`Kind`] as that, and how many requests it starts.
    pub(crate) fn kind(&self, index: u16) -> (&[u64], u32) {
        let kind = &self.kinds[self.shapes[usize::from(self.used[usize::from(index)])].kind as usize];
        (&self.segment[kind.offset as usize..][..kind.length as usize], kind.requests)
    }

    /// The index of each event's shape, from the first event on.
    pub(crate) fn order(&self) -> impl Iterator<Item = u16> {
        super::decode::order(self.order)
    }

    /// The same, from the last event back.
    pub(crate) fn order_backwards(&self) -> impl Iterator<Item = u16> {
        let (mut rest, mut unseen) = (self.order, self.used.len());
        std::iter::from_fn(move || {
            let start = rest.split_last()?.1.iter().rposition(|&byte| byte < 0x80).map_or(0, |end| end + 1);
            let code = super::varint::take(&mut rest.split_off(start..)?)? as usize;
            unseen -= usize::from(code == 0);
            Some(code.checked_sub(1).unwrap_or(unseen) as u16)
        })
    }
}
