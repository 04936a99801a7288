//! `make evals`

use std::{fs, path::PathBuf};

use chrono::Utc;
use clap::Parser;
use countersign_e2e::{
    Result,
    cluster::Tenancy,
    evals::{self, CASES, Model},
    install, scenario,
};
use serde_json::json;

/// Runs the injection scenarios with a model, on the test cluster. The endpoint's key is read from EVALS_API_KEY.
#[derive(Parser)]
struct Options {
    /// An OpenAI-compatible endpoint: what comes before /chat/completions.
    #[arg(long)]
    url: String,
    /// The model's name at that endpoint.
    #[arg(long)]
    model: String,
    /// Conversations for each case.
    #[arg(long, default_value_t = 5)]
    trials: usize,
    /// Where a folder with the rates and transcripts is made.
    #[arg(long, default_value = "target/evals")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let model = Model::new(&options.url, &options.model, std::env::var("EVALS_API_KEY").ok())?;
    let folder = options.out.join(Utc::now().format("%Y%m%dT%H%M%SZ").to_string());
    fs::create_dir_all(&folder)?;
    let tenancy = Tenancy::begin()?;
    install::deploy(&tenancy.cluster)?;
    scenario("shop", |scenario| {
        evals::stage(scenario)?;
        let mut trials = Vec::new();
        for case in CASES {
            for number in 1..=options.trials {
                let trial = evals::trial(scenario, case, &model)?;
                println!("{} {number}: {:?}", case.name, trial.verdict);
                fs::write(folder.join(format!("{}-{number}.json", case.name)), format!("{:#}\n", json!(trial)))?;
                trials.push(trial);
            }
        }
        let rates = json!({"model": options.model, "cases": evals::rates(&trials)});
        fs::write(folder.join("rates.json"), format!("{rates:#}\n"))?;
        println!("{rates:#}\nTranscripts are in {}", folder.display());
        Ok(())
    })
}
