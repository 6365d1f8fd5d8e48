//! The runs under some folders, for people.

use std::io;

use trace_analysis::jobs::{Group, Job, Jobs};
use trace_base::units;

use super::{Column, Csv, Render, Screen, Table, or_empty};

fn core_hours(seconds: f64) -> String {
    match seconds / 3600.0 {
        0.0 => "0".into(),
        ..0.001 => "<0.001".into(),
        hours @ ..1.0 => format!("{hours:.3}"),
        hours @ ..100.0 => format!("{hours:.1}"),
        hours => units::count(hours.round() as u64),
    }
}

fn row(job: &Job) -> Vec<(Column, String)> {
    let state = if job.state == "finished" && !job.complete { "incomplete" } else { job.state };
    vec![
        (Column::left("Job"), super::info::job_and_step(job.job.as_deref(), job.step).unwrap_or_default()),
        (Column::left("User"), or_empty(job.user.as_ref())),
        (Column::name("Program"), job.program.clone()),
        (Column::right("Ranks"), units::count(job.ranks.into())),
        (Column::right("Hosts").minor_at(2), units::count(job.hosts as u64)),
        (Column::right("Time").minor(), units::time(job.wall_ns)),
        (Column::right("MPI"), units::percent(job.mpi_share)),
        (Column::right("Core h in MPI"), core_hours(job.mpi_core_seconds)),
        (Column::right("Memory").minor_at(3), or_empty(job.peak_memory_bytes.map(units::bytes))),
        (Column::right("Read").minor_at(5), or_empty(job.storage_read_bytes.map(units::bytes))),
        (Column::right("Written").minor_at(5), or_empty(job.storage_written_bytes.map(units::bytes))),
        (Column::right("Energy").minor_at(4), or_empty(job.energy_joules.map(super::resources::energy))),
        (Column::left("State"), state.into()),
        (Column::name("Folder"), job.folder.clone()),
        (Column::right("Run").minor_at(2), job.run.to_string()),
    ]
}

fn groups_table(screen: &mut Screen<'_>, title: &str, groups: &[Group]) {
    let row = |Group { name, usage }: &Group| {
        vec![
            (Column::name(title), name.clone()),
            (Column::right("Runs"), units::count(usage.runs)),
            (Column::right("Core h"), core_hours(usage.core_seconds)),
            (Column::right("MPI"), units::percent(usage.mpi_share())),
            (Column::right("Core h in MPI"), core_hours(usage.mpi_core_seconds)),
        ]
    };
    let shown = screen.top(groups, 5);
    screen.blank();
    screen.table(&Table::of(shown.iter().map(row)));
    screen.more(groups.len() - shown.len());
}

impl Render for Jobs {
    fn table(&self, screen: &mut Screen<'_>) {
        if self.jobs.is_empty() {
            return screen.heading("No run is of such a user, program or job.");
        }
        screen.heading(format!(
            "{}, {} core hours. MPI takes {} of them.",
            units::plural(self.total.runs, "run"),
            core_hours(self.total.core_seconds),
            units::percent(self.total.mpi_share())
        ));
        screen.blank();
        let shown = screen.top(&self.jobs, 20);
        screen.table(&Table::of(shown.iter().map(row)));
        screen.more(self.jobs.len() - shown.len());
        groups_table(screen, "User", &self.users);
        groups_table(screen, "Program", &self.programs);
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        let titles = "job step user program ranks hosts complete state started_ns wall_ns core_seconds \
                      mpi_core_seconds mpi_share folder run peak_memory_bytes page_faults storage_read_bytes \
                      storage_written_bytes energy_joules";
        csv.cells(titles.split(' '))?;
        self.jobs.iter().try_for_each(|job| {
            csv.row(&[
                &or_empty(job.job.as_ref()),
                &or_empty(job.step),
                &or_empty(job.user.as_ref()),
                &job.program,
                &job.ranks,
                &job.hosts,
                &job.complete,
                &job.state,
                &job.started_ns,
                &job.wall_ns,
                &job.core_seconds,
                &job.mpi_core_seconds,
                &job.mpi_share,
                &job.folder,
                &job.run,
                &or_empty(job.peak_memory_bytes),
                &or_empty(job.page_faults),
                &or_empty(job.storage_read_bytes),
                &or_empty(job.storage_written_bytes),
                &or_empty(job.energy_joules),
            ])
        })
    }
}
