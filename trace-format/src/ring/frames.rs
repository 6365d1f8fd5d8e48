//! The calls in progress: a stack of frames in the ring's header, outermost first.
//!
//! ```text
//!           63 62    32 31     24 23      0
//! word 0   | r | place  | values  | length  |
//! word 1   | start                          |
//! word 2   | the next request number        |
//! then so many `values`, if it is a variant, and the `length` words of its shape or template
//! ```
//!
//! With `r`, those last words are only reserved, and the template is at `place` in the open segment.
//!
//! A frame is written again for each call, while other threads and processes may be reading it. So
//! the producer raises the ring's sequence number before it touches a frame, and a reader that finds
//! the number changed afterwards drops what it has read.

use std::sync::atomic::Ordering::Release;

use super::layout::{Cursor, Geometry, Memory, at};
use super::producer::Producer;
use super::words::{Word, fence, load, store_all};
use crate::codec::template::vary;
use crate::codec::words::actions_of;
use crate::{Entered, Head, TagAndSize, Template, Ticks};

const FRAME_HEAD: usize = 3;
const REFERS: u64 = 1 << 63;
/// The most values of a frame that is not simply a copy of its shape.
pub const MOST_VALUES: usize = 32;
/// The generation of a template that has been entered once, and is in no segment.
const ENTERED_ONCE: u64 = u64::MAX;

/// Stands for a call in progress, until it is given back with the call's outcome.
#[must_use]
#[derive(Clone, Copy, Default)]
pub struct Ticket {
    /// When the call began.
    pub start: Ticks,
    /// What the call added to the cursor: nothing if there was no room for its frame.
    pub(super) depth: u64,
}

impl Ticket {
    /// The ticket of the same call, for an event that begins at another time.
    pub fn begun_at(self, start: Ticks) -> Self {
        Self { start, ..self }
    }
}

/// The shape's length and the number of values in a frame's first word.
fn sizes(word: u64) -> (usize, usize) {
    ((word & 0xFF_FFFF) as usize, (word >> 24 & 0xFF) as usize)
}

/// The first word of a frame that refers to a template of `length` words at `place` of the ring.
pub(super) fn reference(place: usize, length: usize) -> u64 {
    REFERS | (place as u64) << 32 | length as u64
}

/// Where the shape is, for the frame at `frame` of the ring that begins with `lead`.
fn shape_place(frame: usize, lead: u64) -> usize {
    if lead & REFERS == 0 { frame + FRAME_HEAD + sizes(lead).1 } else { ((lead & !REFERS) >> 32) as usize }
}

impl Producer {
    /// Notes that a call has begun, with what is known of it so far. Values beyond its actions are ignored.
    #[inline(always)]
    pub fn enter(&mut self, template: &mut Template, variant: &[TagAndSize], start: Ticks) -> Ticket {
        let can_refer = self.cursor.depth() == 0
            && variant.len() <= MOST_VALUES
            && (template.generation == self.generation || self.place_for_frame(template));
        if !can_refer {
            return self.enter_copy(template, variant, start);
        }
        let frame = &self.header[at::FRAMES..];
        self.raise_sequence();
        store_all(&frame[FRAME_HEAD..], variant.iter().map(|value| value.0));
        self.publish_frame(frame, template.placed.frame_lead | (variant.len() as u64) << 24, start)
    }

    /// Puts a template into the open segment, unless it is new: many are for one call only.
    #[cold]
    fn place_for_frame(&mut self, template: &mut Template) -> bool {
        if template.generation == 0 {
            template.generation = ENTERED_ONCE;
            return false;
        }
        self.place(template, 0)
    }

    /// Notes that a call has begun, whose actions are not listed.
    pub fn enter_truncated(&mut self, head: Head, start: Ticks) -> Ticket {
        self.enter_words(&[head.0 | Head::TRUNCATED], &[], start)
    }

