// Works for ever, with maps, formatting and closures.
use std::collections::{BTreeMap, HashMap};

fn main() {
    let mut seed = std::os::unix::process::parent_id() as u64;
    loop {
        let mut counts: HashMap<String, u64> = HashMap::new();
        for _ in 0..300 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            *counts.entry(format!("{:x} {:.2}", seed % 50, (seed % 9) as f64 / 7.0)).or_insert(0) += 1;
        }
        let sorted: BTreeMap<_, _> = counts.into_iter().collect();
        seed += sorted.iter().map(|(word, count)| word.len() as u64 * count).sum::<u64>();
    }
}
