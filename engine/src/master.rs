//! Spark's `local` master strings.

use taskscope_probes::cpus::Cpus;
use taskscope_probes::{Conf, ConfError, redact};

/// The most workers that a context may have.
pub const MOST_WORKERS: usize = 8192;
const KEY: &str = "spark.master";

#[derive(Debug, Clone, Copy)]
pub(crate) struct Master {
    pub workers: usize,
    pub max_failures: u32,
}

impl Master {
    pub fn of(conf: &Conf) -> Result<Self, ConfError> {
        let text = conf.get(KEY).unwrap_or("local[*]");
        Self::parse(text).ok_or_else(|| ConfError {
            key: KEY.to_owned(),
            value: redact::text(text),
            expected: format!(
                "local, local[*], local[N] or local[N,F], for 1 to {MOST_WORKERS} workers and F attempts at a task"
            ),
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let inside = if text == "local" { "1" } else { text.strip_prefix("local[")?.strip_suffix(']')? };
        // Spark allows spaces around the comma and nowhere else.
        let (workers, max_failures) = match inside.split_once(',') {
            Some((workers, failures)) => (workers.trim_ascii_end(), digits(failures.trim_ascii_start())?),
            None => (inside, 1),
        };
        let workers = if workers == "*" { Cpus::detect().usable_threads() } else { digits(workers)? as usize };
        (1..=MOST_WORKERS).contains(&workers).then_some(Self { workers, max_failures })
    }
}

/// `parse` alone would accept a leading `+`.
fn digits(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}
