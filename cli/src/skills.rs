//! The skill files, built into the program.

/// The rules that every skill ends with. They are the MCP server's instructions too.
pub const RULES: &str = include_str!("../skills/rules.md");

const SKILLS: [(&str, &str); 5] = [
    ("countersign-investigate", include_str!("../skills/investigate.md")),
    ("countersign-logs", include_str!("../skills/logs.md")),
    ("countersign-scan", include_str!("../skills/scan.md")),
    ("countersign-request", include_str!("../skills/request.md")),
    ("countersign-evidence", include_str!("../skills/evidence.md")),
];

/// Each skill's name and `SKILL.md`, for an agent with this kubeconfig.
pub fn files(kubeconfig: &std::path::Path) -> impl Iterator<Item = (&'static str, String)> {
    let calling = include_str!("../skills/calling.md").replace("{kubeconfig}", &crate::files::shell_word(kubeconfig));
    SKILLS.into_iter().map(move |(name, text)| (name, format!("{text}\n{calling}\n## Rules\n\n{RULES}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_named_as_its_folder_and_shows_only_commands_that_parse() {
        for (name, text) in files("/home/a/agent.yaml".as_ref()) {
            assert!(text.starts_with(&format!("---\nname: {name}\ndescription: ")), "{name}");
            assert!(crate::tests::check_examples(&text) > 1, "{name}");
        }
    }
}
