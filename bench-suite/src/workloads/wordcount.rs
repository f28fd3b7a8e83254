//! Counts each word of `--input`. Words are separated by Unicode white space.

use crate::Workload;
use serde_json::json;
use taskscope_engine::Text;

pub(super) fn workload() -> Workload {
    Workload::new("wordcount", |context, args| {
        let words = context.text_blocks(args.input(), args.partitions).flat_map(Text::words);
        let counts = words.map(|word| (word, 1_u64)).reduce_by_key(|a, b| a + b, None);
        let (distinct, words) = counts.map(|(_, count)| (1, count)).fold((0, 0), super::add_pairs)?;
        Ok(json!({ "words": words, "distinct": distinct }))
    })
    .with_input()
    .only_when_named()
}
