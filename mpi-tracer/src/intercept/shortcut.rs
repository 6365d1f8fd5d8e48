//! The ways into the [lane](super::lane), for the functions that have one.

use std::ffi::c_int;

use super::export::Export;
use super::lane::Entry;
use crate::abi::{Arg, Flavour};

/// What a function tries before the general way. It is compiled once for each flavour, in which the
/// layouts are then constants.
pub trait Shortcut<const N: usize> {
    /// Records and forwards a call that is [known](super::known), or does nothing and gives `None`.
    fn again(flavour: Flavour, args: [Arg; N], entry: Entry) -> Option<c_int>;

    /// The same for any call, once it is admitted and its arguments are in the lane.
    fn attempt(flavour: Flavour) -> Option<c_int>;
}

/// An export as a type, so that its bodies have its address as a constant.
pub trait Symbol {
    const EXPORT: &'static Export;
}

pub(super) const FLAVOURS: [Flavour; 3] = [Flavour::OpenMpi, Flavour::Mpich, Flavour::Standard];

/// The bodies of an export with a shortcut. Each has the export's own arguments, and passes a call
/// that it cannot take to the next by a jump.
macro_rules! shortcut_bodies {
    ($count:literal: $($arg:ident)*) => {
        #[allow(clippy::too_many_arguments, dead_code)]
        impl Arity<$count> {
            /// Where the export leads until the lane is open and the real function is found.
            pub extern "C-unwind" fn first<S: Shortcut<$count>, X: Symbol>($($arg: Arg,)* address: f64, stack: f64) -> c_int {
                if !lane::is_open() || X::EXPORT.target() == 0 {
                    return Self::body($($arg,)* address, stack, X::EXPORT.in_register());
                }
                let bodies = [Self::again::<S, X, 0>, Self::again::<S, X, 1>, Self::again::<S, X, 2>];
                let body = bodies[lane::lane().flavour as usize];
                X::EXPORT.way.store(body as *mut (), Relaxed);
                body($($arg,)* address, stack)
            }

            extern "C-unwind" fn again<S: Shortcut<$count>, X: Symbol, const F: usize>($($arg: Arg,)* address: f64, stack: f64) -> c_int {
                let entry = lane::Entry { export: X::EXPORT, address: address.to_bits() as usize };
                if lane::is_owner() && let Some(code) = S::again(FLAVOURS[F], [$($arg),*], entry) {
                    return code;
                }
                Self::attempt::<S, F>($($arg,)* address, stack, X::EXPORT.in_register())
            }

            #[inline(never)]
            extern "C-unwind" fn attempt<S: Shortcut<$count>, const F: usize>($($arg: Arg,)* address: f64, stack: f64, export: f64) -> c_int {
                if !lane::is_open() {
                    return Self::body($($arg,)* address, stack, export);
                }
                let (export, caller) = unpack(address, stack, export);
                lane::admit(export, caller);
                lane::lane().args.iter_mut().zip([$($arg),*]).for_each(|(place, arg)| *place = arg);
                S::attempt(FLAVOURS[F]).unwrap_or_else(lane::decline::<$count>)
            }
        }
    };
}

pub(super) use shortcut_bodies;
