//! File access in small pieces, or by many ranks each on its own.

use trace_base::units;
use trace_format::{Action, Bytes, Members, Nanos, Operation, Request, Verb};
use trace_load::Rank;

use super::habits::{Habit, Hotspot, Measure, Seen, Sites};
use super::{Evidence, Item};

/// Below this, a file system's cost is per call and not per byte.
const SMALL: Bytes = Bytes(64 << 10);
/// Below the stripe of a parallel file system, ranks that share a file contend for its locks.
const STRIPE: Bytes = Bytes(1 << 20);
const LEAST_CALLS: u64 = 16;

/// Sites with small accesses, and those with larger, independent ones. `marked` counts the
/// independent accesses to a file that several ranks have open.
#[derive(Default)]
pub(super) struct FileAccess([Sites; 2]);

impl Habit for FileAccess {
    fn see(&mut self, call: &Seen<'_>) {
        let (actions, mut collective) = (call.event.shape.actions, false);
        for action in actions {
            match *action {
                Action::Collective(_) => collective = true,
                Action::Io { file, bytes, .. } => {
                    let alone = !collective && call.rank.peers(file).map_or(0, Members::len) > 1;
                    if bytes < SMALL || alone && bytes < STRIPE {
                        let measure = self.0[usize::from(bytes >= SMALL)].entry(call.call).or_default();
                        (measure.calls, measure.marked) =
                            (measure.calls + 1, measure.marked + u64::from(alone));
                        (measure.bytes, measure.time) = (measure.bytes + bytes, measure.time + call.busy);
                    }
                }
                Action::Request(Request {
                    verb: Verb::Completed,
                    operation: Operation::Read | Operation::Write,
                    function,
                    site,
                    message,
                    ..
                }) => {
                    let time = Nanos(call.busy.0 / actions.len() as u64);
                    self.0[usize::from(message.bytes >= SMALL)]
                        .entry((function, site))
                        .and_modify(|m| m.time += time);
                }
                _ => {}
            }
        }
    }

    fn advise<'h>(
        evidence: &Evidence<'_>,
        ranks: impl Iterator<Item = (&'h Rank, &'h Self)> + Clone,
    ) -> Vec<Item> {
        let habitual = |measure: &Measure| u8::from(measure.calls >= LEAST_CALLS).into();
        let spot = |kind: usize| {
            Hotspot::of(evidence, ranks.clone().map(|(rank, own)| (rank, &own.0[kind])), habitual)
        };
        let facts = |&Measure { calls, bytes, time, .. }: &Measure| {
            let (calls, mean) = (units::plural(calls, "call"), units::bytes(Bytes(bytes.0 / calls)));
            format!("{calls} of {mean} on average take {}.", units::time(time))
        };
        const TOGETHER: &str = "Describe each rank's part with MPI_File_set_view, and move it in one collective call such \
                                as MPI_File_write_all, so that MPI can join the pieces.";
        let small = spot(0).map(|spot| {
            let message = format!("Small file I/O: rank {} reads or writes in many small pieces.", spot.rank);
            let remedy = if spot.measure.marked > 0 {
                TOGETHER
            } else {
                "Collect the data in memory, and move a megabyte or more at a time."
            };
            spot.item("small_io", message, facts(&spot.measure), remedy)
        });
        let sharing: Vec<_> =
            ranks.clone().filter(|(_, own)| !own.0[1].is_empty()).map(|(rank, _)| rank.id()).collect();
        let uncoordinated = spot(1).filter(|_| sharing.len() > 1).map(|spot| {
            let message = format!(
                "Uncoordinated file I/O: {} share a file, each accessing it on its own.",
                units::ranks(sharing)
            );
            spot.item("uncoordinated_io", message, facts(&spot.measure), TOGETHER)
        });
        small.into_iter().chain(uncoordinated).collect()
    }
}
