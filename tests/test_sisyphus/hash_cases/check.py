#!/usr/bin/env python3
"""Compare the importable ``sisyphus`` package with the recorded hashes of this folder.

    python check.py          print mismatches and a summary; exit 0 only if everything matches
    python check.py --dump   print the computed results as JSON instead

Cases run in an empty temporary folder without SIS_* variables, so local settings cannot change them.
"""

import importlib
import json
import os
import sys
import tempfile
import traceback

HERE = os.path.dirname(os.path.abspath(__file__))


def read_json(name):
    with open(os.path.join(HERE, name), encoding="utf-8") as stream:
        return json.load(stream)


def compute(module_name):
    """Run each case of a module; a case that raises yields the error text as its result."""
    try:
        cases = importlib.import_module(module_name).cases()
    except Exception:
        traceback.print_exc()
        return {}
    results = {}
    for name, case in cases.items():
        try:
            results[name] = case()
        except Exception as error:
            results[name] = f"raised {type(error).__name__}: {error}"
    return results


def main():
    sys.dont_write_bytecode = True
    sys.path[:0] = [HERE, os.path.join(HERE, "recipe")]
    for key in [key for key in os.environ if key.startswith("SIS_")]:
        del os.environ[key]

    start = os.getcwd()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        open("settings.py", "w").close()
        try:
            results = compute("hash_cases")
        finally:
            os.chdir(start)

    if "--dump" in sys.argv[1:]:
        print(json.dumps(results, indent=1))
        return 0

    expected = read_json("expected.json")
    names = list({**expected, **results})
    wrong = [name for name in names if name not in results or results[name] != expected.get(name)]
    for name in wrong:
        print(f"MISMATCH {name}: expected {expected.get(name, '(nothing)')}, got {results.get(name, '(nothing)')}")
    print(f"{len(names) - len(wrong)} of {len(names)} hashes match")
    return 0 if names and not wrong else 1


if __name__ == "__main__":
    sys.exit(main())
