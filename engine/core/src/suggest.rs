//! Finds the name that a user most likely meant.

/// The candidate closest to `typed`, if one is close enough to be a slip.
pub fn similar<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = (typed.chars().count() / 3).max(1);
    ranked(typed, candidates).filter(|(distance, _)| *distance <= allowed).map(|(_, name)| name)
}

/// The candidate closest to `typed`, however far it is.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    ranked(typed, candidates).map(|(_, name)| name)
}

fn ranked<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<(usize, &'a str)> {
    // No real name is longer, and the distance costs the product of the lengths.
    let typed: String = typed.chars().take(200).flat_map(char::to_lowercase).collect();
    candidates.into_iter().map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name)).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_or_another_letter_case_is_similar_and_another_word_is_not() {
        let columns = ["amount", "customer"];
        assert_eq!(similar("amuont", columns), Some("amount"));
        assert_eq!(similar("CUSTOMER", columns), Some("customer"));
        assert_eq!(similar("colour", columns), None);
    }
}
