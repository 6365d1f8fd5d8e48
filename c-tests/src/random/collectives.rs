//! The steps of a random program in which a whole communicator takes part.

use super::{Writer, book};

const COLLECTIVES: [&str; 16] = [
    "Barrier",
    "Bcast",
    "Gather",
    "Gatherv",
    "Scatter",
    "Scatterv",
    "Allgather",
    "Allgatherv",
    "Alltoall",
    "Alltoallv",
    "Reduce",
    "Allreduce",
    "Reduce_scatter",
    "Reduce_scatter_block",
    "Scan",
    "Exscan",
];

/// The most items in one block of a v form, and so the distance between blocks.
const BLOCK: usize = 9;

fn ints(values: impl Iterator<Item = usize>) -> String {
    format!("INTS({})", values.map(|value| value.to_string()).collect::<Vec<_>>().join(", "))
}

impl Writer {
    pub(super) fn collective(&mut self) {
        let (comm, name) = (self.pick_comm(), COLLECTIVES[self.pick(COLLECTIVES.len())]);
        // The predefined reductions take predefined datatypes only.
        let reduces = name.to_lowercase().contains("reduce") || name.ends_with("can");
        let datatype = if reduces { self.datatypes[1].clone() } else { self.pick_datatype() };
        let size = comm.members.len();
        let root = self.pick(size);
        let count = self.pick(BLOCK + 1);
        let blocking = self.pick(2) == 0;
        let table: Vec<Vec<_>> =
            (0..size).map(|_| (0..size).map(|_| self.pick(BLOCK + 1)).collect()).collect();
        let own = &table[0];
        self.next_serial();

        let room = format!("room({})", size * BLOCK * datatype.extent);
        let kind = &datatype.name;
        let block = |count| format!("{room}, {count}, {kind}");
        let places = ints((0..size).map(|place| place * BLOCK));
        let blocks = |counts: &[usize]| format!("{room}, {}, {places}, {kind}", ints(counts.iter().copied()));
        for (me, &rank) in comm.members.iter().enumerate() {
            let data = match name {
                "Barrier" => String::new(),
                "Bcast" => format!("{}, {root}, ", block(count)),
                "Gather" | "Scatter" => format!("{0}, {0}, {root}, ", block(count)),
                "Gatherv" => format!("{}, {}, {root}, ", block(own[me]), blocks(own)),
                "Scatterv" => format!("{}, {}, {root}, ", blocks(own), block(own[me])),
                "Allgather" | "Alltoall" => format!("{0}, {0}, ", block(count)),
                "Allgatherv" => format!("{}, {}, ", block(own[me]), blocks(own)),
                "Alltoallv" => {
                    let incoming: Vec<_> = table.iter().map(|row| row[me]).collect();
                    format!("{}, {}, ", blocks(&table[me]), blocks(&incoming))
                }
                "Reduce" => format!("{room}, {}, MPI_SUM, {root}, ", block(count)),
                "Reduce_scatter" => {
                    format!("{room}, {room}, {}, {kind}, MPI_SUM, ", ints(own.iter().copied()))
                }
                _ => format!("{room}, {}, MPI_SUM, ", block(count)),
            };
            let text = match blocking {
                true => format!("{name}({data}{})", comm.name),
                false => format!("I{}({data}{}, {})", name.to_lowercase(), comm.name, self.request(rank)),
            };
            self.call(rank, &text);
        }

        for (from, to) in (0..size).flat_map(|from| (0..size).map(move |to| (from, to))) {
            let items = match name {
                "Bcast" | "Scatter" if from == root => count,
                "Gather" | "Reduce" if to == root => count,
                "Scatterv" if from == root => own[to],
                "Gatherv" if to == root => own[from],
                "Allgather" | "Alltoall" | "Allreduce" | "Reduce_scatter_block" => count,
                "Allgatherv" => own[from],
                "Alltoallv" => table[from][to],
                "Reduce_scatter" => own[to],
                "Scan" | "Exscan" if from < to => count,
                _ => 0,
            };
            if from != to && items > 0 {
                book(&mut self.books.collective, comm.members[from], comm.members[to], items * datatype.size);
            }
        }
    }

    /// Between two fences, each member puts to or gets from a part of another's window that is its own.
    pub(super) fn one_sided_epoch(&mut self) {
        let comm = self.pick_comm();
        let size = comm.members.len();
        if size == 1 {
            return;
        }
        for (me, &rank) in comm.members.iter().enumerate() {
            let target = (me + 1 + self.pick(size - 1)) % size;
            let count = 1 + self.pick(BLOCK);
            let (function, from, to) = [("Put", me, target), ("Get", target, me)][self.pick(2)];
            let (bytes, offset) = (4 * BLOCK * size, BLOCK * me);
            self.call(
                rank,
                &format!("Win_allocate({bytes}, 4, MPI_INFO_NULL, {}, &exposed, &window)", comm.name),
            );
            self.call(rank, "Win_fence(0, window)");
            let buffer = self.datatypes[1].buffer(count);
            self.call(rank, &format!("{function}({buffer}, {target}, {offset}, {count}, MPI_INT, window)"));
            self.call(rank, "Win_fence(0, window)");
            self.call(rank, "Win_free(&window)");
            book(&mut self.books.rma, comm.members[from], comm.members[to], 4 * count);
        }
    }
}
