//! What is particular to one function.

use trace_format::Function;

use super::describe::Call;
use super::plan::MOST_VARIED;
use crate::abi::{Role, Signature};

/// One function of the table.
pub struct Row {
    pub function: Function,
    pub signature: Signature,
    pub effect: Effect,
    /// Describes a call from its arguments. It may be run a second time, after the real call.
    pub describe: fn(&mut Call<'_>),
}

/// What follows a call that has succeeded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Nothing: it has done what it was described to do.
    None,
    /// It has made a request.
    Request,
    /// Its status says what it has received, or found.
    Receive,
    Probe,
    /// It has started persistent requests.
    Start,
    /// It has ended requests, or found none that has.
    Wait,
    Test,
    /// A test that leaves its requests to be freed by a later call.
    Look,
    /// Whatever steps its description has left, if any. Such rows share one compiled copy of the way.
    Steps,
    /// It is a local call, which is judged and not recorded.
    Local,
}

impl Row {
    /// Whether a call may find nothing.
    pub const fn polls(&self) -> bool {
        match self.effect {
            Effect::Test | Effect::Look => true,
            Effect::Probe => self.signature.has(Role::Flag),
            _ => false,
        }
    }

    /// Whether it is a wait or a test.
    pub const fn ends_requests(&self) -> bool {
        matches!(self.effect, Effect::Wait | Effect::Test | Effect::Look)
    }

    /// Which of a thread's runs of untimed polls is this function's, if it can have one.
    pub const fn run(&self) -> Option<usize> {
        Some(match self.function {
            Function::Iprobe => 0,
            Function::Improbe => 1,
            Function::Test => 2,
            Function::Testall => 3,
            Function::Testany => 4,
            Function::Testsome => 5,
            Function::Request_get_status => 6,
            _ => return None,
        })
    }

    /// How many of a call's actions can have tags or sizes from beside the key, where the roles tell.
    #[inline(always)]
    pub(super) fn values(&self) -> Option<usize> {
        let has = |role| self.signature.has(role);
        match self.effect {
            Effect::Steps => None,
            _ if has(Role::Tag) => Some(1 + usize::from(has(Role::ReceiveTag))),
            _ if has(Role::Displacement) => Some(2 + usize::from(self.signature.buffers().len() > 1)),
            _ if !has(Role::Count) => Some(0),
            _ => Some(MOST_VARIED),
        }
    }

    /// Whether a call may start MPI.
    pub fn starts_mpi(&self) -> bool {
        matches!(self.function, Function::Init | Function::Init_thread | Function::Session_init)
    }
}
