//! The waits and tests.
//!
//! A completed request's handle becomes null, so the handles are saved before the real call. Only those
//! that have ended are looked up afterwards.
//!
//! The actions of such a call depend on its requests, and not on its key. So its plan remembers which
//! requests its templates were made from, and the templates are made anew from the first that differs.

use std::ffi::c_int;

use trace_format::ring::{MOST_VALUES, Producer, Ticket};
use trace_format::{
    ErrorClass, Flaw, HandleKind, Head, RequestId, RequestRef, Rewriter, TagAndSize, Template, Ticks, Verb,
};

use super::plan::Plan;
use super::row::Effect;
use super::thread::{LevelState, ThreadState};
use super::way::Way;
use super::{polls, verdicts};
use crate::abi::{Arguments, Array, Handle, Role, Status};
use crate::features::selection::Omission;
use crate::handles::{Handles, InFlight, Likeness, LongWaits, Report, Request, Requests, Traits, reference};
use crate::state::RECORDER;
use crate::sys::rarely;

/// The ring lists the requests of an array up to this length. Each may be two operations.
const SHORT: usize = MOST_VALUES / 2;

/// The handles of a call, if they are few. More than that are among the tables' long waits.
#[derive(Clone, Default)]
pub struct ShortArray {
    length: usize,
    handles: [Handle; SHORT],
    /// Their place there.
    long: usize,
}

impl ShortArray {
    #[inline(always)]
    pub fn get(&self) -> Option<&[Handle]> {
        self.handles.get(..self.length)
    }

    /// The handles, however many they are.
    #[inline(always)]
    fn among<'a>(&'a self, long_waits: &'a LongWaits) -> Array<'a> {
        match self.get() {
            Some(handles) => Array::of_handles(handles),
            None => long_waits.at(self.long),
        }
    }
}

/// A template with news of requests.
#[derive(Default)]
pub struct Listing {
    pub template: Template,
    /// For each action, what its request was like, and its tag and size in the latest call.
    requests: Vec<Likeness>,
    pub values: Vec<TagAndSize>,
    omission: Omission,
}

impl Listing {
    pub fn reset(&mut self, head: Head) {
        self.template.set(head, &[]);
        self.rewrite_from(0);
    }

    /// Begins to replace the actions from one on. Those before it must be of requests that have a likeness.
    #[inline(always)]
    fn rewrite_from(&mut self, action: usize) -> Relisting<'_> {
        self.requests.truncate(action);
        self.values.truncate(action);
        Relisting {
            template: self.template.rewrite_from(action),
            requests: &mut self.requests,
            values: &mut self.values,
        }
    }
}

/// What a plan's latest calls have ended. For an "any" form there is a listing for each place of the array.
#[derive(Default)]
pub struct Ended {
    first: Listing,
    others: Vec<Listing>,
}

impl Ended {
    /// Places that are so far apart share a listing.
    const PLACES: usize = 64;

    pub fn reset(&mut self, head: Head) {
        self.first.reset(head);
        self.others.clear();
    }

    #[inline(always)]
    fn for_call(&mut self, args: &Arguments<'_>) -> &mut Listing {
        if !args.has(Role::Index) {
            return &mut self.first;
        }
        let place = args.ended_position(0) % Self::PLACES;
        while self.others.len() <= place {
            rarely();
            let template = Template::new(self.first.template.head(), &[]);
            self.others.push(Listing { template, ..Listing::default() });
        }
        &mut self.others[place]
    }
}

struct Relisting<'a> {
    template: Rewriter<'a>,
    requests: &'a mut Vec<Likeness>,
    values: &'a mut Vec<TagAndSize>,
}

