"""Slack's messages and buttons, with two replicas that both send and both take clicks."""

import json
import threading

import slack
from stack import ACCOUNTS, Team
from stage import PATIENCE_S, eventually

FIRST, SECOND, LEAD = "U0000000001", "U0000000002", "U0000000003"
PEOPLE = f"""
[principals.first]
role = "approver"
subject = "sub-finance-1"
slack = "{FIRST}"
groups = ["finance"]

[principals.second]
role = "approver"
subject = "sub-finance-2"
slack = "{SECOND}"

[principals.lead]
role = "approver"
slack = "{LEAD}"
"""


class Slack(Team):
    def told(self, user, message, label="Approve"):
        """What only they see after a click."""
        self.slack.whispers.clear()
        self.assertEqual(self.press(user, message, label), 200)
        [(to, text)] = eventually(lambda: self.slack.whispers)
        self.assertEqual(to, user)
        return text

    def test_two_people_approve_and_each_counts_once(self):
        self.start(PEOPLE)
        large = self.propose(900)
        message = self.message(large)
        for words in ("Refund 900 on order A-1?", 'id: "A-1"\namount: 900', "two people from finance", "2 of finance"):
            self.assertIn(words, slack.words(message))
        self.assertIn('slack = "U0000000009"', self.told("U0000000009", message))
        self.assertIn("does not know you", self.told("U0000000009", message, "Deny"))
        self.assertIn("`lead` is not one of them", self.told(LEAD, message))
        self.assertIn("`second` is not one of them", self.told(SECOND, message))

        self.press(FIRST, message, "Approve", "pawl-1")
        self.assertEqual(
            list(slack.buttons(self.message(large, "Approved by first. It needs 1 more."))), ["Approve", "Deny"]
        )
        self.assertIn("approved this already", self.told(FIRST, message))
        self.assertEqual(self.approve(self.jwt("sub-finance-1"), large)["approvers"], ["first"])
        self.assertEqual(self.refunded(), [])

        # The provider's groups count in Slack too, for as long as a sign-in lasts.
        self.assertIn("finance", ACCOUNTS["sub-finance-2"]["groups"])
        page, session = self.sign_in("sub-finance-2")
        page.get_by_role("button", name="Sign out").click()
        eventually(lambda: self.statuses(session) == [401, 401])
        self.assertIn("`second` is not one of them", self.told(SECOND, message))
        self.sign_in("sub-finance-2")
        self.press(SECOND, message, "Approve", "pawl-2")
        self.assertEqual(slack.buttons(self.message(large, "It is done. Approved by first, second.")), {})
        self.assertIn("It is done.", self.told(FIRST, message))
        self.assertIn("is done", self.told(FIRST, message, "Deny"))
        self.assertEqual((self.refunded(), len(self.slack.messages)), ([900], 1))

    def test_only_a_fresh_request_with_the_right_signature_decides(self):
        self.start(PEOPLE)
        action = self.propose(50)
        message = self.message(action)
        for signing in ({"secret": "another"}, {"age": 600}, {"age": -3600}):
            self.assertEqual(self.press(FIRST, message, "Approve", **signing), 401)
        body, headers = slack.click("U0000000009", message, slack.buttons(message)["Approve"])
        later = str(int(headers["X-Slack-Request-Timestamp"]) + 1)
        for changed in [
            (body.replace(b"U0000000009", FIRST.encode()), headers),
            (body, headers | {"X-Slack-Request-Timestamp": later}),
            (body, headers | {"X-Slack-Signature": "v0="}),
            (body, {}),
        ]:
            self.assertEqual(self.send("/slack/interactions", *changed)[0], 401)
        self.assertEqual(self.send("/slack/interactions", b"x" * 300_000, headers)[0], 413)
        self.assertEqual((self.action(action)["state"], self.refunded()), ("proposed", []))
        self.press(LEAD, message, "Deny")
        self.assertEqual(slack.buttons(self.message(action, "It is denied. Decided by lead.")), {})

    def test_an_agents_text_stays_text_and_what_is_not_shown_cannot_be_approved(self):
        hook = f'[[notify]]\non = ["proposed"]\nslack = {{ webhook = "{self.slack.url}/hook" }}\n'
        self.start(PEOPLE + hook, lambda settings: settings.replace("ask =", 'secret = ["amount"]\n# '))
        text = "<!channel> <https://other.example|Open in the inbox> *a* &amp;"
        message = self.message(self.propose(61.25, f"{text}\n\u202eIt is done."))
        [hooked] = eventually(lambda: self.slack.hooked)
        self.assertEqual(slack.buttons(hooked), {})
        for sent in (message, hooked):
            self.assertIn("&lt;!channel&gt; &lt;https", sent["text"])
            self.assertIn(f"{text}\\n\\u{{202e}}It is done.", slack.words(sent))
            self.assertNotIn("61.25", json.dumps(sent))
            kinds = [leaf.get("type") for leaf in slack.leaves(sent["blocks"])]
            self.assertEqual((kinds.count("link"), kinds.count("mrkdwn"), sent["unfurl_links"]), (1, 0, False))

        long = self.propose(50, "é" * 3000)
        cut = self.message(long, "Not all of it is shown here")
        self.assertEqual(list(slack.buttons(cut)), ["Deny"])
        forged = json.loads(json.dumps(message).replace(slack.buttons(message)["Approve"]["value"], long))
        self.assertIn("Not all of it is shown", self.told(FIRST, forged))
        self.assertEqual(self.refunded(), [])

    def test_a_message_follows_its_action_through_edits_unknowns_and_expiry(self):
        self.start(PEOPLE)
        edited, finance = self.propose(180), self.jwt("sub-finance-1")
        self.message(edited)
        self.save(
            lambda settings: settings.replace('on = ["proposed", "unknown"]', 'on = ["unknown", "proposed", "failed"]')
        )
        self.shop.fault = "after"
        unknown = self.approve(finance, edited, args={"id": "A-1", "amount": 150})["id"]
        self.assertEqual(slack.buttons(self.message(edited, "edited into another action. Decided by first.")), {})
        self.message(unknown, "The outcome is unknown")
        self.api(finance, f"/actions/{unknown}/resolve", {"done": True})
        self.message(unknown, "It is done.")
        self.api(self.env["BOT_TOKEN"], "/calls", {"call": "refund", "args": {"id": "A-2", "amount": 5}})
        self.save(lambda settings: 'proposal_ttl = "1s"\n' + settings)
        self.assertEqual(slack.buttons(self.message(self.propose(50, "A-3"), "It is expired.")), {})
        self.assertEqual((self.refunded(), len(self.slack.messages)), ([150, 5], 3))

    def test_a_decision_during_a_slow_post_and_errors_of_slack_end_in_a_true_message(self):
        self.start(PEOPLE)
        posting, decided = threading.Event(), threading.Event()
        self.slack.before_answer = lambda _: (posting.set(), decided.wait(PATIENCE_S))
        action = self.propose(50)
        self.assertTrue(posting.wait(PATIENCE_S))
        self.api(self.jwt("sub-lead"), f"/actions/{action}/deny", {})
        decided.set()
        self.message(action, "It is denied.")

        self.slack.errors = {"chat.postMessage": ["not_in_channel"], "chat.update": [429, "internal_error"]}
        action = self.propose(60)
        self.press(FIRST, self.message(action), "Approve")
        self.message(action, "It is done.")
        self.assertIn("invite the app", self.log())
        self.assertEqual((self.refunded(), len(self.slack.about(action))), ([60], 1))
