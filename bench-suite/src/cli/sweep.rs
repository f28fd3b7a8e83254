//! `taskscope sweep`, and the set-up that `tune` and `run` share with it.

use super::App;
use super::output::{self, Form};
use crate::request::Request;
use crate::runner::Runner;
use crate::session::{self, Session};
use crate::{plan, sweep};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use taskscope_probes::machine::Machine;
use taskscope_probes::redact::{self, HIDDEN};
use taskscope_reports::results::{Cell, Folder, Manifest};

/// Measures every cell of a grid, and says which is best and why the others are not
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  taskscope sweep pi --cores 1,2,8 --samples 1e8,1e9 --partitions 2,64\n  \
    taskscope sweep --cores 1..4 -- xz -T{cores} -kc big.tar\n  taskscope sweep --env RAYON_NUM_THREADS={cores} -- ./my-program")]
pub(super) struct Sweep {
    #[command(flatten)]
    request: Request,
    /// The folder for the results [default: a new one in taskscope-results]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Finishes the interrupted sweep in DIR, or in --out
    #[arg(long, value_name = "DIR")]
    resume: Option<Option<PathBuf>>,
}

/// What a manifest holds for resuming.
#[derive(Serialize, Deserialize)]
struct Stored {
    asked: Request,
    /// Where a command ran.
    folder: Option<PathBuf>,
}

/// A request, checked and ready to measure.
pub(super) struct Planned {
    pub cells: Vec<Cell>,
    pub manifest: Manifest,
    pub runner: Runner,
}

impl Planned {
    pub fn new(app: &App, request: &Request) -> Result<Self> {
        let machine = Machine::detect();
        let (grids, remarks) = plan::grids(request, &app.workloads, &machine.cpus)?;
        remarks.iter().for_each(|remark| output::note(&format!("taskscope: {remark}")));
        let mut runner = Runner::new(request, &machine.cpus)?;
        let cells = session::cells_of(&grids, &machine.cpus, &mut runner)?;

        let asked = request.redacted();
        let assignments =
            asked.env.iter().filter(|_| !asked.command.is_empty()).map(|(name, value)| format!("{name}={value}"));
        let shell = ["sh".to_owned(), "-c".to_owned(), asked.command.join(" ")];
        let command = assignments.chain(if asked.shell && !asked.command.is_empty() {
            shell.into()
        } else {
            asked.command.clone()
        });
        let folder =
            std::env::current_dir().ok().filter(|folder| !asked.command.is_empty() && folder.to_str().is_some());
        let manifest = Manifest {
            repeat: Some(request.repeats()),
            pinned: request.pin,
            command: command.collect(),
            request: serde_json::to_value(Stored { asked, folder })?,
            ..Manifest::new(machine, without_secrets(request, &cells))
        };
        Ok(Self { cells, manifest, runner })
    }
}

/// A hidden value keeps its place in its axis, so that cells stay apart.
fn without_secrets(request: &Request, cells: &[Cell]) -> Vec<Cell> {
    let (secrets, mut shown) = (request.secrets(), std::collections::HashMap::new());
    let mut cells = cells.to_vec();
    for (name, value) in cells.iter_mut().flat_map(|cell| &mut cell.params) {
        let number = shown.len() + 1;
        let hidden = shown.entry((name.clone(), value.clone())).or_insert_with(|| {
            match secrets.hide(&redact::value(name, value)) {
                same if same == *value => same,
                hidden => format!("{hidden} #{number}"),
            }
        });
        value.clone_from(hidden);
    }
    cells
}

/// `out`, or a new folder named after the time.
pub(super) fn unused_folder(out: Option<PathBuf>) -> Result<PathBuf> {
    let out = out.unwrap_or_else(|| crate::results_folder_in(Path::new("taskscope-results")));
    Folder::check_unused(&out)?;
    Ok(out)
}

/// Reports what was measured, however measuring ended.
pub(super) fn conclude(app: &App, session: &Session<'_>, outcome: Result<()>) -> Result<ExitCode> {
    session.progress.finish_and_clear();
    let presented = app.output.present(session.folder.results(), Form::Sweep, Some(session.folder.path()));
    outcome.and(presented)
}

impl Sweep {
    pub fn execute(self, app: &App) -> Result<ExitCode> {
        let request = self.request.over_its_file()?;
        let (cells, folder, mut runner) = match self.resume {
            Some(path) => {
                resume(app, request, &path.or(self.out).context("say which sweep to finish: `--resume DIR`")?)?
            }
            None => {
                let out = unused_folder(self.out)?;
                let Planned { cells, manifest, runner } = Planned::new(app, &request)?;
                (cells, Folder::create(&out, manifest)?, runner)
            }
        };
        let repeat = folder.results().manifest.repeat.unwrap_or(0);
        let mut session = Session::new(cells, folder, &app.workloads, &mut runner);
        let outcome = sweep::run(&mut session, repeat);
        conclude(app, &session, outcome)
    }
}

fn resume(app: &App, given: Request, path: &Path) -> Result<(Vec<Cell>, Folder, Runner)> {
    let folder = Folder::resume(path)?;
    let (manifest, machine) = (&folder.results().manifest, Machine::detect());
    ensure!(manifest.repeat.is_some(), "{} is from `tune`, which cannot be resumed; tune again", path.display());
    let Stored { asked, folder: working_folder } = serde_json::from_value(manifest.request.clone())?;
    let request = if given == Request::default() {
        let lacks_secrets = manifest.request.to_string().contains(HIDDEN);
        ensure!(
            !lacks_secrets,
            "the sweep's secrets were not stored; repeat its whole command line, with --resume added"
        );
        asked
    } else {
        ensure!(
            given.redacted() == asked,
            "these flags differ from those of the sweep in {}; give the same ones, or none",
            path.display()
        );
        given
    };
    let traits = |machine: &Machine| (machine.model.clone(), machine.cpus.usable, machine.cpus.allowed_logical);
    ensure!(
        traits(&machine) == traits(&manifest.machine),
        "the sweep began with other CPUs or limits, so times would not compare; start a new one"
    );
    ensure!(
        manifest.taskscope_version == env!("CARGO_PKG_VERSION"),
        "the sweep began under taskscope {}; finish it with that, or start a new one",
        manifest.taskscope_version
    );
    if let Some(working_folder) = &working_folder {
        ensure!(
            std::env::current_dir()? == *working_folder,
            "the command ran in {}; resume it from there",
            working_folder.display()
        );
    }

    let mut grids = plan::grids(&request, &app.workloads, &machine.cpus)?.0;
    for grid in &mut grids {
        let found_before =
            manifest.cells.iter().find(|cell| cell.workload == grid.workload).and_then(|cell| cell.samples);
        grid.samples.get_or_insert(vec![found_before]);
    }
    let mut runner = Runner::new(&request, &machine.cpus)?;
    let cells = session::cells_of(&grids, &machine.cpus, &mut runner)?;
    ensure!(
        without_secrets(&request, &cells) == manifest.cells,
        "the workloads have changed since the sweep began; start a new one"
    );
    Ok((cells, folder, runner))
}
