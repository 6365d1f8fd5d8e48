//! The one sequence of packets, with its tracks and interned names.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use trace_base::numbering::Numbering;
use trace_format::{Nanos, ThreadId, WorldRank};
use trace_load::symbols::Location;

use super::proto::*;

/// The kinds of interned text.
#[derive(Clone, Copy)]
pub enum Text {
    Name,
    Key,
    Value,
}

/// A track. It stands for its uuid, which a rank's track also has as its process id.
#[derive(Clone, Copy)]
pub struct Track(pub u64);

pub struct Packets<W> {
    out: W,
    buffer: Vec<u8>,
    /// The first failure. Nothing is written after it.
    result: io::Result<()>,
    texts: [FxHashMap<String, u64>; 3],
    locations: Numbering<Location>,
    /// What is interned and not yet written.
    fresh: Option<Box<InternedData>>,
    tracks: u64,
}

impl<W: Write> Packets<W> {
    pub fn new(out: W, ranks: u32) -> Self {
        let (texts, locations) = Default::default();
        let mut packets = Self {
            out,
            buffer: Vec::new(),
            result: Ok(()),
            texts,
            locations,
            fresh: None,
            tracks: ranks.into(),
        };
        packets.write(TracePacket { sequence_flags: INCREMENTAL_STATE_CLEARED, ..TracePacket::default() });
        packets
    }

    fn write(&mut self, packet: TracePacket) {
        if self.result.is_ok() {
            let packet =
                TracePacket { trusted_packet_sequence_id: 1, interned_data: self.fresh.take(), ..packet };
            self.buffer.clear();
            prost::encoding::message::encode(PACKET_FIELD, &packet, &mut self.buffer);
            self.result = self.out.write_all(&self.buffer);
        }
    }

    pub fn event(&mut self, at: Nanos, track: Track, event: TrackEvent) {
        let track_event = Some(TrackEvent { track_uuid: track.0, ..event });
        let (timestamp, sequence_flags) = (Some(at.0), NEEDS_INCREMENTAL_STATE);
        self.write(TracePacket { timestamp, track_event, sequence_flags, ..TracePacket::default() });
    }

    pub fn text(&mut self, kind: Text, text: &str) -> u64 {
        let known = &mut self.texts[kind as usize];
        if let Some(&iid) = known.get(text) {
            return iid;
        }
        let iid = known.len() as u64 + 1;
        known.insert(text.into(), iid);
        let fresh = self.fresh.get_or_insert_default();
        match kind {
            Text::Name => &mut fresh.event_names,
            Text::Key => &mut fresh.debug_annotation_names,
            Text::Value => &mut fresh.debug_annotation_string_values,
        }
        .push(InternedString { iid, text: text.into() });
        iid
    }

    pub fn location(&mut self, location: &Location) -> u64 {
        let known = self.locations.values().len() as u64;
        let iid = u64::from(self.locations.number(location.clone())) + 1;
        if iid > known {
            let Location { caller: function_name, file: file_name, line: line_number, .. } = location.clone();
            let location = SourceLocation { iid, file_name, function_name, line_number };
            self.fresh.get_or_insert_default().source_locations.push(location);
        }
        iid
    }

    fn describe(&mut self, track: TrackDescriptor) -> Track {
        let uuid = track.uuid;
        self.write(TracePacket { track_descriptor: Some(Box::new(track)), ..TracePacket::default() });
        Track(uuid)
    }

    fn child(&mut self, parent: Track) -> TrackDescriptor {
        self.tracks += 1;
        TrackDescriptor { uuid: self.tracks, parent_uuid: parent.0, ..TrackDescriptor::default() }
    }

    /// Real process ids may repeat across hosts, and Perfetto keeps 0 for the kernel.
    pub fn rank_track(&mut self, rank: WorldRank, host: &str) -> Track {
        let uuid = u64::from(rank.0) + 1;
        let process =
            Some(ProcessDescriptor { pid: uuid as i32, process_name: format!("rank {rank} ({host})") });
        self.describe(TrackDescriptor { uuid, process, ..TrackDescriptor::default() })
    }

    pub fn thread_track(&mut self, rank: Track, thread: ThreadId) -> Track {
        let track = self.child(rank);
        let tid = if thread == ThreadId(0) { rank.0 } else { track.uuid } as i64;
        let thread =
            Some(ThreadDescriptor { pid: rank.0 as i32, tid, thread_name: format!("thread {thread}") });
        self.describe(TrackDescriptor { thread, ..track })
    }

    pub fn counter_track(&mut self, parent: Track, name: &str, unit: i32) -> Track {
        let track = self.child(parent);
        self.describe(TrackDescriptor {
            name: name.into(),
            counter: Some(CounterDescriptor { unit }),
            ..track
        })
    }

    pub fn finish(self) -> io::Result<()> {
        self.result
    }
}