impl Relisting<'_> {
    /// Adds the `reports` of a request, for the thread whose next request is `next`.
    #[inline(always)]
    fn push(&mut self, request: &Request, reports: [Option<Report>; 2], next: RequestId) {
        for Report { verb, id, news, value } in reports.into_iter().flatten() {
            match reference(id, next) {
                RequestRef::Back(back) => self.template.push(news.words(verb, back)),
                RequestRef::Unrecorded => self.template.push(news.words(verb, 0)),
                RequestRef::Id(id) => self.template.push(news.long_words(verb, id)),
            }
            let is_usual = matches!(verb, Verb::Awaited | Verb::Completed) && !news.is_huge();
            self.requests.push(if is_usual {
                request.likeness(next, news.peer_bits())
            } else {
                Likeness::NONE
            });
            self.values.push(value);
        }
    }
}

/// Saves a call's `requests`, and shows the call as waiting for them.
#[inline(always)]
pub(super) fn enter(
    requests: Array<'_>,
    saved: &mut ShortArray,
    plan: &mut Plan,
    start: Ticks,
    state: &mut ThreadState,
) -> Ticket {
    saved.length = requests.len();
    let Some(handles) = saved.handles.get_mut(..requests.len()) else {
        let (head, thread) = (plan.template.head(), state.producer.next_request().thread);
        saved.long = state.handles.lock().long_waits.save(thread, head, requests, start);
        return state.producer.enter_truncated(head, start);
    };
    requests.copy_handles(handles);
    enter_saved(handles, &mut plan.awaited, start, state)
}

/// Shows a call as waiting for the requests with these `handles`.
#[inline(always)]
pub(super) fn enter_saved(
    handles: &[Handle],
    listing: &mut Listing,
    start: Ticks,
    state: &mut ThreadState,
) -> Ticket {
    {
        let (in_flight, next) = (&state.handles.lock().in_flight, state.producer.next_request());
        if !awaits_as_before(listing, handles, &in_flight.requests, next.number) {
            list_awaited(listing, handles, in_flight, &mut state.producer);
        }
    }
    state.producer.enter(&mut listing.template, &listing.values, start)
}

/// Takes the values of the requests with these `handles`, and says whether they are like those of the `listing`.
#[inline(always)]
fn awaits_as_before(listing: &mut Listing, handles: &[Handle], requests: &Requests, next: u64) -> bool {
    let mut listed = listing.requests.iter().zip(&mut listing.values);
    for &handle in handles {
        let Some(request) = requests.awaited(handle) else { continue };
        match listed.next() {
            Some((likeness, value)) if likeness.is_of(request, next) => *value = request.value,
            _ => return false,
        }
    }
    listed.next().is_none()
}

#[cold]
fn list_awaited(listing: &mut Listing, handles: &[Handle], in_flight: &InFlight, producer: &mut Producer) {
    let null = RECORDER.get().map(|recorder| recorder.abi.predefined.null(HandleKind::PersistentRequest).0);
    let (head, next) = (listing.template.head(), producer.next_request());
    let mut listing = listing.rewrite_from(0);
    for (index, &handle) in handles.iter().enumerate().filter(|&(_, &handle)| Some(handle) != null) {
        if let Some(request) = in_flight.requests.awaited(handle) {
            listing.push(request, in_flight.reports(handle, request, Verb::Awaited), next);
        } else if in_flight.requests.count(handle) == Some(0) {
            verdicts::of_request(head, (index, handle), Flaw::RequestEnded, producer);
        }
    }
    listing.template.finish();
}

/// Records a wait or test that has succeeded.
#[inline(always)]
pub(super) fn conclude(way: &Way<'_>, own: &mut LevelState, state: &mut ThreadState, end: Ticks) {
    if let Err(standing) = end_as_before(way, own, state) {
        way.apart(|way| end_anew(way, own, state, standing, |_| Some(Verb::Completed)));
    }
    let Plan { ended, treatment, .. } = own.plans.current();
    let listing = ended.for_call(&way.args);
    // Loops test requests that are long finished. Those tests find nothing new either.
    if way.row.polls() && listing.values.is_empty() {
        return way.apart(move |way| polls::fold(way, own, state, end));
    }
    state.commit(
        &mut listing.template,
        &listing.values,
        (treatment, &mut listing.omission),
        &own.ticket,
        end,
    );
}

