//! Command lines with `{placeholders}` for a cell's values.

use crate::request::Request;
use anyhow::{Result, anyhow};
use taskscope_reports::results::Cell;

/// Replaces each `{name}` that `value_of` knows, in one pass. A shell's `${name}` is left alone.
fn fill(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = text.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece
            .split_once('}')
            .filter(|_| !filled.ends_with('$'))
            .and_then(|(name, rest)| Some(value_of(name)? + rest));
        filled += &known.unwrap_or_else(|| format!("{{{piece}"));
    }
    filled
}

fn value_in(cell: &Cell, name: &str) -> Option<String> {
    let counts = [("cores", cell.cores), ("samples", cell.samples), ("partitions", cell.partitions)];
    let count = counts.into_iter().find(|&(axis, _)| axis == name).and_then(|(_, count)| count);
    count.map(|count| count.to_string()).or_else(|| cell.params.get(name).cloned())
}

/// `text` with the values of `cell`.
pub(crate) fn filled(text: &str, cell: &Cell) -> String {
    fill(text, |name| value_in(cell, name))
}

pub(crate) fn split_line(line: &str) -> Result<Vec<String>> {
    shlex::split(line)
        .filter(|words| !words.is_empty())
        .ok_or_else(|| anyhow!("a command line is empty or has an unclosed quote"))
}

/// Whether `text` has the placeholder of the axis `name`.
pub(crate) fn uses(text: &str, name: &str) -> bool {
    fill(text, |found| (found == name).then(String::new)) != text
}

/// The words to execute for `cell`. Each value stays one word, with a shell too.
pub(crate) fn words(template: &[String], shell: bool, cell: &Cell) -> Vec<String> {
    if shell {
        let quoted = |name: &str| Some(shlex::try_quote(&value_in(cell, name)?).ok()?.into_owned());
        return vec!["sh".to_owned(), "-c".to_owned(), fill(&template.join(" "), quoted)];
    }
    template.iter().map(|word| filled(word, cell)).collect()
}

/// The same for the request's `--prepare`, if it has one.
pub(crate) fn prepare_words(request: &Request, cell: &Cell) -> Result<Option<Vec<String>>> {
    let Some(line) = &request.prepare else { return Ok(None) };
    let template = if request.shell { vec![line.clone()] } else { split_line(line)? };
    Ok(Some(words(&template, request.shell, cell)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_axes_are_filled_in_and_their_values_stay_text() {
        let cell = Cell {
            cores: Some(4),
            params: [("name".to_owned(), "a; {cores}".to_owned())].into(),
            ..Default::default()
        };
        assert_eq!(
            filled("-j{cores} {print} {{cores}} ${cores} {name} {", &cell),
            "-j4 {print} {4} ${cores} a; {cores} {"
        );
        assert_eq!(words(&["echo {name}".to_owned()], true, &cell)[2], "echo 'a; {cores}'");
    }
}
