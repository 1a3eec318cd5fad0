"""Every fuzz target passes on its seeds and regression inputs."""

import os
import runpy
import subprocess
import unittest

from support import BUILD, ROOT


class Replay(unittest.TestCase):
    def test_seeds_and_regressions(self) -> None:
        program = BUILD / "tests" / "fuzz" / "fuzz"
        targets = runpy.run_path(str(ROOT / "tests" / "fuzz" / "campaign.py"))["list_targets"](
            program
        )
        self.assertTrue(targets)
        for name, paths in targets.items():
            with self.subTest(name):
                self.assertTrue(paths, "the target has no seeds")
                result = subprocess.run(
                    [program, *paths],
                    capture_output=True,
                    env={**os.environ, "PM4KIT_FUZZ_TARGET": name},
                )
                self.assertEqual(
                    result.returncode, 0, result.stderr[-3000:].decode(errors="replace")
                )
