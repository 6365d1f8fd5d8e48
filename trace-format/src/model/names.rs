//! Turns the linker's names back into those of the source, without parameters or hashes.

use cpp_demangle::{DemangleOptions, Symbol};

/// The source's name for a symbol. Only in Fortran is a trailing underscore the compiler's.
pub fn readable(symbol: &str, fortran: bool) -> String {
    // Rust's older scheme is also valid C++, and ends in a hash.
    if (symbol.starts_with("_R") || symbol.contains("17h"))
        && let Ok(name) = rustc_demangle::try_demangle(symbol)
    {
        return format!("{name:#}");
    }
    // `.part.0`, `.cold` and `._omp_fn.1` are pieces of one function; `@VERSION` is the linker's. Older
    // versions of Clang name every parallel region `.omp_outlined.` and a number.
    let symbol = symbol.split(['.', '@']).find(|stem| !stem.is_empty()).unwrap_or(symbol);
    cxx(symbol)
        .or_else(|| cxx_without_template_arguments(symbol))
        .or_else(|| fortran_name(symbol, fortran))
        .unwrap_or_else(|| symbol.into())
}

fn cxx(symbol: &str) -> Option<String> {
    let options = DemangleOptions::new().no_params().no_return_type();
    symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()?.demangle(&options).ok())?
}

/// For a symbol with expressions in its types that the demangler cannot read. `I` begins a template's arguments.
fn cxx_without_template_arguments(symbol: &str) -> Option<String> {
    const MOST_ATTEMPTS: usize = 32;
    let end_of_scopes = if symbol.starts_with("_ZN") { "E" } else { "" };
    let names = symbol.match_indices('I').take(MOST_ATTEMPTS);
    names.filter_map(|(at, _)| cxx(&format!("{}{end_of_scopes}", &symbol[..at]))).last()
}

fn fortran_name(symbol: &str, fortran: bool) -> Option<String> {
    if matches!(symbol, "MAIN__" | "MAIN_" | "_QQmain") {
        return Some("MAIN".into());
    }
    if let Some((module, name)) = symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        return Some(format!("{module}::{name}"));
    }
    // Flang: each scope is a capital, then its name in lower case.
    if let Some(scopes) = symbol.strip_prefix("_Q").filter(|rest| rest.starts_with(['M', 'F', 'P'])) {
        let names = scopes.split(|c: char| c.is_ascii_uppercase()).filter(|name| !name.is_empty());
        return Some(names.collect::<Vec<_>>().join("::"));
    }
    // Intel writes `module_mp_name_`, and `host_IP_name_` for an internal procedure.
    let plain = symbol.strip_suffix('_').filter(|_| fortran)?;
    Some(plain.replacen("_mp_", "::", 1).replacen("_IP_", "::", 1))
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn each_language_gets_its_own_names_back() {
        let cases = [
            ("_ZN9LAMMPS_NS9CommBrick12reverse_commEv", false, "LAMMPS_NS::CommBrick::reverse_comm"),
            ("_Z4haloIdEvPT_.constprop.0", false, "halo<double>"),
            ("_ZN6solver4halo8exchange17h0123456789abcdefE", false, "solver::halo::exchange"),
            ("_RNvCs1234_6solver8exchange", false, "solver::exchange"),
            ("__grid_MOD_swap_edges", false, "grid::swap_edges"),
            ("_QMgridPswap_edges", false, "grid::swap_edges"),
            ("grid_mp_swap_edges_", true, "grid::swap_edges"),
            ("solve_", true, "solve"),
            ("solve_", false, "solve_"),
            ("main._omp_fn.0", false, "main"),
            (".omp_outlined._debug__.4", false, "omp_outlined"),
            (
                "_ZSt4sqrtIiEN9__gnu_cxx11__enable_ifIXsrSt12__is_integerIT_E7__valueEdE6__typeES3_",
                false,
                "std::sqrt",
            ),
            ("_Zbroken", false, "_Zbroken"),
        ];
        for (symbol, fortran, name) in cases {
            assert_eq!(readable(symbol, fortran), name);
        }
    }
}
