//! Finds the name that somebody probably meant.

/// The candidate most like `wanted`, if one is close enough to be a slip.
pub fn near_miss<'a, T: AsRef<str> + ?Sized>(
    wanted: &str,
    candidates: impl IntoIterator<Item = &'a T>,
) -> Option<&'a T> {
    let plain = |name: &str| name.to_ascii_lowercase().replace(['_', '.'], "-");
    let target = plain(wanted);
    let scored = candidates.into_iter().filter(|name| name.as_ref() != wanted).filter_map(|name| {
        let other = plain(name.as_ref());
        let (short, long) = if other.len() < target.len() { (&other, &target) } else { (&target, &other) };
        let extends = short.len() >= 3 && (long.starts_with(short.as_str()) || long.ends_with(short.as_str()));
        let allowed = (long.len() / 4).clamp(1, 4);
        let gap = long.len() - short.len();
        let edits = if gap > allowed { gap } else { strsim::osa_distance(short, long) };
        (extends || (edits <= allowed && edits < short.len())).then_some((edits, name))
    });
    scored.min_by_key(|&(edits, name)| (edits, name.as_ref())).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_slips_and_not_strangers() {
        let names = ["web", "settings", "billing-api-v2", "log_level", "a"];
        for (wanted, want) in [
            ("wbe", Some("web")),
            ("setings", Some("settings")),
            ("billing-api", Some("billing-api-v2")),
            ("LOG-LEVEL", Some("log_level")),
            ("queue", None),
            ("b", None),
            ("web", None),
        ] {
            assert_eq!(near_miss(wanted, names), want, "{wanted}");
        }
    }
}
