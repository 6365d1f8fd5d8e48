//! A row for each message whose send and receive are both in the trace.

use anyhow::Result;
use trace_format::{Event, Nanos};
use trace_load::exchange::Exchange;
use trace_load::{Filter, Rank, RankFilter, Run};
use trace_replay::{Cargo, Client, Ended, Interest, Partner, Place, Plan, Role, Start};

use super::batch::{Field, Kind};
use super::names::{Named, Names};
use super::rows::{Rows, row};

pub const FIELDS: &[Field] = &[
    ("from_rank", Kind::Integer),
    ("to_rank", Kind::Integer),
    ("comm", Kind::Text),
    ("tag", Kind::Integer),
    ("bytes", Kind::Integer),
    ("sent_ns", Kind::Time),
    ("posted_ns", Kind::Time),
    ("received_ns", Kind::Time),
    ("send_thread", Kind::Integer),
    ("send_function", Kind::Text),
    ("send_caller", Kind::Text),
    ("send_file", Kind::Text),
    ("send_line", Kind::Integer),
    ("receive_thread", Kind::Integer),
    ("receive_function", Kind::Text),
    ("receive_caller", Kind::Text),
    ("receive_file", Kind::Text),
    ("receive_line", Kind::Integer),
];

pub fn fill(run: &Run, filter: &Filter, rows: &mut Rows<'_>, exchange: &mut dyn Exchange) -> Result<()> {
    let mut client = Messages { run, filter, rows, names: Names::new(run) };
    Plan::shared(run, exchange)?.replay_shared(&mut client, exchange).map(drop)
}

struct Messages<'a, 'r> {
    run: &'a Run,
    filter: &'a Filter,
    rows: &'a mut Rows<'r>,
    names: Names<'a>,
}

impl Messages<'_, '_> {
    /// Adds the messages that some receives have taken, as far as the filter keeps their sends.
    #[inline]
    fn add(&mut self, operations: Ended<'_, bool>, received: Option<Nanos>) {
        for operation in operations.filter(|operation| operation.role == Role::Receive) {
            let (Some(envelope), Partner::Found(send)) = (operation.message(), &operation.partner) else {
                continue;
            };
            if !send.stamp {
                continue;
            }
            let (receive, comm) = (&operation.own, self.names.comm(self.rows, envelope.comm));
            let [from, to]: [Named; 2] =
                [send, receive].map(|side| self.names.call(self.rows, side.rank, (side.function, side.site)));
            let tag = i64::from(envelope.tag.0);
            self.rows.push(row![
                send.rank,
                receive.rank,
                comm,
                tag,
                send.bytes,
                send.start,
                receive.start,
                received,
                send.thread,
                from.function,
                from.caller,
                from.file,
                from.line,
                receive.thread,
                to.function,
                to.caller,
                to.file,
                to.line
            ]);
        }
    }
}

impl<'a> Client for Messages<'a, '_> {
    /// Whether the filter keeps the call.
    type Stamp = bool;
    type State = RankFilter<'a>;

    fn begin(&mut self, rank: &Rank) -> Self::State {
        self.filter.on(self.run, rank)
    }

    fn interest(&mut self, _: &mut Self::State, _: &Event<'_>, start: &Start<'_>) -> Interest {
        match start.place {
            Place::Envelope(envelope) if envelope.cargo != Cargo::Message => Interest::None,
            _ => Interest::Full,
        }
    }

    fn stamp(&mut self, kept: &mut Self::State, event: &Event<'_>, _: &Start<'_>) -> bool {
        kept.keeps(event)
    }

    fn leave(&mut self, _: &mut Self::State, event: &Event<'_>, ended: Ended<'_, bool>) {
        self.add(ended, Some(event.end));
    }

    fn finish(&mut self, _: &Rank, _: Self::State, open: Ended<'_, bool>) {
        self.add(open, None);
    }
}
