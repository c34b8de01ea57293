//! What a model is told in each round.

use pawl_core::{Json, Template};
use serde_json::{Value, json};

use super::{Answer, CallPosition, Machine, wording};
use crate::limits::{REPLY_TOKENS_DEFAULT, REPLY_TOKENS_RAISED};
use crate::model::Budget;
use crate::{Message, Reasoner, Reply, Request, Role, Shape, Stop, ToolSpec};

const WORKER: &str = include_str!("../prompts/worker.md");
const TOOLS: &str = include_str!("../prompts/tools.md");
const PROSE: &str = include_str!("../prompts/prose.md");
const VERDICT: &str = include_str!("../prompts/verdict.md");

impl Machine<'_> {
    pub(super) fn request(&self, reasoner: &Reasoner, role: Role) -> Result<Request, String> {
        let prompt = self.prompt(&reasoner.drafter.prompt)?;
        let calls_tools = (reasoner.shape, role) == (Shape::Tools, Role::Drafter);
        let (messages, schema) = match role {
            Role::Drafter => {
                (self.conversation(prompt), reasoner.verdict.as_ref().map(|verdict| value(&verdict.schema)))
            }
            Role::Judge => (self.for_review(&prompt, &reasoner.judge.prompt)?, Some(review_schema())),
        };
        let mut system = format!("{WORKER}{}", if calls_tools { TOOLS } else { "" });
        system += &schema.as_ref().map_or_else(|| PROSE.to_owned(), |schema| format!("{VERDICT}{schema}"));
        let tools = self.tools.iter().filter(|_| calls_tools).map(|tool| ToolSpec {
            name: tool.name.clone(),
            description: tool.description.clone(),
            schema: value(&tool.schema),
        });
        let budget = Budget::new(reasoner.ceilings.tokens.saturating_sub(self.tokens.total()));
        let is_limit_raised = self.is_limit_raised(reasoner);
        let default = if is_limit_raised { REPLY_TOKENS_RAISED } else { REPLY_TOKENS_DEFAULT };
        Ok(Request {
            role,
            system,
            messages,
            tools: tools.collect(),
            // A model that is held to a schema cannot call tools.
            schema: schema.filter(|_| !calls_tools),
            max_tokens: budget.cap(reasoner.ceilings.reply_tokens.unwrap_or(default)),
            is_limit_raised,
            budget,
        })
    }

    /// A high limit from the start would cost a local model memory, and a hosted one its rate limit.
    pub(super) fn is_limit_raised(&self, reasoner: &Reasoner) -> bool {
        let mut replies = self.turns.iter().flat_map(|turn| std::iter::once(&turn.reply).chain(&turn.reviews));
        reasoner.ceilings.reply_tokens.is_none() && replies.any(|reply| reply.stop == Stop::CutOff)
    }

    /// The rendered prompt, and then the task and whatever was gathered, unless it names them itself.
    fn prompt(&self, template: &Template) -> Result<String, String> {
        let unnamed = |name: &str| !template.expressions().any(|expr| expr.names(name));
        let shown = self.agent.gather.iter().zip(&self.known.gathered).filter(|(gather, _)| gather.show);
        let all = std::iter::once(("task", &self.known.task)).chain(shown.map(|(_, (name, value))| (&**name, value)));
        let sections = all.filter(|(name, value)| unnamed(name) && **value != Json::Null && value.as_str() != Some(""));
        let prompt =
            sections.fold(self.render(template)?, |prompt, (name, value)| prompt + &section(name, &value.to_text()));
        Some(prompt.trim().to_owned())
            .filter(|prompt| !prompt.is_empty())
            .ok_or_else(|| "There is nothing to ask the model. Give the run a task, or the agent a prompt.".to_owned())
    }

    fn render(&self, template: &Template) -> Result<String, String> {
        template.render(&self.known.scope()).map_err(|error| format!("The prompt cannot be made: {error}."))
    }

    fn conversation(&self, prompt: String) -> Vec<Message> {
        let mut messages = vec![Message::User(prompt)];
        for (number, turn) in self.turns.iter().enumerate() {
            messages.push(Message::Assistant(turn.reply.clone()));
            for (index, call) in turn.reply.calls.iter().enumerate() {
                let place = CallPosition::Turn { turn: number, index };
                let merged = self.calls.get(&place).is_some_and(|made| matches!(made.answer, Answer::Merged(_)));
                let text = self.calls.resolve(&place).map(|made| wording::for_model(&made.answer, merged));
                messages.push(Message::Tool {
                    id: call.id.clone(),
                    tool: call.tool.clone(),
                    text: text.unwrap_or_default(),
                });
            }
            messages.extend(turn.objection.iter().map(|objection| Message::User(objection.why.clone())));
        }
        messages
    }

    /// The judge sees each draft afresh, so that it is not worn down by its own earlier reviews.
    fn for_review(&self, brief: &str, template: &Template) -> Result<Vec<Message>, String> {
        let turn = self.turns.last().ok_or("There is no draft to review.")?;
        let prompt = self.render(template)? + &section("brief", brief) + &section("draft", turn.reply.text.trim());
        let again = || Message::User("That does not satisfy the schema. Reply with the JSON object alone.".to_owned());
        // A judge's calls get no results, so they are not shown.
        let shown = |review: &Reply| if review.calls.is_empty() { review.clone() } else { Reply::text(&review.text) };
        let earlier = turn.reviews.iter().flat_map(|review| [Message::Assistant(shown(review)), again()]);
        Ok(std::iter::once(Message::User(prompt)).chain(earlier).collect())
    }
}

/// Text between tags that it cannot close.
fn section(name: &str, text: &str) -> String {
    format!("\n\n<{name}>\n{}\n</{name}>", text.replace(&format!("</{name}>"), &format!("<\\/{name}>")))
}

fn review_schema() -> Value {
    json!({
        "type": "object",
        "properties": {"reasons": {"type": "string"}, "accept": {"type": "boolean"}},
        "required": ["reasons", "accept"],
        "additionalProperties": false,
    })
}

fn value(json: &Json) -> Value {
    serde_json::from_str(&json.to_string()).unwrap_or_default()
}
