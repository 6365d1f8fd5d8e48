//! The few messages and fields of `perfetto_trace.proto` that the export writes.

use super::wire::{Field, Fixed64, messages, put_with_length};

pub const INCREMENTAL_STATE_CLEARED: u32 = 1;
pub const NEEDS_INCREMENTAL_STATE: u32 = 2;

pub const SLICE_BEGIN: i32 = 1;
pub const SLICE_END: i32 = 2;
pub const COUNTER: i32 = 4;

pub const UNIT_COUNT: i32 = 2;
pub const UNIT_SIZE_BYTES: i32 = 3;

/// `Trace.packet`. A file is this field over and over.
pub const PACKET_FIELD: u64 = 1;

messages! {
    TracePacket {
        timestamp: Option<u64> = 8,
        trusted_packet_sequence_id: u32 = 10,
        track_event: Option<TrackEvent> = 11,
        interned_data: Option<Box<InternedData>> = 12,
        sequence_flags: u32 = 13,
        track_descriptor: Option<Box<TrackDescriptor>> = 60,
    }

    TrackEvent {
        debug_annotations: Vec<DebugAnnotation> = 4,
        r#type: i32 = 9,
        name_iid: u64 = 10,
        track_uuid: u64 = 11,
        counter_value: Option<i64> = 30,
        source_location_iid: u64 = 34,
        flow_ids: Vec<Fixed64> = 47,
        terminating_flow_ids: Vec<Fixed64> = 48,
    }

    DebugAnnotation {
        name_iid: u64 = 1,
        int_value: Option<i64> = 4,
        string_value_iid: u64 = 17,
    }

    InternedData {
        event_names: Vec<InternedString> = 2,
        debug_annotation_names: Vec<InternedString> = 3,
        source_locations: Vec<SourceLocation> = 4,
        debug_annotation_string_values: Vec<InternedString> = 29,
    }

    /// Also `EventName` and `DebugAnnotationName`, which are encoded alike.
    InternedString {
        iid: u64 = 1,
        text: String = 2,
    }

    SourceLocation {
        iid: u64 = 1,
        file_name: Option<String> = 2,
        function_name: String = 3,
        line_number: Option<u32> = 4,
    }

    TrackDescriptor {
        uuid: u64 = 1,
        name: String = 2,
        process: Option<ProcessDescriptor> = 3,
        thread: Option<ThreadDescriptor> = 4,
        parent_uuid: u64 = 5,
        counter: Option<CounterDescriptor> = 8,
    }

    ProcessDescriptor {
        pid: i32 = 1,
        process_name: String = 6,
    }

    ThreadDescriptor {
        pid: i32 = 1,
        tid: i64 = 2,
        thread_name: String = 5,
    }

    CounterDescriptor {
        unit: i32 = 3,
    }
}
