"""A turn goes back as it came, and in a form that is accepted when it cannot."""

import json
import shutil

import sdk_types
from apis import ANTHROPIC, APIS, CHAT, GEMINI, OLLAMA, RESPONSES, SIGNATURE
from rig import LOOK, PAY, Case, Provider, each_api, fields, refusal
from shop_project import STORES, Project


class TheChecks(Case):
    def test_the_stand_ins_reply_in_the_sdks_types(self):
        for api in APIS:
            for reply in [api.reply("Hi.", [LOOK]), api.reply(stop=api.cut_off), api.reply(stop=api.refused)]:
                sdk_types.REPLIES[api.name].model_validate_json(json.dumps(reply))

    @each_api()
    def test_a_member_that_the_sdk_does_not_know_is_noticed(self, api):
        provider = Provider(self, api.reply("Hi."))
        self.run_agent(api, provider)
        [body] = provider.asked
        self.assertEqual(provider.paths, [api.path])
        self.assertTrue(sdk_types.request_faults(api.name, body | {"stray": 1}))
        api.history(body)[0]["stray"] = 1
        self.assertTrue(sdk_types.request_faults(api.name, body))


class Turns(Case):
    def assert_holds(self, api, body, reply):
        history, turn = api.history(body), api.turn(reply)
        self.assertIn(turn, [history[at : at + len(turn)] for at in range(len(history))])

    @each_api()
    def test_reasoning_and_parallel_calls_go_back_in_order_after_a_restart(self, api):
        replies = [api.reply("First these.", [LOOK, ("look", {"id": "b"})]), api.reply(calls=[PAY]), api.reply("Paid.")]
        provider = Provider(self, *replies)
        self.pawl("approve", self.run_agent(api, provider)["actions"][0]["id"])
        run = self.run_agent(api, provider)
        self.assert_result(run, "Paid.")
        self.assertEqual(
            (run["tokens"], self.calls()), ({"input": 300, "output": 60}, [LOOK, ("look", {"id": "b"}), PAY])
        )
        for reply in replies[:2]:
            self.assert_holds(api, provider.asked[-1], reply)
        self.assertEqual([json.loads(text)["id"] for _, text in api.results(provider.asked[-1])], ["a", "b", "a"])

    @each_api()
    def test_what_pawl_does_not_know_keeps_its_place(self, api):
        first = api.reply("Wait.", [LOOK])
        [turn, *_], new = api.turn(first), {"type": "new_kind", "data": [1, {"deep": None}]}
        if api in (CHAT, OLLAMA):
            turn["new_member"] = new
        else:
            (first["output"] if api is RESPONSES else turn.get("content") or turn["parts"]).insert(2, new)
        provider = Provider(self, first, api.reply("Seen."), lenient=True)
        self.assert_result(self.run_agent(api, provider), "Seen.")
        self.assert_holds(api, provider.asked[-1], first)

    @each_api()
    def test_a_result_that_is_sent_back_keeps_its_reasoning(self, api):
        first = api.reply("Not JSON.")
        provider = Provider(self, first, api.reply('{"n": 1}'))
        self.assert_result(self.run_agent(api, provider, shape="once", schema=fields(n={"type": "integer"})), {"n": 1})
        self.assert_holds(api, provider.asked[-1], first)

    def test_another_provider_or_model_is_shown_the_words_and_calls_alone(self):
        for before in APIS:
            for after in APIS:
                with self.subTest(f"{before.name} to {after.name}"):
                    self.begin()
                    old, new = Provider(self, before.reply("I pay.", [LOOK, PAY])), Provider(self, after.reply("Paid."))
                    self.pawl("approve", self.run_agent(before, old)["actions"][0]["id"])
                    model = f"{after.provider}:{'other' if before is after else 'm'}"
                    self.assert_result(self.run_agent(before, old, "--model", model, "--base-url", new.url), "Paid.")
                    self.assertEqual((self.calls(), len(after.results(new.asked[0]))), ([LOOK, PAY], 2))
                    self.assertIn("I pay.", new.texts[0])
                    self.assertNotIn(SIGNATURE, new.texts[0])

    @each_api()
    def test_reasoning_that_is_refused_stays_out_and_later_reasoning_goes_back(self, api):
        stale = refusal("Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
        later = api.reply(calls=[("look", {"id": "b"})])
        provider = Provider(self, api.reply(calls=[LOOK]), stale, later, api.reply("Seen."))
        self.assert_result(self.run_agent(api, provider), "Seen.")
        self.assertEqual([SIGNATURE in text for text in provider.texts], [False, True, False, True])
        self.assertEqual(api.history(provider.asked[3])[1], api.history(provider.asked[2])[1])
        self.assert_holds(api, provider.asked[3], later)

    @each_api()
    def test_a_run_that_the_last_release_suspended_resumes(self, api):
        project = Project(self.folder / "old")
        shutil.copytree(STORES / "format-1/sqlite", project.folder, dirs_exist_ok=True)
        (project.folder / "home").rename(project.folder / ".pawl")
        project.pawl("approve", json.loads(project.read("known.json"))["ids"]["talked"])
        provider = Provider(self, api.reply("Paid."))
        model = ["--model", f"{api.provider}:m", "--base-url", provider.url]
        run = project.pawl("run", "talker.toml", "--run", "talk", *model)
        self.assertEqual((run["result"], project.effects()), ("Paid.", ["pay talk 60"]))
        self.assertEqual(("I shall pay." in provider.texts[0], len(api.results(provider.asked[0]))), (True, 1))

    @each_api()
    def test_a_reply_that_is_all_reasoning_is_asked_for_again(self, api):
        provider = Provider(self, api.reply(stop=api.cut_off))
        run = self.run_agent(api, provider)
        self.assertEqual((run["reason"], run["tokens"]["output"], len(provider.asked)), ("cut_off", 40, 2))
        self.assertIn("max_reply_tokens", run["why"])

    @each_api(CHAT, RESPONSES, ANTHROPIC, GEMINI)
    def test_no_call_of_a_refusal_runs(self, api):
        run = self.run_agent(api, Provider(self, api.reply(calls=[LOOK], stop=api.refused)))
        self.assertEqual((run["reason"], self.calls()), ("model_refused", []))
        self.assertIn(api.refused, run["why"])

    @each_api()
    def test_no_call_runs_of_a_reply_that_was_cut_off_or_ended_in_a_new_way(self, api):
        replies = [api.reply(calls=[LOOK], stop=stop) for stop in (api.cut_off, "schema_enforcement_failed")]
        self.assert_result(self.run_agent(api, Provider(self, *replies, api.reply("Sorry."))), "Sorry.")
        self.assertEqual(self.calls(), [])

    @each_api()
    def test_calls_with_no_id_one_id_or_a_made_up_name_are_answered(self, api):
        first = json.dumps(api.reply(calls=[LOOK, ("look", {"id": "b"}), ("look", {"id": "c"}), ("no such.tool", {})]))
        ids = iter(["same", "same", "", "last"])

        def renamed(item):
            key = "call_id" if api is RESPONSES else "id"
            return item | {key: next(ids)} if key in item and item.keys() & {"name", "function"} else item

        provider = Provider(self, json.loads(first, object_hook=renamed), api.reply("Seen."))
        self.assert_result(self.run_agent(api, provider), "Seen.")
        self.assertEqual([args["id"] for _, args in self.calls()], ["a", "b", "c"])

    @each_api(CHAT, RESPONSES)
    def test_arguments_that_are_not_json_are_shown_inside_an_object(self, api):
        provider = Provider(self, api.reply(calls=[("look", '{"id": "a')]), api.reply("Sorry."))
        self.assert_result(self.run_agent(api, provider), "Sorry.")
        self.assertEqual((self.calls(), "INVALID_JSON" in provider.texts[1]), ([], True))

    def test_empty_parts_that_a_provider_gives_but_does_not_take_are_left_out(self):
        chat, blocks, parts, items = (api.reply("Wait.", [LOOK]) for api in (CHAT, ANTHROPIC, GEMINI, RESPONSES))
        CHAT.turn(chat)[0].update(refusal=None, audio=None, annotations=[], reasoning=None)
        blocks["content"].insert(1, {"type": "text", "text": "\n\n"})
        GEMINI.turn(parts)[0]["parts"].append({"text": ""})
        items["output"].append({"type": "reasoning", "id": "rs_last", "summary": []})
        for api, first in [(CHAT, chat), (ANTHROPIC, blocks), (GEMINI, parts), (RESPONSES, items)]:
            self.begin()
            self.assert_result(self.run_agent(api, Provider(self, first, api.reply("Seen."))), "Seen.")

    def test_commentary_is_no_part_of_a_result(self):
        reply = RESPONSES.reply("Done.")
        reply["output"].insert(1, RESPONSES.message("I shall think. ", "commentary"))
        self.assert_result(self.run_agent(RESPONSES, Provider(self, reply)), "Done.")

    @each_api()
    def test_numbers_keep_their_digits_and_a_duplicate_key_is_refused(self, api):
        exact = '{"id": [0.99999999999999999999, 100000000000000000001, 9007199254740993]}'
        first = json.dumps(api.reply(calls=[("look", "EXACT"), ("look", "TWICE")]))
        for mark, args in [('"EXACT"', exact), ('"TWICE"', '{"id": 1, "id": 2}')]:
            first = first.replace(mark, json.dumps(args) if api in (CHAT, RESPONSES) else args)
        provider = Provider(self, first.encode(), api.reply("Seen."))
        self.assert_result(self.run_agent(api, provider), "Seen.")
        self.assertEqual(self.calls(), [("look", json.loads(exact, parse_float=str))])
        self.assertIn("0.99999999999999999999", provider.texts[1])

    @each_api(GEMINI, OLLAMA)
    def test_a_rounded_number_is_refused_however_it_is_spelled(self, api):
        rounded = ["1.234567890123462e18", "1.2345678901234619e+18", "1234567890123461888", "0.10000000000000001"]
        first = json.dumps(api.reply(calls=[("look", {"id": f"@{number}@"}) for number in [*rounded, "0.1"]]))
        provider = Provider(self, first.replace('"@', "").replace('@"', "").encode(), api.reply("Seen."))
        self.assert_result(self.run_agent(api, provider), "Seen.")
        self.assertEqual(self.calls(), [("look", {"id": "0.1"})])
        self.assertEqual(provider.texts[1].count("may have been rounded"), len(rounded))

    def test_an_unfinished_call_in_a_completed_response_does_not_run(self):
        first = RESPONSES.reply(calls=[LOOK])
        first["output"][-1]["status"] = "incomplete"
        self.assert_result(self.run_agent(RESPONSES, Provider(self, first, RESPONSES.reply("Sorry."))), "Sorry.")
        self.assertEqual(self.calls(), [])

    @each_api()
    def test_no_call_runs_of_a_reply_that_stopped_at_the_limit(self, api):
        run = self.run_agent(api, Provider(self, api.reply(calls=[LOOK])), max_reply_tokens=20, max_rounds=1)
        self.assertEqual((run["reason"], self.calls()), ("round_ceiling", []))
