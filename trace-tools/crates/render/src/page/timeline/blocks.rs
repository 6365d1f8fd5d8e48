//! Cuts the rows into pieces, and packs pieces of about the same time into blocks. A page unpacks only the
//! blocks in sight, with `page/js/timeline/pieces.js`, which reads the columns in the order in which they are written here.

use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;
use trace_analysis::overview::timeline::{Arrow, Call, Flow, Form, Row, Timeline, WaitMark};
use trace_base::numbering::Numbering;
use trace_format::Nanos;
use trace_format::sums::totals::SizeClass;

use super::columns::Columns;

/// About how many calls, messages and waits a block has.
const BLOCK_ITEMS: usize = 16_384;
/// One piece of each row has about so many calls together, within the bounds for one piece.
const CALLS_AT_A_TIME: usize = 131_072;
const PIECE_CALLS: (usize, usize) = (256, 8192);
/// The text of all blocks is kept under so many bytes, by a coarser tick.
const ROOM: usize = 12_000_000;
const TICKS: [u64; 10] = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000];
/// The size is first estimated from one block in so many.
const SAMPLING: usize = 16;
/// So many of the longest waits have the times of the work that they are blamed on.
const LOCATED_WAITS: usize = 50_000;

/// The single calls, messages and waits of a timeline.
#[derive(Serialize)]
pub struct Detail {
    /// Their times are rounded down to multiples of this.
    pub tick_ns: Nanos,
    /// Columns with an entry for each piece.
    index: String,
    blocks: Vec<String>,
}

/// Some consecutive calls of a row, with all else that the row has until the next piece.
struct Piece<'a> {
    row: u32,
    calls: &'a [Call],
    arrows: &'a [Arrow],
    waits: &'a [WaitMark],
    critical_path: &'a [Range<Nanos>],
}

impl<'a> Piece<'a> {
    fn all_of(index: u32, row: &'a Row, length: usize) -> Vec<Self> {
        fn take<'a, T>(items: &mut &'a [T], is_taken: impl FnMut(&T) -> bool) -> &'a [T] {
            items.split_off(..items.partition_point(is_taken)).unwrap_or_default()
        }
        let (mut calls, mut arrows) = (&row.calls[..], &row.arrows[..]);
        let (mut waits, mut critical_path) = (&row.waits[..], &row.critical_path[..]);
        let next = || {
            let own = calls.split_off(..length.min(calls.len()))?;
            let until = calls.first().map_or(Nanos(u64::MAX), |call| call.start);
            let piece = Self {
                row: index,
                calls: own,
                arrows: take(&mut arrows, |arrow| arrow.received <= until),
                waits: take(&mut waits, |wait| wait.span.end <= until),
                critical_path: take(&mut critical_path, |span| span.start < until),
            };
            (piece.items() > 0).then_some(piece)
        };
        std::iter::from_fn(next).collect()
    }

    fn items(&self) -> usize {
        self.calls.len() + self.arrows.len() + self.waits.len() + self.critical_path.len()
    }

    /// From the earliest time in it to the latest.
    fn bounds(&self) -> [Nanos; 2] {
        let times = (self.calls.iter().map(|call| [call.start, call.end]))
            .chain(self.arrows.iter().map(|arrow| [arrow.sent, arrow.received]))
            .chain(self.waits.iter().map(|wait| [wait.span.start, wait.span.end]))
            .chain(self.critical_path.iter().map(|span| [span.start, span.end]))
            .flatten();
        times.fold([Nanos(u64::MAX), Nanos(0)], |[first, last], time| [first.min(time), last.max(time)])
    }

    fn start(&self) -> Nanos {
        self.calls.first().map_or_else(|| self.bounds()[0], |call| call.start)
    }
}

/// How pieces are written.
#[derive(Clone, Copy)]
struct Packer<'a> {
    forms: &'a [Form],
    tick: u64,
    /// A shorter wait goes without the times of its cause.
    located: Nanos,
}