    /// The words after the frames that are in use.
    #[inline(always)]
    fn free_frames(&self) -> &'static [Word] {
        match self.cursor.depth() {
            0 => self.frames,
            u8::MAX => &[],
            depth => self.frames_from(depth),
        }
    }

    #[cold]
    fn frames_from(&self, depth: u8) -> &'static [Word] {
        (0..depth).fold(self.frames, |frames, _| {
            let (length, values) = sizes(load(&frames[0]));
            &frames[FRAME_HEAD + length + values..]
        })
    }

    #[inline(always)]
    fn raise_sequence(&mut self) {
        let sequence = &self.header[at::SEQUENCE];
        sequence.store(load(sequence).wrapping_add(1), Release);
        fence(Release);
    }

    #[inline(always)]
    fn publish_frame(&mut self, frame: &[Word], lead: u64, start: Ticks) -> Ticket {
        store_all(&frame[..FRAME_HEAD], [lead, start.0, self.position.request]);
        self.publish(self.cursor.0 + Cursor::ONE_DEEPER);
        Ticket { start, depth: Cursor::ONE_DEEPER }
    }

    /// Enters a call with a copy of as many of its actions as fit into half of the room that is left.
    #[cold]
    fn enter_copy(&mut self, template: &Template, variant: &[TagAndSize], start: Ticks) -> Ticket {
        let room = self.free_frames().len() / 2;
        if template.words.len() <= room && variant.len() <= MOST_VALUES {
            return self.enter_words(&template.words, variant, start);
        }
        let mut words = template.words.clone();
        vary(&mut words, variant.iter().copied());
        let ends = actions_of(&words).scan(1, |end, action| {
            *end += action.len();
            Some(*end)
        });
        let length = ends.take_while(|&end| end <= room).last().unwrap_or(1);
        if length < words.len() {
            words.truncate(length);
            words[0] |= Head::TRUNCATED;
        }
        self.enter_words(&words, &[], start)
    }

    /// Enters a call with a frame of its own words, if there is room.
    #[inline(always)]
    fn enter_words(&mut self, shape: &[u64], variant: &[TagAndSize], start: Ticks) -> Ticket {
        let Some(frame) = self.free_frames().get(..FRAME_HEAD + variant.len() + shape.len()) else {
            return Ticket { start, depth: 0 };
        };
        self.raise_sequence();
        store_all(&frame[FRAME_HEAD..], variant.iter().map(|value| value.0));
        store_all(&frame[FRAME_HEAD + variant.len()..], shape.iter().copied());
        self.publish_frame(frame, (shape.len() | variant.len() << 24) as u64, start)
    }

    /// Gives a frame that refers to its template a copy of that, since the segment will be reused.
    pub(super) fn detach_outermost_frame(&mut self) {
        let lead = load(&self.frames[0]);
        if self.cursor.depth() > 0 && lead & REFERS != 0 {
            let (length, values) = sizes(lead);
            let template = &self.ring.words[shape_place(at::FRAMES, lead)..][..length];
            store_all(&self.frames[FRAME_HEAD + values..], template.iter().map(load));
            self.frames[0].store(lead & u64::from(u32::MAX), Release);
        }
    }

    /// Copies out the shape that the innermost call was entered with, unless its references to requests
    /// are out of date because calls within it have started some.
    #[inline(always)]
    pub(super) fn entered_shape(&self, ticket: Ticket, shape: &mut Vec<u64>) -> Option<()> {
        let frame = match self.cursor.depth() {
            _ if ticket.depth == 0 => return None,
            1 => self.frames,
            depth => self.frames_from(depth - 1),
        };
        let (lead, place) = (load(&frame[0]), at::FRAMES + self.frames.len() - frame.len());
        let (length, values) = sizes(lead);
        shape.clear();
        shape.extend(self.ring.words[shape_place(place, lead)..][..length].iter().map(load));
        vary(shape, frame[FRAME_HEAD..][..values].iter().map(|value| TagAndSize(load(value))));
        (load(&frame[2]) == self.position.request).then_some(())
    }
}

/// Reads the outermost `depth` frames. What it gives is sound only if the sequence number has stayed.
pub fn read(memory: &impl Memory, geometry: &Geometry, depth: u8) -> Option<Vec<Entered>> {
    let mut top = at::FRAMES;
    let read_next = |_| {
        let [lead, start, next_request] = memory.read(top, FRAME_HEAD)?.try_into().ok()?;
        let ((length, values), frame) = (sizes(lead), top);
        top = Some(top + FRAME_HEAD + length + values)
            .filter(|&end| length > 0 && end <= at::FRAMES + geometry.frame_words)?;
        // Format 1 refers to a template without `r`, and has the values in a fixed place.
        let (place, variant) = match (lead >> 32) as usize {
            place @ 1.. if lead & REFERS == 0 => {
                (place, memory.read(at::OWNER_END, at::FRAMES - at::OWNER_END)?)
            }
            _ => (shape_place(frame, lead), memory.read(frame + FRAME_HEAD, values)?),
        };
        let mut shape = memory.read(place, length)?;
        vary(&mut shape, variant.into_iter().map(TagAndSize));
        Some(Entered { shape, start: Ticks(start), next_request })
    };
    (0..depth).map(read_next).collect()
}
