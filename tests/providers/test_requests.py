"""Names, settings, caching, refused requests and Ollama's context."""

import gzip
import json

from apis import ANTHROPIC, CHAT, GEMINI, OLLAMA, RESPONSES
from rig import LOOK, Case, Provider, each_api, refusal

USE_RESPONSES = refusal(
    "Function tools with reasoning_effort are not supported for m. Please use /v1/responses instead."
)


class Settings(Case):
    @each_api(CHAT, RESPONSES, ANTHROPIC, OLLAMA)
    def test_a_name_is_sent_as_it_is_written(self, api):
        provider = Provider(self, api.reply("Hi."))
        names = ["ft:gpt-4o-mini:org::id", "qwen3-max", "org/model-high:8b"]
        for name in names:
            self.begin()
            self.run_agent(api, provider, name=name)
        self.assertEqual(
            [(body["model"], api.effort(body)) for body in provider.asked], [(name, None) for name in names]
        )
        self.assertNotIn("temperature", "".join(provider.texts))

    def test_a_name_stays_within_geminis_path_and_a_query_is_kept(self):
        provider = Provider(self, GEMINI.reply("Hi."))
        for name in ["flash-high", "models/m", "tunedModels/mine", "a?b#c"]:
            self.begin()
            self.run_agent(GEMINI, provider, name=name, base_url=f"{provider.url}/v1?v=2")
        paths = ["models/flash-high", "models/m", "tunedModels/mine", "models/a%3Fb%23c"]
        self.assertEqual(provider.paths, [f"/v1/{path}:generateContent?v=2" for path in paths])

    @each_api()
    def test_each_effort_is_one_that_the_sdk_knows_or_is_refused_beforehand(self, api):
        provider = Provider(self, api.reply("Hi."))
        run = self.run_agent(api, provider, reasoning_effort="hard")
        self.assertEqual((run["exit"], provider.asked), (2, []))
        # Ollama's server has `max`, and its Python SDK has not.
        levels = [level for level in ("minimal", "low", "medium", "high", "xhigh", "max") if level in run["said"]]
        for level in levels[: 3 if api is OLLAMA else None] + ["none"]:
            self.begin()
            self.assert_result(self.run_agent(api, provider, reasoning_effort=level), "Hi.")
            self.assertTrue(level == "none" or api.effort(provider.asked[-1]) == level, provider.texts[-1])
        self.assertRegex(provider.texts[-1], r'effort":"none"|"type":"disabled"|"thinkingBudget":0|"think":false')

    def test_the_judge_and_the_command_line_have_their_own_effort(self):
        provider = Provider(self, CHAT.reply("Hi."), CHAT.reply('{"reasons": "", "accept": true}'), CHAT.reply("Hi."))
        judge = {"model": "openai:j", "base_url": provider.url, "reasoning_effort": "high"}
        self.run_agent(CHAT, provider, shape="pair", reasoning_effort="low", judge=judge)
        self.begin()
        self.run_agent(CHAT, provider, "--model", "openai:o", "--base-url", provider.url, "--reasoning-effort", "max")
        self.assertEqual([CHAT.effort(body) for body in provider.asked], ["low", "high", "max"])

    def test_anthropic_is_asked_to_cache_what_will_be_sent_again(self):
        def marked(body):
            last = [body["system"][-1], *(message["content"][-1] for message in body["messages"])]
            return [at for at, block in enumerate(last) if "cache_control" in block]

        replies = [ANTHROPIC.reply(calls=[LOOK, ("look", {"id": id})]) for id in "bc"]
        provider = Provider(self, *replies, ANTHROPIC.reply("Seen."))
        self.run_agent(ANTHROPIC, provider)
        self.begin()
        self.run_agent(ANTHROPIC, provider, shape="text")
        self.assertEqual([marked(body) for body in provider.asked], [[0, 1], [0, 1, 3], [0, 3, 5], [0]])

    @each_api()
    def test_cached_and_thinking_tokens_count_toward_the_budget(self, api):
        provider = Provider(self, api.reply(calls=[LOOK]))
        run = self.run_agent(api, provider, max_tokens=120)
        self.assertEqual((run["reason"], len(provider.asked)), ("token_ceiling", 1))


