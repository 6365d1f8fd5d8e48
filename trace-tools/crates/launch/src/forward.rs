//! Gets variables to the ranks on other nodes.
//!
//! Hydra (MPICH, Intel MPI) passes on the whole environment, and so does `srun` unless it has a list.
//! Open MPI must be told. All are told through the environment, so that a launcher inside a script is too.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use trace_format::model::batch::Environment;

use crate::agent;
use crate::preload::Variables;

/// What Open MPI 5 passes on, and its default.
const HARVEST: (&str, &str) = ("PMIX_MCA_pmdl_ompi_include_envars", "OMPI_*,OPAL_*");
/// The default of `srun --export`, which `sbatch --export` sets for the whole job.
const SLURM_EXPORT: &str = "SLURM_EXPORT_ENV";

/// `variables`, and the settings that make launchers pass them on. Where the user has a list of their
/// own, in `words` or in the environment, the names join that. `tool` is this program, as all nodes see it.
pub fn to_other_nodes(
    variables: &Variables,
    tool: Option<&Path>,
    words: &mut [OsString],
    environment: Environment<'_>,
) -> Variables {
    let mut all = variables.clone();
    let harvest = environment(HARVEST.0).unwrap_or(HARVEST.1.into());
    all.insert(HARVEST.0.into(), format!("{harvest},{}", names(variables)).into());
    if let Some(tool) = tool {
        all.extend(agent::settings(tool, variables, environment));
    }

    let names = names(&all);
    if let Some((word, start)) = export_option(words)
        && let Some(list) = word.to_str().and_then(|word| export_list(&word[start.len()..], &names))
    {
        *word = format!("{start}{list}").into();
    }
    if let Some(list) = environment(SLURM_EXPORT).and_then(|list| export_list(&list, &names)) {
        all.insert(SLURM_EXPORT.into(), list.into());
    }
    all
}

fn names(variables: &Variables) -> String {
    variables.keys().map(String::as_str).collect::<Vec<_>>().join(",")
}

/// A value of `srun --export` with `names` added, unless it passes on everything.
fn export_list(list: &str, names: &str) -> Option<String> {
    match list.to_uppercase().as_str() {
        all if all.split(',').any(|item| item == "ALL") => None,
        "NONE" | "NIL" => Some(names.into()),
        "" => None,
        _ => Some(format!("{list},{names}")),
    }
}

/// The word with the value of `srun`'s own `--export`, and what precedes the value in it.
fn export_option(words: &mut [OsString]) -> Option<(&mut OsString, &'static str)> {
    let srun = words.iter().position(|word| Path::new(word).file_name() == Some(OsStr::new("srun")))?;
    let words = &mut words[srun + 1..];
    let is_option = |word: &OsString| word == "--export" || word.as_encoded_bytes().starts_with(b"--export=");
    let at = words.iter().position(is_option)?;
    // After the program, the option is the program's. A word that follows an option may be its value.
    let follows_option = |at: usize| at > 0 && takes_a_value(&words[at - 1]);
    if (0..at).any(|at| !follows_option(at) && crate::programs::executable(&words[at]).is_some()) {
        return None;
    }
    if words[at] == "--export" {
        Some((words.get_mut(at + 1)?, ""))
    } else {
        Some((&mut words[at], "--export="))
    }
}

/// Whether a word is one of the options of `srun` whose values are often the names of programs too.
fn takes_a_value(word: &OsStr) -> bool {
    ["-J", "--job-name", "-p", "--partition", "-q", "--qos", "-A", "--account"].iter().any(|it| word == *it)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OURS: &str = "A,PMIX_MCA_pmdl_ompi_include_envars";

    fn forwarded(line: &str, exported: Option<&str>) -> (String, Option<OsString>) {
        let mut words: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let environment = |name: &str| exported.filter(|_| name == SLURM_EXPORT).map(String::from);
        let mut all = to_other_nodes(&[("A".into(), "1".into())].into(), None, &mut words, &environment);
        (words.join(OsStr::new(" ")).into_string().unwrap(), all.remove(SLURM_EXPORT))
    }

    #[test]
    fn the_names_join_the_list_that_a_slurm_job_has() {
        let list = |exported| forwarded("srun app", exported).1;
        assert_eq!([list(None), list(Some("ALL")), list(Some("all,X=1"))], [None, None, None]);
        assert_eq!(
            [list(Some("none")), list(Some("X"))],
            [Some(OURS.into()), Some(format!("X,{OURS}").into())]
        );
    }

    #[test]
    fn the_names_join_sruns_own_option_and_not_the_programs() {
        let line = |line| forwarded(line, None).0;
        assert_eq!(line("srun -J test --export=NONE app"), format!("srun -J test --export={OURS} app"));
        assert_eq!(line("srun --export X app"), format!("srun --export X,{OURS} app"));
        assert_eq!(line("srun -n 2 sh --export=NONE"), "srun -n 2 sh --export=NONE");
    }
}