/// Ends the requests of a call that has returned the error `code`, since one that ends in an error has
/// ended all the same. Gives the error behind the code, unless the call was refused outright.
pub(super) fn conclude_failed(
    way: Way<'_>,
    own: &mut LevelState,
    state: &mut ThreadState,
    code: c_int,
) -> Option<c_int> {
    let abi = way.args.abi;
    let is_in_status = abi.ask.error_class(code) == abi.constants.err_in_status;
    let is_refusal =
        matches!(abi.error_class(code), ErrorClass::Request | ErrorClass::Arg | ErrorClass::Count);
    if !is_in_status && (way.args.has(Role::Statuses) || is_refusal) {
        return None;
    }
    let mut cause = code;
    let fate = |status: Status<'_>| match if is_in_status { status.error() } else { code } {
        0 => Some(Verb::Completed),
        error if error == abi.constants.err_pending => None,
        error => {
            cause = error;
            Some(Verb::Failed)
        }
    };
    end_anew(way, own, state, Standing::default(), fate);
    let listing = own.plans.current().ended.for_call(&way.args);
    own.draft.actions.extend(listing.template.actions(&listing.values));
    Some(cause)
}

/// How many of a call's statuses are dealt with, and how many of its listing's actions stand for them.
#[derive(Default)]
struct Standing {
    statuses: u32,
    actions: u32,
}

/// Ends a call's requests, for as long as they are like those that its plan has listed.
#[inline(always)]
fn end_as_before(way: &Way<'_>, own: &mut LevelState, state: &mut ThreadState) -> Result<(), Standing> {
    let (args, next) = (&way.args, state.producer.next_request().number);
    let Handles { in_flight, long_waits, .. } = &mut *state.handles.lock();
    let (saved, listing) = (own.awaited.among(long_waits), own.plans.current().ended.for_call(args));
    let (likenesses, ended, mut actions) = (&listing.requests[..], args.ended(saved.len()), 0);
    let values = &mut listing.values[..likenesses.len()];
    for nth in 0..ended {
        let position = args.ended_position(nth);
        let (address, began) = (|| args.requests().address(position), &own.ticket.start);
        let Some(slot) = in_flight.requests.find(saved.handle(position), address, began) else { continue };
        let (request, standing) = (&slot.first, Standing { statuses: nth as u32, actions: actions as u32 });
        let Some(likeness) = likenesses.get(actions).filter(|it| it.is_of(request, next)) else {
            return Err(standing);
        };
        values[actions] = if request.traits.contains(Traits::RECEIVES) {
            let (source, tag, bytes) = args.status_at(nth).envelope();
            if source as u32 != likeness.source || bytes.0 >> 32 != 0 {
                return Err(standing);
            }
            TagAndSize::new(tag, bytes)
        } else {
            request.value
        };
        slot.retire_first(way.row.effect == Effect::Look);
        actions += 1;
    }
    if actions == likenesses.len() {
        Ok(())
    } else {
        Err(Standing { statuses: ended as u32, actions: actions as u32 })
    }
}

/// Ends the rest of them, and lists them after the actions that stand. `fate` says how each has ended.
fn end_anew(
    way: Way<'_>,
    own: &mut LevelState,
    state: &mut ThreadState,
    standing: Standing,
    mut fate: impl FnMut(Status<'_>) -> Option<Verb>,
) {
    let (args, next) = (way.args, state.producer.next_request());
    let Handles { in_flight, long_waits, .. } = &mut *state.handles.lock();
    let (saved, given) = (own.awaited.among(long_waits), args.requests());
    let mut listing = own.plans.current().ended.for_call(&args).rewrite_from(standing.actions as usize);
    for nth in standing.statuses as usize..args.ended(saved.len()) {
        let (position, status) = (args.ended_position(nth), args.status_at(nth));
        let handle = saved.handle(position);
        if let Some(verb) = fate(status)
            && let Some(slot) = in_flight.requests.find(handle, || given.address(position), &own.ticket.start)
        {
            let request = slot.first;
            slot.retire_first(way.row.effect == Effect::Look);
            listing.push(&request, in_flight.end(handle, &request, verb, Some(status)), next);
        }
    }
    listing.template.finish();
}
