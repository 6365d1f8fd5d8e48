//! How a chapter writes its rules.

/// Defines a function from a [`Function`](trace_format::Function) to its rule. An entry names the functions,
/// then their parameters from the first on as the standard does, and then what must hold:
///
/// ```text
/// Bcast | Ibcast (buffer, count, datatype, root, comm) => |it| { ... };
/// ```
///
/// The body has each parameter under its name. One that is declared with its [`Elements`](crate::abi::Elements),
/// as `recvcounts: Counts`, can be followed. Trailing parameters that the rule does not need are left out.
macro_rules! rules {
    ($table:ident: $($($function:ident)|+ ($($parameter:ident $(: $elements:ident)?),*) => |$it:ident| $body:expr;)*) => {
        #[allow(unsafe_code, unused_assignments, unused_mut, unused_variables)]
        pub(super) const fn $table(function: trace_format::Function) -> Option<$crate::rules::Rule> {
            match function {
                $($(trace_format::Function::$function)|+ => Some(|$it| {
                    let mut place = 0;
                    $(
                        let $parameter = $crate::abi::Parameter::new(place, stringify!($parameter));
                        // SAFETY: the entry is the function's prototype.
                        $(let $parameter = unsafe { $parameter.pointing_to($crate::abi::Elements::$elements) };)?
                        place += 1;
                    )*
                    $body;
                    Some(())
                }),)*
                _ => None,
            }
        }
    };
}

pub(super) use rules;