impl Detail {
    pub fn of(timeline: &Timeline) -> Self {
        let length = (CALLS_AT_A_TIME / timeline.rows.len()).clamp(PIECE_CALLS.0, PIECE_CALLS.1);
        let rows = (0..).zip(&timeline.rows);
        let mut pieces = Vec::from_iter(rows.flat_map(|(index, row)| Piece::all_of(index, row, length)));
        pieces.sort_by_key(Piece::start);
        let blocks = blocks(&pieces);
        let packer = |tick| Packer { forms: &timeline.forms, tick, located: least_located(timeline) };
        let pack = |tick, each| -> Vec<String> {
            let packer = packer(tick);
            blocks.par_iter().step_by(each).map(|block| packer.block(block)).collect()
        };
        let size = |blocks: &[String]| blocks.iter().map(String::len).sum::<usize>();
        let may_fit = |&tick: &u64| {
            let sample = if blocks.len() > 2 * SAMPLING { pack(tick, SAMPLING) } else { Vec::new() };
            size(&sample) * blocks.len() <= ROOM * sample.len()
        };
        let mut tries = TICKS.into_iter().filter(may_fit).map(|tick| (tick, pack(tick, 1)));
        let coarsest = TICKS[TICKS.len() - 1];
        let (tick, packed) =
            tries.find(|(_, packed)| size(packed) <= ROOM).unwrap_or_else(|| (coarsest, pack(coarsest, 1)));
        Self { tick_ns: Nanos(tick), index: index(&blocks, tick), blocks: packed }
    }
}

fn blocks<'a>(mut pieces: &'a [Piece<'a>]) -> Vec<&'a [Piece<'a>]> {
    let next = || {
        let mut items = 0;
        let has_room = |piece: &&Piece<'_>| {
            items += piece.items();
            items - piece.items() < BLOCK_ITEMS
        };
        pieces.split_off(..pieces.iter().take_while(has_room).count()).filter(|block| !block.is_empty())
    };
    std::iter::from_fn(next).collect()
}

fn least_located(timeline: &Timeline) -> Nanos {
    let mut times = Vec::from_iter(timeline.rows.iter().flat_map(|row| &row.waits).map(|wait| wait.time));
    match times.len().checked_sub(LOCATED_WAITS + 1) {
        Some(place) => *times.select_nth_unstable(place).1,
        None => Nanos(0),
    }
}

