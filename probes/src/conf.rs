//! Settings under Spark's key names.

use crate::redact;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

/// Key-value settings, as Spark's `SparkConf`. Its `Debug` form hides secrets.
///
/// ```
/// let conf = taskscope_probes::Conf::new().set("spark.master", "local[4]");
/// assert_eq!(conf.get("spark.master"), Some("local[4]"));
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Conf {
    values: BTreeMap<String, String>,
}

/// A setting whose value cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{key} is {value:?}; set it to {expected}")]
pub struct ConfError {
    /// The setting's key.
    pub key: String,
    /// The value found.
    pub value: String,
    /// What would work.
    pub expected: String,
}

impl Conf {
    /// No settings: every key has its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `key`, replacing an earlier value.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.values.insert(key.into(), value.to_string());
        self
    }

    /// The value of `key`, if it is set.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// The value of `key` as a whole number within `allowed`, if it is set.
    pub fn get_count(&self, key: &str, allowed: RangeInclusive<usize>) -> Result<Option<usize>, ConfError> {
        let parse = |text: &str| {
            let count = text.trim().parse().ok().filter(|count| allowed.contains(count));
            count.ok_or_else(|| ConfError {
                key: key.to_owned(),
                value: redact::value(key, text),
                expected: format!("a whole number from {} to {}", allowed.start(), allowed.end()),
            })
        };
        self.get(key).map(parse).transpose()
    }

    /// Every setting, with secrets hidden.
    pub fn redacted(&self) -> BTreeMap<String, String> {
        self.values.iter().map(|(key, value)| (key.clone(), redact::value(key, value))).collect()
    }
}

impl fmt::Debug for Conf {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.redacted().fmt(formatter)
    }
}
