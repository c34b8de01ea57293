//! A person answers what a tool asked for before it would act. The action then runs as any approved one does.

use pawl_core::{Action, Approver, Json, Raw, Reason, Refusal, Schema, gate};

use super::Actions;
use crate::error::{Error, masked};
use crate::report::Details;

impl Actions {
    /// Approves `action` with `given`, which fills its slots. It may repeat the arguments too, as an editor sends them.
    pub(super) async fn answer_tool(
        &self,
        action: &Action,
        was: &Details,
        by: &Approver,
        given: &Raw,
        note: Option<String>,
    ) -> Result<(), Error> {
        let [args, slots] = [&was.args, &was.slots].map(|raw| raw.as_ref().map(Raw::to_json).unwrap_or_default());
        let masker = self.journal.masker_for(&action.opened.tool, &args);
        let shown = masker.for_deciding().json(&args);
        let invalid = |why: String| masked(Refusal::new(Reason::InvalidArguments, why), &masker);
        let mut answers = gate::parse_arguments(self.journal.policy(), given)?.members().to_vec();
        for (name, value) in answers.extract_if(.., |(name, _)| args.get(name).is_some()) {
            if ![&args, &shown].iter().any(|was| was.get(&name).is_some_and(|was| was.canonical() == value.canonical()))
            {
                let why =
                    "The tool has its arguments already, so they cannot be edited. Answer it, or deny the action.";
                return Err(invalid(why.into()).into());
            }
        }
        let answers = Json::Object(answers);
        check(&answers, slots).map_err(invalid)?;
        let mut details = Details::noting(note).unwrap_or_default();
        details.answers = Some(Raw::from(&answers));
        let masker = masker.with_secrets(&self.secret_names(action), &answers);
        self.add_answers(action, by, details, &masker).await
    }

    fn secret_names(&self, action: &Action) -> Vec<String> {
        self.journal.policy().tools.get(&action.opened.tool).map(|tool| tool.secret.clone()).unwrap_or_default()
    }
}

fn check(answers: &Json, slots: Json) -> Result<(), String> {
    let needed = slots.members().iter().filter(|(_, schema)| schema.get("optional") != Some(&Json::Bool(true)));
    let required = Json::Array(needed.map(|(name, _)| name.as_str().into()).collect());
    let schema = Schema::compile(&Json::object([("properties", slots), ("required", required)]))
        .map_err(|why| format!("The tool's question cannot be answered: {why}. Deny the action."))?;
    schema.check_declared(answers).and_then(|()| schema.check(answers, "input"))
}
