//! The answer of `place`.

use std::io;

use trace_base::units::{self, RankSet};
use trace_model::place::Placement;

use super::{Column, Csv, Render, Screen, Table, or_empty};

impl Render for Placement {
    fn table(&self, screen: &mut Screen<'_>) {
        let before = if self.before_is == "traced" { "the traced placement" } else { "block placement" };
        let verdict = match &self.gain {
            Some(gain) => format!(
                "{} fewer bytes cross between {}s than with {before}.",
                units::percent(gain.saved),
                gain.level
            ),
            None => format!("A change is not worth it: {before} is within 5% of the best that was found."),
        };
        let ranks = units::plural(self.placement.len() as u64, "rank");
        let nodes = units::plural(self.nodes_used.into(), "node");
        screen.heading(format!("{}, {ranks} on {nodes}. {verdict}", self.program));
        screen.blank();
        let titles = ["Before", "After", "Block", "Round-robin"];
        let mut table =
            Table::new(std::iter::once(Column::left("Bytes between")).chain(titles.map(Column::right)));
        for (depth, level) in self.after.levels.iter().enumerate() {
            let cells = [&self.before, &self.after, &self.block, &self.round_robin]
                .map(|each| units::bytes(each.levels[depth].bytes));
            table.row(std::iter::once(format!("{}s", level.level)).chain(cells));
        }
        table.row(std::iter::once("ranks".into()).chain([(); 4].map(|()| units::bytes(self.total_bytes))));
        screen.table(&table);
        if self.other_bytes.0 > 0 {
            screen.line(format!(
                "{} of other traffic is left out: --traffic all",
                units::bytes(self.other_bytes)
            ));
        }

        let mut nodes = vec![Vec::new(); self.nodes_used as usize];
        for slot in &self.placement {
            nodes[slot.node as usize].push(slot);
        }
        let shown = screen.top(&nodes, 8);
        let mut table = Table::new([Column::left("Node"), Column::name("Ranks")]);
        for slots in shown.iter().filter(|slots| !slots.is_empty()) {
            let name = slots[0].host.clone().unwrap_or_else(|| slots[0].node.to_string());
            table.row([name, RankSet::from_iter(slots.iter().map(|slot| slot.rank)).to_string()]);
        }
        screen.blank();
        screen.table(&table);
        screen.more(nodes.len() - shown.len());
        if self.nodes_used < self.nodes {
            let each = (self.placement.len() as u32).div_ceil(self.nodes);
            let idle = units::plural((self.nodes - self.nodes_used).into(), "node");
            screen.line(format!("That leaves {idle} empty. To spread the ranks: --ranks-per-node {each}"));
        }
        screen.blank();
        if self.launch.is_empty() {
            screen.line("Each rank's cores: --format csv. The files for your launcher: --hosts LIST");
        }
        for launch in &self.launch {
            screen.line(format!("{}:", launch.launcher));
            screen.raw(&format!("  {} PROGRAM", trace_base::text::safe(&launch.command)));
            launch.caveat.inspect(|caveat| screen.line(format!("  {caveat}")));
        }
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells(["rank", "node", "host", "core", "cpus"])?;
        self.placement.iter().try_for_each(|slot| {
            let cpus = slot.cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
            csv.row(&[&slot.rank, &slot.node, &or_empty(slot.host.as_ref()), &slot.core, &cpus])
        })
    }
}
