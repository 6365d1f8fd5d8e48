//! What a trace says: ids, functions, actions, events and definitions, and the process that recorded them.

pub(crate) mod action;
pub mod batch;
pub(crate) mod buffer_use;
pub(crate) mod counter;
pub(crate) mod definitions;
pub(crate) mod event;
pub(crate) mod function;
pub(crate) mod header;
pub(crate) mod ids;
pub(crate) mod layout;
pub mod names;
pub(crate) mod objection;
pub(crate) mod post_mortem;
pub(crate) mod process;
pub(crate) mod ranks;
pub(crate) mod recording;
pub(crate) mod resources;
pub(crate) mod retention;
pub mod schedule;
pub mod secrets;
pub(crate) mod state;
pub(crate) mod tag_and_size;
pub(crate) mod time;
pub mod user;
