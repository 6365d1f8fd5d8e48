//! The job of the batch system that a process belongs to, under the names that the system prints.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Gives the value of an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The [`Environment`] of this process.
pub fn own_environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Slurm numbers its batch and interactive steps from the top of the range.
const FIRST_SPECIAL_STEP: u32 = 0xffff_ff00;

/// A job, or one step of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BatchJob {
    /// Its own id: `17`, or `4711.server`.
    pub id: String,
    /// Its name as a task of an array, where the id does not have that: `19_1`.
    pub array_task: Option<String>,
    /// Slurm's step.
    pub step: Option<u32>,
}

impl BatchJob {
    /// The job that an environment belongs to.
    pub fn of(environment: Environment<'_>) -> Option<Self> {
        let text = |name: &str| Some(environment(name)?.trim().to_owned()).filter(|value| !value.is_empty());
        let number = |name: &str| text(name)?.parse::<u32>().ok();
        let job = |id, array_task| Self { id, array_task, step: None };
        let slurm = || {
            let array = text("SLURM_ARRAY_JOB_ID").zip(number("SLURM_ARRAY_TASK_ID"));
            Some(Self {
                id: text("SLURM_JOB_ID")?,
                array_task: array.map(|(array, task)| format!("{array}_{task}")),
                step: number("SLURM_STEP_ID").filter(|&step| step < FIRST_SPECIAL_STEP),
            })
        };
        // The tasks of an array share one id in LSF and Grid Engine, so the task's number is added.
        let lsf = || match (text("LSB_JOBID")?, number("LSB_JOBINDEX")) {
            (id, Some(task @ 1..)) => Some(format!("{id}[{task}]")),
            (id, _) => Some(id),
        };
        let grid_engine = || match (text("JOB_ID")?, number("SGE_TASK_ID")) {
            (id, Some(task)) => Some(format!("{id}.{task}")),
            (id, None) => Some(id),
        };
        let other = || text("PBS_JOBID").or_else(lsf).or_else(|| text("FLUX_JOB_ID")).or_else(grid_engine);
        slurm().or_else(|| Some(job(other()?, None)))
    }

    /// The job's name in the queue's listing, without the step.
    pub fn name(&self) -> &str {
        self.array_task.as_ref().unwrap_or(&self.id)
    }

    /// Whether `typed` names this step, its job or its array. PBS's server may be left out, or cut
    /// short as `qstat` does.
    pub fn answers_to(&self, typed: &str) -> bool {
        let typed = typed.trim().to_lowercase();
        let step = self.step.map(|step| format!(".{step}")).unwrap_or_default();
        let names = [Some(&self.id), self.array_task.as_ref()].into_iter().flatten();
        let mut names = names.map(|name| name.to_lowercase() + &step);
        names.any(|name| begins_with(&name, &typed) || begins_with(&without_index(&name), &typed))
    }
}

/// Whether `typed` is the whole of `name`, or some of its leading parts.
fn begins_with(name: &str, typed: &str) -> bool {
    match typed.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => {
            name.strip_prefix(typed).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '_', '[']))
        }
    }
}

/// `4711[].server`, which is PBS's name for the array of `4711[3].server`.
fn without_index(name: &str) -> String {
    let parts = name.split_once('[').and_then(|(array, rest)| Some((array, rest.split_once(']')?.1)));
    parts.map_or(name.into(), |(array, server)| format!("{array}[]{server}"))
}

/// `17.0`, `19_1.0` or `4711.server`.
impl fmt::Display for BatchJob {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())?;
        self.step.map_or(Ok(()), |step| write!(out, ".{step}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(variables: &[(&str, &str)]) -> BatchJob {
        BatchJob::of(&|name| variables.iter().find(|it| it.0 == name).map(|it| it.1.into())).unwrap()
    }

    #[track_caller]
    fn assert_names(job: &BatchJob, own: &[&str], others: &[&str]) {
        let accepted: Vec<_> =
            own.iter().chain(others).copied().filter(|name| job.answers_to(name)).collect();
        assert_eq!((job.to_string().as_str(), &accepted[..]), (own[0], own));
    }

    #[test]
    fn a_slurm_step_answers_to_its_job_and_its_array() {
        let array = [("SLURM_ARRAY_JOB_ID", "19"), ("SLURM_ARRAY_TASK_ID", "1")];
        let step = job(&[array[0], array[1], ("SLURM_JOB_ID", "20"), ("SLURM_STEP_ID", "0")]);
        assert_names(
            &step,
            &["19_1.0", "19_1", "19", "20", " 20.0\r"],
            &["1", "19_10", "19_2", "19.0", "20.1", ""],
        );
        assert_names(&job(&[("SLURM_JOB_ID", "17"), ("SLURM_STEP_ID", "4294967290")]), &["17"], &["17.0"]);
    }

    #[test]
    fn a_pbs_job_answers_with_any_part_of_its_server() {
        let own = ["4711.server.site", "4711.Server", "4711", "4711.ser*"];
        assert_names(&job(&[("PBS_JOBID", own[0])]), &own, &["471", "4711.other"]);
        let own = ["8[3].server", "8[3]", "8[].server", "8[]", "8"];
        assert_names(&job(&[("PBS_JOBID", own[0])]), &own, &["8[4]"]);
    }

    #[test]
    fn tasks_that_share_an_id_are_told_apart() {
        assert_eq!(job(&[("LSB_JOBID", "5"), ("LSB_JOBINDEX", "2")]).id, "5[2]");
        assert_eq!(job(&[("LSB_JOBID", "5"), ("LSB_JOBINDEX", "0")]).id, "5");
        assert_eq!(job(&[("JOB_ID", "5"), ("SGE_TASK_ID", "undefined")]).id, "5");
    }
}
