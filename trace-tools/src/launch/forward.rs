//! Gets variables to the ranks on other nodes.
//!
//! Hydra (MPICH, Intel MPI) and `srun` pass on the whole environment. Open MPI must be told, and is
//! told through the environment, so that it works for an `mpirun` inside a script as well.

use std::ffi::OsString;

const LIST: &str = "OMPI_MCA_mca_base_env_list";
/// Where Open MPI 4 keeps the `-x` lines of tuning files. Unlike [`LIST`], it may be mixed with `-x`.
const TUNED_LIST: &str = "OMPI_MCA_mca_base_env_list_internal";
/// What Open MPI 5 passes on, and its default.
const HARVEST: (&str, &str) = ("PMIX_MCA_pmdl_ompi_include_envars", "OMPI_*,OPAL_*");

/// The settings that make launchers pass `names` on. Where the user has a list of their own, in
/// `words` or in the environment, the names join that.
pub fn to_other_nodes(
    names: &[&str],
    words: &mut Vec<OsString>,
    environment: &dyn Fn(&str) -> Option<String>,
) -> Vec<(&'static str, String)> {
    if names.is_empty() {
        return Vec::new();
    }
    let delimiter = environment("OMPI_MCA_mca_base_env_list_delimiter").unwrap_or(";".into());
    let ours = names.join(&delimiter);
    let extended = |name| (name, environment(name).map_or(ours.clone(), |list| list + &delimiter + &ours));
    let harvest = environment(HARVEST.0).unwrap_or(HARVEST.1.into());
    let mut settings = vec![(HARVEST.0, format!("{harvest},{}", names.join(",")))];
    let list = words.iter().position(|word| word == "mca_base_env_list");
    if let Some(list) = list.and_then(|at| words.get_mut(at + 1)) {
        list.push(delimiter.clone() + &ours);
    } else if environment(LIST).is_some() {
        settings.push(extended(LIST));
    } else if let Some(at) = tuning_option(words) {
        // The environment would take the place of the file's own list.
        words.splice(at..at, names.iter().flat_map(|&name| ["-x".into(), name.into()]));
    } else {
        settings.push(extended(TUNED_LIST));
    }
    settings
}

/// Where Open MPI's `--tune FILE` is, unless a program on the command line may own it.
fn tuning_option(words: &[OsString]) -> Option<usize> {
    let at = words.iter().position(|word| word == "--tune" || word == "-tune")?;
    let programs = words[..at].iter().filter(|word| super::diagnose::executable(word).is_some());
    (programs.count() == 1 && super::is_launcher(&words[0])).then_some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_join_a_list_that_the_user_already_has() {
        let mut words: Vec<OsString> =
            ["mpirun", "--mca", "mca_base_env_list", "X=1", "app"].map(Into::into).into();
        assert_eq!(
            to_other_nodes(&["A", "B"], &mut words, &|_| None),
            [(HARVEST.0, "OMPI_*,OPAL_*,A,B".into())]
        );
        assert_eq!(words[3], "X=1;A;B");
        let settings = to_other_nodes(&["A"], &mut vec![], &|name| (name == LIST).then(|| "X".into()));
        assert_eq!(settings[1..], [(LIST, "X;A".into())]);
    }
}
