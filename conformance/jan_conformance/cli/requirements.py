"""`jan-conformance requirements`."""

from __future__ import annotations

import argparse

from jan_conformance.spec import listing
from jan_conformance.spec.catalogue import catalogue, client_catalogue, own_tools_catalogue


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "List, search or explain the rules."
    parser.add_argument("pattern", nargs="?", default="*", metavar="ID_OR_GLOB", help="such as RPC-BUSY-001 or 'SJ-*'")
    parser.add_argument("--search", metavar="TEXT", help="keep the rules that hold every word of TEXT, in any case")
    parser.add_argument("--format", choices=("terminal", "json"), default="terminal", help="default: terminal")


def main(args: argparse.Namespace) -> int:
    rules = catalogue().extended((*own_tools_catalogue(), *client_catalogue()))
    found = rules.matching(args.pattern)
    if args.search is not None:
        found = listing.search(found, args.search)
    if args.format == "json":
        print(listing.as_json(found))
    elif args.search is None and (len(found) == 1 or args.pattern in rules):
        print("\n\n".join(map(listing.explain, found)))
    else:
        print(listing.table(found))
    return 0
