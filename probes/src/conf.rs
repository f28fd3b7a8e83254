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
        let expected = || format!("a whole number from {} to {}", allowed.start(), allowed.end());
        self.get_as(key, |text| text.parse().ok().filter(|count| allowed.contains(count)), expected)
    }

    /// The value of `key` as a size such as `512m`, of at least `least` bytes. A bare number counts in `unit` bytes.
    pub fn get_bytes(&self, key: &str, unit: u64, least: u64) -> Result<Option<u64>, ConfError> {
        let parse = |text: &str| {
            let (digits, suffix) =
                text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
            let is_named =
                |letter: &&str| suffix.strip_prefix(*letter).is_some_and(|rest| ["", "b", "i", "ib"].contains(&rest));
            let unit = match suffix {
                "" => unit,
                "b" => 1,
                _ => 1024 << (10 * ["k", "m", "g", "t", "p"].iter().position(is_named)?),
            };
            digits.parse::<u64>().ok()?.checked_mul(unit).filter(|bytes| (least..1 << 63).contains(bytes))
        };
        self.get_as(key, parse, || format!("a whole size of {least} bytes or more, such as 512m or 4g"))
    }

    /// The value of `key` as `true` or `false`, if it is set.
    pub fn get_bool(&self, key: &str) -> Result<Option<bool>, ConfError> {
        self.get_as(key, |text| text.parse().ok(), || "true or false".to_owned())
    }

    /// `parse` gets the value in lower case, without surrounding spaces.
    fn get_as<T>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Option<T>,
        expected: impl Fn() -> String,
    ) -> Result<Option<T>, ConfError> {
        let error = |text| ConfError { key: key.to_owned(), value: redact::value(key, text), expected: expected() };
        self.get(key).map(|text| parse(&text.trim_ascii().to_lowercase()).ok_or_else(|| error(text))).transpose()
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
