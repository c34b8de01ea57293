"""People sign in at a real provider, in a browser. Their requests go to each replica in turn."""

from playwright.sync_api import expect
from stack import ACCOUNTS, REPLICAS, Team
from stage import eventually


class SignIn(Team):
    def refused(self, page, words):
        expect(page.get_by_role("alert")).to_contain_text(words)
        self.assertIsNone(page.evaluate("localStorage['pawl.token']"))

    def test_groups_give_roles_and_say_who_approves(self):
        self.start()
        large = self.propose(180)
        lead, _ = self.sign_in("sub-lead", f"#/actions/{large}")
        self.assertEqual(lead.url, f"{self.url}/#/actions/{large}")
        expect(lead.locator("article")).to_contain_text("Approvers: finance (not you)")
        lead.get_by_role("button", name="Approve").click()
        expect(lead.locator("article")).to_contain_text("A rule leaves this to finance")

        auditor, token = self.sign_in("sub-audit")
        expect(auditor.locator("#who")).to_contain_text("(read only)")
        self.approve(token, large, 403)
        self.refused(self.answer_provider(self.at_provider(), "sub-guest"), '"sub-guest", and its groups are: canteen')
        self.refused(self.answer_provider(self.at_provider(), "robot"), "has no role in the inbox")
        self.refused(self.answer_provider(self.at_provider(), ""), "You said no")
        self.assertEqual(self.refunded(), [])

        self.propose(50, "A-2")
        expect(lead.locator("#top .count")).to_have_text("2")
        lead.get_by_role("link", name="Inbox").click()
        expect(lead.locator("article")).to_have_count(2)
        lead.keyboard.press("Shift+X")
        lead.keyboard.press("Shift+A")
        lead.get_by_role("dialog").get_by_role("button", name="Approve 2").click()
        expect(lead.locator(".summary")).to_contain_text("1 done")
        self.assertEqual((self.refunded(), self.action(large)["state"]), ([50], "proposed"))

    def test_one_replica_finishes_what_the_other_began_and_a_session_outlasts_both(self):
        self.start(change=lambda it: it.replace('"${OIDC_CLIENT_ID}"', '"public"').replace("client_secret", "# "))
        self.stop("pawl-2")
        page = self.at_provider()
        self.restart("pawl-2")
        self.stop("pawl-1")
        self.answer_provider(page, "sub-finance-1")
        expect(page.locator("#who")).to_contain_text("first@example.com#")
        token = page.evaluate("localStorage['pawl.token']")
        self.restart(*REPLICAS)
        self.provider.configure(down=True)
        self.save(lambda settings: settings + '[[rules]]\ntools = ["get_order"]\nthen = "allow"\n')
        page.reload()
        expect(page.locator("#who")).to_contain_text("first@example.com#")
        self.assertEqual(page.evaluate("localStorage['pawl.token']"), token)

        page.get_by_role("button", name="Sign out").click()
        eventually(lambda: self.statuses(token) == [401, 401])

    def test_a_session_ends_with_its_time_or_its_role(self):
        self.start()
        (page, first), (_, lead), (_, auditor) = map(self.sign_in, ["sub-finance-1", "sub-lead", "sub-audit"])
        self.api(first.replace(first[4:68], lead[4:68]), "/me", status=401)
        self.save(lambda settings: settings.replace(', "support-leads"', ""))
        self.assertIn("no longer have a role", self.api(lead, "/me", status=401)["why"])
        self.provider.configure(accounts=ACCOUNTS | {"sub-audit": {"groups": []}})
        self.refused(self.answer_provider(self.at_provider(), "sub-audit"), "has no role")
        self.api(auditor, "/me", status=401)
        self.api(first, "/me")
        self.save(lambda settings: settings.replace("[oidc]\n", '[oidc]\nsession = "1s"\n'))
        expect(page.get_by_role("alert")).to_contain_text("its time is up")

    def test_an_answer_serves_only_the_browser_that_asked_and_only_once(self):
        self.start()
        page, sent = self.at_provider(), []
        page.on("request", lambda request: sent.append(request))
        self.answer_provider(page, "sub-finance-1")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        [back], [finish] = ([it for it in sent if part in it.url] for part in ("/signed-in?", "/finish"))
        status, again = self.send("/page/single-sign-on/finish", finish.post_data_json)
        self.assertEqual((status, "used already" in again["why"]), (401, True))
        other = self.at_provider()
        other.goto(back.url)
        self.refused(other, "began elsewhere")

    def test_a_new_key_is_fetched_and_a_wrong_secret_is_named(self):
        self.start()
        self.sign_in("sub-lead")
        self.provider.configure(keys=["RS256-second"])
        self.sign_in("sub-lead")
        self.save(lambda settings: settings.replace("${OIDC_CLIENT_SECRET}", "wrong"))
        self.refused(self.answer_provider(self.at_provider(), "sub-lead"), "Check client_id and client_secret")

    def test_one_person_counts_once_whatever_they_are_called(self):
        self.start()
        large = self.propose(900)
        _, session = self.sign_in("sub-finance-1")
        [name] = self.approve(session, large)["approvers"]
        self.assertEqual(self.api(self.jwt("sub-finance-1"), "/me")["name"], name)
        self.provider.configure(accounts=ACCOUNTS | {"sub-finance-1": ACCOUNTS["sub-finance-2"]})
        _, renamed = self.sign_in("sub-finance-1")
        for token in (session, renamed, self.jwt("sub-finance-1", email="third@example.com")):
            self.assertEqual(self.approve(token, large)["approvers"], [name])
        own = "o" * 48
        self.save(
            lambda it: (
                f'{it}[principals.chief]\nrole = "approver"\nsubject = "sub-finance-1"\ntoken = "{own}"\ngroups = ["finance"]\n'
            )
        )
        for token in (renamed, own):
            self.assertEqual(self.api(token, "/me")["name"], "chief")
            self.assertEqual(self.approve(token, large)["approvers"], [name])

        posing = self.api(self.jwt("sub-lead", email="chief", groups=["support-leads", "chief"]), "/me")
        self.assertRegex(posing["name"], r"^chief#\w{8}$")
        self.assertEqual(posing["approves_as"], ["support-leads"])
        self.assertRegex(self.api(self.jwt("sub-lead", email_verified=False), "/me")["name"], "^sub-lead#")
        self.assertEqual(self.refunded(), [])
        self.assertEqual(self.approve(self.jwt("sub-finance-2"), large)["state"], "done")
        self.assertEqual(self.refunded(), [900])

    def test_nobody_approves_the_call_of_an_agent_that_holds_their_token(self):
        self.provider.configure(
            accounts={"sub-finance-1": {"email": "first@example.com", "groups": ["finance", "agents"]}}
        )
        self.start()
        lent = self.jwt("sub-finance-1", groups=["finance", "agents"])
        own = self.propose(50, token=lent)
        self.approve(lent, own, 403)
        _, session = self.sign_in("sub-finance-1")
        for body in ({}, {"args": {"id": "A-1", "amount": 5}}):
            self.assertIn("own, so somebody else", self.approve(session, own, 409, **body)["why"])
        self.save(lambda settings: settings + '[principals.chief]\nrole = "approver"\nsubject = "sub-finance-1"\n')
        self.approve(lent, own, 403)
        self.approve(session, own, 409)
        self.assertEqual(self.refunded(), [])
