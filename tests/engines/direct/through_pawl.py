"""Stands in for the examples' client, so that the same workflow calls the shop with no Pawl between them."""

import json
import os
import urllib.request

Action = dict
WAITS = set()


class TryAgain(Exception):
    pass


def call(tool, args, *, key, run):
    urllib.request.urlopen(os.environ["SHOP_URL"] + "/refunds", json.dumps(args).encode()).close()
    return {"state": "done"}


def describe(action):
    return action["state"]
