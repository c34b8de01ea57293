"""Stands in for the package, so that the same workflow calls the shop with no Pawl between them."""

import json
import os
import urllib.request


class PawlError(Exception):
    retryable = False


class Action:
    state, pending = "done", False

    def __str__(self):
        return self.state


class Pawl:
    def __init__(self, url, token):
        pass

    def call(self, tool, args, *, key, run):
        urllib.request.urlopen(os.environ["SHOP_URL"] + "/refunds", json.dumps(args).encode()).close()
        return Action()