class Refusals(Case):
    def test_a_server_that_asks_for_the_responses_api_gets_it_from_then_on(self):
        provider = Provider(self, USE_RESPONSES, RESPONSES.reply(calls=[LOOK]), RESPONSES.reply("Seen."))
        self.assert_result(self.run_agent(CHAT, provider), "Seen.")
        self.assertEqual(provider.paths, [CHAT.path, RESPONSES.path, RESPONSES.path])

    def test_an_api_that_the_user_named_is_kept(self):
        provider = Provider(self, USE_RESPONSES)
        run = self.run_agent(CHAT, provider, model="openai-chat:m")
        self.assertEqual((run["reason"], provider.paths), ("model_unavailable", [CHAT.path]))

    def test_the_limit_has_the_name_that_the_server_takes(self):
        no = refusal("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
        provider = Provider(self, no, CHAT.reply(calls=[LOOK]), CHAT.reply("Seen."))
        self.assert_result(self.run_agent(CHAT, provider), "Seen.")
        limits = [(body.get("max_tokens"), body.get("max_completion_tokens")) for body in provider.asked]
        self.assertEqual(limits, [(4096, None), (None, 4096), (None, 4096)])

    def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning(self):
        provider = Provider(
            self, refusal("Encrypted content is not supported with this model."), RESPONSES.reply("Hi.")
        )
        self.assert_result(self.run_agent(RESPONSES, provider, max_reply_tokens=1), "Hi.")
        self.assertEqual([body.get("include") for body in provider.asked], [["reasoning.encrypted_content"], None])

    def test_each_change_is_tried_once(self):
        provider = Provider(self, CHAT.reply(calls=[LOOK]), refusal("No max_completion_tokens, schema or signature."))
        self.assertEqual((self.run_agent(CHAT, provider)["reason"], len(provider.asked)), ("model_unavailable", 4))

    @each_api()
    def test_a_pause_is_asked_for_in_seconds_or_by_a_date(self, api):
        def busy(pause):
            return *refusal("Not now.", 429), {"Retry-After": pause}

        provider = Provider(
            self, busy("0"), busy("Sun, 06 Nov 1994 08:49:37 GMT"), busy("Fri, 01 Jan 2100 00:00:00 GMT")
        )
        run = self.run_agent(api, provider)
        self.assertEqual((run["reason"], len(provider.asked)), ("model_unavailable", 3))
        self.assertIn("asks for a pause", run["why"])

    def test_a_passing_fault_inside_a_successful_answer_is_retried(self):
        failed = RESPONSES.reply() | {"status": "failed", "error": {"code": "server_error", "message": "Oops."}}
        for api, first in [(RESPONSES, failed), (CHAT, {"error": {"code": 502, "message": "No upstream."}})]:
            self.begin()
            self.assert_result(self.run_agent(api, Provider(self, first, api.reply("Hi."))), "Hi.")

    @each_api()
    def test_an_answer_is_bounded_as_it_is_decompressed(self, api):
        def packed(text):
            return 200, gzip.compress(json.dumps(api.reply(text)).encode(), 1), {"Content-Encoding": "gzip"}

        provider = Provider(self, packed("x" * (9 << 20)), packed("Hi."))
        self.assertIn("an answer of over 8388608 bytes", self.run_agent(api, provider)["why"])
        self.assert_result(self.run_agent(api, provider), "Hi.")

    @each_api()
    def test_json_that_is_no_reply_is_an_error(self, api):
        provider = Provider(self, None, {"choices": [], "content": "a", "message": "a"})
        for _ in range(2):
            self.assertIn("not a model's reply", self.run_agent(api, provider)["why"])


class Context(Case):
    def ask(self, tokens, context, words=2000, refuses=True, **reason):
        """Ollama finds so many tokens in the prompt. An old version does not refuse one that is too long, but cuts it."""

        def reply(body):
            room = min(body["options"]["num_ctx"], context)
            if tokens > room and refuses and body["truncate"] is False:
                return 400, {"error": "the input length exceeds the context length"}
            return OLLAMA.reply("Read." if tokens <= room else "Half read.") | {"prompt_eval_count": min(tokens, room)}

        self.begin()
        provider = Provider(self, reply, context=context)
        run = self.run_agent(OLLAMA, provider, prompt="word " * words, shape="text", **reason)
        return run, [body["options"]["num_ctx"] for body in provider.asked]

    def test_the_context_suits_the_prompt_and_the_model(self):
        for words, context, asked in [(1, 131072, 8192), (10_000, 131072, 32768), (10_000, 20_000, 20_000)]:
            run, contexts = self.ask(words, context, words)
            self.assertEqual((run["result"], contexts), ("Read.", [asked]))

    def test_it_grows_for_a_prompt_that_has_more_tokens_than_it_seemed_to(self):
        for refuses in (True, False):
            run, contexts = self.ask(20_000, 131072, refuses=refuses)
            self.assertEqual((run["result"], contexts), ("Read.", [8192, 16384, 32768]))

    def test_a_prompt_that_cannot_fit_ends_the_run(self):
        for refuses in (True, False):
            run, contexts = self.ask(20_000, 12_000, refuses=refuses)
            self.assertEqual((run["reason"], run["result"], contexts), ("model_unavailable", None, [8192, 12_000]))
            self.assertIn("context has 12000", run["why"])

    def test_replies_that_are_discarded_count_and_end_the_asking(self):
        run, _ = self.ask(20_000, 131072, refuses=False)
        self.assertEqual(run["tokens"], {"input": 8192 + 16384 + 20_000, "output": 60})
        run, contexts = self.ask(20_000, 131072, refuses=False, max_tokens=8000)
        self.assertEqual((run["reason"], run["tokens"]["input"], contexts), ("token_ceiling", 8192, [8192]))

    def counted(self, prompt, count, context):
        self.begin()
        provider = Provider(self, OLLAMA.reply("Read.") | {"prompt_eval_count": count}, context=context)
        return self.run_agent(OLLAMA, provider, prompt=prompt, shape="text")

    def test_a_low_count_is_a_cut_only_if_no_tokenizer_could_give_it(self):
        russian = "Пожалуйста, проанализируйте следующие документы и подготовьте заключение. " * 560
        self.assert_result(self.counted(russian, 10_360, 32768), "Read.")
        self.assertEqual(self.counted(russian, 2000, 32768)["reason"], "model_unavailable")

    def test_without_the_maximum_a_low_count_at_a_power_of_two_is_a_cut(self):
        prompt = "Sum up these words. " * 2500
        for count in (4095, 4096, 4097):
            self.assertIn("cannot read the whole prompt", self.counted(prompt, count, None)["why"])
        self.assert_result(self.counted(prompt, 12_000, None), "Read.")