fn index(blocks: &[&[Piece<'_>]], tick: u64) -> String {
    let mut columns = Columns::default();
    for (block, pieces) in (0u32..).zip(blocks) {
        let each = || pieces.iter();
        let senders = |piece: &Piece<'_>| Vec::from_iter(piece.arrows.iter().map(|arrow| arrow.from));
        let bounds = Vec::from_iter(each().map(|piece| piece.bounds().map(|time| time.0 / tick)));
        columns.add("block", each().map(|_| block));
        columns.add("row", each().map(|piece| piece.row));
        columns.add("since", bounds.iter().map(|bounds| bounds[0]));
        columns.add("start", each().map(|piece| piece.start().0 / tick));
        columns.add("end", bounds.iter().map(|bounds| bounds[1]));
        columns.add("calls", each().map(|piece| piece.calls.len() as u64));
        columns.add("arrows", each().map(|piece| piece.arrows.len() as u64));
        columns.add("waits", each().map(|piece| piece.waits.len() as u64));
        columns.add("segments", each().map(|piece| piece.critical_path.len() as u64));
        columns.add("first_sender", each().map(|piece| senders(piece).into_iter().min().unwrap_or(0)));
        columns.add("last_sender", each().map(|piece| senders(piece).into_iter().max().unwrap_or(0)));
    }
    columns.pack()
}

impl Packer<'_> {
    fn ticks(self, time: Nanos) -> i64 {
        (time.0 / self.tick) as i64
    }

    fn block(self, pieces: &[Piece<'_>]) -> String {
        let (mut columns, mut forms) = (Columns::default(), Numbering::default());
        for piece in pieces {
            // Nearly every other time is that of a call or of a message, so it is given by the nearest of those.
            let mut known = vec![self.ticks(piece.start())];
            let learn = |known: &mut Vec<i64>, times: &mut dyn Iterator<Item = Nanos>| {
                known.extend(times.map(|time| self.ticks(time)));
                known.sort();
            };
            self.calls(&mut columns, piece, &mut forms);
            learn(&mut known, &mut piece.calls.iter().flat_map(|call| [call.start, call.end]));
            self.arrows(&mut columns, piece, &known);
            learn(&mut known, &mut piece.arrows.iter().map(|arrow| arrow.sent));
            self.waits(&mut columns, piece.waits, &known);
            learn(&mut known, &mut piece.waits.iter().map(|wait| wait.span.end));
            let segments = || piece.critical_path.iter();
            columns.add_near("segment.start", &known, segments().map(|span| self.ticks(span.start)));
            columns.add_near("segment.end", &known, segments().map(|span| self.ticks(span.end)));
        }
        add_forms(
            &mut columns,
            &Vec::from_iter(forms.values().iter().map(|&form| &self.forms[form as usize])),
        );
        columns.pack()
    }

    fn calls(self, columns: &mut Columns, piece: &Piece<'_>, forms: &mut Numbering<u32>) {
        let calls = || piece.calls.iter();
        let before = std::iter::once(piece.start()).chain(calls().map(|call| call.end));
        let gaps = calls().zip(before).map(|(call, before)| self.ticks(call.start) - self.ticks(before));
        columns.add_signed("call.gap", gaps);
        columns.add("call.length", calls().map(|call| self.ticks(call.end).abs_diff(self.ticks(call.start))));
        columns.add("call.form", calls().map(|call| forms.number(call.form)));
        let folds = || calls().filter(|call| self.forms[call.form as usize].is_fold);
        columns.add("fold.calls", folds().map(|call| call.calls));
        columns.add("fold.time", folds().map(|call| call.time.0 / self.tick));
    }

    fn arrows(self, columns: &mut Columns, piece: &Piece<'_>, known: &[i64]) {
        let arrows = || piece.arrows.iter();
        columns.add_near("arrow.received", known, arrows().map(|arrow| self.ticks(arrow.received)));
        columns.add_signed(
            "arrow.age",
            arrows().map(|arrow| self.ticks(arrow.received) - self.ticks(arrow.sent)),
        );
        columns.add_signed("arrow.from", arrows().map(|arrow| i64::from(arrow.from) - i64::from(piece.row)));
        columns.add("arrow.bytes", arrows().map(|arrow| arrow.bytes.0));
        columns.add_signed("arrow.tag", arrows().map(|arrow| arrow.tag.0.into()));
    }

    fn waits(self, columns: &mut Columns, waits: &[WaitMark], known: &[i64]) {
        let each = || waits.iter();
        let offset =
            |wait: &WaitMark, other: trace_format::WorldRank| i64::from(other.0) - i64::from(wait.rank.0);
        columns.add_near("wait.start", known, each().map(|wait| self.ticks(wait.span.start)));
        columns.add_near("wait.end", known, each().map(|wait| self.ticks(wait.span.end)));
        columns.add(
            "wait.uncounted",
            each().map(|wait| (wait.span.end - wait.span.start - wait.time).0 / self.tick),
        );
        columns.add("wait.pattern", each().map(|wait| wait.pattern as u8));
        columns.add("wait.kind", each().map(|wait| wait.kind));
        columns.add_signed("wait.partner", each().map(|wait| offset(wait, wait.partner.0)));
        columns.add("wait.partner_thread", each().map(|wait| wait.partner.1.0));
        columns.add("wait.partner_kind", each().map(|wait| wait.partner.2));
        columns.add_signed("wait.cause", each().map(|wait| offset(wait, wait.cause.0)));
        columns.add("wait.code", each().map(|wait| wait.cause.1));

        let is_located = |wait: &WaitMark| wait.time >= self.located || wait.cause_span.is_empty();
        let located = || each().filter(|wait| is_located(wait));
        let between = |from: Nanos, to: Nanos| self.ticks(to) - self.ticks(from);
        columns.add("wait.is_located", each().map(is_located));
        columns.add_signed("cause.age", located().map(|wait| between(wait.cause_span.end, wait.span.end)));
        columns.add_signed(
            "cause.length",
            located().map(|wait| between(wait.cause_span.start, wait.cause_span.end)),
        );
    }
}

/// How many bits the sizes of a class have.
fn bits(size: Option<SizeClass>) -> Option<u64> {
    size.map(|size| size.bounds().1.0.count_ones().into())
}

fn add_forms(columns: &mut Columns, forms: &[&Form]) {
    let each = || forms.iter();
    columns.add("form.kind", each().map(|form| form.kind));
    columns.add_optional("form.size", each().map(|form| bits(form.size)));
    for (place, name) in ["form.to", "form.from", "form.root", "form.tag"].into_iter().enumerate() {
        columns.add_optional(name, each().map(|form| u64::try_from(form.partners[place]?).ok()));
    }
    columns.add("form.is_nested", each().map(|form| form.is_nested));
    columns.add("form.is_fold", each().map(|form| form.is_fold));
    columns.add("form.is_finished", each().map(|form| form.is_finished));
    columns.add("form.flows", each().map(|form| form.flows.len() as u64));

    let flows: Vec<&Flow> = each().flat_map(|form| &form.flows).collect();
    let each = || flows.iter();
    columns.add("flow.kind", each().map(|flow| flow.kind));
    columns.add("flow.traffic", each().map(|flow| flow.traffic as u8));
    columns.add("flow.is_incoming", each().map(|flow| flow.is_incoming));
    columns.add_optional("flow.size", each().map(|flow| bits(flow.size)));
    columns.add_optional("flow.peers", each().map(|flow| flow.peers.map(u64::from)));
    columns.add_signed("flow.messages", each().map(|flow| flow.messages));
    columns.add_signed("flow.bytes", each().map(|flow| flow.bytes));
}
