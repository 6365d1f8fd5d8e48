//! The steps of a random program that send point to point, and those that end requests.

use super::{Writer, book};

impl Writer {
    /// The receiver's source and tag. Each tag is used once and messages do not overtake, so either one
    /// alone names the message.
    fn envelope(&mut self, source: usize, tag: usize) -> String {
        match self.pick(4) {
            0 => format!("MPI_ANY_SOURCE, {tag}"),
            1 => format!("{source}, MPI_ANY_TAG"),
            _ => format!("{source}, {tag}"),
        }
    }

    pub(super) fn message(&mut self) {
        let comm = self.pick_comm();
        let datatype = self.pick_datatype();
        let count = self.pick_count();
        let source = self.pick(comm.members.len());
        let target = self.pick(comm.members.len());
        let sender = comm.members[source];
        let receiver = comm.members[target];
        let tag = self.next_serial();

        let arguments = format!("{}, {target}, {tag}, {}", datatype.buffer(count), comm.name);
        // A send to oneself must not block, since the receive comes after it.
        let mode = ["Isend", "Issend", "Send", "Ssend"][self.pick(if sender == receiver { 2 } else { 4 })];
        let request =
            if mode.starts_with('I') { format!(", {}", self.request(sender)) } else { String::new() };
        self.call(sender, &format!("{mode}({arguments}{request})"));

        let envelope = format!("{}, {}", self.envelope(source, tag), comm.name);
        let buffer = datatype.buffer(count + self.pick(3));
        self.receive(receiver, &buffer, &envelope);
        book(&mut self.books.p2p, sender, receiver, count * datatype.size);
    }

    fn receive(&mut self, rank: usize, buffer: &str, envelope: &str) {
        let (probe, blocking) = (self.pick(8), self.pick(2) == 0);
        let poll = |call| format!("do MPI_{call}, MPI_STATUS_IGNORE); while (!done)");
        match probe {
            0 => self.call(rank, &format!("Mprobe({envelope}, &message, MPI_STATUS_IGNORE)")),
            1 => self.statement(rank, &poll(format!("Improbe({envelope}, &done, &message"))),
            2 => self.call(rank, &format!("Probe({envelope}, MPI_STATUS_IGNORE)")),
            3 => self.statement(rank, &poll(format!("Iprobe({envelope}, &done"))),
            _ => {}
        }
        let (names, which) =
            if probe < 2 { (["Imrecv", "Mrecv"], "&message") } else { (["Irecv", "Recv"], envelope) };
        let last = if blocking { "MPI_STATUS_IGNORE".to_owned() } else { self.request(rank) };
        self.call(rank, &format!("{}({buffer}, {which}, {last})", names[usize::from(blocking)]));
    }

    /// Every member sends to the one a fixed distance on.
    pub(super) fn shift(&mut self) {
        let comm = self.pick_comm();
        let datatype = self.pick_datatype();
        let count = self.pick_count();
        let (size, tag) = (comm.members.len(), self.next_serial());
        let distance = self.pick(size);
        for (place, &rank) in comm.members.iter().enumerate() {
            let (target, buffer) = ((place + distance) % size, datatype.buffer(count));
            let envelope = self.envelope((place + size - distance) % size, tag);
            let tail = format!("{envelope}, {}, MPI_STATUS_IGNORE", comm.name);
            match self.pick(2) {
                0 => self.call(rank, &format!("Sendrecv({buffer}, {target}, {tag}, {buffer}, {tail})")),
                _ => self.call(rank, &format!("Sendrecv_replace({buffer}, {target}, {tag}, {tail})")),
            }
            book(&mut self.books.p2p, rank, comm.members[target], count * datatype.size);
        }
    }

    pub(super) fn persistent_messages(&mut self) {
        let comm = self.pick_comm();
        let datatype = self.pick_datatype();
        let count = self.pick_count();
        let source = self.pick(comm.members.len());
        let target = self.pick(comm.members.len());
        if source == target {
            return;
        }
        let (tag, starts) = (self.next_serial(), self.pick(4));
        for (place, peer, function) in [(source, target, "Send_init"), (target, source, "Recv_init")] {
            let (rank, buffer) = (comm.members[place], datatype.buffer(count));
            self.call(rank, &format!("{function}({buffer}, {peer}, {tag}, {}, &persistent)", comm.name));
            for _ in 0..starts {
                let start = ["Start(&persistent)", "Startall(1, &persistent)"][self.pick(2)];
                self.call(rank, start);
                self.call(rank, "Wait(&persistent, MPI_STATUS_IGNORE)");
            }
            self.call(rank, "Request_free(&persistent)");
        }
        for _ in 0..starts {
            book(&mut self.books.p2p, comm.members[source], comm.members[target], count * datatype.size);
        }
    }

    pub(super) fn complete_on_some_rank(&mut self) {
        let rank = self.pick(self.books.ranks);
        self.complete(rank);
    }

    /// Ends all of a rank's requests, in one of the eight ways.
    pub(super) fn complete(&mut self, rank: usize) {
        let count = std::mem::take(&mut self.pending[rank]);
        let all = format!("{count}, requests");
        let repeat = |call: String| format!("while (any_active({count})) MPI_{call}");
        match self.pick(8) {
            0 => self.call(rank, &format!("Waitall({all}, MPI_STATUSES_IGNORE)")),
            1 => (0..count)
                .rev()
                .for_each(|i| self.call(rank, &format!("Wait(&requests[{i}], MPI_STATUS_IGNORE)"))),
            2 => (0..count)
                .for_each(|_| self.call(rank, &format!("Waitany({all}, &which, MPI_STATUS_IGNORE)"))),
            3 => self
                .statement(rank, &repeat(format!("Waitsome({all}, &which, indices, MPI_STATUSES_IGNORE)"))),
            4 => self.statement(rank, &repeat(format!("Testall({all}, &done, MPI_STATUSES_IGNORE)"))),
            5 => self.statement(rank, &repeat(format!("Testany({all}, &which, &done, MPI_STATUS_IGNORE)"))),
            6 => self
                .statement(rank, &repeat(format!("Testsome({all}, &which, indices, MPI_STATUSES_IGNORE)"))),
            _ => {
                for i in 0..count {
                    self.statement(
                        rank,
                        &format!("do MPI_Test(&requests[{i}], &done, MPI_STATUS_IGNORE); while (!done)"),
                    );
                }
            }
        }
    }
}
