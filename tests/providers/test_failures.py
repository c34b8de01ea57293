"""Attempts that fail, and replies that need more room."""

import re

from apis import ANTHROPIC, CHAT, GEMINI, RESPONSES, SIGNATURE
from rig import LOOK, Case, Provider, each_api, refusal


def limits(provider):
    pattern = r'"(?:max_tokens|max_output_tokens|maxOutputTokens|num_predict)":(\d+)'
    return [int(limit) for text in provider.texts for limit in re.findall(pattern, text)]


def failed(code):
    return RESPONSES.reply() | {"status": "failed", "error": {"code": code, "message": "Oops."}}


class Failures(Case):
    def test_reasoning_is_kept_when_a_fault_is_not_about_it(self):
        for fault, reason, asked in [
            (refusal("The reasoning backend is down.", 500), None, 3),
            ((*refusal("No upstream for kimi-k2-thinking.", 500), {"Retry-After": "3600"}), "model_unavailable", 2),
            (refusal("Kimi-K2-Thinking is retired."), "model_unavailable", 2),
            (refusal("The prompt, with its thinking, exceeds the context."), "model_unavailable", 2),
        ]:
            self.begin()
            provider = Provider(self, CHAT.reply(calls=[LOOK]), fault, CHAT.reply("Seen."))
            run = self.run_agent(CHAT, provider, name="maker/kimi-k2-thinking")
            self.assertEqual((run["reason"], len(provider.asked)), (reason, asked), fault)
            self.assertIn(SIGNATURE, provider.texts[-1])

    def test_a_failed_attempt_counts_after_a_restart_too(self):
        provider = Provider(self, failed("server_error"), failed("invalid_prompt"), RESPONSES.reply("Hi."))
        run = self.run_agent(RESPONSES, provider, shape="text")
        self.assertEqual((run["reason"], run["tokens"]), ("model_unavailable", {"input": 200, "output": 40}))
        self.assertIn("reported an error: Oops.", run["why"])
        self.assertEqual(self.run_agent(RESPONSES, provider, shape="text")["tokens"], {"input": 300, "output": 60})

    def test_no_attempt_is_made_once_the_tokens_are_spent(self):
        provider = Provider(self, failed("server_error"))
        for _ in range(2):
            run = self.run_agent(RESPONSES, provider, shape="text", max_tokens=200)
            self.assertEqual((run["reason"], limits(provider)), ("token_ceiling", [200, 80]))

    def test_a_reply_that_a_fault_ended_is_asked_for_again_and_the_fault_is_named(self):
        chat, gemini = CHAT.reply("Half", stop="error"), GEMINI.reply(stop="MALFORMED_FUNCTION_CALL")
        chat["choices"][0]["error"] = {"code": 502, "message": "Provider disconnected"}
        gemini["candidates"][0]["finishMessage"] = "No closing bracket"
        for api, reply, said in [(CHAT, chat, "Provider disconnected"), (GEMINI, gemini, "No closing bracket")]:
            self.begin()
            run = self.run_agent(api, Provider(self, reply), shape="text")
            self.assertEqual((run["reason"], run["tokens"]["output"]), ("model_unavailable", 80))
            self.assertRegex(run["why"], f"after 4 attempts: .*{said}")

    def test_a_filter_that_leaves_no_message_is_a_refusal(self):
        reply = CHAT.reply(stop="content_filter")
        del reply["choices"][0]["message"]
        run = self.run_agent(CHAT, Provider(self, reply), shape="text")
        self.assertEqual((run["reason"], run["tokens"]["input"]), ("model_refused", 100))
        self.assertIn("content_filter", run["why"])


class ReplyLimit(Case):
    @each_api()
    def test_the_default_rises_for_the_rest_of_a_run_that_was_cut_off(self, api):
        provider = Provider(self, api.reply(stop=api.cut_off), api.reply(calls=[LOOK]), api.reply("Seen."))
        self.assert_result(self.run_agent(api, provider), "Seen.")
        self.assertEqual(limits(provider), [4096, 32768, 32768])

    def test_it_rises_for_a_judge_too(self):
        review = CHAT.reply('{"reasons": "", "accept": true}')
        provider = Provider(self, CHAT.reply("Hi."), CHAT.reply(stop="length"), review)
        self.assert_result(self.run_agent(CHAT, provider, shape="pair"), "Hi.")
        self.assertEqual(limits(provider), [4096, 4096, 32768])

    def test_it_keeps_within_what_the_user_and_the_provider_allow(self):
        too_high = refusal("max_tokens is over the maximum allowed number of output tokens.")
        too_long = refusal("The input length and the limit exceed the context.")
        for reason, refusals, asked, result in [
            ({"max_tokens": 10_120}, [], [4096, 10_000], "Hi."),
            ({"max_reply_tokens": 4096}, [], [4096, 4096], "Hi."),
            ({"max_reply_tokens": 9000}, [too_high], [9000, 9000], None),
            ({}, [too_high, too_long], [4096, 32768, 16384, 8192], "Hi."),
            ({}, [too_high] * 4, [4096, 32768, 16384, 8192, 4096], None),
        ]:
            self.begin()
            provider = Provider(self, ANTHROPIC.reply(stop="max_tokens"), *refusals, ANTHROPIC.reply("Hi."))
            run = self.run_agent(ANTHROPIC, provider, shape="text", **reason)
            self.assertEqual((limits(provider), run["result"]), (asked, result))
