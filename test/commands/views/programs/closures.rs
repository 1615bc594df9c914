// Each line that is checked ends with its count.
#[inline(never)]
fn tally(words: &[&str]) -> usize { // 1
    let is_long = |word: &str| {
        word.len() > 3 // 4
    };
    fn double(x: usize) -> usize {
        x * 2 // 1
    }
    let mut long = 0; // 1
    for word in words { // 5
        if is_long(word) { // 4
            long += 1; // 2
        }
    }
    double(long) // 1
}

fn main() {
    let long = tally(&["a", "bb", "cccc", "ddddd"]);
    let _ = std::panic::catch_unwind(|| vec![1][long]);
}
