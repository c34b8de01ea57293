//! `--label`, which several commands take.

use pawl_core::Labels;
use pawl_engine::{Caller, Engine};

use super::failure::Failure;
use super::invocation::caller;
use super::terminal::shell_word;

#[derive(clap::Args)]
pub(crate) struct LabelArgs {
    /// What rules see as labels.NAME, such as customer=c_42. May be given several times
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = pair)]
    labels: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as in customer=c_42")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl LabelArgs {
    pub(crate) fn labels(&self) -> Result<Labels, Failure> {
        Labels::new(self.labels.clone()).map_err(|refusal| Failure::usage(refusal.why))
    }

    /// The OS user, with these labels.
    pub(crate) fn caller(&self, engine: &Engine) -> Result<Caller, Failure> {
        Ok(Caller { labels: self.labels()?, ..caller(engine) })
    }

    /// The same options, to be typed again. Each has a space before it.
    pub(crate) fn words(&self) -> String {
        self.labels.iter().map(|(name, value)| format!(" --label {}", shell_word(&format!("{name}={value}")))).collect()
    }
}
