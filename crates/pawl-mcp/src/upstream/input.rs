//! Puts a change's `input_required` to a person as slots, and turns what they fill in into `inputResponses`.

use pawl_core::{Json, Raw, cut};
use pawl_engine::{Input, InputRequest};
use serde::{Deserialize, Serialize};

use super::server::Server;
use crate::limits::{ASKS_MAX, INPUT_SLOTS_MAX, QUESTION_BYTES_MAX};
use crate::wire::object::Object;

/// What the journal keeps until the person has answered.
#[derive(Deserialize, Serialize)]
struct Asked {
    /// The server's `requestState`.
    state: Option<Raw>,
    requests: Vec<(String, Wanted)>,
}

/// What one request is answered from.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Wanted {
    /// Each field's name, and that of its slot.
    Form(Vec<(String, String)>),
    /// A slot for yes or no. A form wants `content` with a yes, and a visit to a page does not.
    Consent {
        slot: String,
        is_form: bool,
    },
    /// A slot for the text that a model would have written.
    Reply(String),
    Roots,
}

struct Slots<'a> {
    args: &'a Json,
    schemas: Vec<(String, Json)>,
}

impl Slots<'_> {
    /// An editor shows slots beside the arguments, so their names must differ.
    fn add(&mut self, name: &str, schema: Json) -> String {
        let mut name = name.to_owned();
        while self.args.get(&name).is_some() || self.schemas.iter().any(|(taken, _)| *taken == name) {
            name.insert_str(0, "input.");
        }
        self.schemas.push((name.clone(), schema));
        name
    }

    fn form(&mut self, form: &Json) -> Vec<(String, String)> {
        let required = form.get("required").map(Json::items).unwrap_or_default();
        let fields = form.get("properties").map(Json::members).unwrap_or_default().iter().take(INPUT_SLOTS_MAX + 1);
        let field = |(name, schema): &(String, Json)| {
            let mut schema: Vec<_> = schema.members().iter().filter(|(word, _)| word != "optional").cloned().collect();
            if !required.iter().any(|needed| needed.as_str() == Some(name)) {
                schema.push(("optional".into(), Json::Bool(true)));
            }
            (name.clone(), self.add(name, Json::Object(schema)))
        };
        fields.map(field).collect()
    }
}

fn described(kind: &str, description: &str) -> Json {
    Json::object([("type", kind.into()), ("description", description.into())])
}

impl Server {
    /// The error says why no person could answer it.
    pub(super) fn input_request(&self, result: &str, args: &Raw) -> Result<InputRequest, String> {
        let (result, args) = (Object::of(result), args.to_json());
        let requests = Json::parse_lenient(result.given("inputRequests").unwrap_or("{}")).unwrap_or_default();
        let (mut slots, mut words, mut wanted) = (Slots { args: &args, schemas: Vec::new() }, Vec::new(), Vec::new());
        for (key, request) in requests.members().iter().take(ASKS_MAX + 1) {
            let param = |name| request.get("params").and_then(|params| params.get(name)).unwrap_or(&Json::Null);
            let request = match request.get("method").and_then(Json::as_str).unwrap_or_default() {
                "elicitation/create" => {
                    words.extend(param("message").as_str().map(String::from));
                    words.extend(param("url").as_str().map(|url| format!("It wants you to visit {url} first.")));
                    match slots.form(param("requestedSchema")) {
                        fields if fields.is_empty() => Wanted::Consent {
                            slot: slots.add(key, described("boolean", "true to accept, false to decline")),
                            is_form: *param("url") == Json::Null,
                        },
                        fields => Wanted::Form(fields),
                    }
                }
                "sampling/createMessage" => {
                    words.push(format!("It wants a model's reply to {}.", param("messages")));
                    Wanted::Reply(slots.add(key, described("string", "the reply, in a model's place")))
                }
                "roots/list" => Wanted::Roots,
                method => return Err(format!("{} is no request that a person can answer", self.excerpt(method))),
            };
            wanted.push((key.clone(), request));
        }
        if wanted.len() > ASKS_MAX || slots.schemas.len() > INPUT_SLOTS_MAX {
            return Err(format!("it made over {ASKS_MAX} requests, or asked for over {INPUT_SLOTS_MAX} values"));
        }
        // With no slot, an approval that arrived twice would pass for the answer.
        if slots.schemas.is_empty() {
            words.push("It wants to be sent the call again.".into());
            slots.add("continue", Json::object([("enum", Json::Array(vec![Json::Bool(true)]))]));
        }
        let mut question = self.describe(format!("asks, before it acts: {}", words.join(" ")));
        if question.len() > QUESTION_BYTES_MAX {
            question = format!("{}…", &question[..question.floor_char_boundary(QUESTION_BYTES_MAX)]);
        }
        let state =
            result.given("requestState").map(Raw::parse).transpose().map_err(|error| cut(&error.to_string()))?;
        let slots = self.masker.raw(&Raw::from(&Json::Object(slots.schemas)));
        Ok(InputRequest { question, slots, state: Raw::of(&Asked { state, requests: wanted }) })
    }

    /// The members with which the call is sent again.
    pub(super) fn input_params(&self, input: &Input) -> Option<Object<'static>> {
        let (Asked { state, requests }, answers) =
            (serde_json::from_str(input.state.get()).ok()?, input.answers.to_json());
        let accepted = |content| Json::object([("action", "accept".into()), ("content", Json::Object(content))]);
        let mut responses = Object::new();
        for (key, wanted) in requests {
            let response = match wanted {
                Wanted::Form(fields) => accepted(
                    fields.into_iter().filter_map(|(name, slot)| Some((name, answers.get(&slot)?.clone()))).collect(),
                ),
                Wanted::Consent { slot, is_form } => match answers.get(&slot)? {
                    Json::Bool(true) if is_form => accepted(Vec::new()),
                    Json::Bool(true) => Json::object([("action", "accept".into())]),
                    _ => Json::object([("action", "decline".into())]),
                },
                Wanted::Reply(slot) => {
                    let content = Json::object([("type", "text".into()), ("text", answers.get(&slot)?.clone())]);
                    Json::object([("role", "assistant".into()), ("content", content), ("model", "person".into())])
                }
                Wanted::Roots => {
                    Json::parse_lenient(self.declared_roots().as_deref().unwrap_or(r#"{"roots":[]}"#)).ok()?
                }
            };
            responses.set(key, response.to_string());
        }
        let mut params = Object::new();
        if !responses.is_empty() {
            params.set("inputResponses", responses.text());
        }
        state.into_iter().for_each(|state: Raw| params.set("requestState", state.get().to_owned()));
        Some(params)
    }
}
