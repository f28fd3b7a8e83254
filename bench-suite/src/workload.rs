//! A job on the engine that can be swept.

use crate::request::counts;
use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use serde_json::Value;
use std::collections::BTreeMap;
use taskscope_engine::Context;
use taskscope_reports::results::Cell;

type Run = dyn Fn(&Context, &Args) -> Result<Value>;
type Check = dyn Fn(&Args, &Value) -> bool;

/// A named job, and what a sweep needs to know about it.
///
/// Its answer must not depend on cores or partitions: a run whose answer differs from that of the
/// simplest cell is a `wrong-answer`. Floating-point numbers may differ by a billionth.
pub struct Workload {
    pub(crate) name: String,
    run: Box<Run>,
    check: Option<Box<Check>>,
    pub(crate) params: BTreeMap<String, Param>,
    pub(crate) size: Size,
    /// The axes that it gets when no workload is named, or `None` if it is then left out.
    pub(crate) default_sweep: Option<Vec<(String, Vec<String>)>>,
}

/// What makes a workload larger.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Size {
    Samples,
    Partitions,
    Input,
}

/// The name under which a setting holds `--input`.
pub(crate) const INPUT: &str = "input";

pub(crate) enum Param {
    /// The first is the default.
    Choice(Vec<String>),
    Number(u64),
}

/// The setting of one run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Args {
    /// The size of the job.
    pub samples: u64,
    /// How many pieces to cut it into.
    pub partitions: usize,
    params: BTreeMap<String, String>,
}

impl Args {
    /// The file, folder or glob of a workload that was declared [`Workload::with_input`].
    ///
    /// # Panics
    /// If it was not.
    pub fn input(&self) -> &str {
        self.choice(INPUT)
    }

    /// The value of a parameter that was declared with [`Workload::choice`].
    ///
    /// # Panics
    /// If it was not declared.
    pub fn choice(&self, name: &str) -> &str {
        self.params.get(name).unwrap_or_else(|| panic!("the workload declares no parameter {name:?}"))
    }

    /// The value of a parameter that was declared with [`Workload::number`].
    ///
    /// # Panics
    /// If it was not declared so.
    pub fn number(&self, name: &str) -> u64 {
        counts::parse(self.choice(name)).unwrap_or_else(|_| panic!("the parameter {name:?} is not a number"))
    }
}

impl Workload {
    /// `run` does the job on the given context and returns its answer. The whole call is timed.
    pub fn new<A: Serialize>(name: &str, run: impl Fn(&Context, &Args) -> Result<A> + 'static) -> Self {
        Self {
            name: name.to_owned(),
            run: Box::new(move |context, args| Ok(serde_json::to_value(run(context, args)?)?)),
            check: None,
            params: BTreeMap::new(),
            size: Size::Samples,
            default_sweep: Some(Vec::new()),
        }
    }

    /// Declares a parameter with these values, for `--param`. The first is the default.
    #[must_use]
    pub fn choice(mut self, name: &str, values: &[&str]) -> Self {
        self.params.insert(name.to_owned(), Param::Choice(values.iter().map(|&value| value.to_owned()).collect()));
        self
    }

    /// Declares a parameter that is a whole number, for `--param`.
    #[must_use]
    pub fn number(mut self, name: &str, default: u64) -> Self {
        self.params.insert(name.to_owned(), Param::Number(default));
        self
    }

    /// Adds a test of each answer. It runs after the timed part, but counts in the process's time.
    #[must_use]
    pub fn check(mut self, is_right: impl Fn(&Args, &Value) -> bool + 'static) -> Self {
        self.check = Some(Box::new(is_right));
        self
    }

    /// Declares that its size is its number of partitions, on which its answer may then depend.
    #[must_use]
    pub fn without_samples(mut self) -> Self {
        self.size = Size::Partitions;
        self
    }

    /// Declares that it works on the files that `--input` names, and has no samples.
    #[must_use]
    pub fn with_input(mut self) -> Self {
        self.size = Size::Input;
        self
    }

    /// Leaves it out of a sweep that names no workload.
    #[must_use]
    pub fn only_when_named(mut self) -> Self {
        self.default_sweep = None;
        self
    }

    /// Makes a sweep that names no workload try each of these values of a parameter.
    #[must_use]
    pub fn compared_by_default(mut self, param: &str, values: &[&str]) -> Self {
        let values = values.iter().map(|&value| value.to_owned()).collect();
        self.default_sweep.get_or_insert_default().push((param.to_owned(), values));
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A setting for it, with its defaults for the parameters that `params` leaves out. Its input is the parameter `input`.
    pub fn args(&self, samples: u64, partitions: usize, params: &[(&str, &str)]) -> Args {
        let defaults = self.params.iter().map(|(name, param)| match param {
            Param::Choice(values) => (name.clone(), values.first().cloned().unwrap_or_default()),
            Param::Number(default) => (name.clone(), default.to_string()),
        });
        let given = params.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
        Args { samples, partitions, params: defaults.chain(given).collect() }
    }

    /// Does the job in this process.
    pub fn run(&self, context: &Context, args: &Args) -> Result<Value> {
        (self.run)(context, args)
    }

    /// Whether `answer` passes its check, or it has none.
    pub fn accepts(&self, args: &Args, answer: &Value) -> bool {
        self.check.as_ref().is_none_or(|is_right| is_right(args, answer))
    }

    pub(crate) fn args_of(&self, cell: &Cell) -> Args {
        let params: Vec<_> = cell.params.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        self.args(cell.samples.unwrap_or(0), cell.partitions.unwrap_or(1) as usize, &params)
    }
}

impl Param {
    pub fn validate(&self, name: &str, value: &str) -> Result<()> {
        match self {
            Self::Choice(values) => {
                ensure!(
                    values.iter().any(|known| known == value),
                    "{name} cannot be {value:?}; use {}",
                    values.join(" or ")
                );
                Ok(())
            }
            Self::Number(_) => counts::parse(value).map(drop).map_err(|reason| anyhow!("{name}: {reason}")),
        }
    }
}

pub(crate) fn find<'a>(workloads: &'a [Workload], name: &str) -> Result<&'a Workload> {
    workloads.iter().find(|workload| workload.name == name).ok_or_else(|| {
        let names: Vec<&str> = workloads.iter().map(Workload::name).collect();
        anyhow!("there is no workload {name:?}; use {}, or put a command after `--`", names.join(", "))
    })
}
