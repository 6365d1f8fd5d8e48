//! The steps of a random program that make and free communicators and datatypes.

use super::{Comm, Datatype, Writer};

/// How many of a writer's datatypes are MPI's own.
const PREDEFINED: usize = 3;

impl Writer {
    pub(super) fn change_communicators(&mut self) {
        let parent = self.pick_comm();
        let name = format!("comms[{}]", self.next_serial());
        match self.pick(4) {
            0 => _ = self.free_communicator(),
            1 => {
                for &rank in &parent.members {
                    self.call(rank, &format!("Comm_dup({}, &{name})", parent.name));
                }
                self.comms.push(Comm { name, members: parent.members });
            }
            _ => self.split(&parent, &name),
        }
    }

    fn split(&mut self, parent: &Comm, name: &str) {
        let mut parts = [Vec::new(), Vec::new()];
        for &rank in &parent.members {
            let (colour, key) = (self.pick(4) / 3, self.pick(3));
            self.call(rank, &format!("Comm_split({}, {colour}, {key}, &{name})", parent.name));
            parts[colour].push((key, rank));
        }
        for mut part in parts.into_iter().filter(|part| !part.is_empty()) {
            // Stable, since equal keys keep the parent's order.
            part.sort_by_key(|&(key, _)| key);
            self.comms
                .push(Comm { name: name.to_owned(), members: part.iter().map(|&(_, rank)| rank).collect() });
        }
    }

    /// Frees a communicator, if there is one to free.
    pub(super) fn free_communicator(&mut self) -> bool {
        if self.comms.len() == 1 {
            return false;
        }
        let index = 1 + self.pick(self.comms.len() - 1);
        let comm = self.comms.remove(index);
        for rank in comm.members {
            // The standard allows requests to be pending here, but Open MPI crashes if they are collective.
            self.complete(rank);
            self.call(rank, &format!("Comm_free(&{})", comm.name));
        }
        true
    }

    pub(super) fn change_datatypes(&mut self) {
        let old = self.pick_datatype();
        let name = format!("types[{}]", self.next_serial());
        if old.extent > 64 || self.pick(3) == 0 {
            self.free_datatype();
            return;
        }
        let (blocks, length, gap) = (1 + self.pick(3), 1 + self.pick(2), self.pick(3));
        let text = match gap {
            0 => format!("Type_contiguous({}, {}, &{name})", blocks * length, old.name),
            _ => format!("Type_vector({blocks}, {length}, {}, {}, &{name})", length + gap, old.name),
        };
        for rank in 0..self.books.ranks {
            self.call(rank, &text);
            self.call(rank, &format!("Type_commit(&{name})"));
        }
        let size = blocks * length * old.size;
        let extent = blocks * (length + gap) * old.extent;
        self.datatypes.push(Datatype { name, size, extent });
    }

    /// Frees a datatype, which requests may still be using, if there is one to free.
    pub(super) fn free_datatype(&mut self) -> bool {
        if self.datatypes.len() == PREDEFINED {
            return false;
        }
        let index = PREDEFINED + self.pick(self.datatypes.len() - PREDEFINED);
        let name = self.datatypes.remove(index).name;
        for rank in 0..self.books.ranks {
            self.call(rank, &format!("Type_free(&{name})"));
        }
        true
    }
}
