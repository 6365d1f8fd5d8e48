//! `libmpitrace.so`: records the MPI calls of an unchanged program. It records facts and interprets none.
//!
//! A call comes in through an export that [`entry`] has made from a row of [`wrappers`], and takes the one
//! way of [`call`]: its path from [`sites`], its [`handles`], the MPI that [`abi`] has found, and then the
//! thread's ring, which the [`flusher`] writes out. Each module uses only those before it in this list.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod sys;

#[allow(unsafe_code)]
mod abi;

mod settings;

mod config;

mod identity;

mod state;

mod flusher;

mod sites;

mod handles;

mod rules;

mod features;

mod call;

mod lifecycle;

mod outside;

#[allow(unsafe_code)]
mod entry;

mod wrappers;
