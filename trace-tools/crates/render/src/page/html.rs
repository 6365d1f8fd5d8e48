//! Puts a page's data into one HTML file, with the styles and scripts of `trace-tools/crates/render/page/`.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

macro_rules! assets {
    ($($path:literal)*) => { [$(include_str!(concat!("../../page/", $path))),*] };
}

const TEMPLATE: &str = include_str!("../../page/index.html");
const VENDORED: [&str; 3] =
    assets!("vendor/uplot/LICENSE" "vendor/uplot/uPlot.min.css" "vendor/uplot/uPlot.iife.min.js");
const STYLES: &[&str] = &assets!("css/theme.css" "css/layout.css" "css/controls.css" "css/tables.css" "css/charts.css" "css/code.css");

/// The scripts become one module, so each comes after those whose values it needs as it loads.
const MODULES: &[&str] = &assets! {
    "js/data.js" "js/format.js" "js/dom.js" "js/busy.js" "js/address.js" "js/controls.js" "js/links.js"
    "js/theme.js" "js/tooltip.js" "js/table.js" "js/plot.js" "js/curves.js" "js/heat-map.js" "js/meeting.js"
    "js/call-path.js" "js/call-tree.js" "js/flame-graph.js" "js/frame.js"
    "js/timeline/columns.js" "js/timeline/pieces.js" "js/timeline/model.js" "js/timeline/view.js"
    "js/timeline/sight.js" "js/timeline/coverage.js" "js/timeline/lanes.js" "js/timeline/axes.js"
    "js/timeline/marks.js" "js/timeline/search.js" "js/timeline/describe.js" "js/timeline/causes.js"
    "js/timeline/selection.js" "js/timeline/pick.js" "js/timeline/details.js" "js/timeline/input.js"
    "js/timeline/panel.js" "js/timeline/index.js"
    "js/narrowed/tally.js" "js/narrowed/profiles.js" "js/narrowed/matrices.js" "js/narrowed/waits.js"
    "js/narrowed/scope.js"
    "js/summary.js" "js/findings.js" "js/stacks.js" "js/schedule.js" "js/efficiency.js" "js/waiting.js"
    "js/matrix.js" "js/profile.js" "js/flame.js" "js/callers.js" "js/sizes.js" "js/iterations.js"
    "js/memory.js" "js/about.js" "js/report.js" "js/scale.js" "js/diff.js" "js/main.js"
};

/// Joins the modules by dropping their imports, which is all the bundling that they need.
fn script() -> String {
    let mut importing = false;
    let lines = MODULES.iter().flat_map(|module| module.split_inclusive('\n')).filter(|line| {
        let is_import = importing || line.starts_with("import ");
        importing = is_import && !line.trim_end().ends_with(';');
        !is_import
    });
    lines.collect()
}

/// Writes the file.
pub fn write(page: &impl Serialize, out: &mut impl Write) -> Result<()> {
    let [licence, plot_style, plot_script] = VENDORED;
    for (index, part) in TEMPLATE.split("@@").enumerate() {
        let text = match part {
            _ if index % 2 == 0 => part.into(),
            "styles" => [plot_style, &STYLES.concat()].concat(),
            "library" => format!("/* uPlot. {licence} */\n{plot_script}"),
            "script" => script(),
            // Without a `<`, nothing in the data can end its element or open a comment.
            "data" => serde_json::to_string(page)?.replace('<', "\\u003c"),
            _ => unreachable!("index.html has no place {part}"),
        };
        out.write_all(text.as_bytes())?;
    }
    Ok(())
}

/// Whether a file is a page that [`write()`] made.
pub fn is_report(path: &Path) -> bool {
    let signature: String = TEMPLATE.split_inclusive('\n').take(2).collect();
    let mut start = vec![0; signature.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == signature.as_bytes()
}
