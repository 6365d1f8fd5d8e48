//! Random legal MPI programs, with their own books of what they send.
//!
//! A program is one global sequence of steps. Each rank does its part of every step in that order, and
//! awaits a request only after the step that posts its other side. So no program relies on buffering or on
//! collectives not synchronising. Every wildcard has one possible match, and every handle is freed.

mod collectives;
mod handles;
mod messages;

use std::collections::BTreeMap;
use std::ops::Range;
use std::{env, fs};

use crate::{Job, Matrix, Outcome};

/// The seeds of a random test: `usual` of them from 0, unless `C_TESTS_ROUNDS` or `C_TESTS_SEED` differ.
pub fn seeds(usual: u64) -> Range<u64> {
    let setting = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let first = setting("C_TESTS_SEED").unwrap_or(0);
    first..first + setting("C_TESTS_ROUNDS").unwrap_or(usual)
}

/// A generated program, and what a run of it must show.
#[derive(Clone, Debug, Default)]
pub struct RandomProgram {
    /// The number of ranks that it must run on.
    pub ranks: usize,
    /// Its text, in C.
    pub source: String,
    /// Its point-to-point traffic.
    pub p2p: Matrix,
    /// Its collective traffic.
    pub collective: Matrix,
    /// Its one-sided traffic.
    pub rma: Matrix,
    /// The calls of each function over all ranks, except for polls, whose number depends on timing.
    pub calls: BTreeMap<String, u64>,
}

impl RandomProgram {
    /// The program that a seed gives, the same on every machine.
    pub fn new(seed: u64, ranks: usize, steps: usize) -> Self {
        let mut writer = Writer::new(seed, ranks);
        for _ in 0..steps {
            match writer.pick(20) {
                0..=7 => writer.message(),
                8 => writer.shift(),
                9 => writer.persistent_messages(),
                10..=13 => writer.collective(),
                14..=15 => writer.complete_on_some_rank(),
                16 => writer.change_communicators(),
                17..=18 => writer.change_datatypes(),
                _ => writer.one_sided_epoch(),
            }
        }
        writer.finish()
    }

    /// Builds and runs it, and fails the test unless it succeeds.
    #[track_caller]
    pub fn run(&self, job: &Job) -> Outcome {
        let (source, program) = (job.path("random.c"), job.path("random"));
        fs::write(&source, &self.source).expect("the job's folder");
        job.mpi.compile(&source, &program, &["-O0"]).unwrap_or_else(|message| panic!("{message}"));
        job.launch(&job.mpirun(program, self.ranks, &[])).succeeded()
    }
}

/// A communicator: its name in C, and its members' world ranks.
#[derive(Clone)]
struct Comm {
    name: String,
    members: Vec<usize>,
}

/// A datatype: its name in C, the bytes of payload in one item, and at least the bytes that one item spans.
#[derive(Clone)]
struct Datatype {
    name: String,
    size: usize,
    extent: usize,
}

impl Datatype {
    /// The arguments that name a new buffer of so many items.
    fn buffer(&self, count: usize) -> String {
        format!("room({}), {count}, {}", count * self.extent, self.name)
    }
}

/// The state of generation.
struct Writer {
    random: fastrand::Rng,
    books: RandomProgram,
    /// Each rank's statements.
    code: Vec<String>,
    /// How many of each rank's `requests` are in use.
    pending: Vec<usize>,
    comms: Vec<Comm>,
    datatypes: Vec<Datatype>,
    /// The last number given out as a tag or as a handle's index.
    serial: usize,
}

impl Writer {
    fn new(seed: u64, ranks: usize) -> Self {
        let basic = [("MPI_CHAR", 1), ("MPI_INT", 4), ("MPI_DOUBLE", 8)];
        Self {
            random: fastrand::Rng::with_seed(seed),
            books: RandomProgram { ranks, ..RandomProgram::default() },
            code: vec![String::new(); ranks],
            pending: vec![0; ranks],
            comms: vec![Comm { name: "WORLD".to_owned(), members: (0..ranks).collect() }],
            datatypes: basic
                .map(|(name, size)| Datatype { name: name.to_owned(), size, extent: size })
                .into(),
            serial: 0,
        }
    }

    fn pick(&mut self, below: usize) -> usize {
        self.random.u64(..below as u64) as usize
    }

    /// Mostly small, sometimes nothing, and now and then past the size that MPIs send eagerly.
    fn pick_count(&mut self) -> usize {
        let limit = [1, 4, 4, 40, 40, 40, 40, 3000][self.pick(8)];
        self.pick(limit)
    }

    fn pick_comm(&mut self) -> Comm {
        let index = self.pick(self.comms.len());
        self.comms[index].clone()
    }

    fn pick_datatype(&mut self) -> Datatype {
        let index = self.pick(self.datatypes.len());
        self.datatypes[index].clone()
    }

    fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    /// Adds a statement whose calls stay out of the books.
    fn statement(&mut self, rank: usize, text: &str) {
        self.code[rank] += &format!("    {text};\n");
    }

    /// Adds `MPI_` followed by the text, and books the call.
    fn call(&mut self, rank: usize, text: &str) {
        let function = text.split('(').next().expect("a name");
        *self.books.calls.entry(format!("MPI_{function}")).or_default() += 1;
        self.statement(rank, &format!("MPI_{text}"));
    }

    /// The argument that names a new request, which some later step ends.
    fn request(&mut self, rank: usize) -> String {
        self.pending[rank] += 1;
        format!("&requests[{}]", self.pending[rank] - 1)
    }

    fn finish(mut self) -> RandomProgram {
        for rank in 0..self.books.ranks {
            self.complete(rank);
        }
        while self.free_communicator() || self.free_datatype() {}
        let mut text = format!("#define HANDLES {}\n{}", 2 * self.serial + 2, include_str!("prelude.h"));
        let mut main = String::from("\nint main(void) {\n    keep_windows_apart();\n    begin();\n");
        for (rank, code) in self.code.iter().enumerate() {
            text += &format!("\nstatic void rank_{rank}(void) {{\n{code}}}\n");
            main += &format!("    if (rank == {rank}) rank_{rank}();\n");
        }
        self.books.source = text + &main + "    return MPI_Finalize();\n}\n";
        self.books
    }
}

fn book(matrix: &mut Matrix, from: usize, to: usize, bytes: usize) {
    let cell = matrix.entry((from as u64, to as u64)).or_default();
    *cell = (cell.0 + 1, cell.1 + bytes as u64);
}
